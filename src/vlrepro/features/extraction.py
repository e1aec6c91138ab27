"""Running any extractor over one shard of the images."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Tensor

from vlrepro.datasets.images import Photographs, decode
from vlrepro.errors import InputError
from vlrepro.features.store import StoredImage, write_shard
from vlrepro.parallel import map_ahead
from vlrepro.progress import Progress


class Found(NamedTuple):
    """What an extractor found in one image, shaped as in `StoredImage`."""

    features: Tensor
    boxes: Tensor
    classes: Tensor | None = None


class Extractor(Protocol):
    identity: dict[str, Any]  # whatever would make another extractor's features differ

    def resize(self, image: Image.Image) -> Image.Image: ...

    def find(self, pixels: Tensor, image_ids: Sequence[int]) -> Iterable[Found]:
        """`pixels` is (B, 3, height, width), from 0 to 1."""


class Loaded(NamedTuple):
    image_id: int
    size: tuple[int, int]
    pixels: Tensor  # (height, width, 3) bytes


class Share(NamedTuple):
    """The images of one extraction job."""

    images: Path
    archives: Sequence[Path]
    shard: int
    shards: int


def annotated_boxes(images: Path) -> dict[int, Tensor]:
    """The boxes that come with a dataset's images, as with VCR's. They follow the detected ones."""
    table = pd.read_parquet(images)
    given = zip(table.image_id, table.boxes, strict=True) if "boxes" in table else ()
    return {id_: torch.tensor(boxes, dtype=torch.float32).view(-1, 4) for id_, boxes in given}


def with_annotated(
    detected: Iterable[Tensor], image_ids: Sequence[int], annotated: Mapping[int, Tensor]
) -> list[Tensor]:
    return [
        torch.cat([boxes, annotated[id_].to(boxes)]) if annotated else boxes
        for boxes, id_ in zip(detected, image_ids, strict=True)
    ]


def extract(
    out: Path,
    extractor: Extractor,
    share: Share,
    batch_size: int,
    device: torch.device,
    threads: int,
) -> None:
    images = pd.read_parquet(share.images).iloc[share.shard :: share.shards]
    photographs, gpu = Photographs(share.archives), device.type == "cuda"
    progress = Progress(f"shard {share.shard}", len(images), "images")

    def load(entry: tuple[int, str]) -> Loaded:
        image = decode(photographs.read(entry[1]))
        pixels = torch.from_numpy(np.array(extractor.resize(image)))
        return Loaded(entry[0], image.size, pixels.pin_memory() if gpu else pixels)

    @torch.inference_mode()
    def look(batch: list[Loaded]) -> list[StoredImage]:
        pixels = torch.stack([image.pixels.to(device, non_blocking=True) for image in batch])
        # Permuting bytes that are laid out by pixel gives channels-last at no cost.
        found = extractor.find(pixels.permute(0, 3, 1, 2) / 255, [one.image_id for one in batch])
        return [
            StoredImage(one.image_id, one.size, *(p.cpu().numpy() for p in parts if p is not None))
            for one, parts in zip(batch, found, strict=True)
        ]

    def stored() -> Iterator[StoredImage]:
        loaded = map_ahead(load, zip(images.image_id, images.member, strict=True), threads)
        batches = _batches_of_one_shape(loaded, batch_size)
        # A GPU is fed by a thread of its own, so that it does not wait while images are written.
        for batch in map_ahead(look, batches, 1) if gpu else map(look, batches):
            yield from batch
            progress.advance(len(batch))

    try:
        write_shard(out / "shard.h5", stored(), extractor.identity)
    except torch.OutOfMemoryError:
        raise InputError(
            f"the GPU has no room for {batch_size} images at once. Lower these features' "
            "batch_size in params.yaml; finished shards are kept."
        ) from None


def _batches_of_one_shape(images: Iterable[Loaded], size: int) -> Iterator[list[Loaded]]:
    """Nothing is padded, so an image's features do not depend on its neighbours."""
    waiting: dict[torch.Size, list[Loaded]] = defaultdict(list)
    for image in images:
        waiting[image.pixels.shape].append(image)
        if len(waiting[image.pixels.shape]) == size:
            yield waiting.pop(image.pixels.shape)
    yield from waiting.values()
