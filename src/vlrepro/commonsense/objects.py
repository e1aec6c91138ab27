"""The annotated objects that VC R-CNN may learn from: those of Karpathy's training images."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from vlrepro.commonsense.backbone import ResNet
from vlrepro.datasets.images import Photographs, decode
from vlrepro.errors import InputError
from vlrepro.metrics.grounding import CORNERS


class Annotated(NamedTuple):
    pixels: Tensor  # (B, height, width, 3) bytes; smaller images fill the top left
    boxes: Tensor  # (N, 4) corners in pixels, image by image
    classes: Tensor  # (N)
    image_of: Tensor  # (N)
    share: float = 1.0  # of the whole batch's boxes

    def only(self, cut: slice) -> "Annotated":
        """Cut after padding, which the features near an image's edge depend on."""
        images = torch.arange(len(self.pixels))[cut]
        kept = torch.isin(self.image_of, images)
        image_of = torch.searchsorted(images.contiguous(), self.image_of[kept])
        share = int(kept.sum()) / len(kept)
        return Annotated(self.pixels[cut], self.boxes[kept], self.classes[kept], image_of, share)


class Objects:
    """A row per training image that has any."""

    home = torch.device("cpu")

    def __init__(
        self, resnet: ResNet, captions: Path, objects: Path, images: Path, archives: Sequence[Path]
    ) -> None:
        table = pd.read_parquet(objects)
        table = table[table.image_id.isin(pd.read_parquet(captions, columns=["image_id"]).image_id)]
        if table.empty:
            raise InputError(
                f"{objects} has no box in any image of {captions}, so VC R-CNN has nothing to "
                "learn from. Take COCO's annotations and Karpathy's split from one release."
            )
        self.categories, self.classes = np.unique(table.category_id, return_inverse=True)
        self.corners = table[CORNERS].to_numpy(np.float32).clip(0, 1)
        by_image = table.groupby("image_id").indices
        self.rows = list(by_image.values())
        members = pd.read_parquet(images).set_index("image_id").member.to_dict()
        self.members = [members[image_id] for image_id in by_image]
        self.resnet, self.photographs = resnet, Photographs(archives)
        self.epoch: int | None = None  # in training, every other image is mirrored, by turns

    def __len__(self) -> int:
        return len(self.rows)

    def batch(self, rows: Tensor) -> Annotated:
        pictures, boxes = zip(*map(self._load, rows.tolist()), strict=True)
        height, width = np.max([picture.shape[:2] for picture in pictures], 0)
        pixels = np.full((len(pictures), height, width, 3), (124, 116, 104), np.uint8)  # the mean
        for place, picture in zip(pixels, pictures, strict=True):
            place[: picture.shape[0], : picture.shape[1]] = picture
        classes = np.concatenate([self.classes[self.rows[row]] for row in rows.tolist()])
        image_of = np.repeat(np.arange(len(boxes)), list(map(len, boxes)))
        return Annotated._make(
            [*map(torch.from_numpy, (pixels, np.concatenate(boxes), classes, image_of)), 1.0]
        )

    def _load(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        image = self.resnet.resize(decode(self.photographs.read(self.members[row])))
        picture, corners = np.asarray(image), self.corners[self.rows[row]]
        if self.epoch is not None and (self.epoch + row) % 2:
            picture = picture[:, ::-1]
            corners[:, [0, 2]] = 1 - corners[:, [2, 0]]
        return picture, corners * np.array(2 * image.size, np.float32)
