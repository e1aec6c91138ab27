"""GloVe's text format: a token and its numbers on each line."""

import codecs
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vlrepro.datasets.archives import CURE, Archive
from vlrepro.errors import InputError

MAX_BYTES = 16 * 2**30  # the largest published file has 5.6 GB


def read_vectors(path: Path, width: int, words: Collection[str]) -> dict[str, NDArray[np.float32]]:
    """The vectors of those words that the file has."""
    archive, member = Archive(path), f"glove.6B.{width}d.txt"
    wanted = {word.encode(): word for word in words}
    vectors = {}
    with archive.open(member, MAX_BYTES) as file:
        for number, line in enumerate(file, 1):
            # Nearly every line is of an unwanted word, so only its first field is looked at.
            fields = line.removeprefix(codecs.BOM_UTF8).split(maxsplit=1)
            if not fields or fields[0] not in wanted:
                continue
            try:
                vector = np.array(line.split()[1:], dtype=np.float32)
                if vector.shape != (width,) or not np.isfinite(vector).all():
                    raise ValueError
            except ValueError:
                raise InputError(
                    f"{archive.name_of(member)}, line {number}: expected a word and {width} "
                    f"finite numbers, with spaces between them. {CURE}"
                ) from None
            vectors[wanted[fields[0]]] = vector
    if not vectors:
        raise InputError(
            f"{archive.name_of(member)} has none of the questions' words. Each line must be a "
            f"lower-case word and {width} numbers in UTF-8, with spaces between them. {CURE}"
        )
    return vectors
