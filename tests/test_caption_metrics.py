"""`vlrepro score captions`, against pycocoevalcap's stored output and its own wrappers."""

import json
import os
import shutil

import pytest
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
from typer.testing import CliRunner

from vlrepro import InputError, score_captions
from vlrepro.cli import app
from vlrepro.metrics.java import CORENLP_JARS, ptb

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
PLAIN = {"tokenizer": "whitespace", "meteor": False}
TRUTH = {1: "a dog on a sofa", 2: "two red buses in town", 3: "one cat eats some fish"}


@pytest.fixture
def files(tmp_path):
    def write(said, truth=TRUTH):
        folder = tmp_path / "my results"
        folder.mkdir(exist_ok=True)
        items = [
            [{"image_id": k, "caption": v} for k, v in pairs] for pairs in (said, truth.items())
        ]
        (folder / "said.json").write_text(json.dumps(items[0]))
        (folder / "truth.json").write_text(json.dumps({"annotations": items[1]}))
        return folder / "said.json", folder / "truth.json"

    return write


@pytest.fixture
def stand_in_java(tmp_path, monkeypatch):
    def install(script):
        program = tmp_path / "java"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return install


@needs_java
def test_the_oracle_with_line_breaks_inside_captions(shared, tmp_path):
    folder = shared / "oracles/captions"
    said = json.loads((folder / "predictions.json").read_text())
    truth = json.loads((folder / "references.json").read_text())
    for items in (said, truth["annotations"]):
        for item, mark in zip(items, ["\r", "\r\n", "\f", "\v", "\u2028", "\x85"], strict=False):
            item["caption"] = item["caption"].replace(" ", mark, 1)
    (tmp_path / "said.json").write_text(json.dumps(said))
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    options = ["--predictions", f"{tmp_path}/said.json", "--references", f"{tmp_path}/truth.json"]
    scores = json.loads(
        CliRunner().invoke(app, ["score", "captions", *options, "--no-meteor", "--json"]).stdout
    )
    for name, value in json.loads((folder / "expected.json").read_text()).items():
        assert scores[name] == pytest.approx(value, abs=1e-9), name
    assert scores["meteor"] is scores["spice"] is None


@needs_java
def test_the_tokenizer_is_pycocoevalcaps():
    lines = [
        "A man's (big) dog.",
        "",
        "...",
        'Café "crème" 3 1/2 & <b>',
        "Mr.",
        "it isn't — 猫",
        "",
    ]
    theirs = PTBTokenizer().tokenize({0: [{"caption": line} for line in [*lines, "end"]]})
    assert ptb(lines) == theirs[0][:-1]


@needs_java
def test_meteor_of_the_references_themselves(files):
    assert score_captions(*files(TRUTH.items()))["meteor"] == pytest.approx(1)


def test_case_30_bad_endings_and_what_was_not_computed(files):
    said, truth = files([(1, "A dog on a"), (2, "two red buses"), (3, "")])
    assert score_captions(said, truth, **PLAIN)["bad_endings"] == pytest.approx(1 / 3)
    options = ["--predictions", str(said), "--references", str(truth), "--tokenizer", "whitespace"]
    shown = CliRunner().invoke(app, ["score", "captions", *options, "--no-meteor"]).stdout
    assert "meteor not computed" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("ids", "subset", "message"),
    [
        ([1, 2], False, "lacks 1 of the 3 images .* --subset"),
        ([1, 2, 3, 4], False, "no caption for 1 image.*: 4"),
        ([1, 2, 3, 3], False, "repeats 1 image"),
        ([1], True, "one image alone always gets 0"),
    ],
)
def test_case_20_files_that_would_mislead_are_refused(files, ids, subset, message):
    with pytest.raises(InputError, match=message):
        score_captions(*files((id_, "a dog") for id_ in ids), subset=subset, **PLAIN)


def test_a_subset_is_scored_as_its_own_split(files):
    two = dict(list(TRUTH.items())[:2])
    alone = score_captions(*files(two.items(), two), **PLAIN)
    assert score_captions(*files(two.items()), subset=True, **PLAIN) == alone
    assert alone["cider"] == pytest.approx(10)


def test_case_19_without_java_only_plain_scoring_works(files, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert score_captions(*files(TRUTH.items()), **PLAIN)["rouge_l"] == 1
    with pytest.raises(InputError, match="default-jre-headless"):
        score_captions(*files(TRUTH.items()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tokenizer", ["ptb", "whitespace"])
@pytest.mark.parametrize("status", [0, 1])
def test_case_19_a_java_that_exits_at_once(files, stand_in_java, tokenizer, status):
    stand_in_java(f"echo no heap >&2; exit {status}")
    with pytest.raises(InputError, match=r"no heap|made 0 lines"):
        score_captions(*files(TRUTH.items()), tokenizer=tokenizer)


def test_spice_takes_the_users_jars(files, stand_in_java, tmp_path):
    given = files(TRUTH.items())
    with pytest.raises(InputError, match=CORENLP_JARS[1]):
        score_captions(*given, spice_jars=tmp_path, **PLAIN)
    for name in CORENLP_JARS:
        (tmp_path / name).touch()
    scores = json.dumps([{"scores": {"All": {"f": value}}} for value in (0.1, 0.2, 0.6)])
    stand_in_java(f"grep -q 'red buses' \"$5\" && echo '{scores}' > \"$7\"")
    assert score_captions(*given, spice_jars=tmp_path, **PLAIN)["spice"] == pytest.approx(0.3)


def test_an_accent_is_one_letter_however_it_is_stored(files):
    truth = {1: "un caf\u00e9 tr\u00e8s noir", 2: "two red buses in town"}
    said = truth | {1: "un cafe\u0301 tre\u0300s noir"}
    assert score_captions(*files(said.items(), truth), **PLAIN)["rouge_l"] == 1
