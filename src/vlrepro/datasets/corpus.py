"""The pre-training corpus: its images, and its captions without any that a task is scored on."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.images import MAX_BYTES, Photographs, undecodable
from vlrepro.datasets.records import seeded_subset
from vlrepro.errors import InputError, some
from vlrepro.files import check_size, read_json, write_json
from vlrepro.progress import Progress

VAL_SHARE, MOST_VAL_IMAGES = 0.02, 2000
FEWEST = 2  # images in a split, for a caption to be swapped between them


def pack(out: Path, captions: Path, folder: Path) -> None:
    """Write a folder's images as a crawl writes a shard's. The demo's folder is a zip archive."""
    listed = pd.read_parquet(captions).drop_duplicates("image_id")
    root = folder if folder.is_dir() else zipfile.Path(folder)
    progress, problems = Progress("packing", len(listed), "images"), []

    def images() -> Iterator[tuple[str, bytes]]:
        for image_id, location in zip(listed.image_id, listed.location, strict=True):
            path = PurePosixPath(location.replace("\\", "/"))
            file = root / str(path)
            # Only what is inside the folder is watched for changes.
            if path.is_absolute() or ".." in path.parts or not file.is_file():
                problems.append(f"line {image_id}: {location} (not a file in that folder)")
                continue
            if isinstance(file, Path):
                check_size(file, file.stat().st_size, MAX_BYTES)
            if problem := undecodable(data := file.read_bytes()):
                problems.append(f"line {image_id}: {location} ({problem})")
            yield str(image_id), data
            progress.advance()

    write_archive(out / "images.zip", images())
    if problems:
        raise InputError(
            f"{len(problems):,} image(s) of the captions in {folder} cannot be read: "
            f"{some(problems)}. Replace them, or remove their lines."
        )
    list_images(out, listed.image_id.tolist())


def list_images(out: Path, ids: Sequence[int]) -> None:
    table = pd.DataFrame({"image_id": pd.Series(ids, dtype="int64")})
    table.assign(member=table.image_id.astype(str)).to_parquet(out / "images.parquet", index=False)


def select(
    out: Path,
    captions: Path,
    images: Sequence[Path],
    archives: Sequence[Path],
    yields: Sequence[Path],
    same_ids: Sequence[Path],
    scored: Sequence[Path],
    scored_images: Sequence[Path],
    scored_archives: Sequence[Path],
    seed: int,
) -> None:
    """Write train.parquet, a small val.parquet for the curves, and counts.json.

    Left out are the images that a table in `same_ids` has, and every copy of a file that a table
    in `scored` is about. Each such table has its list in `scored_images`.
    """
    table = pd.read_parquet(captions)
    if "raw" in table:  # Karpathy's, with a row per image
        table = table.explode("raw").rename(columns={"raw": "caption"})
    listed = pd.concat(map(pd.read_parquet, images))
    listed = listed[listed.image_id.isin(table.image_id)]

    elsewhere, files = Photographs(scored_archives), set()
    for split, its_images in zip(scored, map(pd.read_parquet, scored_images), strict=True):
        files |= set(_contents(elsewhere, its_images[its_images.image_id.isin(_ids(split))]))
    copies = [content in files for content in _contents(Photographs(archives), listed)]
    unfit = listed.image_id.isin(set().union(*map(_ids, same_ids))) | np.array(copies, bool)
    usable = listed.image_id[~unfit]

    counts = Counter[str]()
    for file in yields:
        counts.update({f"crawl.{k}": v for k, v in read_json(file, dict[str, int]).items()})
    counts.update(listed=table.image_id.nunique(), scored=int(unfit.sum()), used=len(usable))
    print(", ".join(f"{name}: {count:,}" for name, count in counts.items()))
    if len(usable) < 2 * FEWEST:
        raise InputError(
            f"the corpus has {len(usable)} image(s) that no task is scored on, and needs "
            f"{2 * FEWEST}. Give vilbert.corpus in params.yaml more images."
        )
    size = min(max(FEWEST, int(VAL_SHARE * len(usable))), MOST_VAL_IMAGES)
    table = table.loc[table.image_id.isin(usable), ["image_id", "caption"]]
    val = table.image_id.isin(seeded_subset(usable, size, seed))
    table[val].to_parquet(out / "val.parquet", index=False)
    table[~val].to_parquet(out / "train.parquet", index=False)
    write_json(out / "counts.json", dict(counts))


def _ids(table: Path) -> set[int]:
    return set(pd.read_parquet(table, columns=["image_id"]).image_id)


def _contents(photographs: Photographs, images: pd.DataFrame) -> Iterator[tuple[int, int]]:
    """Each file's size and checksum, which its archive's index gives without reading it."""
    for member in images.member:
        entry = photographs.archives[member].zip.getinfo(member)
        yield entry.file_size, entry.CRC
