"""The records of VQA v2's JSON files."""

from typing import Annotated

import msgspec

from vlrepro.datasets.records import Id, Record


class Question(Record):
    question_id: Id
    image_id: Id
    question: str


class Answer(Record):
    answer: str


class Annotation(Record):
    question_id: Id
    question_type: str
    answer_type: str
    answers: Annotated[list[Answer], msgspec.Meta(min_length=1, max_length=1000)]


class FullAnnotation(Annotation):
    """With the fields that training needs and scoring does not."""

    image_id: Id
    multiple_choice_answer: str


class Questions(Record):
    questions: list[Question]


class FullAnnotations(Record):
    annotations: list[FullAnnotation]
