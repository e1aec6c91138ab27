"""Flickr30k in Karpathy's split, as a table per split with a row per image."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

import msgspec
import pandas as pd

from vlrepro.config.data import DATASET_SPLITS, ImageCounts
from vlrepro.datasets.archives import Archive
from vlrepro.datasets.karpathy import Sentence
from vlrepro.datasets.records import Id, Record, check_unique
from vlrepro.datasets.splits import write_splits

MEMBER = "dataset_flickr30k.json"


class Captioned(Record):
    imgid: Id
    filename: str
    split: Literal["train", "val", "test"]
    sentences: Annotated[list[Sentence], msgspec.Meta(min_length=1, max_length=100)]


class Dataset(Record):
    images: list[Captioned]


def tabulate(
    out: Path, archive: Path, photographs: Path, images: ImageCounts | None, seed: int
) -> None:
    """Also write images.parquet. Copies of the photographs differ in their folders' names."""
    packed = Archive(archive)
    listed, name = packed.read_json(MEMBER, Dataset).images, packed.name_of(MEMBER)
    check_unique((image.imgid for image in listed), "image", name)
    check_unique((image.filename for image in listed), "file", name)
    table = pd.DataFrame(
        [(one.split, one.imgid, one.filename, [s.raw for s in one.sentences]) for one in listed],
        columns=["split", "image_id", "filename", "raw"],
    )
    kept = write_splits(out, table, DATASET_SPLITS["flickr30k"], images, seed, name, fewest=2)
    members = {PurePosixPath(one).name: one for one in Archive(photographs).zip.namelist()}
    kept["member"] = [members.get(file, file) for file in kept.filename]  # a later job names gaps
    kept[["image_id", "member"]].to_parquet(out / "images.parquet", index=False)
