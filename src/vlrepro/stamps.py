"""stamp.json: what a finished job was made from, and what it made. It is written last."""

from pathlib import Path
from typing import Any

import msgspec

from vlrepro.files import check_format, read_json

FORMAT = 1
FILE = "stamp.json"


class Recipe(msgspec.Struct):
    """Everything that decides a job's result."""

    function: str
    settings: dict[str, Any]
    code: str  # a digest of the code that the function imports
    inputs: dict[str, str]  # a digest of each input's content


class Stamp(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    recipe: Recipe
    outputs: dict[str, str]  # each file's sha256
    commit: str | None  # git's HEAD when the job ran
    earlier_code: list[str] = []  # oldest first, if `vlrepro keep` carried the result over


def read_stamp(folder: Path) -> Stamp | None:
    path = folder / FILE
    if not path.exists():
        return None
    stamp = read_json(path, Stamp, "Restore the file, or delete it to run its job again.")
    check_format(path, stamp.format, FORMAT)
    return stamp
