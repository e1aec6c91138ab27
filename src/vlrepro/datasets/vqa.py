"""VQA v2's questions and annotations, as a table per split."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import pandas as pd

from vlrepro.config.data import Data, Split
from vlrepro.datasets.archives import CURE, Archive
from vlrepro.datasets.records import check_same_questions, check_unique, seeded_subset
from vlrepro.datasets.vqa_records import FullAnnotation, FullAnnotations, Question, Questions
from vlrepro.errors import InputError, some


def tabulate(
    out: Path,
    train_questions: Path,
    train_annotations: Path,
    val_questions: Path,
    val_annotations: Path,
    data: Data,
) -> None:
    train = read_split(train_questions, train_annotations, "train")
    val = read_split(val_questions, val_annotations, "val")
    for column in ("image_id", "question_id"):
        check_disjoint({train_questions: train, val_questions: val}, column)
    if data.images:
        train = _subset(train, data.images.train, data.seed)
        val = _subset(val, data.images.val, data.seed)
    train.to_parquet(out / "train.parquet", index=False)
    val.to_parquet(out / "val.parquet", index=False)


def check_disjoint(splits: Mapping[Path, pd.DataFrame], column: str) -> None:
    one, other = splits.values()
    if shared := sorted(set(one[column]) & set(other[column])):
        raise InputError(
            f"{' and '.join(map(str, splits))} share {column} {some(shared)}, so the score would "
            "be of what was trained on. Keep each in one split."
        )


def read_split(questions: Path, annotations: Path, split: Split) -> pd.DataFrame:
    member = f"v2_OpenEnded_mscoco_{split}2014_questions.json"
    asked = Archive(questions).read_json(member, Questions).questions
    member = f"v2_mscoco_{split}2014_annotations.json"
    answered = Archive(annotations).read_json(member, FullAnnotations).annotations
    return joined(asked, answered, questions, annotations, CURE)


def joined(
    asked: Sequence[Question],
    answered: Sequence[FullAnnotation],
    questions: Path,
    annotations: Path,
    cure: str,
) -> pd.DataFrame:
    """A row per question. The two files are named in errors."""
    if not asked:
        raise InputError(f"{questions} holds no question. {cure}")
    check_unique((item.question_id for item in asked), "question", questions)
    check_unique((item.question_id for item in answered), "question", annotations)
    by_id = {item.question_id: item for item in answered}
    check_same_questions({item.question_id for item in asked}, questions, by_id, annotations, cure)

    rows = []
    for question in sorted(asked, key=lambda item: item.question_id):
        annotation = by_id[question.question_id]
        if not question.question.strip():
            raise InputError(f"{questions}: question {question.question_id} is empty. {cure}")
        if annotation.image_id != question.image_id:
            raise InputError(
                f"question {question.question_id} is about image {question.image_id} in "
                f"{questions}, but about image {annotation.image_id} in {annotations}. {cure}"
            )
        answers = [answer.answer for answer in annotation.answers]
        rows.append(
            msgspec.structs.asdict(question)
            | msgspec.structs.asdict(annotation)
            | {"answers": answers}
        )
    return pd.DataFrame(rows)


def _subset(questions: pd.DataFrame, images: int, seed: int) -> pd.DataFrame:
    return questions[questions.image_id.isin(seeded_subset(questions.image_id, images, seed))]
