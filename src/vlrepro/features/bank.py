"""Batches of images from a store, gathered with no per-example Python."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from vlrepro.features.store import COPY_ROWS, FeatureStore
from vlrepro.nn.inputs import Images

SHARE_OF_FREE_GPU = 0.5  # the rest is for the model


def fit_on(device: torch.device, stores: Iterable[FeatureStore]) -> bool:
    size = sum(shard.arrays["features"].nbytes for store in stores for shard in store.shards)
    return device.type == "cuda" and size <= SHARE_OF_FREE_GPU * torch.cuda.mem_get_info(device)[0]


class FeatureBank:
    """Holds the store on the GPU if it fits, and otherwise reads it through the page cache.

    `home` is the device on which batches are put together.
    """

    def __init__(
        self,
        store: FeatureStore,
        device: torch.device,
        resident: bool | None = None,
        with_classes: bool = False,
    ) -> None:
        self.store, self.device = store, device
        if resident is None:
            resident = fit_on(device, [store])
        self.home = device if resident else torch.device("cpu")
        names = ("features", "boxes", "classes") if with_classes else ("features", "boxes")
        self.held = {name: self._load(name) for name in names if resident}
        self.first_rows = torch.from_numpy(store.first_rows).to(self.home)
        self.counts = torch.from_numpy(store.counts).to(self.home)
        self.sizes = torch.from_numpy(store.sizes).to(self.home)
        self.places = torch.arange(store.counts.max(), device=self.home)

    def gather(self, images: Tensor) -> Images:
        """`images` holds the store's numbers. Padding repeats an image's first row, masked."""
        rows, mask = self.rows(images)
        features, boxes = self._take("features", rows), self._take("boxes", rows)
        if self.store.identity.get("zeros_are_padding"):
            mask = mask & features.any(-1)
        return Images(features, boxes, mask, self.sizes[images])

    def classes(self, images: Tensor) -> Tensor:
        return self._take("classes", self.rows(images)[0])  # (B, R, C)

    def rows(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mask = self.places < self.counts[images, None]  # (B, R)
        return self.first_rows[images, None] + self.places * mask, mask

    def _take(self, name: str, rows: Tensor) -> Tensor:
        if self.held:
            return self.held[name][rows]
        return torch.from_numpy(self.store.take(name, rows.numpy()))

    def _load(self, name: str) -> Tensor:
        """In blocks, so that the host never holds the whole store."""
        total = int(self.store.counts.sum())
        first = torch.from_numpy(self.store.take(name, np.arange(1)))
        held = first.new_empty((total, first.shape[1]), device=self.home)
        for start in range(0, total, COPY_ROWS):
            rows = np.arange(start, min(start + COPY_ROWS, total))
            held[start : start + len(rows)] = torch.from_numpy(self.store.take(name, rows))
        return held
