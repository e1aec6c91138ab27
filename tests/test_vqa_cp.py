import json

import pandas as pd
import pytest

from vlrepro import InputError
from vlrepro.config.data import Data, ImageCounts
from vlrepro.datasets import vqa, vqa_cp
from vlrepro.datasets.demo.archives import generate

ALL = Data(images=None)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vqa")
    generate(folder, ImageCounts(train=300, val=100), seed=0)
    names = [
        f"v2_{p}_{s}_mscoco.zip" for s in ("Train", "Val") for p in ("Questions", "Annotations")
    ]
    vqa.tabulate(folder, *(folder / name for name in names), ALL)
    return folder


@pytest.fixture
def files(tables, tmp_path):
    vqa_cp.resplit(tmp_path, tables, seed=0)
    return tmp_path


def read(files, tables, data=ALL):
    vqa_cp.tabulate(files, files, tables, data)
    return [pd.read_parquet(files / f"{split}.parquet") for split in ("train", "test")]


def rewrite(files, split, change):
    for part in ("questions", "annotations"):
        path = vqa_cp.file_of(files, split, part)
        path.write_text(json.dumps(change(part, json.loads(path.read_text()))))


def test_the_resplit_keeps_every_question_and_changes_every_types_prior(files, tables):
    train, test = read(files, tables)
    before = pd.concat(pd.read_parquet(tables / f"{split}.parquet") for split in ("train", "val"))
    after = pd.concat([train, test]).sort_values("question_id")
    pd.testing.assert_frame_equal(after.reset_index(drop=True), before.reset_index(drop=True))
    commonest = [
        t.groupby("question_type").multiple_choice_answer.agg(lambda a: a.mode()[0])
        for t in (train, test)
    ]
    assert len(commonest[0]) == 6
    assert (commonest[0] != commonest[1]).all()


def test_wrapped_lists_and_the_official_extra_field_read_the_same(files, tables):
    bare, _ = read(files, tables)
    rewrite(
        files, "train", lambda part, rows: {part: [row | {"coco_split": "val2014"} for row in rows]}
    )
    pd.testing.assert_frame_equal(read(files, tables)[0], bare)


def test_a_question_in_both_splits_is_a_leak(files, tables):
    def first_of_train(part):
        return json.loads(vqa_cp.file_of(files, "train", part).read_text())[:1]

    rewrite(files, "test", lambda part, rows: rows + first_of_train(part))
    with pytest.raises(InputError, match="share question_id"):
        read(files, tables)


def test_images_beyond_vqas_are_dropped_only_from_a_sample(files, tables):
    size = len(read(files, tables)[1])
    rewrite(files, "test", lambda _, rows: [rows[0] | {"image_id": 99999}, *rows[1:]])
    assert len(read(files, tables, Data(images=ImageCounts(train=300, val=100)))[1]) == size - 1
    with pytest.raises(InputError, match=r"vqacp_v2_test_questions\.json.*99999"):
        read(files, tables)


def test_a_missing_file_is_named(files, tables):
    vqa_cp.file_of(files, "test", "annotations").unlink()
    with pytest.raises(InputError, match=r"vqacp_v2_test_annotations\.json: there is no such file"):
        read(files, tables)
