"""Conceptual Captions' TSV format: a caption, a tab, and where the image is. Nothing is quoted."""

import re
from pathlib import Path

import pandas as pd

from vlrepro.errors import InputError
from vlrepro.files import read_text

OWN_FILE = "captions.tsv"  # in a corpus folder
MAX_BYTES = 2**32  # the official file has 0.6 GB
HEADINGS = {"url", "link", "image", "file", "path", "filename"}
CURE = "Each line must be a caption, one tab, and the image's address or file."


def read_captions(path: Path) -> pd.DataFrame:
    """A row per caption. An image's id is the number of the first line that has its location."""
    rows, ids = list[tuple[int, str, str]](), dict[str, int]()
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path, MAX_BYTES)), 1):
        fields = [field.strip() for field in line.rstrip().split("\t")]
        if not any(fields):
            continue
        if len(fields) != 2 or not all(fields):
            raise InputError(f"{path}, line {number}: found {line.strip()[:80]!r}. {CURE}")
        if all(field[0] == field[-1] == '"' for field in fields):  # as a spreadsheet may save it
            fields = [field[1:-1].replace('""', '"') for field in fields]
        caption, location = fields
        if rows or location.lower() not in HEADINGS:
            rows.append((ids.setdefault(location, number), caption, location))
    if not rows:
        raise InputError(f"{path} holds no caption. {CURE}")
    return pd.DataFrame(rows, columns=["image_id", "caption", "location"])


def tabulate(out: Path, captions: Path) -> None:
    table = read_captions(captions / OWN_FILE if captions.is_dir() else captions)
    table.to_parquet(out / "captions.parquet", index=False)
