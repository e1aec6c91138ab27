"""The answers that a VQA model chooses from, and its training targets."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from vlrepro.metrics.vqa import normalise
from vlrepro.text.words import padded

SCORES = np.array([0.0, 0.3, 0.6, 0.9, 1.0], np.float32)  # by how many annotators agree


def answer_list(common_answers: Iterable[str], min_count: int, verbatim: bool = False) -> list[str]:
    counts = Counter(map(str if verbatim else normalise, common_answers))
    return sorted(answer for answer, count in counts.items() if count >= min_count)


def soft_targets(
    given: Iterable[Sequence[str]], answers: Sequence[str], verbatim: bool = False
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Per question, the indices of its listed answers and their scores. Padding scores 0."""
    index = {answer: number for number, answer in enumerate(answers)}
    clean = str if verbatim else normalise
    votes = [Counter(index[a] for a in map(clean, row) if a in index) for row in given]
    counts = padded([list(row.values()) for row in votes])
    scores = (
        (counts > 0).astype(np.float32) if verbatim else SCORES[counts.clip(max=len(SCORES) - 1)]
    )
    return padded([list(row) for row in votes]), scores
