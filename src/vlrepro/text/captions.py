"""Captions as word indices, and the job that lists the words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from vlrepro.errors import InputError
from vlrepro.files import write_json
from vlrepro.nn.inputs import CAPTION_MARKS, END


def prepare(out: Path, train: Path, min_word_count: int) -> None:
    images = pd.read_parquet(train, columns=["tokens"]).tokens
    counts = Counter(word.lower() for captions in images for words in captions for word in words)
    if not (words := sorted(word for word, count in counts.items() if count >= min_word_count)):
        raise InputError(
            f"no word occurs {min_word_count} times in the captions of {len(images):,} images. "
            "Lower captions.min_word_count in params.yaml, or use more images."
        )
    print(f"{len(words):,} of {len(counts):,} words occur {min_word_count} times or more")
    write_json(out / "words.json", [*CAPTION_MARKS, *words])


def encode(
    images: Iterable[Iterable[Iterable[str]]], words: Sequence[str]
) -> list[list[list[int]]]:
    """Each image's captions. Unlisted words get indices of their own, past the end of the list.

    Were they all one unknown word, CIDEr would take any rare phrase for a common one.
    """
    index = {word: number for number, word in enumerate(words)}
    return [
        [[index.setdefault(word.lower(), len(index)) for word in caption] for caption in captions]
        for captions in images
    ]


def decode(indices: Sequence[int], words: Sequence[str]) -> str:
    said = indices[: indices.index(END)] if END in indices else indices
    return " ".join(words[index] for index in said)
