"""The feature store: HDF5 shards, in the format that docs/formats.md describes.

Arrays are contiguous and uncompressed, so readers map them into memory. That takes no lock and
no HDF5 handle, and lets concurrent runs share one copy in the page cache.
"""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vlrepro.errors import InputError, some
from vlrepro.files import check_format, replacing

FORMAT = 1
TYPES = {"features": "float16", "boxes": "float32", "classes": "float16"}
COPY_ROWS = 2**14


class StoredImage(NamedTuple):
    image_id: int
    size: tuple[int, int]  # width and height in pixels
    features: NDArray[Any]  # (R, F)
    boxes: NDArray[Any]  # (R, 4) corners, as shares of the image's sides
    classes: NDArray[Any] | None = None  # (R, classes) probabilities


def write_shard(path: Path, images: Iterable[StoredImage], identity: Mapping[str, Any]) -> None:
    """Stream images into a shard. A contiguous array needs its length first, hence the spools."""
    ids, sizes, offsets = [], [], [0]
    spools: dict[str, IO[bytes]] = {}
    layout: dict[str, int] = {}
    with replacing(path) as partial, ExitStack() as stack:
        for image in images:
            arrays = _checked_arrays(image)
            widths = {name: array.shape[1] for name, array in arrays.items()}
            if not layout:
                layout = widths
                for name in layout:
                    spools[name] = stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
            if widths != layout:
                raise ValueError(f"image {image.image_id} has widths {widths}, others {layout}")
            for name, array in arrays.items():
                spools[name].write(array.tobytes())
            ids.append(image.image_id)
            sizes.append(image.size)
            offsets.append(offsets[-1] + len(image.features))

        with h5py.File(partial, "w", locking=False) as file:
            file.attrs.update(format=FORMAT, identity=json.dumps(identity, sort_keys=True))
            file["image_ids"] = np.array(ids, np.int64)
            file["sizes"] = np.array(sizes, np.int32).reshape(-1, 2)
            file["offsets"] = np.array(offsets, np.int64)
            for name, spool in spools.items():
                dataset = file.create_dataset(name, (offsets[-1], layout[name]), TYPES[name])
                spool.seek(0)
                for start in range(0, len(dataset), COPY_ROWS):
                    block = spool.read(COPY_ROWS * layout[name] * dataset.dtype.itemsize)
                    rows = np.frombuffer(block, dataset.dtype).reshape(-1, layout[name])
                    dataset[start : start + len(rows)] = rows


def _checked_arrays(image: StoredImage) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {}
    for name, kind in TYPES.items():
        if (values := getattr(image, name)) is None:
            continue
        if not 0 < len(values) == len(image.features):
            raise ValueError(f"image {image.image_id} has {len(values)} rows of {name}")
        if not np.abs(values).max() <= np.finfo(kind).max:  # also true of NaN
            raise InputError(
                f"image {image.image_id}: its {name} are not finite in half precision. "
                "Check the extractor's weights, or set its `precision` to float32 in params.yaml."
            )
        arrays[name] = values.astype(kind)
    if (image.boxes[:, 2:] < image.boxes[:, :2]).any():
        raise ValueError(f"image {image.image_id} has a box with inverted corners")
    return arrays


class Shard:
    def __init__(self, path: Path) -> None:
        try:
            with h5py.File(path, "r", locking=False) as file:
                check_format(path, file.attrs.get("format"), FORMAT)
                self.identity: dict[str, Any] = json.loads(file.attrs["identity"])
                self.image_ids, self.sizes = file["image_ids"][:], file["sizes"][:]
                self.offsets = file["offsets"][:]
                self.arrays = {name: _mapped(path, file[name]) for name in TYPES if name in file}
        except OSError as error:
            raise InputError(f"{path} is not a whole shard ({error}). Extract it again.") from None


def _mapped(path: Path, dataset: h5py.Dataset) -> NDArray[Any]:
    if (offset := dataset.id.get_offset()) is None:
        raise InputError(f"{path} was repacked. Undo that with `h5repack -l CONTI`.")
    return np.asarray(np.memmap(path, dataset.dtype, "r", offset, dataset.shape))


class FeatureStore:
    """Shards read as one. Images are numbered in the shards' order, and so are their rows."""

    def __init__(self, paths: Sequence[str | PathLike[str]]) -> None:
        if not paths:
            raise InputError("a feature store needs at least one shard. Check the paths.")
        self.name = some(paths)
        shards = [Shard(Path(path)) for path in paths]
        self.identity = shards[0].identity
        for path, shard in zip(paths, shards, strict=True):
            if shard.identity != self.identity:
                raise InputError(
                    f"{paths[0]} comes from {self.identity}, but {path} from {shard.identity}. "
                    "Use the shards of one extractor."
                )
        self.shards = [shard for shard in shards if len(shard.image_ids)]
        self.image_ids = np.concatenate([shard.image_ids for shard in shards])
        self.sizes = np.concatenate([shard.sizes for shard in shards])
        self.counts = np.concatenate([np.diff(shard.offsets) for shard in shards])
        self.first_rows = np.cumsum(self.counts) - self.counts
        self.shard_rows = np.cumsum([0, *(shard.offsets[-1] for shard in self.shards)])
        ids, copies = np.unique(self.image_ids, return_counts=True)
        if (copies > 1).any():
            raise InputError(f"{self.name}: image {some(ids[copies > 1])} is stored twice.")

    def width(self, name: str) -> int:
        return int(self.shards[0].arrays[name].shape[1])

    def image(self, image_id: int) -> StoredImage:
        (number,) = self.locate([image_id])
        rows = self.first_rows[number] + np.arange(self.counts[number])
        arrays = {name: self.take(name, rows) for name in self.shards[0].arrays}
        return StoredImage(image_id, tuple(self.sizes[number].tolist()), **arrays)

    def locate(self, image_ids: ArrayLike) -> NDArray[np.int64]:
        """The store's number for each of these images."""
        wanted = np.asarray(image_ids)
        if len(missing := np.setdiff1d(wanted, self.image_ids)):
            raise InputError(
                f"{self.name}: no features for {len(missing):,} image(s): {some(missing)}. "
                "Extract them first."
            )
        order = np.argsort(self.image_ids)
        return order[np.searchsorted(self.image_ids, wanted, sorter=order)]

    def take(self, name: str, rows: NDArray[np.int64]) -> NDArray[Any]:
        """The given rows of one array, with one gather per shard."""
        taken = np.empty((*rows.shape, self.width(name)), TYPES[name])
        owners = np.searchsorted(self.shard_rows, rows, side="right") - 1
        for number in np.unique(owners):
            its = owners == number
            taken[its] = self.shards[number].arrays[name][rows[its] - self.shard_rows[number]]
        return taken
