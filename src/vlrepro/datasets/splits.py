"""Writing a dataset's table as a file per split."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from vlrepro.config.data import ImageCounts
from vlrepro.datasets.archives import CURE
from vlrepro.datasets.records import seeded_subset
from vlrepro.errors import InputError, some


def write_splits(
    out: Path,
    table: pd.DataFrame,
    splits: Sequence[str],
    images: ImageCounts | None,
    seed: int,
    name: object,
    fewest: int = 1,
) -> pd.DataFrame:
    """Return the rows that are kept. `images.val` caps every split but train."""
    trains = table.split == "train"
    if shared := sorted(set(table.image_id[trains]) & set(table.image_id[~trains])):
        raise InputError(
            f"{name} has image {some(shared)} in train and in another split, so the score would "
            "be of what was trained on. Keep each in one split."
        )
    kept = []
    for split in splits:
        rows = table[table.split == split]
        if images:
            size = images.train if split == "train" else images.val
            rows = rows[rows.image_id.isin(seeded_subset(rows.image_id, size, seed))]
        if (count := rows.image_id.nunique()) < fewest:
            raise InputError(
                f"{name} gives {count} {split} image(s), and the task needs {fewest} or more. "
                f"Raise vilbert.images in params.yaml, if that is the cause. Otherwise: {CURE}"
            )
        rows.drop(columns="split").to_parquet(out / f"{split}.parquet", index=False)
        kept.append(rows)
    return pd.concat(kept)
