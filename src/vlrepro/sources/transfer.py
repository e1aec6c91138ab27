"""Bringing bytes from a URL or a path, continuing where an earlier attempt stopped."""

import shutil
import time
from http import HTTPStatus
from pathlib import Path

import requests

from vlrepro.progress import Progress

CHUNK_BYTES = 2**16  # a cut connection loses the chunk that it was filling
TIMEOUT_SECONDS = 60
PAUSES = (0.0, 0.5, 2.0, 5.0)  # before each try that follows one without progress
PASSING = {HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def transfer(location: str, partial: Path, label: str) -> None:
    """Complete `partial`, or raise OSError and leave it as far as it got."""
    partial.parent.mkdir(parents=True, exist_ok=True)
    if not is_url(location):
        shutil.copyfile(Path(location).expanduser(), partial)
        return
    partial.touch()
    furthest, pauses = partial.stat().st_size, iter(PAUSES)
    while True:
        try:
            return _request_rest(location, partial, label)
        except requests.RequestException as error:
            if error.response is not None and error.response.status_code not in PASSING:
                raise
            if partial.stat().st_size > furthest:
                furthest, pauses = partial.stat().st_size, iter(PAUSES)
            if (pause := next(pauses, None)) is None:
                raise
            time.sleep(pause)


def _request_rest(url: str, partial: Path, label: str) -> None:
    have = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"}  # offsets must count the file's own bytes
    if have:
        headers["Range"] = f"bytes={have}-"
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if have and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left; the caller's check says whether it is the right file
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            have = 0  # the server ignored the range
        length = response.headers.get("Content-Length", "")
        progress = Progress(label, have + int(length) if length.isdigit() else None, "bytes", have)
        with partial.open("ab" if have else "wb") as file:
            for chunk in response.iter_content(CHUNK_BYTES):
                file.write(chunk)
                progress.advance(len(chunk))
