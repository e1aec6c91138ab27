"""From a feature map (B, F, height, width) to one vector per box or per cell."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import roi_align


def pool_boxes(maps: Tensor, boxes: Sequence[Tensor]) -> Sequence[Tensor]:
    """The mean of each image's map inside each of its boxes, given as shares of the sides."""
    height, width = maps.shape[-2:]
    scale = maps.new_tensor([width, height, width, height])
    # A fixed number of samples: the default, which follows the box, takes none from a flat one.
    pooled = roi_align(
        maps, [image * scale for image in boxes], output_size=1, sampling_ratio=7, aligned=True
    )
    return pooled.flatten(1).split([len(image) for image in boxes])


def pool_cells(maps: Tensor, side: int) -> Tensor:
    """(B, side², F): the maximum within each cell, row by row."""
    return F.adaptive_max_pool2d(maps, side).flatten(2).mT


def cell_boxes(side: int) -> Tensor:
    """(side², 4), in the order of `pool_cells`."""
    corner = torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1)  # column, row
    return torch.cat([corner, corner + 1], 1) / side
