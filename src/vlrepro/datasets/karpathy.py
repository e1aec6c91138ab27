"""Karpathy's split of COCO's captions, as a table per split with a row per image."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import pandas as pd

from vlrepro.config.captions import CaptionCounts
from vlrepro.config.data import DATASET_SPLITS
from vlrepro.datasets.archives import CURE, Archive
from vlrepro.datasets.records import Id, Record, check_unique, seeded_subset
from vlrepro.errors import InputError

MEMBER = "dataset_coco.json"


class Sentence(Record):
    raw: str
    tokens: Annotated[list[str], msgspec.Meta(min_length=1, max_length=200)]


class Captioned(Record):
    cocoid: Id  # `imgid` is only a row number
    split: Literal["train", "restval", "val", "test"]
    sentences: Annotated[list[Sentence], msgspec.Meta(min_length=1, max_length=100)]


class Dataset(Record):
    images: list[Captioned]


def tabulate(out: Path, archive: Path, images: CaptionCounts | None, seed: int) -> None:
    packed = Archive(archive)
    listed = packed.read_json(MEMBER, Dataset).images
    # This also keeps each image to one split.
    check_unique((image.cocoid for image in listed), "image", packed.name_of(MEMBER))
    for split in DATASET_SPLITS["karpathy"]:
        names = ("train", "restval") if split == "train" else (split,)
        rows = [
            (one.cocoid, [s.raw for s in one.sentences], [s.tokens for s in one.sentences])
            for one in listed
            if one.split in names
        ]
        if len(rows) < 2:
            raise InputError(
                f"{packed.name_of(MEMBER)} has {len(rows)} {split} image(s), and CIDEr needs "
                f"two or more. {CURE}"
            )
        table = pd.DataFrame(rows, columns=["image_id", "raw", "tokens"]).sort_values("image_id")
        if images:
            table = table[
                table.image_id.isin(seeded_subset(table.image_id, getattr(images, split), seed))
            ]
        table.to_parquet(out / f"{split}.parquet", index=False)
