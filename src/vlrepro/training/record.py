"""run.json: a run's curve and circumstances, for the tracker to read while it trains and after."""

import time
from pathlib import Path

import msgspec

from vlrepro.files import check_format, read_json

FORMAT = 1
FILE = "run.json"


class RunRecord(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    uid: str
    started: float  # seconds since 1970
    written: float = msgspec.field(default_factory=time.time)
    facts: dict[str, str | int]  # device, precision, library version, sizes
    step: int = 0  # an ensemble takes none
    seconds: float = 0.0
    seconds_waiting: float = 0.0
    curve: list[dict[str, int | float]] = []


def read_record(folder: Path) -> RunRecord:
    record = read_json(folder / FILE, RunRecord)
    check_format(folder / FILE, record.format, FORMAT)
    return record
