"""Questions as word indices."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SEPARATORS = str.maketrans("-/", "  ", ".,'!?\"()*#:;")
SPECIAL = ["PADDING", "UNKNOWN"]  # no token has capitals
UNKNOWN = SPECIAL.index("UNKNOWN")


def tokens_of(table: pd.DataFrame) -> Iterable[list[str]]:
    """The parser's own tokens if the table has them, so that they are its nodes; else MCAN's."""
    if "tokens" in table:
        return ([token.lower() for token in tokens] for tokens in table.tokens)
    return (question.lower().translate(SEPARATORS).split() for question in table.question)


def word_list(table: pd.DataFrame) -> list[str]:
    return SPECIAL + sorted({word for tokens in tokens_of(table) for word in tokens})


def encode(table: pd.DataFrame, words: Sequence[str], max_words: int) -> NDArray[np.int64]:
    index = {word: number for number, word in enumerate(words)}
    rows = ([index.get(word, UNKNOWN) for word in row[:max_words]] for row in tokens_of(table))
    # Nothing but punctuation counts as one unknown word: attention needs something to attend to.
    return padded([row or [UNKNOWN] for row in rows])


def padded(rows: Sequence[Sequence[int]]) -> NDArray[np.int64]:
    """Filled up with zeros to the longest row."""
    lengths = np.array([len(row) for row in rows])
    filled = np.arange(max(1, lengths.max())) < lengths[:, None]
    array = np.zeros(filled.shape, np.int64)
    array[filled] = [value for row in rows for value in row]
    return array
