"""Files for the test servers, and the scores that come back from them."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import msgspec

from vlrepro.datasets.records import check_same_questions, check_unique
from vlrepro.errors import InputError
from vlrepro.files import check_format, read_json, sha256, write_json
from vlrepro.tasks.vqa_score import RESULTS_FORMAT, Prediction

FORMAT = 1
FOLDER = Path("server-scores")
VQA, VCR = "submission.json", "submission.csv"
KINDS = ("accuracy", "accuracy_yes_no", "accuracy_number", "accuracy_other")
# Each server's splits, and its metrics.
SERVERS = {VQA: (("test-dev", "test-std"), KINDS), VCR: (("test",), ("q_a", "qa_r", "q_ar"))}


class Entered(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    scores: dict[str, float] = {}  # by split/metric


def export_vqa(out: Path, predictions: Path, questions: Path) -> None:
    import pandas as pd  # noqa: PLC0415 (`vlrepro enter` does without it)

    given = read_json(predictions, list[Prediction], RESULTS_FORMAT)
    asked = pd.read_parquet(questions, columns=["question_id"]).question_id.tolist()
    check_unique((item.question_id for item in given), "question", predictions)
    cure = "The server wants each test question once, even for test-dev."
    check_same_questions([item.question_id for item in given], predictions, asked, questions, cure)
    write_json(out / VQA, given)


def entered(submission: Path, entries: Path | None) -> dict[str, float]:
    """The scores of this very file. A run that is trained again has another, and so has none."""
    return _read(entries / f"{sha256(submission)}.json").scores if entries else {}


def score_submission(out: Path, submission: Path, entries: Path | None = None) -> None:
    write_json(out / "metrics.json", entered(submission, entries))


def enter_scores(
    uploaded: str | PathLike[str],
    split: str,
    scores: Mapping[str, float],
    workspace: str | PathLike[str] = ".",
) -> Path:
    """Record what a server gave the uploaded file, and return the submission that this is."""
    if not Path(uploaded).is_file():
        raise InputError(f"{uploaded}: there is no such file. Give the file that you uploaded.")
    digest, ours = (
        sha256(Path(uploaded)),
        Path(workspace).glob("results/*/predictions/*/*/submission.*"),
    )
    if not (match := next((file for file in ours if sha256(file) == digest), None)):
        raise InputError(
            f"{uploaded} is none of the submissions under {Path(workspace, 'results')}, so its "
            "score is no run's. Give the file as it was made, in the workspace that made it."
        )
    splits, metrics = SERVERS[match.name]
    if split not in splits:
        raise InputError(f"that server has no split {split}. Use {' or '.join(splits)}.")
    for metric, value in scores.items():
        if metric not in metrics or not 0 <= value <= 100:
            raise InputError(f"{metric}={value}: give one of {', '.join(metrics)}, from 0 to 100.")
    file = Path(workspace) / FOLDER / f"{digest}.json"
    new = {f"{split}/{metric}": value for metric, value in scores.items()}
    write_json(file, Entered(scores=_read(file).scores | new))
    return match


def _read(file: Path) -> Entered:
    if not file.exists():
        return Entered()
    found = read_json(file, Entered, "Delete the file, and enter its scores again.")
    check_format(file, found.format, FORMAT)
    return found
