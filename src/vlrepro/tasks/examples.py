"""examples.parquet: each scored example beside what the run made of it. The report reads these."""

from pathlib import Path
from typing import Any

FILE = "examples.parquet"


def write_examples(out: Path, table: Any, **columns: Any) -> None:
    """A row per row of `table`, which names its image. `value` is its score, from 0 to 100."""
    table[["image_id"]].assign(**columns).to_parquet(out / FILE, index=False)
