"""The job that fetches a subset's images one by one, instead of 20 GB of archives."""

from collections.abc import Sequence
from pathlib import Path

from vlrepro.config.data import SPLITS, Source
from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.images import images_in_use, undecodable
from vlrepro.parallel import map_ahead
from vlrepro.progress import Progress
from vlrepro.sources.fetch import fetch

CONNECTIONS = 8


def fetch_photographs(
    out: Path, tables: Sequence[Path], listed: Path, source: Source, downloads: Path
) -> None:
    """Write train2014.zip and val2014.zip as the official ones, but with only the images in use."""
    kept = downloads / "official" / "coco"
    images = images_in_use(tables, listed)

    def fetch_one(member: str) -> None:
        urls = [f"{base.rstrip('/')}/{member}" for base in source.urls]
        cure = "Or set `mirror`, or `sources.coco-photographs`, in params.yaml."
        fetch(urls, kept / member, lambda file: undecodable(file.read_bytes()), cure)

    progress = Progress("photographs", len(images), "images")
    for _ in map_ahead(fetch_one, images.member, CONNECTIONS):
        progress.advance()
    for split in SPLITS:
        members = images.member[images.split == split]
        write_archive(out / f"{split}2014.zip", ((m, (kept / m).read_bytes()) for m in members))
