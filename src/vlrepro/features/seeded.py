"""The demo's stand-ins for the pretrained extractors: random filters, and a toy detector."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor
from torchvision.ops import roi_align

from vlrepro.config.features import SeededGrid, SeededRegions
from vlrepro.config.machine import Machine
from vlrepro.datasets.demo.scenes import CELL_PIXELS, CELLS, SIDE
from vlrepro.devices import claim
from vlrepro.features.extraction import Found, Share, annotated_boxes, extract, with_annotated
from vlrepro.features.pooling import cell_boxes

CROP = 16
KERNEL = 7
BRIGHT = 0.4
WHOLE_IMAGE = [[0.0, 0.0, 1.0, 1.0]]


def bright_boxes(pixels: Tensor) -> list[Tensor]:
    """In each cell of the demo's board, the box around its bright pixels, if it has any."""
    bright = (pixels.amax(1) > BRIGHT).view(-1, CELLS, CELL_PIXELS, CELLS, CELL_PIXELS)
    by_cell = bright.transpose(2, 3).flatten(1, 2)  # (B, R, y, x)
    lines = torch.stack([by_cell.any(2), by_cell.any(3)], 2).int()  # (B, R, 2, pixels) for x and y
    inside = torch.cat([lines.argmax(-1), CELL_PIXELS - lines.flip(-1).argmax(-1)], -1)
    boxes = cell_boxes(CELLS)[:, :2].repeat(1, 2).to(pixels) + inside / SIDE  # (B, R, 4)
    found = (image[its] for image, its in zip(boxes, by_cell.any((2, 3)), strict=True))
    return [image if len(image) else pixels.new_tensor(WHOLE_IMAGE) for image in found]


class SeededBackbone:
    """Describes each box by one layer of random filters over its pixels, and by where it lies.

    A deep network's features give away their position by themselves; these have to be told.
    """

    def __init__(
        self,
        config: SeededRegions | SeededGrid,
        annotated: Mapping[int, Tensor],
        device: torch.device,
    ) -> None:
        self.identity = config.model_dump()
        random = torch.Generator().manual_seed(config.seed)
        outline = config.width // 2
        filters = torch.randn(outline, 1, KERNEL, KERNEL, generator=random)
        self.outline_filters = (filters - filters.mean((2, 3), keepdim=True)).to(device)
        self.mixture = torch.randn(3 + 4, config.width - outline, generator=random).to(device)
        self.grid = cell_boxes(config.cells).to(device) if isinstance(config, SeededGrid) else None
        self.annotated = annotated
        self.palette = torch.cartesian_prod(*3 * [torch.tensor([0.0, 1.0])]).to(device)

    def resize(self, image: Image.Image) -> Image.Image:
        return image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)

    def find(self, pixels: Tensor, image_ids: Sequence[int]) -> Iterator[Found]:
        if self.grid is None:
            boxes = with_annotated(bright_boxes(pixels), image_ids, self.annotated)
        else:
            boxes = [self.grid] * len(pixels)
        crops = roi_align(pixels, boxes, CROP, spatial_scale=SIDE, aligned=True)  # (boxes, 3, …)
        lit = (crops.amax(1, keepdim=True) * 2).clamp(max=1)  # the outline, whatever the colour
        outline = F.conv2d(lit, self.outline_filters, padding=KERNEL // 2).amax((2, 3))
        colour = (crops * lit**4).sum((2, 3)) / (lit**4).sum((2, 3)).clamp(min=1)
        rest = torch.cat([2 * colour - 1, 2 * torch.cat(boxes) - 1], 1) @ self.mixture
        outline = outline - outline.mean(1, keepdim=True)
        features = torch.cat([outline, rest.sin() * 2], 1)
        classes = (-10 * torch.cdist(colour, self.palette)).softmax(-1)  # the corners of RGB's cube
        counts = [len(image) for image in boxes]
        return map(Found, features.split(counts), boxes, classes.split(counts))


def extract_seeded(
    out: Path,
    config: SeededRegions | SeededGrid,
    machine: Machine,
    **share: Any,
) -> None:
    device = claim(machine)
    backbone = SeededBackbone(config, annotated_boxes(share["images"]), device)
    extract(out, backbone, Share(**share), config.batch_size, device, machine.threads)
