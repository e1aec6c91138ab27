"""The labels of the spatial graph, after ReGAT (Li et al., ICCV 2019), a batch at a time."""

import torch
from torch import Tensor

NO_EDGE, CONTAINS, INSIDE, OVERLAPS, FIRST_DIRECTION, SELF = 0, 1, 2, 3, 4, 12
LABELS = SELF + 1


def spatial_labels(boxes: Tensor, sizes: Tensor) -> Tensor:
    """(B, R, R) labels of the edges i → j, from corners (B, R, 4) and sizes (B, 2) in pixels.

    The first rule that holds gives the label:
        12    i is j
        1, 2  i strictly contains j; j strictly contains i
        3     their IoU is 0.5 or more, or their centres coincide, which leaves no direction
        4-11  their centres are closer than half the image's diagonal: 4 + ⌊θ / 45°⌋, with θ the
              angle of centre i - centre j, and y pointing down
        0     no edge
    Only products and comparisons are used: a quotient or an arctangent would blur the boundaries.
    """
    low, high = boxes.double().chunk(2, -1)  # (B, R, 2)
    low_i, low_j, high_i, high_j = low[:, :, None], low[:, None], high[:, :, None], high[:, None]
    contains = ((low_i < low_j) & (high_j < high_i)).all(-1)

    area = (high - low).prod(-1)
    shared = (high_i.minimum(high_j) - low_i.maximum(low_j)).clamp(min=0).prod(-1)
    overlaps = (shared > 0) & (3 * shared >= area[:, :, None] + area[:, None])

    apart = (low_i + high_i) - (low_j + high_j)  # twice the step between the centres
    near = apart.square().sum(-1) < sizes.double().square().sum(-1)[:, None, None]
    labels = torch.where(near, FIRST_DIRECTION + _octant(*apart.unbind(-1)), NO_EDGE)

    labels = torch.where(overlaps | (apart == 0).all(-1), OVERLAPS, labels)
    labels = torch.where(contains, CONTAINS, torch.where(contains.mT, INSIDE, labels))
    return torch.where(
        torch.eye(boxes.shape[1], dtype=torch.bool, device=boxes.device), SELF, labels
    )


def _octant(x: Tensor, y: Tensor) -> Tensor:
    """⌊θ / 45°⌋, by turning each step back through a half turn and a quarter turn."""
    half = (y < 0) | ((y == 0) & (x < 0))
    x, y = torch.where(half, -x, x), torch.where(half, -y, y)
    quarter = x <= 0
    x, y = torch.where(quarter, y, x), torch.where(quarter, -x, y)
    return 4 * half + 2 * quarter + (y >= x)
