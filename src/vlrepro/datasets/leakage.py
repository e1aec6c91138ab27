"""The job that stops all training if any run would be scored on what it has learned from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet

from vlrepro.errors import InputError, some
from vlrepro.files import write_json


def check(
    out: Path,
    learned: Sequence[Path],
    scored: Sequence[Path],
    columns: Sequence[str],
    experiments: Sequence[str],
) -> None:
    """The four lists go row by row."""
    compared = []
    for one, other, wanted, experiment in zip(learned, scored, columns, experiments, strict=True):
        column = wanted if wanted in pyarrow.parquet.read_schema(one).names else "image_id"
        seen, asked = (pd.read_parquet(table, columns=[column])[column] for table in (one, other))
        if len(shared := np.intersect1d(seen, asked)):
            raise InputError(
                f"{experiment} would be scored on {other}, yet it or a stage before it learns from "
                f"{one}. They share {len(shared):,} {column}(s): {some(shared)}. Change its "
                "`train_on` or `start_from` in params.yaml, or keep each in one split."
            )
        compared.append({"learned": one.as_posix(), "scored": other.as_posix(), "by": column})
    write_json(out / "disjoint.json", compared)
