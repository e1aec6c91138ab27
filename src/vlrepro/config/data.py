"""Settings for raw data and text."""

from typing import Annotated, Literal

from pydantic import Field

from vlrepro.config.base import Count, Section, Seed

Split = Literal["train", "val"]
SPLITS: tuple[Split, ...] = ("train", "val")
THREE_SPLITS = ("train", "val", "test")
DATASET_SPLITS = {
    "vqa": SPLITS,
    "karpathy": THREE_SPLITS,
    "refcoco": ("train", "val", "testA", "testB"),
    "flickr30k": THREE_SPLITS,
    "vcr": SPLITS,
    "vqa-test": ("test",),
    "vcr-test": ("test",),
}


class Source(Section):
    """Addresses of one file, tried in order, and the checksum that it must have."""

    urls: Annotated[list[str], Field(min_length=1)]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None


class ImageCounts(Section):
    train: Count
    val: Count


class Data(Section):
    images: ImageCounts | None  # how many to draw, or to keep at most; None keeps all
    seed: Seed = 0


class Text(Section):
    glove_width: Literal[50, 100, 200, 300]
    min_answer_count: Count
    answers_from: Literal["train", "train+val"]
