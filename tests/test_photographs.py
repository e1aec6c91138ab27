"""Trained runs on a user's photographs: what users of other systems report going wrong."""

import io
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import vlrepro
from vlrepro import InputError
from vlrepro.datasets.images import decode
from vlrepro.inference.attention import _weights
from vlrepro.nn.attention import Attention

QUESTION = "What color is the square?"


@pytest.fixture
def photos(finished):
    """Val's images as files, named by their ids."""
    results, folder = finished.root / "results/demo", finished.root / "photos"
    folder.mkdir()
    listed = pd.read_parquet(results / "images/check/vqa/images.parquet")
    with zipfile.ZipFile(results / "raw/demo/val2014.zip") as archive:
        for id_, member in zip(listed.image_id, listed.member, strict=True):
            if member in archive.namelist():
                (folder / f"{id_}.jpg").write_bytes(archive.read(member))
    return folder


def scores(photos, run="mcan"):
    records = vlrepro.ask(run, photos, QUESTION, workspace=photos.parent)
    return {record["file"]: record.get("scores") or record["error"] for record in records}


def test_case_10_a_folder_with_any_names_gets_answers_by_file(finished, photos):
    names = ["-my dog é.JPG", "=1+1.png", "trip/DSC 7.jpeg"]
    (finished.root / "mine/trip").mkdir(parents=True)
    for name, file in zip(names, photos.iterdir(), strict=False):
        shutil.copy(file, finished.root / "mine" / name)
    for other in ("notes.txt", "._7.jpg"):
        (finished.root / "mine" / other).write_text("no photograph")
    output = finished.run("vlrepro", "ask", "vl-cmfnet", "mine", "Any zebra?", "--pictures", "out")
    assert [line.split("\t")[0] for line in output.splitlines() if "\t" in line] == names
    assert "does not know: any, zebra" in output
    assert all(Image.open(finished.root / f"out/{name}.png").width > 400 for name in names)


@pytest.mark.parametrize(("run", "features"), [("mcan", "regions"), ("vl-cmfnet", "grid")])
def test_case_11_a_file_gives_what_the_store_gave(finished, photos, run, features):
    results = finished.root / "results/demo"
    scored = pd.read_parquet(results / f"scores/{run}/0/examples.parquet")
    records = vlrepro.ask(results / f"runs/{run}/0", photos, scored.text.unique().tolist())
    said = {(int(one["file"][:-4]), one["question"]): one["answer"] for one in records}
    assert [said[key] for key in zip(scored.image_id, scored.text, strict=True)] == [*scored.said]
    store = vlrepro.FeatureStore(list(results.glob(f"features/{features}/*/shard.h5")))
    stored = [store.image(id_).features for id_ in scored.image_id.unique()]
    kept = [vlrepro.FeatureStore([f]) for f in finished.root.glob(".work/photographs/*/*.h5")]
    assert len(kept) == len(stored)
    for found in (one.image(one.image_ids[0]).features for one in kept):
        assert any(s.shape == found.shape and np.allclose(s, found, atol=1e-2) for s in stored)


def test_case_11_features_of_the_same_width_from_another_extractor_are_refused(finished, photos):
    finished.set({"demo.features.regions.seed": 1})
    assert scores(photos)  # the run's own features are still those of the workspace
    finished.snakemake("features")
    with pytest.raises(InputError, match=r"runs/mcan/0 was made from shards that .* no longer has"):
        scores(photos)


def test_a_run_is_never_read_with_other_code_than_trained_it(finished, photos):
    finished.edit("models/mcan.py", "nn.ReLU", "nn.Tanh")
    output = finished.run("vlrepro", "ask", "mcan", "photos", QUESTION, fails=True)
    assert "was made by other code" in output


def test_case_12_a_replaced_photograph_and_a_new_one_are_seen_afresh(photos):
    before = scores(photos)
    first, second, third = list(before)[:3]
    shutil.copy(photos / second, photos / first)
    shutil.copy(photos / third, photos / "new.jpg")
    after = scores(photos)
    assert after[first] == pytest.approx(before[second])
    assert after[first] != pytest.approx(before[first])
    assert after["new.jpg"] == pytest.approx(before[third])


def test_case_13_odd_files_work_and_a_truncated_one_costs_no_other_result(finished, photos):
    source = next(photos.iterdir())
    scene, odd = Image.open(source), finished.root / "odd"
    odd.mkdir()
    for mode, suffix in (("RGB", "png"), ("L", "jpg"), ("RGBA", "png"), ("CMYK", "jpg")):
        scene.convert(mode).save(odd / f"{mode}.{suffix}")
    (exif := Image.Exif())[274] = 6  # to be turned clockwise
    scene.rotate(90).save(odd / "turned.png", exif=exif)
    scene.resize((8, 8)).save(odd / "tiny.png")
    Image.new("RGB", (300, 20)).save(odd / "blank.png")
    (odd / "cut.jpg").write_bytes(source.read_bytes()[:-200])

    found = scores(odd)
    assert "cut.jpg cannot be read" in found.pop("cut.jpg")
    assert len(found) == 7
    assert all(np.isfinite(list(one.values())).all() for one in found.values())
    assert found["turned.png"] == pytest.approx(found["RGB.png"])
    output = finished.run("vlrepro", "ask", "mcan", "odd", QUESTION, "--json", fails=True)
    assert "error: odd/cut.jpg" in output
    assert len(json.JSONDecoder().raw_decode(output[output.index("[\n") :])[0]) == 8


def test_sixteen_bits_and_clear_pixels_are_decoded_as_they_look():
    def pixel(image):
        image.save(file := io.BytesIO(), "PNG")
        return decode(file.getvalue()).getpixel((0, 0))

    assert pixel(Image.fromarray(np.full((2, 2), 100 * 257, np.uint16))) == (100, 100, 100)
    assert pixel(Image.new("RGBA", (2, 2), (9, 9, 9, 0))) == (255, 255, 255)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: vlrepro.ask("mcna", p, "a"), "no finished run mcna. It has blind/0, mcan/0"),
        (lambda p: vlrepro.caption("mcan", p), "trained for vqa; use `vlrepro ask`"),
        (lambda p: vlrepro.ask("mcan", "none", "a"), "none: there is no such file"),
        (lambda p: vlrepro.ask("mcan", "profiles", "a"), "no photograph is there"),
        (lambda p: vlrepro.ask("mcan", p, " "), "each question from 1 to 5,000"),
        (lambda p: vlrepro.ask("blind", p, "a", pictures="out"), "has no attention"),
    ],
)
def test_what_cannot_work_says_why(photos, monkeypatch, call, cause):
    monkeypatch.chdir(photos.parent)
    with pytest.raises(InputError, match=cause):
        call(photos)


def test_the_recorded_attention_is_the_one_that_torchs_kernel_applies():
    torch.manual_seed(0)
    attention, x, y = Attention(6, heads=1), torch.randn(2, 3, 6), torch.randn(2, 5, 6)
    mask = torch.arange(5) < torch.tensor([[5], [2]])
    with _weights([attention]) as seen:
        output = attention(x, y, mask)
    values = attention.project.keys_values(y)[1][:, 0]
    torch.testing.assert_close(attention.merge(seen[attention].float() @ values), output)
