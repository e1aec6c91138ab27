"""Scoring VQA results files: the pipeline's own, and anyone's."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated

import msgspec

from vlrepro.datasets.archives import Archive
from vlrepro.datasets.records import Id, Record, check_same_questions, check_unique
from vlrepro.datasets.vqa_records import Annotation
from vlrepro.errors import InputError, some
from vlrepro.files import read_json, write_json
from vlrepro.metrics.relational import RELATIONAL
from vlrepro.metrics.vqa import Reference, Scores, headline, references, score
from vlrepro.tasks.examples import write_examples

RESULTS_FORMAT = 'Predictions are one JSON list of {"question_id": 1, "answer": "text"}.'
ANNOTATIONS_FORMAT = 'Annotations are VQA\'s own file, {"annotations": [...]}, or its zip archive.'


class Prediction(Record):
    question_id: Id
    answer: str


class Annotations(Record):
    annotations: Annotated[list[Annotation], msgspec.Meta(min_length=1)]


def score_vqa(predictions: str | PathLike[str], annotations: str | PathLike[str]) -> Scores:
    """Official accuracy of a results file, which must answer each annotated question once."""
    path = Path(annotations)
    annotated = _read_annotations(path)
    check_unique((item.question_id for item in annotated), "question", path)
    truth = [
        Reference(a.question_id, a.question_type, a.answer_type, [x.answer for x in a.answers])
        for a in annotated
    ]
    return score(_read_answers(Path(predictions), truth, path), truth)


def score_run(out: Path, predictions: Path, questions: Path) -> None:
    import pandas as pd  # noqa: PLC0415 (it would double the time of `vlrepro score vqa`)

    table = pd.read_parquet(questions)
    truth = references(table)
    answers = _read_answers(predictions, truth, questions)
    scores = score(answers, truth)
    metrics = headline(scores)
    marked = zip(truth, table.question, strict=True)
    if relational := [reference for reference, text in marked if RELATIONAL.search(text)]:
        metrics["accuracy_relational"] = score(answers, relational)["overall"]
    write_json(out / "scores.json", scores)
    write_json(out / "metrics.json", metrics)
    write_examples(
        out,
        table,
        text=table.question,
        kind=table.question_type,
        said=table.question_id.map(answers),
        truth=table.multiple_choice_answer,
        value=list(scores["perQuestion"].values()),
    )


def _read_annotations(path: Path) -> list[Annotation]:
    if path.suffix.lower() != ".zip":
        return read_json(path, Annotations, ANNOTATIONS_FORMAT).annotations
    archive = Archive(path, ANNOTATIONS_FORMAT)
    names = archive.zip.namelist()
    members = [n for n in names if n.lower().endswith(".json") and not n.startswith("__MACOSX/")]
    if len(members) != 1:
        raise InputError(f"{path} holds {some(names)}, not one JSON file. {ANNOTATIONS_FORMAT}")
    return archive.read_json(members[0], Annotations).annotations


def _read_answers(path: Path, truth: Sequence[Reference], truth_path: Path) -> dict[int, str]:
    given = read_json(path, list[Prediction], RESULTS_FORMAT)
    check_unique((item.question_id for item in given), "question", path)
    answers = {item.question_id: item.answer for item in given}
    asked = [reference.question_id for reference in truth]
    cure = "Answer exactly the annotated questions: a score of part of a split misleads."
    check_same_questions(answers, path, asked, truth_path, cure)
    return answers
