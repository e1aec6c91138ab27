"""COCO 2014's list of images and its annotated objects."""

from pathlib import Path
from typing import Annotated

import msgspec
import pandas as pd

from vlrepro.config.data import SPLITS
from vlrepro.datasets.archives import CURE, Archive
from vlrepro.datasets.records import Id, Record, check_unique
from vlrepro.errors import InputError
from vlrepro.metrics.grounding import CORNERS

Side = Annotated[int, msgspec.Meta(gt=0)]
Extent = Annotated[float, msgspec.Meta(ge=0)]


class Picture(Record):
    id: Id
    file_name: Annotated[str, msgspec.Meta(pattern=r"^[^/\\]+$")]
    width: Side
    height: Side


class Instance(Record):
    id: Id
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, Extent, Extent]  # x, y, width, height in pixels
    iscrowd: int = 0


class Instances(Record):
    images: list[Picture]
    annotations: list[Instance]


def tabulate(out: Path, annotations: Path) -> None:
    """Write images.parquet, and objects.parquet with corners as shares of the image's sides."""
    archive = Archive(annotations)
    images, objects = [], []
    for split in SPLITS:
        member = f"annotations/instances_{split}2014.json"
        instances = archive.read_json(member, Instances)
        pictures = {picture.id: picture for picture in instances.images}
        images += [(p.id, split, f"{split}2014/{p.file_name}") for p in instances.images]
        for item in instances.annotations:
            if item.image_id not in pictures:
                raise InputError(
                    f"{archive.name_of(member)}: annotation {item.id} is of image "
                    f"{item.image_id}, which the file does not list. {CURE}"
                )
            if not item.iscrowd:
                corners = corners_of(item, pictures[item.image_id])
                objects.append((item.image_id, item.category_id, *corners))
    check_unique((image[0] for image in images), "image", annotations)
    pd.DataFrame(images, columns=["image_id", "split", "member"]).to_parquet(out / "images.parquet")
    pd.DataFrame(objects, columns=["image_id", "category_id", *CORNERS]).to_parquet(
        out / "objects.parquet"
    )


def corners_of(item: Instance, picture: Picture) -> tuple[float, float, float, float]:
    x, y, width, height = item.bbox
    across, down = picture.width, picture.height
    return x / across, y / down, (x + width) / across, (y + height) / down
