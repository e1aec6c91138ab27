"""RefCOCO+ in its UNC split, as a table per split with a row per expression."""

import io
import pickle
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import msgspec
import pandas as pd

from vlrepro.config.data import DATASET_SPLITS, ImageCounts
from vlrepro.datasets.archives import CURE, Archive
from vlrepro.datasets.coco import Instances, corners_of
from vlrepro.datasets.records import Id, Record, check_unique
from vlrepro.datasets.splits import write_splits
from vlrepro.errors import InputError
from vlrepro.metrics.grounding import CORNERS

REFS, INSTANCES = "refcoco+/refs(unc).p", "refcoco+/instances.json"
MAX_PICKLE_BYTES = 2**29  # the official one has about 30 MB


class Sentence(Record):
    sent_id: Id
    raw: str


class Ref(Record):
    ann_id: Id
    image_id: Id
    split: Literal["train", "val", "testA", "testB"]
    sentences: Annotated[list[Sentence], msgspec.Meta(max_length=100)]


class PlainData(pickle.Unpickler):
    """A pickle can run only what it names, and this one may name nothing."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}, and may hold only plain data")


def read_refs(archive: Archive) -> list[Ref]:
    data = io.BytesIO(archive.read(REFS, MAX_PICKLE_BYTES))
    try:
        return msgspec.convert(PlainData(data, encoding="utf-8").load(), list[Ref])
    except Exception as error:  # a damaged pickle may raise nearly anything
        raise InputError(f"{archive.name_of(REFS)} is refused: {error}. {CURE}") from None


def tabulate(out: Path, archive: Path, images: ImageCounts | None, seed: int) -> None:
    packed = Archive(archive)
    refs, instances = read_refs(packed), packed.read_json(INSTANCES, Instances)
    pictures = {picture.id: picture for picture in instances.images}
    objects = {item.id: item for item in instances.annotations if item.image_id in pictures}
    rows = []
    for ref in refs:
        if not (item := objects.get(ref.ann_id)) or item.image_id != ref.image_id:
            raise InputError(
                f"{packed.name_of(REFS)} refers to annotation {ref.ann_id} of image "
                f"{ref.image_id}, which {INSTANCES} does not have. {CURE}"
            )
        box = corners_of(item, pictures[ref.image_id])
        rows += [(ref.split, s.sent_id, ref.image_id, s.raw, *box) for s in ref.sentences]
    table = pd.DataFrame(rows, columns=["split", "sent_id", "image_id", "expression", *CORNERS])
    check_unique(table.sent_id, "sentence", packed.name_of(REFS))
    write_splits(out, table, DATASET_SPLITS["refcoco"], images, seed, packed.name_of(REFS))
