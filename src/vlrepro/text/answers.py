"""The answers that a VQA model chooses from, and its training targets."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from vlrepro.metrics.vqa import normalise

SCORES = np.array([0.0, 0.3, 0.6, 0.9, 1.0], np.float32)  # by how many annotators agree


def answer_list(common_answers: Iterable[str], min_count: int) -> list[str]:
    counts = Counter(map(normalise, common_answers))
    return sorted(answer for answer, count in counts.items() if count >= min_count)


def soft_targets(
    given: Iterable[Sequence[str]], answers: Sequence[str]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Per question, the indices of its listed answers and their scores. Padding scores 0."""
    index = {answer: number for number, answer in enumerate(answers)}
    votes = [Counter(index[a] for a in map(normalise, row) if a in index) for row in given]
    lengths = np.array([len(row) for row in votes])
    filled = np.arange(max(1, lengths.max())) < lengths[:, None]
    indices, counts = np.zeros((2, *filled.shape), np.int64)
    indices[filled] = [answer for row in votes for answer in row]
    counts[filled] = [count for row in votes for count in row.values()]
    return indices, SCORES[counts.clip(max=len(SCORES) - 1)]
