import h5py
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from vlrepro import FeatureStore, InputError
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import StoredImage, write_shard

IDENTITY = {"extractor": "test"}


def image(id_, count, width=3):
    """Row r of image i holds 10 i + r."""
    rows = 10.0 * id_ + np.arange(count)[:, None]
    return StoredImage(id_, (640, 480), rows.repeat(width, 1), rows.repeat(4, 1), rows.repeat(2, 1))


@settings(max_examples=25)
@given(
    counts=st.dictionaries(st.integers(0, 150), st.integers(1, 6), min_size=1, max_size=12),
    shards=st.integers(1, 5),
    resident=st.booleans(),
    data=st.data(),
)
def test_a_batch_holds_each_images_own_rows(tmp_path_factory, counts, shards, resident, data):
    paths = [tmp_path_factory.mktemp("store") / "shard.h5" for _ in range(shards)]
    for number, path in enumerate(paths):  # some may be empty
        write_shard(path, [image(*item) for item in counts.items()][number::shards], IDENTITY)
    store = FeatureStore(paths)
    wanted = data.draw(st.lists(st.sampled_from(list(counts)), min_size=1, max_size=8))
    bank = FeatureBank(store, torch.device("cpu"), resident)
    batch = bank.gather(torch.from_numpy(store.locate(wanted)))
    for id_, features, boxes, mask in zip(wanted, *batch[:3], strict=True):
        assert features[mask].tolist() == image(id_, counts[id_]).features.tolist()
        assert boxes[mask].tolist() == image(id_, counts[id_]).boxes.tolist()


def test_plain_h5py_reads_the_documented_format(tmp_path, monkeypatch):
    monkeypatch.setattr("vlrepro.features.store.COPY_ROWS", 2)
    write_shard(tmp_path / "a.h5", [image(7, 2), image(3, 3)], IDENTITY)
    with h5py.File(tmp_path / "a.h5") as file:
        assert dict(file.attrs) == {"format": 1, "identity": '{"extractor": "test"}'}
        assert (list(file["image_ids"]), list(file["offsets"])) == ([7, 3], [0, 2, 5])
        assert file["sizes"][:].tolist() == [[640, 480]] * 2
        assert file["features"].dtype == file["classes"].dtype == np.float16
        assert list(file["features"][:, 0]) == list(file["classes"][:, 1]) == [70, 71, 30, 31, 32]


def test_stores_that_would_give_wrong_features_are_refused(tmp_path):
    one, other, same, later, cut = (tmp_path / f"{name}.h5" for name in "abcde")
    for path in (one, same, later):
        write_shard(path, [image(1, 2)], IDENTITY)
    write_shard(other, [image(2, 2)], {"extractor": "another"})
    with h5py.File(later, "r+") as file:
        file.attrs["format"] = 2
    cut.write_bytes(one.read_bytes()[:-10])
    for paths, message in [
        ([one, other], "test.*another"),
        ([one, same], "image 1 is stored twice"),
        ([later], "format version 2"),
        ([cut], "not a whole shard"),
    ]:
        with pytest.raises(InputError, match=message):
            FeatureStore(paths)
    with pytest.raises(InputError, match=r"no features for 2 image.*0, 9"):
        FeatureStore([one]).locate([9, 1, 0])


@pytest.mark.parametrize("value", [np.nan, 1e5])
def test_features_beyond_half_precision_leave_no_shard(tmp_path, value):
    bad = image(5, 1)._replace(features=np.full((1, 3), value))
    with pytest.raises(InputError, match="image 5"):
        write_shard(tmp_path / "a.h5", [image(4, 1), bad], IDENTITY)
    assert not list(tmp_path.iterdir())


def test_case_14_inverted_corners_are_refused(tmp_path):
    bad = image(5, 1)._replace(boxes=np.array([[0.6, 0.2, 0.2, 0.6]]))
    with pytest.raises(ValueError, match="inverted"):
        write_shard(tmp_path / "a.h5", [bad], IDENTITY)
