"""Grid features from a convolutional timm backbone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torch import Tensor

from vlrepro.config.features import BackboneGrid
from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.errors import InputError
from vlrepro.features.extraction import Found, Share, extract
from vlrepro.features.pooling import cell_boxes, pool_cells
from vlrepro.features.pretrained import identity_of, in_precision, loading, standardise


class Backbone:
    def __init__(self, config: BackboneGrid, weights: Path, device: torch.device) -> None:
        with loading(config.model, "a timm backbone"):
            self.identity = identity_of(config, weights)
            model: Any = timm.create_model(f"local-dir:{weights}", pretrained=True)
        self.config, self.boxes = config, cell_boxes(config.cells)
        self.model = model.to(device, memory_format=torch.channels_last).eval()
        self.recipe = model.pretrained_cfg

    def resize(self, image: Image.Image) -> Image.Image:
        """To a square, so that no cell is padding."""
        resampling = Image.Resampling[self.recipe["interpolation"].upper()]
        return image.resize((self.config.side, self.config.side), resampling)

    def find(self, pixels: Tensor, image_ids: Sequence[int]) -> Iterator[Found]:
        config, recipe = self.config, self.recipe
        with in_precision(config, pixels):
            maps = self.model.forward_features(standardise(pixels, recipe["mean"], recipe["std"]))
        if maps.ndim != 4 or maps.shape[1] != self.model.num_features:
            raise InputError(
                f"{config.model} gives no channels-first feature map. "
                "Set `model` in params.yaml to a convolutional network."
            )
        if maps.shape[-1] < config.cells:
            raise InputError(
                f"{config.model} gives {maps.shape[-1]} cells a side at {config.side} pixels, "
                f"fewer than {config.cells}. Raise `side` or lower `cells` in params.yaml."
            )
        return (Found(cells, self.boxes) for cells in pool_cells(maps, config.cells).cpu())


def extract_grids(
    out: Path, config: BackboneGrid, weights: Path, machine: Machine, **share: Any
) -> None:
    device = claim(machine)
    extract(
        out,
        Backbone(config, weights, device),
        Share(**share),
        config.batch_size,
        device,
        machine.threads,
    )
