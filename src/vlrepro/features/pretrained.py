"""What the pretrained extractors share: loading their weights, and preparing their images."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from vlrepro.config.features import Pretrained
from vlrepro.errors import InputError
from vlrepro.files import sha256

STRIDE = 32  # of a backbone's last map


def identity_of(config: Pretrained, weights: Path) -> dict[str, Any]:
    return config.model_dump() | {"weights_sha256": sha256(weights / "model.safetensors")}


@contextmanager
def loading(model: str, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has its own ways to refuse a folder
        raise InputError(
            f"{model} cannot be loaded as {kind}: {str(error).strip()[:300]}\n"
            f"Set `model` in params.yaml to {kind} with safetensors weights."
        ) from None


def in_precision(config: Pretrained, pixels: Tensor) -> torch.autocast:
    """The store rounds to float16 anyway. Bfloat16 would move boxes by whole pixels."""
    return torch.autocast(pixels.device.type, torch.float16, config.precision == "float16")


def fit_sides(image: Image.Image, short_side: int, long_side: int) -> Image.Image:
    """Sides in whole strides: the map then covers the image exactly, and shapes are few."""
    short, long = sorted(image.size)
    scale = min(short_side / short, long_side / long)
    width, height = (STRIDE * max(1, round(side * scale / STRIDE)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BILINEAR)


def standardise(pixels: Tensor, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    centre, spread = pixels.new_tensor([mean, std])[:, :, None, None]
    return (pixels - centre) / spread
