"""Recall at k: the share of captions whose own image is among the k best of the gallery."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

CUTS = (1, 5, 10)


def ranks(scores: NDArray[Any], owners: NDArray[Any]) -> NDArray[np.int64]:
    """From 1. A tie or a NaN counts against the true image, so no constant scorer ever wins."""
    own = scores[np.arange(len(scores)), owners]
    return scores.shape[1] - (scores < own[:, None]).sum(1)


def recalls(found: NDArray[Any]) -> dict[str, float]:
    return {f"r@{k}": 100 * float((found <= k).mean()) for k in CUTS}


def chance(gallery: int) -> dict[str, float]:
    return {f"r@{k}": 100 * min(1, k / gallery) for k in CUTS}
