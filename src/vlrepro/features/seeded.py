"""The demo's stand-ins for the pretrained extractors: random filters, and annotated boxes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torchvision.ops import roi_align

from vlrepro.config.features import SeededGrid, SeededRegions
from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.features.extraction import Found, Share, extract
from vlrepro.features.pooling import cell_boxes

SIDE = 64
CROP = 16
KERNEL = 7
WHOLE_IMAGE = np.array([[0, 0, 1, 1]], np.float32)


class SeededBackbone:
    """Describes each box by one layer of random filters over its pixels, and by where it lies.

    A deep network's features give away their position by themselves; these have to be told.
    """

    def __init__(
        self, config: SeededRegions | SeededGrid, objects: Path | None, device: torch.device
    ) -> None:
        self.identity = config.model_dump()
        random = torch.Generator().manual_seed(config.seed)
        outline = config.width // 2
        filters = torch.randn(outline, 1, KERNEL, KERNEL, generator=random)
        self.outline_filters = (filters - filters.mean((2, 3), keepdim=True)).to(device)
        self.mixture = torch.randn(3 + 4, config.width - outline, generator=random).to(device)
        self.annotated: dict[Any, Any] = {}
        if isinstance(config, SeededGrid):
            self.otherwise = cell_boxes(config.cells).numpy()
        else:
            self.otherwise = WHOLE_IMAGE
        if objects:
            table = pd.read_parquet(objects)
            corners = table[["x1", "y1", "x2", "y2"]].to_numpy(np.float32)
            self.annotated = {k: corners[at] for k, at in table.groupby("image_id").indices.items()}

    def resize(self, image: Image.Image) -> Image.Image:
        return image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)

    def find(self, pixels: Tensor, image_ids: Sequence[int]) -> Iterator[Found]:
        boxes = [pixels.new_tensor(self.annotated.get(id_, self.otherwise)) for id_ in image_ids]
        crops = roi_align(pixels, boxes, CROP, spatial_scale=SIDE, aligned=True)  # (boxes, 3, …)
        lit = (crops.amax(1, keepdim=True) * 2).clamp(max=1)  # the outline, whatever the colour
        outline = F.conv2d(lit, self.outline_filters, padding=KERNEL // 2).amax((2, 3))
        colour = (crops * lit**4).sum((2, 3)) / (lit**4).sum((2, 3)).clamp(min=1)
        rest = torch.cat([2 * colour - 1, 2 * torch.cat(boxes) - 1], 1) @ self.mixture
        outline = outline - outline.mean(1, keepdim=True)
        features = torch.cat([outline, rest.sin() * 2], 1)
        return map(Found, features.split([len(image) for image in boxes]), boxes)


def extract_seeded(
    out: Path,
    config: SeededRegions | SeededGrid,
    machine: Machine,
    objects: Path | None = None,
    **share: Any,
) -> None:
    device = claim(machine)
    backbone = SeededBackbone(config, objects, device)
    extract(out, backbone, Share(**share), config.batch_size, device, machine.threads)
