"""VQA-CP v2: VQA v2's questions, split so that train and test have different answer priors."""

from pathlib import Path
from random import Random

import msgspec
import pandas as pd

from vlrepro.config.data import SPLITS, Data
from vlrepro.datasets.vqa import check_disjoint, joined
from vlrepro.datasets.vqa_records import FullAnnotation, FullAnnotations, Question, Questions
from vlrepro.errors import InputError, some
from vlrepro.files import read_json

CURE = "The folder must hold VQA-CP v2's vqacp_v2_{train,test}_{questions,annotations}.json."
SHARES_IN_TRAIN = (
    0.9,
    0.3,
)  # of a question type's commonest answer, of its next, and so on in turn


def file_of(folder: Path, split: str, part: str) -> Path:
    return folder / f"vqacp_v2_{split}_{part}.json"


def tabulate(out: Path, folder: Path, vqa: Path, data: Data) -> None:
    """Write train.parquet and test.parquet, for those images that VQA's tables have."""
    splits = {split: _read_split(folder, split) for split in ("train", "test")}
    # The two share images by design.
    check_disjoint({file_of(folder, s, "questions"): t for s, t in splits.items()}, "question_id")
    images = pd.concat(pd.read_parquet(vqa / f"{s}.parquet", columns=["image_id"]) for s in SPLITS)
    for split, table in splits.items():
        known = table.image_id.isin(images.image_id)
        if not (known.any() if data.images else known.all()):
            raise InputError(
                f"{file_of(folder, split, 'questions')} is about images that VQA's questions are "
                f"not: {some(table.image_id[~known].unique())}. Use VQA-CP v2 with VQA v2."
            )
        table[known].to_parquet(out / f"{split}.parquet", index=False)


def _read_split(folder: Path, split: str) -> pd.DataFrame:
    """The official files are bare lists; some copies wrap them as VQA's are."""
    questions, annotations = (file_of(folder, split, p) for p in ("questions", "annotations"))
    asked = read_json(questions, list[Question] | Questions, CURE)
    answered = read_json(annotations, list[FullAnnotation] | FullAnnotations, CURE)
    return joined(
        asked if isinstance(asked, list) else asked.questions,
        answered if isinstance(answered, list) else answered.annotations,
        questions,
        annotations,
        CURE,
    )


def resplit(out: Path, vqa: Path, seed: int) -> None:
    """A changed-priors split of our own, as VQA-CP's files. Its scores are not VQA-CP's."""
    table = pd.concat(pd.read_parquet(vqa / f"{split}.parquet") for split in SPLITS)
    in_train = []
    for kind, questions in table.groupby("question_type"):
        by_answer = [
            ids.tolist() for _, ids in questions.groupby("multiple_choice_answer").question_id
        ]
        random = Random(f"resplit {seed} {kind}")
        for rank, ids in enumerate(sorted(by_answer, key=len, reverse=True)):
            share = SHARES_IN_TRAIN[rank % len(SHARES_IN_TRAIN)]
            in_train += [id_ for id_ in ids if random.random() < share]
    table["answers"] = table.answers.map(lambda given: [{"answer": answer} for answer in given])
    trains = table.question_id.isin(in_train)
    for split, rows in (("train", table[trains]), ("test", table[~trains])):
        for part, record in (("questions", Question), ("annotations", FullAnnotation)):
            columns = list(record.__struct_fields__)
            records = msgspec.json.encode(rows[columns].to_dict("records"))
            file_of(out, split, part).write_bytes(records)
