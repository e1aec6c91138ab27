"""The images that the questions are about: which they are, and that each can be read."""

import io
from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps, UnidentifiedImageError

from vlrepro.config.data import SPLITS
from vlrepro.config.machine import Machine
from vlrepro.datasets.archives import CURE, Archive
from vlrepro.errors import InputError, some
from vlrepro.parallel import map_ahead
from vlrepro.progress import Progress

MAX_BYTES = 2**28
UNREADABLE = (OSError, ValueError, SyntaxError, Image.DecompressionBombError)


def decode(data: bytes) -> Image.Image:
    """Upright RGB, whatever the file's name says: COCO has greyscale files, and a PNG as .jpg."""
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")


def undecodable(data: bytes) -> str | None:
    try:
        decode(data)
    except UnidentifiedImageError:
        return "not an image"
    except UNREADABLE as error:
        return str(error)
    return None


class Photographs:
    """The two COCO archives, addressed by member name."""

    def __init__(self, train: Path, val: Path) -> None:
        self.archives = {"train2014": Archive(train), "val2014": Archive(val)}

    def archive_of(self, member: str) -> Archive:
        return self.archives[member.partition("/")[0]]

    def read(self, member: str) -> bytes:
        return self.archive_of(member).read(member, MAX_BYTES)


def images_in_use(questions: Path, coco: Path) -> pd.DataFrame:
    """The rows of COCO's image table that a question is about."""
    images = pd.read_parquet(coco)
    asked = pd.concat(
        pd.read_parquet(questions / f"{split}.parquet", columns=["image_id"]) for split in SPLITS
    ).image_id
    if unknown := sorted(set(asked) - set(images.image_id)):
        raise InputError(
            f"the VQA questions are about {len(unknown):,} image(s) that COCO's annotations do "
            f"not list: {some(unknown)}. Take the questions and the annotations from one release."
        )
    return images[images.image_id.isin(asked)].sort_values("image_id")


def check(out: Path, questions: Path, coco: Path, train: Path, val: Path, machine: Machine) -> None:
    """Decode every image now, so that all bad ones are named at once, before any GPU time."""
    images, photographs = images_in_use(questions, coco), Photographs(train, val)
    present = {name for archive in photographs.archives.values() for name in archive.zip.namelist()}

    def problem(member: str) -> str | None:
        found = undecodable(photographs.read(member)) if member in present else "missing"
        return found and f"{photographs.archive_of(member).name_of(member)} ({found})"

    progress, problems = Progress("checking", len(images), "images"), []
    for found in map_ahead(problem, images.member, machine.threads):
        progress.advance()
        if found:
            problems.append(found)
    if problems:
        raise InputError(f"{len(problems):,} image(s) cannot be read: {some(problems)}. {CURE}")
    images.to_parquet(out / "images.parquet", index=False)
