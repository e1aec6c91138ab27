"""The images that the tasks are about: which they are, and that each can be read."""

import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps, UnidentifiedImageError

from vlrepro.config.machine import Machine
from vlrepro.datasets.archives import CURE, Archive
from vlrepro.errors import InputError, some
from vlrepro.parallel import map_ahead
from vlrepro.progress import Progress

MAX_BYTES = 2**28
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def decode(data: bytes) -> Image.Image:
    """Upright RGB, whatever the file's name says: COCO has greyscale files, and a PNG as .jpg."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if image.mode.startswith("I;16"):  # Pillow would clip these to white
        image = image.convert("I").point(lambda value: value / 257)
    if image.has_transparency_data:  # the colours under clear pixels are arbitrary
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def undecodable(data: bytes) -> str | None:
    try:
        decode(data)
    except UnidentifiedImageError:
        return "not an image"
    except UNREADABLE as error:
        return str(error)
    return None


class Photographs:
    """The archives of one collection of images, addressed by member name."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.name = " or ".join(map(str, paths))
        self.archives = {name: one for one in map(Archive, paths) for name in one.zip.namelist()}

    def read(self, member: str) -> bytes:
        return self.archives[member].read(member, MAX_BYTES)


def images_in_use(tables: Sequence[Path], listed: Path) -> pd.DataFrame:
    """The rows of a collection's list of images that any of these tables is about."""
    images, used = pd.read_parquet(listed), set()
    for table in tables:
        used |= set(pd.read_parquet(table, columns=["image_id"]).image_id)
        if unknown := sorted(used - set(images.image_id)):
            raise InputError(
                f"{table} is about {len(unknown):,} image(s) that COCO's annotations do not list: "
                f"{some(unknown)}. Take that dataset and the annotations from one release."
            )
    return images[images.image_id.isin(used)].sort_values("image_id")


def check(
    out: Path,
    tables: Sequence[Path],
    listed: Path,
    archives: Sequence[Path],
    earlier: Sequence[Path],
    machine: Machine,
) -> None:
    """Write a dataset's images.parquet, and new.parquet with those that no `earlier` list has.

    Each new image is decoded now, so that all bad ones are named at once, before any GPU time.
    """
    images, photographs = images_in_use(tables, listed), Photographs(archives)
    new = images[~images.image_id.isin(images_in_use(earlier, listed).image_id)]

    def problem(member: str) -> str | None:
        if member not in photographs.archives:
            return f"{member} in {photographs.name} (missing)"
        found = undecodable(photographs.read(member))
        return found and f"{photographs.archives[member].name_of(member)} ({found})"

    progress, problems = Progress("checking", len(new), "images"), []
    for found in map_ahead(problem, new.member, machine.threads):
        progress.advance()
        if found:
            problems.append(found)
    if problems:
        raise InputError(f"{len(problems):,} image(s) cannot be read: {some(problems)}. {CURE}")
    images.to_parquet(out / "images.parquet", index=False)
    new.to_parquet(out / "new.parquet", index=False)
