"""What the pretrained extractors share: their folder of weights, and its identity."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import Tensor

from vlrepro.config.features import Pretrained
from vlrepro.errors import InputError
from vlrepro.files import sha256


def identity_of(config: Pretrained, weights: Path) -> dict[str, Any]:
    return config.model_dump() | {"weights_sha256": sha256(weights / "model.safetensors")}


@contextmanager
def loading(config: Pretrained, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has its own ways to refuse a folder
        raise InputError(
            f"{config.model} cannot be loaded as {kind}: {str(error).strip()[:300]}\n"
            f"Set `model` in params.yaml to {kind} with safetensors weights."
        ) from None


def standardise(pixels: Tensor, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    centre, spread = pixels.new_tensor([mean, std])[:, :, None, None]
    return (pixels - centre) / spread
