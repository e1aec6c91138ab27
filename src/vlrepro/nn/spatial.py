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
    low, high = boxes.double().permute(2, 0, 1).contiguous().chunk(2)  # (2, B, R): x, then y
    low_i, high_i = low[..., None], high[..., None]
    low_j, high_j = low[:, :, None], high[:, :, None]
    contains = torch.logical_and(*(low_i < low_j) & (high_j < high_i))

    area = (high - low).prod(0)
    shared = (high_i.minimum(high_j) - low_i.maximum(low_j)).clamp(min=0).prod(0)
    overlaps = (shared > 0) & (3 * shared >= area[:, :, None] + area[:, None])

    apart = (low_i + high_i) - (low_j + high_j)  # twice the step between the centres
    near = apart.square().sum(0) < sizes.double().square().sum(-1)[:, None, None]
    labels = torch.where(near, FIRST_DIRECTION + _octant(*apart), NO_EDGE)

    labels = torch.where(overlaps | torch.logical_and(*apart == 0), OVERLAPS, labels)
    labels = torch.where(contains, CONTAINS, torch.where(contains.mT, INSIDE, labels))
    return torch.where(
        torch.eye(boxes.shape[1], dtype=torch.bool, device=boxes.device), SELF, labels
    )


def edges_of(labels: Tensor, mask: Tensor) -> Tensor:
    """(B, R, LABELS, 3R), one-hot: each box's edges out, then those in, then its loop."""
    loop = labels == SELF
    others = torch.where(loop | ~mask[:, None], NO_EDGE, torch.stack([labels, labels.mT]))
    edges = torch.cat([*others, loop * SELF], -1)[:, :, None]
    zeros = torch.zeros(*labels.shape[:2], LABELS, edges.shape[-1], device=labels.device)
    return zeros.scatter_(2, edges, 1.0)


def _octant(x: Tensor, y: Tensor) -> Tensor:
    """⌊θ / 45°⌋, by turning each step back through a half turn and a quarter turn."""
    half = (y < 0) | ((y == 0) & (x < 0))
    x, y = torch.where(half, -x, x), torch.where(half, -y, y)
    quarter = x <= 0
    x, y = torch.where(quarter, y, x), torch.where(quarter, -x, y)
    return 4 * half + 2 * quarter + (y >= x)
