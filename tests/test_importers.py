"""The published features' importers, against the formats' own descriptions."""

import base64
import io
import os
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch

from vlrepro import FeatureStore, InputError
from vlrepro.config.features import X152, BottomUp
from vlrepro.datasets.archives import write_archive
from vlrepro.features.bank import FeatureBank
from vlrepro.features.importers import check_coverage, import_features

REGIONS, GRIDS = BottomUp(extractor="bottom-up"), X152(extractor="x-152")


def encoded(array):
    return base64.b64encode(np.asarray(array, "<f4").tobytes()).decode()


def row(image_id, lxmert=False):
    boxes, features = encoded([[60, 10, 80, 40]]), encoded(np.full(2048, image_id))
    if lxmert:  # a name for an id, the height first, and four columns of labels
        return f"COCO_val2014_{image_id:012}\t50\t100\ta\tb\tc\td\t1\t{boxes}\t{features}"
    return f"{image_id}\t100\t50\t1\t{boxes}\t{features}"


def imported(folder, config, *archives):
    import_features(folder, archives, config)
    return FeatureStore([folder / "shard.h5"])


def covers(folder, *ids):
    pd.DataFrame({"image_id": ids}).to_parquet(folder / "split.parquet")
    check_coverage(folder, folder, [folder / "split.parquet"])


def test_real_rows_of_the_bottom_up_features(shared, tmp_path):
    store = imported(tmp_path, REGIONS, shared / "formats/trainval_36.zip")
    with zipfile.ZipFile(shared / "formats/trainval_36.zip") as archive:
        (member,) = (name for name in archive.namelist() if name.endswith(".tsv"))
        lines = archive.read(member).decode().splitlines()
    assert len(lines) == len(store.image_ids) == 10
    for id_, width, height, _, boxes, features in map(str.split, lines):
        image = store.image(int(id_))
        assert image.size == (int(width), int(height))
        theirs = np.frombuffer(base64.b64decode(boxes), "<f4").reshape(36, 4)
        assert image.boxes * (2 * image.size) == pytest.approx(theirs, abs=0.01)
        theirs = np.frombuffer(base64.b64decode(features), "<f4").reshape(36, 2048)
        assert (image.features == theirs.astype(np.float16)).all()


@pytest.mark.parametrize("lxmert", [False, True])
def test_both_orders_of_columns_however_they_are_saved(tmp_path, lxmert):
    text = f"\ufeff{row(7, lxmert)}\r\n\r\n{row(8, lxmert)}"
    write_archive(tmp_path / "a.zip", [("x/a.tsv.0", text.encode()), ("README", b"text")])
    image = imported(tmp_path, REGIONS, tmp_path / "a.zip").image(7)
    assert image.size == (100, 50)
    assert image.boxes[0].tolist() == pytest.approx([0.6, 0.2, 0.8, 0.8])
    assert (image.features == 7).all()
    covers(tmp_path, 7, 8)


def test_a_damaged_row_gives_way_to_its_twin_or_is_named_when_needed(tmp_path):
    shards = {"train.tsv": [row(1), row(7)[:-99], row(9)[:60]], "val.tsv": [row(7), row(1), row(2)]}
    write_archive(tmp_path / "a.zip", ((k, "\n".join(v).encode()) for k, v in shards.items()))
    store = imported(tmp_path, REGIONS, tmp_path / "a.zip")
    assert sorted(store.image_ids) == [1, 2, 7]
    assert (store.image(7).features == 7).all()
    covers(tmp_path, 1, 2, 7)
    with pytest.raises(InputError, match=r"9 \(train\.tsv in .*, line 3.*11 \(in no file\)"):
        covers(tmp_path, 1, 9, 11)

    write_archive(tmp_path / "a.zip", [("a.tsv", row(1).replace("\t", ",").encode())])
    with pytest.raises(InputError, match=r"no bottom-up features: a\.tsv.*line 1.*tabs"):
        imported(tmp_path, REGIONS, tmp_path / "a.zip")


def write_grids(path, maps):
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:
        for id_, value in maps.items():
            torch.save(value, file := io.BytesIO())
            member = tarfile.TarInfo(f"features/coco_2014_val/{id_}.pth")
            member.size = file.tell()
            archive.addfile(member, io.BytesIO(file.getvalue()))


def test_grids_are_pooled_as_trar_pools_them(tmp_path):
    torch.manual_seed(0)
    maps = {id_: torch.rand(1, 2048, *size) for id_, size in enumerate([(3, 9), (19, 6)])}
    write_grids(tmp_path / "a.tgz", maps)
    store = imported(tmp_path, GRIDS, tmp_path / "a.tgz")
    masks = FeatureBank(store, torch.device("cpu")).gather(torch.arange(2)).mask
    for id_, value in maps.items():
        lying = value[0].numpy() if id_ == 0 else value[0].numpy().transpose(0, 2, 1)
        canvas = np.zeros((2048, 32, 32), np.float32)
        top, left = ((32 - side) // 2 for side in lying.shape[1:])
        canvas[:, top : top + lying.shape[1], left : left + lying.shape[2]] = lying
        corners = [(y, x) for y in range(0, 32, 4) for x in range(0, 32, 4)]
        cells = np.stack([canvas[:, y : y + 4, x : x + 4].max((1, 2)) for y, x in corners])
        assert (store.image(id_).features == cells.astype(np.float16)).all()
        assert masks[id_].tolist() == cells.any(1).tolist()
    assert masks.sum(1).tolist() == [2 * 3, 2 * 6]


def test_bad_grids_are_named_and_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write_grids(archive := tmp_path / "a.tgz", {1: torch.ones(1, 2048, 2, 2), 2: Trap()})
    imported(tmp_path, GRIDS, archive)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match=r"2 \(features/coco_2014_val/2\.pth"):
        covers(tmp_path, 1, 2)
    (tmp_path / "shard.h5").unlink()
    archive.write_bytes(archive.read_bytes()[:-6])
    with pytest.raises(InputError, match="not a whole"):
        imported(tmp_path, GRIDS, archive)
    assert not (tmp_path / "shard.h5").exists()
