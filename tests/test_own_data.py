"""Reading a user's photographs and their file of captions or questions."""

import csv
import io
import json
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from vlrepro import InputError
from vlrepro.config.machine import Machine
from vlrepro.datasets.own import caption_tokens, tabulate
from vlrepro.datasets.sheets import read_rows
from vlrepro.metrics.vqa import references, score
from vlrepro.text.answers import answer_list, soft_targets

NAMES = [f"sub/café {number}.png" for number in range(10)]
CAPTIONS = ['=a "dog", 50% & <script>', "NA", "007", "one; two|three", *"abcdef"]
ROWS = list(zip(NAMES, CAPTIONS, strict=True))


@pytest.fixture
def read(tmp_path):
    (tmp_path / "photos/sub").mkdir(parents=True)
    for number, name in enumerate(NAMES):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(tmp_path / "photos" / name)

    def read(text, name="file.csv", task="captioning"):
        (file := tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        machine = Machine(threads=1, mem_mb=1)
        tabulate(tmp_path, tmp_path / "photos", file, task, 0.2, 0, machine)
        splits = {one: pd.read_parquet(tmp_path / f"{one}.parquet") for one in SPLITS}
        table = pd.concat(splits, names=["split"]).reset_index("split")
        return table.merge(pd.read_parquet(tmp_path / "images.parquet"))

    return read


SPLITS = ("train", "val", "test")


def as_csv(rows=ROWS, header=("image", "caption"), **options):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | options).writerows(
        [header, *rows]
    )
    return text.getvalue()


SAVED = {
    "clean": as_csv(),
    "windows": "\ufeff"
    + as_csv([(n.replace("/", "\\"), c) for n, c in ROWS], lineterminator="\r\n"),
    "old mac": as_csv(lineterminator="\r"),
    "semicolons": "sep=;\n" + as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t", quoting=csv.QUOTE_ALL),
    "title": "My pets, 2024,\n,,\n" + as_csv(header=(" File Name ", "CAPTION")) + ",\n\n",
    "data frame": pd.DataFrame(ROWS, columns=["image", "caption"]).to_csv(),
    "empty columns": as_csv([(*row, "", "") for row in ROWS], ("image", "caption", "", "")),
    "respelt": as_csv([(f"./photos/{n.upper()[:-4]}".replace("É", "E\u0301"), c) for n, c in ROWS]),
    "lines.jsonl": "\ufeff"
    + "\r\n\r\n".join(json.dumps({"Image": n, "captions": [c], "x": {}}) for n, c in ROWS),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    table = read(SAVED[form], form if "." in form else "file.CSV")
    assert sorted(zip(table.file, table.raw.str[0], strict=True)) == ROWS
    assert table.split.value_counts().to_dict() == {"train": 6, "val": 2, "test": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (as_csv() + f"{NAMES[0]},a dog, asleep\n", r"line 12 has more fields.*double quotes"),
        (as_csv() + f'{NAMES[0]},"a dog\n{NAMES[1]},a cat\n', "line 12: unexpected end"),
        (as_csv() + f"{NAMES[0]},\n", "line 12 has no caption"),
        (as_csv() + f"{NAMES[0]},?!\n", "line 12: the caption has no word"),
        (as_csv() + "Total,10\n", r"Total \(.*line 12"),
        (as_csv() + "../file.csv,outside\n", "name no file"),
        (as_csv() + f"{NAMES[0]},{'a' * 5001}\n", "line 12: the caption is over 5,000"),
        (as_csv().partition("\n")[2], "no row of headings.*image,caption"),
        (as_csv([], ("image", "caption")), "has no rows"),
        (as_csv(header=("image", "caption", "path")), "two columns could be the image"),
        (as_csv(ROWS[:5]), "leaves 1 distinct image.* for train"),
        (as_csv().encode("cp1252"), "not UTF-8"),
        (as_csv([(*r, "tran") for r in ROWS], ("image", "caption", "split")), "line 2: the split"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_line(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_name_that_fits_two_files_and_a_damaged_file_are_named(read, tmp_path):
    (tmp_path / "photos/sub/café 0.jpg").write_text("no image")
    with pytest.raises(InputError, match=r"line 12: .* could be .*0\.jpg, .*0\.png"):
        read(as_csv([*ROWS, ("sub/café 0", "a")]))
    with pytest.raises(InputError, match=r"0\.jpg \(not an image"):
        read(as_csv([*ROWS, ("sub/café 0.jpg", "a")]))


def test_a_copy_is_never_in_another_split_than_its_original(read, tmp_path):
    shutil.copy(tmp_path / "photos" / NAMES[0], tmp_path / "photos/copy.png")
    table = read(as_csv([*ROWS, ("copy.png", "again")]))
    assert len(table) == 10
    assert [CAPTIONS[0], "again"] in table.raw.map(list).tolist()
    rows = [(*row, "Test" if number < 3 else "train") for number, row in enumerate(ROWS)]
    table = read(as_csv(rows, header := ("image", "caption", "split")))
    assert sorted(table.raw[table.split == "test"].str[0]) == sorted(CAPTIONS[:3])
    with pytest.raises(InputError, match=r"line 12 puts an image in train, and .*line 2 .* test"):
        read(as_csv([*rows, ("copy.png", "again", "train")], header))


def test_answers_are_taken_as_they_are_written(read):
    answers = [-5, 5, 2.0, "A", "None", ["Red", "dark  red"], *"wxyz"]
    lines = (
        json.dumps({"image": name, "question": "What?", "answer": answer})
        for name, answer in zip(NAMES, answers, strict=True)
    )
    table = read("\n".join(lines), "file.jsonl", "vqa").sort_values("file")
    expected = [["-5"], ["5"], ["2"], ["a"], ["none"], ["dark red", "red"]]
    assert table.answers.map(list).tolist()[:6] == expected
    listed = answer_list(table.multiple_choice_answer, 1, verbatim=True)
    indices, targets = soft_targets(table.answers, listed, verbatim=True)
    assert [listed[index] for index in indices[:2, 0]] == ["-5", "5"]
    assert targets[:, 0].tolist() == [1] * 10
    for said, right in (("5", 10), ("red", 10), ("a", 10), ("0", 0)):
        assert score(dict.fromkeys(table.question_id, said), references(table))["overall"] == right


def test_tokens():
    assert caption_tokens("It’s a T-shirt -- 50%, नमस्ते!") == ["it's", "a", "t-shirt", "50", "नमस्ते"]


TEXTS = st.text(st.sampled_from("ab,;\t|\"' \n=é"), max_size=8).map(str.strip).filter(bool)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_whatever_the_csv_library_writes_is_read_back(tmp_path_factory, rows, separator):
    file = tmp_path_factory.getbasetemp() / "any.csv"
    file.write_bytes(as_csv(rows, delimiter=separator).encode())
    found = read_rows(file, ["image", "caption"], [])
    assert [(*row.values["image"], *row.values["caption"]) for row in found] == rows
