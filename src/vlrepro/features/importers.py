"""The papers' published features, streamed from their archives into the store."""

import binascii
import codecs
import gzip
import io
import pickle
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from vlrepro.config.features import X152, BottomUp
from vlrepro.datasets.archives import CURE, Archive
from vlrepro.errors import InputError, some
from vlrepro.features.pooling import cell_boxes, pool_cells
from vlrepro.features.pretrained import STRIDE
from vlrepro.features.store import FeatureStore, StoredImage, write_shard
from vlrepro.files import read_json, write_json
from vlrepro.progress import Progress

MAX_ENTRY_BYTES = 2**26  # one image; 100 boxes take 1.1 MB, and a grid 5 MB
MAX_TSV_BYTES = 2**40
FEATURE_WIDTH = 2048
CANVAS = 32  # cells a side, which a map is padded to before it is pooled
# The places of the width and the height, by the number of columns: the original's, and LXMERT's.
SIDES = {6: (1, 2), 10: (2, 1)}


class Damaged(NamedTuple):
    image_id: int | None
    place: str


def import_features(out: Path, archives: Sequence[Path], config: BottomUp | X152) -> None:
    """Each image once, whatever file it is in. Damage is an error only if an image is needed."""
    read = read_tsvs if isinstance(config, BottomUp) else read_grids
    stored, damaged = set[int](), list[Damaged]()
    progress = Progress("importing", None, "images")

    def whole() -> Iterator[StoredImage]:
        for entry in (entry for archive in archives for entry in read(archive)):
            if isinstance(entry, Damaged):
                damaged.append(entry)
            elif entry.image_id not in stored:
                stored.add(entry.image_id)
                yield entry
                progress.advance()

    identity = config.model_dump() | {"zeros_are_padding": isinstance(config, X152)}
    write_shard(out / "shard.h5", whole(), identity)
    lost = [entry for entry in damaged if entry.image_id not in stored]
    print(f"{len(stored):,} images; {len(damaged):,} damaged entries, {len(lost):,} with no twin")
    if not stored:
        places = some(entry.place for entry in damaged) or "it has no entry of that kind"
        raise InputError(f"{some(archives)} gives no {config.extractor} features: {places}. {CURE}")
    write_json(out / "damaged.json", lost)


def check_coverage(out: Path, imported: Path, tables: Sequence[Path]) -> None:
    needed = pd.concat(pd.read_parquet(table, columns=["image_id"]) for table in tables).image_id
    missing = np.setdiff1d(needed, FeatureStore([imported / "shard.h5"]).image_ids)
    if len(missing):
        places = dict(read_json(imported / "damaged.json", list[Damaged]))
        named = (f"{id_} ({places.get(id_, 'in no file')})" for id_ in missing)
        raise InputError(
            f"the published features lack {len(missing):,} needed image(s): {some(named)}. "
            f"{CURE} Or set `published_features: false` in params.yaml, to extract features."
        )
    write_json(out / "covered.json", needed.nunique())


def read_tsvs(path: Path) -> Iterator[StoredImage | Damaged]:
    archive = Archive(path)
    members = (m for m in archive.zip.namelist() if re.search(r"(^|/)[^./][^/]*\.tsv(\.\d+)?$", m))
    for member in members:
        with archive.open(member, MAX_TSV_BYTES) as raw:
            file = io.BufferedReader(raw, 2**22)  # type: ignore[type-var]
            for number, line in enumerate(iter(lambda: file.readline(MAX_ENTRY_BYTES), b""), 1):  # noqa: B023
                if not line.isspace():
                    fields = line.removeprefix(codecs.BOM_UTF8).rstrip().split(b"\t")
                    yield _regions(fields, f"{archive.name_of(member)}, line {number}")


def _regions(fields: Sequence[bytes], place: str) -> StoredImage | Damaged:
    image_id = _id_in(fields[0].decode("ascii", "replace"))
    try:
        width, height = (int(fields[at]) for at in SIDES[len(fields)])
        count = int(fields[-3])
        boxes, features = (
            np.frombuffer(binascii.a2b_base64(field), "<f4").reshape(count, columns)
            for field, columns in zip(fields[-2:], (4, FEATURE_WIDTH), strict=True)
        )
    except (KeyError, ValueError):
        return Damaged(image_id, f"{place}: not 6 or 10 whole fields, with tabs between them")
    finite = np.isfinite(boxes).all() and np.isfinite(features).all()
    if image_id is None or min(count, width, height) < 1 or not finite:
        return Damaged(image_id, f"{place}: no id, no box, or a number that is not finite")
    if (boxes[:, 2:] < boxes[:, :2]).any():
        return Damaged(image_id, f"{place}: a box has inverted corners")
    shares = (boxes / (2 * [width, height])).clip(0, 1)
    return StoredImage(image_id, (width, height), features, shares)


def read_grids(path: Path) -> Iterator[StoredImage | Damaged]:
    try:
        with gzip.open(path) as stream:
            with tarfile.open(fileobj=stream, mode="r|", bufsize=2**20) as archive:
                yield from _grids(archive, path)
            while stream.read(2**20):  # the checksum comes last
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is not a whole .tgz archive ({error}). {CURE}") from None


def _grids(archive: tarfile.TarFile, path: Path) -> Iterable[StoredImage | Damaged]:
    boxes = cell_boxes(X152.model_fields["cells"].default).numpy()
    for member in archive:
        name = PurePosixPath(member.name)
        if not member.isfile() or name.suffix != ".pth" or (id_ := _id_in(name.stem)) is None:
            continue
        file = archive.extractfile(member)
        if file and (maps := _map_in(file.read(MAX_ENTRY_BYTES))) is not None:
            size = (STRIDE * maps.shape[3], STRIDE * maps.shape[2])
            yield StoredImage(id_, size, pooled(maps).numpy(), boxes)
        else:
            yield Damaged(id_, f"{name} in {path}: not a tensor of 1×2048×H×W, up to 32 a side")


def _map_in(data: bytes) -> Tensor | None:
    try:
        maps = torch.load(io.BytesIO(data), "cpu", weights_only=True)  # runs no pickled code
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, ValueError):
        return None
    fits = isinstance(maps, Tensor) and maps.ndim == 4 and maps.shape[:2] == (1, FEATURE_WIDTH)
    return maps.detach() if fits and max(maps.shape[2:]) <= CANVAS and maps.any() else None


def pooled(maps: Tensor) -> Tensor:
    """TRAR's recipe: lay the map on its long side, centre it among zeros, and max-pool to 8×8."""
    if maps.shape[2] > maps.shape[3]:
        maps = maps.mT
    down, across = (CANVAS - side for side in maps.shape[2:])
    canvas = F.pad(maps, (across // 2, across - across // 2, down // 2, down - down // 2))
    return pool_cells(canvas.float(), X152.model_fields["cells"].default)[0]


def _id_in(name: str) -> int | None:
    """A number alone, or at the end of a name such as COCO_val2014_000000000042."""
    return int(found[1]) if (found := re.search(r"(?:^|_)(\d{1,18})$", name)) else None
