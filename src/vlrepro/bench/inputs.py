"""Random inputs with the shapes and lengths of the real ones."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from vlrepro.datasets.archives import write_archive
from vlrepro.features.extraction import Share
from vlrepro.features.store import FeatureStore, StoredImage, write_shard
from vlrepro.nn.inputs import Sizes


class Amounts(NamedTuple):
    question_words: int
    answers: int
    caption_words: int
    bert: Sizes
    images: int


def bert(width: int, layers: int) -> Sizes:
    heads, wide = width // 64, 4 * width
    return Sizes(
        30_522, width, text_layers=layers, text_heads=heads, text_ff_width=wide, positions=512
    )


AMOUNTS = {
    "paper": Amounts(20_000, 3_129, 9_487, bert(768, 12), 5_000),
    "sample": Amounts(2_000, 300, 1_666, bert(128, 2), 250),
}
CLASSES, LABELS = 92, [f"label{number}" for number in range(50)]
PHOTOGRAPH_SIZES = [(640, 480), (640, 427), (480, 640), (500, 375)]  # COCO's commonest


def word_list(count: int) -> list[str]:
    return [f"w{number}" for number in range(count)]


def sentences(count: int, words: int, mean: float, longest: int) -> list[list[str]]:
    """The first is the longest, for a split is padded to its longest text."""
    random, listed = np.random.default_rng(0), np.array(word_list(words))
    lengths = (3 + random.poisson(mean - 3, count)).clip(max=longest)
    lengths[0] = longest
    drawn = listed[(random.zipf(1.2, lengths.sum()) - 1) % words]
    return [one.tolist() for one in np.split(drawn, lengths.cumsum()[:-1])]


def questions(count: int, amounts: Amounts) -> pd.DataFrame:
    tokens = sentences(count, amounts.question_words, mean=6.2, longest=23)
    return pd.DataFrame(
        {
            "question_id": range(count),
            "image_id": np.arange(count) % amounts.images,
            "tokens": tokens,
            "heads": [list(range(len(one))) for one in tokens],
            "labels": [LABELS[: len(one)] for one in tokens],
            "answers": sentences(count, amounts.answers, mean=10, longest=10),
        }
    )


def captions(images: int, amounts: Amounts) -> pd.DataFrame:
    """A row per image, with the tokens of its five captions."""
    every = sentences(5 * images, amounts.caption_words, mean=10.5, longest=49)
    grouped = [every[image::images] for image in range(images)]
    return pd.DataFrame({"image_id": np.arange(images) % amounts.images, "tokens": grouped})


def store(folder: Path, images: int, rows: int = 36, width: int = 2048) -> FeatureStore:
    """Written once for each shape."""
    if not (path := folder / f"{images}x{rows}x{width}.h5").exists():
        random = np.random.default_rng(0)
        kinds = [
            (
                random.random((rows, width), np.float32),
                np.sort(random.random((rows, 2, 2)), 1).reshape(rows, 4),
                random.dirichlet(np.ones(CLASSES), rows),
            )
            for _ in range(100)
        ]
        stored = (StoredImage(id_, (640, 480), *kinds[id_ % 100]) for id_ in range(images))
        write_shard(path, stored, {"rows": rows, "width": width})
    return FeatureStore([path])


def photographs(folder: Path, count: int) -> Share:
    """JPEGs of about the bytes of COCO's, in a zip."""
    random, files = np.random.default_rng(0), []
    for width, height in PHOTOGRAPH_SIZES:
        coarse = Image.fromarray(random.integers(0, 256, (height // 4, width // 4, 3), np.uint8))
        coarse.resize((width, height)).save(file := io.BytesIO(), "JPEG", quality=90)
        files.append(file.getvalue())
    members = [f"{number}.jpg" for number in range(count)]
    archive, listed = folder / f"{count}.zip", folder / f"{count}.parquet"
    write_archive(archive, ((name, files[n % len(files)]) for n, name in enumerate(members)))
    pd.DataFrame({"image_id": range(count), "member": members}).to_parquet(listed)
    return Share(listed, [archive], shard=0, shards=1)
