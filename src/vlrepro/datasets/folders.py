"""A user's folder of photographs."""

import hashlib
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from vlrepro.datasets.images import MAX_BYTES
from vlrepro.errors import InputError, some
from vlrepro.files import check_size

ID_DIGITS = 13  # hexadecimal; so many fit a JSON number exactly


def files_in(folder: Path) -> dict[str, Path]:
    """By their paths inside it. Hidden files, such as those that macOS adds, are left out."""
    named = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    return {name: path for name, path in named.items() if "/." not in f"/{name}" and path.is_file()}


def read_photograph(path: Path) -> tuple[int, bytes]:
    """Its id comes from its content, so copies are one image, and a replaced file is a new one."""
    check_size(path, path.stat().st_size, MAX_BYTES)
    data = path.read_bytes()
    return int(hashlib.sha256(data).hexdigest()[:ID_DIGITS], 16), data


class Folder:
    """Finds the file that a row means, though Windows or a spreadsheet has respelt its name."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, files_in(path)
        self.spellings = defaultdict[str, set[str]](set)
        for name in self.files:
            for whole in (name, f"{path.resolve().name}/{name}"):
                for spelling in (whole, str(PurePosixPath(whole).with_suffix(""))):
                    self.spellings[_folded(spelling)].add(name)

    def find(self, written: str, place: str) -> str | None:
        if written in self.files:
            return written
        found = self.spellings.get(_folded(str(PurePosixPath(written.replace("\\", "/")))), set())
        if len(found) > 1:
            raise InputError(
                f"{place}: {written} could be {some(sorted(found))}. Name one exactly."
            )
        return min(found, default=None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
