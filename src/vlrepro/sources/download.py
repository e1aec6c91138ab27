"""The job that provides one archive, from its official addresses or from a mirror."""

import re
import tempfile
import zipfile
import zlib
from functools import partial
from pathlib import Path

from vlrepro.config.data import Source
from vlrepro.errors import InputError
from vlrepro.files import link_or_copy, read_text, sha256
from vlrepro.sources.fetch import fetch
from vlrepro.sources.transfer import transfer

CHECKSUMS = "SHA256SUMS"
MAX_CHECKSUMS_BYTES = 2**26
CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{64})\s+\*?(?:\./)?(.+)")


def from_source(out: Path, name: str, path: str, source: Source, downloads: Path) -> None:
    cure = (
        f"Or set `mirror`, or `sources.{name}`, in params.yaml; "
        "only a new sha256 there accepts changed content."
    )
    _provide(out, source, downloads / "official" / path, cure)


def from_mirror(out: Path, path: str, mirror: str, downloads: Path) -> None:
    listed = mirror_checksums(mirror)
    if path not in listed:
        raise InputError(
            f"{mirror}/{CHECKSUMS} does not list {path}. Add the file to the mirror and to that "
            "list, or give it an entry under `sources` in params.yaml."
        )
    source = Source(urls=[f"{mirror}/{path}"], sha256=listed[path])
    cure = f"Or repair the mirror; only a new line in its {CHECKSUMS} accepts changed content."
    _provide(out, source, downloads / "mirror" / path, cure)


def mirror_checksums(mirror: str) -> dict[str, str]:
    """Path to checksum, from the mirror's list in the format of `sha256sum`."""
    location = f"{mirror}/{CHECKSUMS}"
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, CHECKSUMS)
        try:
            transfer(location, copy, CHECKSUMS)
            text = read_text(copy, MAX_CHECKSUMS_BYTES)
        except (OSError, InputError) as error:
            raise InputError(
                f"cannot read {location}: {str(error).replace(str(copy), CHECKSUMS)}\n"
                f"A mirror is a folder or URL with the archives and their {CHECKSUMS}."
            ) from None
    listed: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if not (match := CHECKSUM_LINE.fullmatch(line)):
            raise InputError(
                f"{location}, line {number}: expected a checksum, a space and a path. "
                "Write the list with `sha256sum`."
            )
        digest, path = match[1].lower(), match[2].replace("\\", "/")
        if listed.setdefault(path, digest) != digest:
            raise InputError(f"{location}, line {number}: a second checksum for {path}. Keep one.")
    return listed


def _provide(out: Path, source: Source, kept: Path, cure: str) -> None:
    expected = source.sha256 and source.sha256.lower()
    if expected:
        fetch(source.urls, kept, partial(_differs, expected), f"Its sha256 is {expected}. {cure}")
    else:  # a text file has no checksum of its own, and its reader checks every line
        fetch(source.urls, kept, _damaged if kept.suffix == ".zip" else lambda _: None, cure)
    link_or_copy(kept, out / kept.name)


def _differs(expected: str, file: Path) -> str | None:
    if (found := sha256(file)) == expected:
        return None
    return f"its {file.stat().st_size:,} bytes have sha256 {found}, not {expected}"


def _damaged(file: Path) -> str | None:
    """Where no checksum is known, a zip archive's own must do."""
    try:
        with zipfile.ZipFile(file) as archive:
            member = archive.testzip()
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        return f"its {file.stat().st_size:,} bytes are not a whole zip archive ({error})"
    return member and f"its member {member} is damaged"
