import gzip
import json
import shutil
import zipfile
from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vlrepro import InputError
from vlrepro.config.data import Data, ImageCounts, Text
from vlrepro.config.machine import Machine
from vlrepro.datasets import coco, images, vqa
from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.demo import scenes
from vlrepro.datasets.demo.archives import generate
from vlrepro.datasets.demo.questions import ask
from vlrepro.datasets.glove import read_vectors
from vlrepro.metrics.vqa import accuracy
from vlrepro.models.vilbert import as_regions
from vlrepro.nn.inputs import Images
from vlrepro.text.answers import soft_targets
from vlrepro.text.prepare import prepare
from vlrepro.text.words import encode, word_list

PARTS = [(split, part) for split in ("Train", "Val") for part in ("Questions", "Annotations")]


@pytest.fixture
def raw(demo_archives, tmp_path):
    return shutil.copytree(demo_archives, tmp_path / "raw")


def tabulate(raw, counts=None, seed=0):
    archives = [raw / f"v2_{part}_{split}_mscoco.zip" for split, part in PARTS]
    vqa.tabulate(raw, *archives, Data(images=counts, seed=seed))
    return pd.read_parquet(raw / "train.parquet")


def rewrite(path, change):
    """Apply `change` to the content of each JSON member."""
    with zipfile.ZipFile(path) as archive:
        members = {name: json.loads(archive.read(name)) for name in archive.namelist()}
    for content in members.values():
        change(content)
    write_archive(path, ((name, json.dumps(value).encode()) for name, value in members.items()))


def test_the_mirrors_real_files_are_read_whole(shared, tmp_path):
    mirror = shared / "mirror"
    archives = [mirror / f"vqa/v2_{part}_{split}_mscoco.zip" for split, part in PARTS]
    vqa.tabulate(tmp_path, *archives, Data(images=None))
    coco.tabulate(tmp_path, mirror / "coco/annotations_trainval2014.zip")
    sizes = {path.stem: len(pd.read_parquet(path)) for path in tmp_path.iterdir()}
    assert sizes == {"train": 2407, "val": 1427, "images": 1418 + 1725, "objects": 24292}


def test_real_glove_lines(shared, tmp_path):
    text = gzip.decompress((shared / "formats/glove.6B.300d.sample.txt.gz").read_bytes())
    write_archive(tmp_path / "g.zip", [("glove.6B.300d.txt", text)])
    lines = {word: rest for word, *rest in map(str.split, text.decode().splitlines())}
    found = read_vectors(tmp_path / "g.zip", 300, [*lines, "absent"])
    assert {k: v.tolist() for k, v in found.items()} == {
        word: np.float32(numbers).tolist() for word, numbers in lines.items()
    }


def test_glove_saved_on_windows_and_glove_that_is_damaged(tmp_path):
    def read(text):
        write_archive(tmp_path / "g.zip", [("glove.6B.2d.txt", text.encode())])
        return {k: list(v) for k, v in read_vectors(tmp_path / "g.zip", 2, ["a", "é"]).items()}

    assert read("\ufeffa 1 2\r\n\r\nb 0 0\r\né\t3\t4\r\n") == {"a": [1, 2], "é": [3, 4]}
    for bad in ("a 1", "a 1 x", "a 1 nan"):
        with pytest.raises(InputError, match=r"glove\.6B\.2d\.txt in .*, line 2"):
            read(f"b 0 0\n{bad}\n")
    with pytest.raises(InputError, match="none of the questions' words"):
        read("a,1,2\n")
    with pytest.raises(InputError, match=r"lacks glove\.6B\.50d\.txt; it holds glove\.6B\.2d"):
        read_vectors(tmp_path / "g.zip", 50, ["a"])


def test_case_14_a_coco_box_becomes_corners(raw):
    def one_box(content):
        first = content["images"][0]
        first |= {"width": 100, "height": 50}
        box = {"id": 1, "image_id": first["id"], "category_id": 3, "bbox": [60, 10, 20, 30]}
        content["annotations"] = [box, box | {"id": 2, "iscrowd": 1}]

    rewrite(raw / "annotations_trainval2014.zip", one_box)
    coco.tabulate(raw, raw / "annotations_trainval2014.zip")
    corners = pd.read_parquet(raw / "objects.parquet")[coco.CORNERS]
    assert corners.to_numpy().tolist() == [[0.6, 0.2, 0.8, 0.8]] * 2
    boxes, mask = torch.tensor(corners.to_numpy())[None].float(), torch.ones(1, 2, dtype=torch.bool)
    seen = as_regions(Images(boxes, boxes, mask, None)).locations[0, 1]
    assert seen.tolist() == pytest.approx([0.6, 0.2, 0.8, 0.8, 0.12])


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("Questions", lambda rows: rows.pop(), r"Questions_Val.* lacks 1 question"),
        ("Questions", lambda rows: rows.append(rows[0]), "repeats 1 question id"),
        ("Questions", lambda rows: rows[0].update(question=" "), "question 25000 is empty"),
        ("Questions", lambda rows: rows[0].update(image_id=3), "about image 3 in"),
        ("Questions", lambda rows: rows[2].pop("question"), r"questions\[2\]"),
        ("Annotations", lambda rows: rows[1].update(answers=[]), r"annotations\[1\].answers"),
    ],
)
def test_bad_vqa_records_are_named(raw, part, change, message):
    rewrite(raw / f"v2_{part}_Val_mscoco.zip", lambda content: change(content[part.lower()]))
    with pytest.raises(InputError, match=message):
        tabulate(raw)


def test_an_image_in_both_splits_is_a_leak(raw):
    rewrite(raw / "v2_Questions_Val_mscoco.zip", lambda c: c["questions"][0].update(image_id=1))
    rewrite(raw / "v2_Annotations_Val_mscoco.zip", lambda c: c["annotations"][0].update(image_id=1))
    with pytest.raises(InputError, match="share image_id 1,"):
        tabulate(raw)


def test_a_subset_follows_its_seed_and_grows_by_adding(raw):
    def chosen(count, seed):
        return set(tabulate(raw, ImageCounts(train=count, val=2), seed).image_id)

    assert len(chosen(5, seed=0)) == 5
    assert chosen(5, seed=0) < chosen(9, seed=0) != chosen(9, seed=1)


def test_all_unreadable_images_are_named_at_once(raw):
    tabulate(raw)
    coco.tabulate(raw, raw / "annotations_trainval2014.zip")
    with zipfile.ZipFile(raw / "val2014.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    gone, cut, page, *_ = members
    members |= {cut: members[cut][:-200], page: b"<html>"}
    del members[gone]
    write_archive(raw / "val2014.zip", members.items())
    tables = [raw / "train.parquet", raw / "val.parquet"]
    archives, machine = (raw / "train2014.zip", raw / "val2014.zip"), Machine(threads=2, mem_mb=1)
    with pytest.raises(InputError, match=f"3 image.*{gone}.*missing.*{cut}.*trunc.*{page}.*not an"):
        images.check(raw, tables, raw / "images.parquet", archives, [], machine)


def test_only_images_that_no_earlier_dataset_has_are_new(raw):
    tabulate(raw)
    coco.tabulate(raw, raw / "annotations_trainval2014.zip")
    tables, archives = (
        [raw / name.format(s) for s in ("train", "val")] for name in ("{}.parquet", "{}2014.zip")
    )
    (out := raw / "out").mkdir()
    images.check(
        out, tables, raw / "images.parquet", archives, tables[:1], Machine(threads=1, mem_mb=1)
    )
    assert len(pd.read_parquet(out / "images.parquet")) == 32
    assert set(pd.read_parquet(out / "new.parquet").image_id) == set(
        pd.read_parquet(tables[1]).image_id
    )


def test_val_adds_no_word_and_no_answer_unless_asked(raw):
    tabulate(raw)
    val = pd.read_parquet(raw / "val.parquet")
    val.assign(question="Zebra?", multiple_choice_answer="Okapi").to_parquet(raw / "val.parquet")
    for splits, has_okapi in (("train", False), ("train+val", True)):
        text = Text(glove_width=50, min_answer_count=2, answers_from=splits)
        prepare(raw, raw, raw / "glove.6B.zip", text)
        words = json.loads((raw / "words.json").read_text())
        assert "zebra" not in words
        assert ("okapi" in json.loads((raw / "answers.json").read_text())) == has_okapi
    expected = read_vectors(raw / "glove.6B.zip", 50, ["color"])["color"]
    assert (np.load(raw / "vectors.npy")[words.index("color")] == expected).all()


def test_questions_are_tokenised_as_mcans_are():
    words = word_list(pd.DataFrame({"question": ["What's the black-and/white (dog)?"]}))
    assert words[2:] == ["and", "black", "dog", "the", "whats", "white"]
    table = pd.DataFrame({"question": ["The dog, the cat and the rest", "?", "Dog"]})
    encoded = encode(table, words, max_words=4)
    assert encoded.tolist() == [[5, 4, 5, 1], [1, 0, 0, 0], [4, 0, 0, 0]]


@given(
    st.lists(st.lists(st.sampled_from("xyzw"), min_size=10, max_size=10), min_size=1, max_size=4)
)
def test_a_target_is_the_official_score_of_its_answer(given_answers):
    for row, indices, scores in zip(
        given_answers, *soft_targets(given_answers, "xyz"), strict=True
    ):
        expected = [accuracy(answer, row) for answer in "xyz"]
        np.testing.assert_allclose(np.bincount(indices, scores, 3), expected, atol=1e-6)


def test_the_demo_is_the_same_every_time(demo_archives, tmp_path):
    generate(tmp_path, ImageCounts(train=24, val=8), seed=0)
    assert len(list(tmp_path.iterdir())) == 24
    for path in tmp_path.iterdir():
        assert path.read_bytes() == (demo_archives / path.name).read_bytes()


def seen_in(jpeg):
    """The things in a drawn scene, from its pixels alone."""
    pixels, palette = np.array(images.decode(jpeg), int), np.array([*scenes.COLOURS.values()])
    for row, column in np.ndindex(4, 4):
        cell = pixels[16 * row : 16 * row + 16, 16 * column : 16 * column + 16]
        if len(lit := cell[cell.max(-1) > 120]):
            colour = [*scenes.COLOURS][np.abs(palette - lit.mean(0)).sum(1).argmin()]
            shape = "square" if len(lit) > 155 else "circle" if len(lit) > 110 else "triangle"
            yield {"words": {colour, shape}, "colour": colour, "shape": shape} | {
                "left": -column, "right": column, "top": -row, "above": -row,
                "bottom": row, "below": row,
            }  # fmt: skip


def test_the_demos_answers_are_true_of_its_pictures():
    kinds = Counter()
    for seed in range(150):
        scene = scenes.make_scene(random := Random(seed))
        things = list(seen_in(scenes.draw(scene)))

        def those(*words, things=things):
            return [thing for thing in things if set(words) <= thing["words"]]

        for asked in ask(scene, random):
            kinds[asked.question_type] += 1
            match asked.question.lower().rstrip("?").split():
                case ["what", "color", *_, shape]:
                    (truth,) = (thing["colour"] for thing in those(shape))
                case ["what", "shape", *_, colour, "object"]:
                    (truth,) = (thing["shape"] for thing in those(colour))
                case ["how", "many", noun, *_]:
                    truth = str(len(those(noun.removesuffix("s"))))
                case ["is", "there", "a", colour, shape]:
                    truth = "yes" if those(colour, shape) else "no"
                case ["which", *_, side]:
                    furthest = max(thing[side] for thing in things)
                    (truth,) = (thing["colour"] for thing in things if thing[side] == furthest)
                case ["is", "the", one, "object", side, *_, other, "object"]:
                    (one,), (other,) = those(one), those(other)
                    truth = "yes" if one[side] > other[side] else "no"
            assert asked.answer == truth, asked
    assert len(kinds) == 6
    assert min(kinds.values()) > 50
