"""Whether one experiment beats another, against the luck of the test images and of the seeds."""

import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

RESAMPLES = 2000
FEWEST_IMAGES = 20  # with fewer, a bootstrap's interval is much too narrow

Interval = tuple[float, float]  # at 95%


class Difference(NamedTuple):
    gain: float
    over_images: Interval | None
    over_seeds: Interval | None

    @property
    def sign(self) -> int:
        """0, unless each interval that could be measured lies on the same side of zero."""
        if not self.over_images:
            return 0
        ends = [*self.over_images, *(self.over_seeds or ())]
        return (min(ends) > 0) - (max(ends) < 0)


def difference(images: Any, one: Any, other: Any) -> Difference:
    """`one` and `other` are (seeds, examples), and `images` names each example's image."""
    gaps = pd.Series(one.mean(0) - other.mean(0)).groupby(np.asarray(images)).agg(["sum", "size"])
    return Difference(
        float(one.mean() - other.mean()),
        _over_images(gaps["sum"].to_numpy(), gaps["size"].to_numpy()),
        _over_seeds(one.mean(1).tolist(), other.mean(1).tolist()),
    )


def _over_images(sums: Any, counts: Any) -> Interval | None:
    """A paired bootstrap of whole images, for the questions about one are not independent."""
    if len(sums) < FEWEST_IMAGES:
        return None
    low, high = stats.bootstrap(
        (sums, counts),
        lambda gaps, examples, axis: gaps.sum(axis) / examples.sum(axis),
        paired=True,
        n_resamples=RESAMPLES,
        batch=100,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return float(low), float(high)


def _over_seeds(one: Sequence[float], other: Sequence[float]) -> Interval | None:
    """Welch's, for one seed gives two different models unrelated weights."""
    if min(len(one), len(other)) < 2:
        return None
    gain = statistics.fmean(one) - statistics.fmean(other)
    parts = [(statistics.variance(side) / len(side), len(side) - 1) for side in (one, other)]
    if not (variance := sum(part for part, _ in parts)):
        return gain, gain
    freedom = 1 / sum((part / variance) ** 2 / its for part, its in parts)
    half = float(stats.t.ppf(0.975, freedom)) * variance**0.5
    return gain - half, gain + half
