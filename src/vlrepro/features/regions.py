"""Regions from DETR: its surest boxes, their class distributions, and backbone features."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import box_convert
from transformers import DetrForObjectDetection
from transformers.utils import logging

from vlrepro.config.features import DetectedRegions
from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.errors import InputError, some
from vlrepro.features.extraction import Found, Share, annotated_boxes, extract, with_annotated
from vlrepro.features.pooling import pool_boxes
from vlrepro.features.pretrained import fit_sides, identity_of, loading, standardise
from vlrepro.files import read_json


class Detector:
    def __init__(
        self,
        config: DetectedRegions,
        weights: Path,
        device: torch.device,
        annotated: Mapping[int, Tensor] | None = None,
    ) -> None:
        logging.disable_progress_bar()
        logging.set_verbosity_error()  # what matters in its loading report is checked below
        with loading(config.model, "a DETR detector"):
            self.identity = identity_of(config, weights)
            processor = read_json(weights / "preprocessor_config.json", dict[str, Any])
            self.mean, self.std = processor["image_mean"], processor["image_std"]
            if (kind := read_json(weights / "config.json", dict[str, Any])["model_type"]) != "detr":
                raise ValueError(f"it is a {kind}")
            loaded: Any = DetrForObjectDetection.from_pretrained(
                weights, use_safetensors=True, local_files_only=True, output_loading_info=True
            )
            model, outcome = loaded
            if outcome["missing_keys"]:  # transformers would leave them random
                raise ValueError(f"its weights lack {some(sorted(outcome['missing_keys']))}")
        if config.regions > model.config.num_queries:
            raise InputError(
                f"{config.model} proposes {model.config.num_queries} boxes, so it cannot give "
                f"{config.regions}. Lower `regions` in params.yaml."
            )
        self.config, self.annotated = config, annotated or {}
        self.model = model.to(device, memory_format=torch.channels_last).eval()
        self.model.model.backbone.register_forward_hook(self._keep_maps)

    def _keep_maps(self, _module: object, _inputs: object, stages: Any) -> None:
        self.maps, _mask = stages[-1]

    def resize(self, image: Image.Image) -> Image.Image:
        return fit_sides(image, self.config.short_side, self.config.long_side)

    def find(self, pixels: Tensor, image_ids: Sequence[int]) -> Iterator[Found]:
        output = self.model(standardise(pixels, self.mean, self.std))
        classes = output.logits.softmax(-1)  # (B, queries, classes); the last is "no object"
        surest = classes[..., :-1].amax(-1).topk(self.config.regions).indices[..., None]
        boxes = box_convert(output.pred_boxes.take_along_dim(surest, 1), "cxcywh", "xyxy")
        every = with_annotated(boxes.clamp(0, 1), image_ids, self.annotated)  # each (R, 4)
        features = pool_boxes(self.maps, every)
        if self.annotated:  # such boxes have no class distribution
            return map(Found, features, every)
        return map(Found, features, every, classes.take_along_dim(surest, 1))


def extract_regions(
    out: Path, config: DetectedRegions, weights: Path, machine: Machine, **share: Any
) -> None:
    device = claim(machine)
    extract(
        out,
        Detector(config, weights, device, annotated_boxes(share["images"])),
        Share(**share),
        config.batch_size,
        device,
        machine.threads,
    )
