"""The readers of RefCOCO+, VCR, Flickr30k and Conceptual Captions, and the pre-training corpus."""

import json
import os
import pickle
import zipfile

import pandas as pd
import pytest

from vlrepro import FeatureStore, InputError
from vlrepro.config.data import ImageCounts
from vlrepro.config.features import SeededRegions
from vlrepro.config.machine import Machine
from vlrepro.datasets import conceptual, corpus, flickr30k, images, refcoco, vcr
from vlrepro.datasets.archives import write_archive
from vlrepro.features.seeded import extract_seeded

MACHINE = Machine(threads=1, mem_mb=1000)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tables(folder, *splits):
    return [pd.read_parquet(folder / f"{split}.parquet") for split in splits]


def test_the_mirrors_refcoco(shared, tmp_path):
    archive = shared / "mirror/refcoco/refcoco+.zip"
    refcoco.tabulate(tmp_path, archive, None, 0)
    splits = tables(tmp_path, "train", "val", "testA", "testB")
    assert list(map(len, splits)) == [494, 117, 347, 328]
    assert pd.concat(splits).image_id.nunique() == 183

    ref = pickle.loads(members(archive)[refcoco.REFS])[0]
    listed = json.loads(members(archive)[refcoco.INSTANCES])
    x, y, w, h = next(a["bbox"] for a in listed["annotations"] if a["id"] == ref["ann_id"])
    image = next(i for i in listed["images"] if i["id"] == ref["image_id"])
    row = pd.concat(splits).set_index("sent_id").loc[ref["sentences"][0]["sent_id"]]
    assert [row.x1 * image["width"], row.x2 * image["width"]] == pytest.approx([x, x + w])
    assert [row.y1 * image["height"], row.y2 * image["height"]] == pytest.approx([y, y + h])

    refcoco.tabulate(tmp_path, archive, ImageCounts(train=5, val=3), 0)
    assert [t.image_id.nunique() for t in tables(tmp_path, "train", "testA")] == [5, 3]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_names_a_function_is_refused_unrun(demo_archives, tmp_path, protocol):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    given = members(demo_archives / "refcoco+.zip") | {
        refcoco.REFS: pickle.dumps([Trap()], protocol)
    }
    write_archive(tmp_path / "bad.zip", given.items())
    with pytest.raises(
        InputError, match=r"refs\(unc\)\.p in .*bad\.zip is refused: it names .*mkdir"
    ):
        refcoco.tabulate(tmp_path, tmp_path / "bad.zip", None, 0)
    assert not (tmp_path / "ran").exists()


def test_a_python_2_pickle_is_read(tmp_path):
    pickled = (
        b"(l(dS'ann_id'\nI1\nsS'image_id'\nI2\nsS'split'\nS'val'\nsS'sentences'\n"
        b"(l(dS'sent_id'\nI3\nsS'raw'\nS'caf\\xc3\\xa9'\nsasa."
    )
    write_archive(tmp_path / "old.zip", [(refcoco.REFS, pickled)])
    (ref,) = refcoco.read_refs(refcoco.Archive(tmp_path / "old.zip"))
    assert ref.sentences[0].raw == "café"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda refs: [refs[0] | {"ann_id": 7}], "annotation 7 of image"),
        (lambda refs: [*refs, refs[0]], "repeats 1 sentence id"),
        (lambda refs: [ref for ref in refs if ref["split"] != "testB"], "0 testB image"),
        (lambda refs: [refs[0] | {"split": "train"}, *refs[1:]], "in train and in another split"),
        (lambda refs: {"refs": refs}, "Expected `array`"),
    ],
)
def test_bad_expressions_are_named(demo_archives, tmp_path, change, message):
    given = members(demo_archives / "refcoco+.zip")
    given[refcoco.REFS] = pickle.dumps(change(pickle.loads(given[refcoco.REFS])))
    write_archive(tmp_path / "bad.zip", given.items())
    with pytest.raises(InputError, match=message):
        refcoco.tabulate(tmp_path, tmp_path / "bad.zip", None, 0)


def test_the_mirrors_flickr30k_in_any_folder(shared, tmp_path):
    original = members(shared / "mirror/flickr30k/flickr30k-images.zip")
    lost, *others = original
    write_archive(tmp_path / "copy.zip", ((f"a/b/{name}", original[name]) for name in others))
    captions = shared / "mirror/karpathy/caption_datasets.zip"
    flickr30k.tabulate(tmp_path, captions, tmp_path / "copy.zip", None, 0)
    assert list(map(len, tables(tmp_path, "train", "val", "test"))) == [100, 10, 30]
    splits = [tmp_path / f"{split}.parquet" for split in ("train", "val", "test")]
    with pytest.raises(InputError, match=rf"^1 image.*{lost.split('/')[-1]}.*missing"):
        images.check(
            tmp_path, splits, tmp_path / "images.parquet", [tmp_path / "copy.zip"], [], MACHINE
        )


def test_a_real_vcr_record_and_its_annotated_boxes(shared, tmp_path):
    given = members(shared / "formats/vcr-one-record.zip")
    given |= {name.replace("@0", "@1"): data for name, data in given.items()}
    given["train.jsonl"] = b"\xef\xbb\xbf\r\n" + given["val.jsonl"].replace(b"@0", b"@1") + b"\r\n"
    write_archive(archive := tmp_path / "vcr.zip", given.items())
    vcr.tabulate(tmp_path, archive, archive, None, 0)
    (row,) = pd.read_parquet(tmp_path / "val.parquet").itertuples()
    assert row.question == "Does casey live in this house ?"
    assert row.answers[row.answer_label] == "No , casey is a visitor ."
    assert row.rationales[row.rationale_label].startswith("casey is wearing outerwear")

    share = {"images": tmp_path / "images.parquet", "archives": [archive], "shard": 0, "shards": 1}
    extract_seeded(tmp_path, SeededRegions(extractor="seeded-regions"), MACHINE, **share)
    stored, listed = FeatureStore([tmp_path / "shard.h5"]).image(row.image_id), given[row.metadata]
    assert len(stored.boxes) > 6
    corners = [value for box in json.loads(listed)["boxes"] for value in box[:4]]
    assert (stored.boxes[-6:] * (2 * stored.size)).flatten() == pytest.approx(corners, abs=1)


def test_the_gd_vcr_excerpt(shared):
    text = (shared / "formats/gd-vcr-val-excerpt.jsonl").read_text()
    rows = list(vcr.read_questions(text, "excerpt"))
    assert len(rows) == 60
    assert rows[0]["answers"][3] == "jessie is assigning task to riley ."
    assert vcr.spelt([[0, 1], "ran"], ["dog", "person"]) == "dog and riley ran"
    first = json.loads(text.split("\n")[0])
    for change, message in [
        ({"question": [[9]]}, "a tag names no entry"),
        ({"answer_label": 4}, "answer_label"),
        ({"answer_choices": first["answer_choices"][:3]}, "answer_choices"),
    ]:
        with pytest.raises(InputError, match=f"excerpt, line 2: .*{message}"):
            list(vcr.read_questions("\n" + json.dumps(first | change), "excerpt"))


def test_the_conceptual_captions_excerpt_however_it_is_saved(shared, tmp_path):
    path = shared / "formats/GCC-validation-excerpt.tsv"
    clean = conceptual.read_captions(path)
    assert len(clean) == 300
    assert clean.caption[1] == "an angler fishes river on a snowy day ."
    assert clean.location.str.startswith("http").all()
    saved = "\ufeffCaption\tURL\n\n" + path.read_text() + "\t\n"
    (tmp_path / "saved.tsv").write_text(saved, newline="\r\n")
    again = conceptual.read_captions(tmp_path / "saved.tsv")
    assert again.drop(columns="image_id").equals(clean.drop(columns="image_id"))


def test_quotes_are_text_and_one_location_is_one_image(tmp_path):
    (path := tmp_path / "c.tsv").write_text('"a dog\ta.jpg\nnull\tb.jpg\nthe " dog\ta.jpg\n')
    table = conceptual.read_captions(path)
    assert table.caption.tolist() == ['"a dog', "null", 'the " dog']
    assert table.image_id.tolist() == [1, 2, 1]
    path.write_text('"a ""b"""\t"a.jpg"\rc\tc.jpg\r')
    assert conceptual.read_captions(path).to_numpy().tolist() == [
        [1, 'a "b"', "a.jpg"],
        [2, "c", "c.jpg"],
    ]
    for text in ("a,b.jpg", "a\tb\tc.jpg", "\tb.jpg", "a title"):
        path.write_text(f"a\ta.jpg\n{text}\n")
        with pytest.raises(InputError, match=r"c\.tsv, line 2: .*one tab"):
            conceptual.read_captions(path)


@pytest.fixture
def own(demo_archives, tmp_path):
    """A folder of six images of its own, and a copy of one that Flickr30k's test has."""
    for name in ("own", "flickr", "work"):
        (tmp_path / name).mkdir()
    archives = (demo_archives / name for name in ("caption_datasets.zip", "flickr30k-images.zip"))
    flickr30k.tabulate(tmp_path / "flickr", *archives, None, 0)
    files = list(members(demo_archives / "corpus.zip").values())[:6]
    files.append(list(members(demo_archives / "flickr30k-images.zip").values())[-1])
    for number, data in enumerate(files, 1):
        (tmp_path / "own" / f"{number} é.jpg").write_bytes(data)
    lines = "".join(f"picture {n}\t{n} é.jpg\n" for n in range(1, 8))
    (tmp_path / "own/captions.tsv").write_text(lines)
    return tmp_path / "own"


def packed(folder):
    work = folder.parent / "work"
    conceptual.tabulate(work, folder)
    corpus.pack(work, work / "captions.parquet", folder)
    return work


def test_the_corpus_has_no_image_that_a_task_is_scored_on(own, demo_archives):
    work, flickr = packed(own), own.parent / "flickr"
    pd.DataFrame({"image_id": [2]}).to_parquet(work / "scored.parquet")
    corpus.select(
        work,
        work / "captions.parquet",
        [work / "images.parquet"],
        [work / "images.zip"],
        yields=[],
        same_ids=[work / "scored.parquet"],
        scored=[flickr / "test.parquet"],
        scored_images=[flickr / "images.parquet"],
        scored_archives=[demo_archives / "flickr30k-images.zip"],
        seed=0,
    )
    train, val = tables(work, "train", "val")
    assert sorted([*train.image_id, *val.image_id]) == [1, 3, 4, 5, 6]
    assert json.loads((work / "counts.json").read_text()) == {"listed": 7, "scored": 2, "used": 5}


def test_every_unreadable_image_of_a_folder_is_named(own):
    (own / "1 é.jpg").unlink()
    (own / "2 é.jpg").write_text("<html>")
    with (own / "captions.tsv").open("a") as file:
        file.write("outside\t../own/3 é.jpg\n")
    with pytest.raises(InputError, match=r"^3 image.*line 1: .*line 2: .*not an image.*line 8"):
        packed(own)
