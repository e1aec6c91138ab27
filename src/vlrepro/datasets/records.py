"""What the readers' records have in common."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from vlrepro.errors import InputError, some

Id = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Record(msgspec.Struct, gc=False):
    """Untracked by the garbage collector, which millions of records would keep busy."""


def seeded_subset(ids: Iterable[int], size: int, seed: int) -> list[int]:
    """Ranked by a hash, so a larger subset contains every smaller one, and datasets overlap."""
    return sorted(set(ids), key=lambda id_: hashlib.sha256(f"{seed} {id_}".encode()).digest())[
        :size
    ]


def check_unique(ids: Iterable[int | str], kind: str, name: object) -> None:
    if repeated := [value for value, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"{name} repeats {len(repeated):,} {kind} id(s): {some(repeated)}. List each once."
        )


def check_same_questions(
    ids: Collection[int], file: Path, other_ids: Collection[int], other_file: Path, cure: str
) -> None:
    problems = [
        f"{lacking} lacks {len(absent):,} question(s) of {having}: {some(absent)}."
        for absent, lacking, having in (
            (sorted(set(other_ids) - set(ids)), file, other_file),
            (sorted(set(ids) - set(other_ids)), other_file, file),
        )
        if absent
    ]
    if problems:
        raise InputError(" ".join([*problems, cure]))
