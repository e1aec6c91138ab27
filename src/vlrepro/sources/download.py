"""The job that provides one archive, from its official addresses or from a mirror."""

import re
import tempfile
import zipfile
import zlib
from functools import partial
from pathlib import Path

import msgspec

from vlrepro.config.data import Source
from vlrepro.errors import InputError
from vlrepro.files import check_format, link_or_copy, read_json, read_text, sha256, write_json
from vlrepro.sources.fetch import fetch
from vlrepro.sources.manifest import Entry
from vlrepro.sources.transfer import transfer

PINS, PIN_FORMAT = "pins", 1
CHECKSUMS = "SHA256SUMS"
MAX_CHECKSUMS_BYTES = 2**26
CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{64})\s+\*?(?:\./)?(.+)")


class Pin(msgspec.Struct, kw_only=True):
    """What these addresses served when they were first asked."""

    format: int = PIN_FORMAT
    urls: list[str]
    sha256: str
    size: int


def from_source(
    out: Path, name: str, path: str, source: Source, downloads: Path, entry: Entry
) -> None:
    cure = (
        f"Or set `mirror`, or `sources.{name}`, in params.yaml; "
        f"only a new sha256 there accepts changed content. {entry.otherwise}"
    ).strip()
    kept, pinned, size = (
        downloads / "official" / path,
        downloads.parent / PINS / f"{name}.json",
        None,
    )
    if entry.source and source.sha256 and source.sha256 == entry.source.sha256:
        size = entry.size
    elif not source.sha256 and pinned.exists():
        pin = read_json(pinned, Pin, "Restore the file from git.")
        check_format(pinned, pin.format, PIN_FORMAT)
        if set(pin.urls) & set(source.urls):
            source, size = source.model_copy(update={"sha256": pin.sha256}), pin.size
            cure = f"That is what {pinned} recorded on the first download. {cure}"
        elif kept.exists():  # from other addresses, so it may be another file altogether
            kept.replace(kept.with_name(f"{kept.name}.{pin.sha256[:8]}.earlier"))
    _provide(out, source, kept, f"It should have about {size:,} bytes. {cure}" if size else cure)
    if not source.sha256:
        write_json(pinned, Pin(urls=source.urls, sha256=sha256(kept), size=kept.stat().st_size))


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
    else:
        fetch(source.urls, kept, _damaged if kept.suffix == ".zip" else _is_a_page, cure)
    link_or_copy(kept, out / kept.name)


def _differs(expected: str, file: Path) -> str | None:
    if (found := sha256(file)) == expected:
        return None
    return f"its {file.stat().st_size:,} bytes have sha256 {found}, not {expected}"


def _is_a_page(file: Path) -> str | None:
    """Its reader checks the rest, but a host's page of excuses must not be pinned."""
    with file.open("rb") as opened:
        start = opened.read(256).lstrip().lower()
    return (
        "it is empty, or a web page"
        if not start or start.startswith((b"<!doc", b"<html", b"<?xml"))
        else None
    )


def _damaged(file: Path) -> str | None:
    """Where no checksum is known, a zip archive's own must do."""
    try:
        with zipfile.ZipFile(file) as archive:
            member = archive.testzip()
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        return f"its {file.stat().st_size:,} bytes are not a whole zip archive ({error})"
    return member and f"its member {member} is damaged"
