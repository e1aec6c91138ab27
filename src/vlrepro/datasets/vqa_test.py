"""What the runs for VQA's test server read: its questions, and Visual Genome's to train on."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from vlrepro.datasets.archives import CURE, Archive
from vlrepro.datasets.coco import Picture
from vlrepro.datasets.records import Id, Record, check_unique
from vlrepro.datasets.vqa_records import Questions
from vlrepro.errors import InputError
from vlrepro.metrics.vqa import normalise
from vlrepro.text.answers import SCORES


class ImageInfo(Record):
    images: list[Picture]


class GenomeImage(Record):
    image_id: Id
    coco_id: Id | None


class Pair(Record):
    question: str
    answer: str


class GenomeQuestions(Record):
    id: Id
    qas: list[Pair]


def tabulate(out: Path, questions: Path, image_info: Path) -> None:
    """All of test2015: the server wants every answer, even for test-dev."""
    member = "v2_OpenEnded_mscoco_test2015_questions.json"
    asked = Archive(questions).read_json(member, Questions).questions
    if not asked:
        raise InputError(f"{questions} holds no question. {CURE}")
    check_unique((item.question_id for item in asked), "question", questions)
    rows = [(item.question_id, item.image_id, item.question, list[str]()) for item in asked]
    table = pd.DataFrame(rows, columns=["question_id", "image_id", "question", "answers"])
    table.sort_values("question_id").to_parquet(out / "test.parquet", index=False)
    listed = Archive(image_info).read_json("annotations/image_info_test2015.json", ImageInfo).images
    images = [(picture.id, f"test2015/{picture.file_name}") for picture in listed]
    pd.DataFrame(images, columns=["image_id", "member"]).to_parquet(out / "images.parquet")


def tabulate_genome(out: Path, questions: Path, image_data: Path, train: Sequence[Path]) -> None:
    """The pairs about images that are trained on anyway. Their ids are negative, unlike VQA's."""
    wanted = set(pd.concat(pd.read_parquet(t, columns=["image_id"]) for t in train).image_id)
    listed = Archive(image_data).read_json("image_data.json", list[GenomeImage])
    coco = {image.image_id: image.coco_id for image in listed if image.coco_id in wanted}
    rows = [
        (coco[image.id], pair.question, normalise(pair.answer))
        for image in Archive(questions).read_json("question_answers.json", list[GenomeQuestions])
        if image.id in coco
        for pair in image.qas
        if pair.question.strip()
    ]
    if not rows:
        raise InputError(f"{questions} has no question about a training image. {CURE}")
    table = pd.DataFrame(rows, columns=["image_id", "question", "multiple_choice_answer"])
    table["question_id"] = -1 - table.index
    # Enough votes for the one answer to have a target of 1.
    table["answers"] = [[answer] * (len(SCORES) - 1) for answer in table.multiple_choice_answer]
    table.to_parquet(out / "train.parquet", index=False)
