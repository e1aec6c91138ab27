"""Questions as word indices."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

# MCAN's rule. No token can be a special word, because each of those has a "#".
SEPARATORS = str.maketrans("-/", "  ", ".,'!?\"()*#:;")
SPECIAL = ["#padding", "#unknown"]
UNKNOWN = SPECIAL.index("#unknown")


def tokenise(question: str) -> list[str]:
    return question.lower().translate(SEPARATORS).split()


def word_list(questions: Iterable[str]) -> list[str]:
    return SPECIAL + sorted({word for question in questions for word in tokenise(question)})


def encode(questions: Iterable[str], words: Sequence[str], max_words: int) -> NDArray[np.int64]:
    """(questions, T), padded with zeros to the longest."""
    index = {word: number for number, word in enumerate(words)}
    # Nothing but punctuation counts as one unknown word: attention needs something to attend to.
    rows = [
        [index.get(word, UNKNOWN) for word in tokenise(question)[:max_words]] or [UNKNOWN]
        for question in questions
    ]
    lengths = np.array([len(row) for row in rows])
    encoded = np.zeros((len(rows), lengths.max()), np.int64)
    encoded[np.arange(lengths.max()) < lengths[:, None]] = [word for row in rows for word in row]
    return encoded
