"""Zip archives, read in place."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from vlrepro.errors import InputError, some
from vlrepro.files import MAX_JSON_BYTES, Shape, check_size, decode_text, parse_json

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
CURE = "Replace the archive at its source, then `vlrepro redo` the job that downloads it."


class Archive:
    """Threads may share one."""

    def __init__(self, path: Path, cure: str = CURE) -> None:
        self.path, self.cure = path, cure
        try:
            self.zip = zipfile.ZipFile(path)
        except DAMAGE as error:
            raise InputError(f"{path} is not a whole zip archive ({error}). {self.cure}") from None

    @contextmanager
    def open(self, member: str, limit: int) -> Iterator[IO[bytes]]:
        try:
            info = self.zip.getinfo(member)
        except KeyError:
            raise InputError(
                f"{self.path} lacks {member}; it holds {some(self.zip.namelist())}. {self.cure}"
            ) from None
        check_size(self.name_of(member), info.file_size, limit)
        try:
            with self.zip.open(info) as file:
                yield file
        except DAMAGE as error:
            raise InputError(f"{self.name_of(member)} is damaged ({error}). {self.cure}") from None

    def read(self, member: str, limit: int) -> bytes:
        with self.open(member, limit) as file:
            return file.read()

    def read_json(self, member: str, shape: type[Shape]) -> Shape:
        name = self.name_of(member)
        text = decode_text(self.read(member, MAX_JSON_BYTES), name)
        return parse_json(text, shape, name, self.cure)

    def name_of(self, member: str) -> str:
        return f"{member} in {self.path}"


def write_archive(path: Path, members: Iterable[tuple[str, bytes]]) -> None:
    """The same members always give the same bytes: a bare ZipInfo has a fixed date."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members:
            archive.writestr(zipfile.ZipInfo(name), data)
