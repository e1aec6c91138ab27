"""Parsed questions: finding each one's tree, and turning it into indices."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vlrepro.errors import InputError, some
from vlrepro.text.words import padded

SHARD = "parses.parquet"
UNKNOWN_LABEL = "#unknown"


def parsed_text(question: str) -> str:
    """What the parser is given: one line, for Stanza takes an empty one for the end of a text."""
    spaced = " ".join(question.split())
    if spaced.isprintable():
        return spaced
    return " ".join("".join(c for c in spaced if unicodedata.category(c)[0] != "C").split())


def with_parses(table: pd.DataFrame, shards: Sequence[Path]) -> pd.DataFrame:
    """The table with each question's tokens, heads and labels. Without shards, just the table."""
    if not shards:
        return table
    parses = pd.concat(pd.read_parquet(shard / SHARD) for shard in shards)
    parses = parses.drop_duplicates("text").set_index("text")
    texts = table.question.map(parsed_text)
    if len(unparsed := table.question_id[~texts.isin(parses.index)]):
        raise InputError(
            f"{len(unparsed):,} question(s) are not worded as any of VQA v2's, and so have no "
            f"parse: {some(unparsed)}. Use VQA-CP v2 with VQA v2."
        )
    return table.assign(**{name: parses[name].loc[texts].to_numpy() for name in parses.columns})


def label_list(table: pd.DataFrame) -> list[str]:
    return [UNKNOWN_LABEL, *sorted({label for labels in table.labels for label in labels})]


def encode_trees(
    table: pd.DataFrame, labels: Sequence[str], max_words: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Heads as positions, and labels, each (questions, T).

    The root has the head -1. So has padding, and a word whose head lies past the length limit.
    """
    index = {label: number for number, label in enumerate(labels)}
    heads = padded([row[:max_words] for row in table.heads]) - 1
    heads[heads >= max_words] = -1
    return heads, padded([[index.get(one, 0) for one in row[:max_words]] for row in table.labels])
