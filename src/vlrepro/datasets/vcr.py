"""VCR, as a table per split with a row per question, and its images' annotated boxes."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd

from vlrepro.config.data import SPLITS, ImageCounts
from vlrepro.datasets.archives import CURE, Archive
from vlrepro.datasets.coco import Side
from vlrepro.datasets.records import Record, check_unique
from vlrepro.datasets.splits import write_splits
from vlrepro.errors import InputError
from vlrepro.files import MAX_JSON_BYTES, decode_text, parse_json
from vlrepro.metrics.vcr import LABELS

FOLDER = "vcr1images"
# People are told apart by names that give no sex away, and that are one word piece each.
NAMES = "casey riley jessie jackie avery jaime peyton kerry jody kendall frankie pat quinn robin"

Index = Annotated[int, msgspec.Meta(ge=0)]
Tagged = Annotated[list[str | list[Index]], msgspec.Meta(min_length=1, max_length=1000)]
Four = Annotated[list[Tagged], msgspec.Meta(min_length=4, max_length=4)]
Label = Annotated[int, msgspec.Meta(ge=0, le=3)]


class Question(Record):
    annot_id: str
    img_fn: str
    metadata_fn: str
    objects: list[str]
    question: Tagged
    answer_choices: Four
    rationale_choices: Four


class Labelled(Question):
    answer_label: Label
    rationale_label: Label


class Metadata(Record):
    width: Side
    height: Side
    boxes: Annotated[list[tuple[float, float, float, float, float]], msgspec.Meta(max_length=1000)]


def spelt(text: Tagged, objects: Sequence[str]) -> str:
    """With each tag as a person's name, or as its object's class."""
    names = NAMES.split()

    def name(tag: int) -> str:
        return names[tag % len(names)] if objects[tag] == "person" else objects[tag]

    return " ".join(one if isinstance(one, str) else " and ".join(map(name, one)) for one in text)


def read_questions(
    text: str, name: str, kind: type[Question] = Labelled
) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        place = f"{name}, line {number}"
        asked = parse_json(line, kind, place, CURE)
        try:
            yield {
                "annot_id": asked.annot_id,
                # VCR's own ids restart in each split.
                "image_id": int(hashlib.sha256(asked.img_fn.encode()).hexdigest()[:15], 16),
                "member": f"{FOLDER}/{asked.img_fn}",
                "metadata": f"{FOLDER}/{asked.metadata_fn}",
                "question": spelt(asked.question, asked.objects),
                "answers": [spelt(one, asked.objects) for one in asked.answer_choices],
                "rationales": [spelt(one, asked.objects) for one in asked.rationale_choices],
                **{label: getattr(asked, label) for label in LABELS if kind is Labelled},
            }
        except IndexError:
            raise InputError(f"{place}: a tag names no entry of `objects`. {CURE}") from None


def read_boxes(photographs: Archive, member: str) -> list[float]:
    """The annotated boxes' corners, one after another, as shares of the image's sides."""
    given = photographs.read_json(member, Metadata)
    corners = np.reshape(given.boxes, (-1, 5))[:, :4] / (2 * [given.width, given.height])
    if (corners[:, 2:] < corners[:, :2]).any():
        raise InputError(f"{photographs.name_of(member)} has a box with inverted corners. {CURE}")
    return corners.clip(0, 1).flatten().tolist()


def tabulate(
    out: Path,
    archive: Path,
    photographs: Path,
    images: ImageCounts | None,
    seed: int,
    splits: Sequence[str] = SPLITS,
) -> None:
    """`splits` are train and val, or else test, which has no labels."""
    packed, rows = Archive(archive), list[dict[str, Any]]()
    for split in splits:
        name = packed.name_of(f"{split}.jsonl")
        text = decode_text(packed.read(f"{split}.jsonl", MAX_JSON_BYTES), name)
        kind = Question if split == "test" else Labelled
        if not (asked := [row | {"split": split} for row in read_questions(text, name, kind)]):
            raise InputError(f"{name} holds no question. {CURE}")
        check_unique((row["annot_id"] for row in asked), "question", name)
        rows += asked
    kept = write_splits(out, pd.DataFrame(rows), splits, images, seed, archive)
    listed, pictures = kept.drop_duplicates("image_id"), Archive(photographs)
    listed["boxes"] = [read_boxes(pictures, member) for member in listed.metadata]
    listed[["image_id", "member", "boxes"]].to_parquet(out / "images.parquet", index=False)
