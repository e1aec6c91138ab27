import json
import zipfile
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from vlrepro import InputError, score_vqa
from vlrepro.cli import app
from vlrepro.metrics.vqa import Reference, accuracy, normalise, score


def test_every_question_matches_the_official_script(shared):
    oracle = shared / "oracles/vqa"
    files = [f"--{name}={oracle / name}.json" for name in ("predictions", "annotations")]
    found = json.loads(CliRunner().invoke(app, ["score", "vqa", *files, "--json"]).stdout)
    expected = json.loads((oracle / "expected.json").read_text())
    assert len(found["perQuestion"]) == 1010
    assert found == {key: expected[key] for key in found}
    assert "79.59" in CliRunner().invoke(app, ["score", "vqa", *files]).stdout


@pytest.mark.parametrize(
    ("prediction", "answers", "expected"),
    [
        ("none", ["none"] + ["red"] * 9, 0.3),
        ("yes!", ["yes"] * 10, 0),
        ("the cat", ["the cat"] * 10, 1),
        ("two", ["2"] * 10, 0),
        ("two", ["2"] * 9 + ["3"], 1),
        ("\tyes\n", ["yes"] * 9 + ["yes "], 1),
    ],
)
def test_case_18_the_cases_in_which_versions_of_the_script_differ(prediction, answers, expected):
    assert accuracy(prediction, answers) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("The Two-Tone dog.", "2 tone dog"),
        ("1,000-ish", "1000ish"),
        ("3.5 ft.", "3.5 ft"),
        ("a - b-c", "bc"),
        ("dont know", "don't know"),
        ("10:30", "10:30"),
        ("." * 33, "."),
    ],
)
def test_normalisation(answer, expected):
    assert normalise(answer) == expected


@given(st.lists(st.sampled_from(["red", "blue", "green"]), min_size=2, max_size=12))
def test_accuracy_is_the_mean_over_annotators_left_out(answers):
    others = [answers[:at] + answers[at + 1 :] for at in range(len(answers))]
    exact = sum(min(1, Fraction(rest.count("red"), 3)) for rest in others) / len(answers)
    assert accuracy("red", answers) == pytest.approx(float(exact))


def test_a_tie_rounds_up_as_in_python_2():
    references = [Reference(id_, "is", "yes/no", ["yes"] * 10) for id_ in range(32)]
    assert score({id_: "no" if id_ else "yes" for id_ in range(32)}, references)["overall"] == 3.13


ANNOTATIONS = {
    "annotations": [
        {"question_id": id_, "question_type": "what", "answer_type": "other"}
        | {"answers": [{"answer": "café"}] * 10}
        for id_ in (1, 2)
    ]
}
GOOD = '[{"question_id": 1, "answer": "café"},\n{"question_id": 2, "answer": "tea"}]'


@pytest.fixture
def score_bytes(tmp_path):
    with zipfile.ZipFile(tmp_path / "truth.zip", "w") as archive:
        archive.writestr("truth.json", json.dumps(ANNOTATIONS))

    def run(content):
        (tmp_path / "mine.json").write_bytes(content)
        return score_vqa(tmp_path / "mine.json", tmp_path / "truth.zip")["overall"]

    return run


def test_a_file_saved_on_windows_scores_the_same(score_bytes):
    assert score_bytes(GOOD.replace("\n", "\r\n").encode("utf-8-sig")) == 50


def test_ids_that_a_data_frame_or_a_spreadsheet_has_retyped_are_the_same_ids(score_bytes):
    assert score_bytes(GOOD.replace("1", "1.0").replace("2", '"2"').encode()) == 50


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD.encode("utf-16"), "Save it as UTF-8"),
        (GOOD.encode("cp1252"), "Save it as UTF-8"),
        (GOOD.replace("2", "1").encode(), "repeats 1 question id"),
        (GOOD.replace("2", "3").encode(), r"lacks 1 question.*: 2\..*lacks 1 question.*: 3\."),
        (GOOD.replace('"tea"', "2").encode(), r"\[1\].answer"),
        (GOOD[:-5].encode(), "one JSON list"),
        (b"", "one JSON list"),
        (b'[{"x": ' + b"[" * 100_000, "levels deep"),
    ],
    ids=range(8),
)
def test_a_bad_results_file_is_named_with_its_cause(score_bytes, content, message):
    with pytest.raises(InputError, match=rf"mine\.json.*{message}"):
        score_bytes(content)
