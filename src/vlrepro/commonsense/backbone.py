"""The ResNet under VC R-CNN, and how it wants its images."""

from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torch import Tensor

from vlrepro.config.commonsense import Backbone
from vlrepro.features.pretrained import fit_sides, loading, standardise

STAGES = {"features_only": True, "out_indices": (1, 2, 3, 4)}
RANDOM = "test_resnet"  # timm's smallest


class ResNet:
    def __init__(self, config: Backbone, weights: Path | None) -> None:
        self.config = config
        self.model: Any
        if weights is None:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(0)
                self.model = timm.create_model(RANDOM, **STAGES)  # type: ignore[arg-type]
        else:
            with loading(str(config.model), "a timm ResNet"):
                self.model = timm.create_model(f"local-dir:{weights}", pretrained=True, **STAGES)  # type: ignore[arg-type]
                if self.model.feature_info.module_name() != [f"layer{n}" for n in range(1, 5)]:
                    raise ValueError("its stages are not a ResNet's")
        self.widths: list[int] = self.model.feature_info.channels()
        self.model.to(memory_format=torch.channels_last).eval()

    def resize(self, image: Image.Image) -> Image.Image:
        return fit_sides(image, self.config.short_side, self.config.long_side)

    def standardise(self, pixels: Tensor) -> Tensor:
        recipe = self.model.pretrained_cfg
        return standardise(pixels, recipe["mean"], recipe["std"])
