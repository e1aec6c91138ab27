"""File hashes, remembered so that gigabytes are read once."""

import hashlib
import time
from pathlib import Path

from vlrepro.files import sha256

WORTH_REMEMBERING = 2**20  # bytes
SETTLED_NS = 2 * 10**9  # a file this young could change again within one tick of a coarse clock


class Hashes:
    """One small file per entry, so that concurrent jobs share no writer."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def of(self, path: Path) -> str | None:
        if not path.is_file():
            return None
        status = path.stat()
        if status.st_size < WORTH_REMEMBERING:
            return sha256(path)
        entry = self.folder / f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
        if entry.exists() and len(known := entry.read_text()) == 2 * hashlib.sha256().digest_size:
            return known
        digest = sha256(path)
        if time.time_ns() - status.st_mtime_ns > SETTLED_NS:
            self.folder.mkdir(parents=True, exist_ok=True)
            entry.write_text(digest)
        return digest

    def within(self, folder: Path) -> dict[str, str]:
        """Every file under the folder, but for hidden ones, which are scratch."""
        names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
        visible = (name for name in names if "/." not in f"/{name}")
        return {name: digest for name in visible if (digest := self.of(folder / name))}
