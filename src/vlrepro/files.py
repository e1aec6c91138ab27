"""Reading and writing files: typed JSON in, whole files out."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, overload

import msgspec

from vlrepro.errors import InputError

Shape = TypeVar("Shape")

MAX_JSON_BYTES = 2 * 2**30  # VQA v2's and COCO's largest files are about 350 MB


def check_size(name: object, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} has {size:,} bytes, above the limit of {limit:,}. Is it the right file?"
        )


def decode_text(data: bytes, name: object) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name}, byte {error.start}: not UTF-8. Save it as UTF-8.") from None


def read_text(path: Path, limit: int) -> str:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Check the path.")
    check_size(path, path.stat().st_size, limit)
    return decode_text(path.read_bytes(), path)


def parse_json(text: str, shape: type[Shape], name: object, cure: str) -> Shape:
    """Parse and check in one pass. Fields that `shape` does not name are skipped."""
    try:
        return msgspec.json.decode(text, type=shape, strict=False)  # an id may be 7.0 or "7"
    except msgspec.DecodeError as error:
        raise InputError(f"{name}: {error}. {cure}") from None
    except RecursionError:
        raise InputError(f"{name}: the JSON nests hundreds of levels deep. {cure}") from None


@overload
def read_json(path: Path, shape: type[Shape], cure: str = ...) -> Shape: ...
@overload
def read_json(path: Path, shape: UnionType, cure: str = ...) -> Any: ...
def read_json(path: Path, shape: Any, cure: str = "Restore the file.") -> Any:
    return parse_json(read_text(path, MAX_JSON_BYTES), shape, path, cure)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the final name only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def link_or_copy(source: Path, target: Path) -> None:
    """A second name for a file that is never changed in place, and may have many gigabytes."""
    with replacing(target) as partial:
        try:
            os.link(source.resolve(), partial)
        except OSError:  # the two folders are on different file systems
            shutil.copyfile(source, partial)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(msgspec.to_builtins(value), indent=1, allow_nan=False) + "\n")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_format(name: object, found: object, known: int) -> None:
    if found != known:
        raise InputError(
            f"{name} has format version {found}, and this vlrepro reads version {known}. "
            "Open it with the release that wrote it, or a later one."
        )
