"""Regions from DETR: its surest boxes, their class distributions, and backbone features."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights
from torchvision.ops import box_convert
from transformers import DetrForObjectDetection
from transformers.models.detr.modeling_detr import DetrFrozenBatchNorm2d
from transformers.utils import logging

from vlrepro.config.features import DetectedRegions
from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.errors import InputError, some
from vlrepro.features.extraction import Found, Share, annotated_boxes, extract, with_annotated
from vlrepro.features.pooling import pool_boxes
from vlrepro.features.pretrained import fit_sides, identity_of, in_precision, loading, standardise
from vlrepro.files import read_json

NORM_EPSILON = 1e-5  # a constant in transformers' code


def fold_norms(model: nn.Module) -> None:
    """Merge each frozen norm of the ResNet into its convolution, to save two passes over a map."""
    for parent in list(model.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and isinstance(norm, DetrFrozenBatchNorm2d):
                held = dict(norm.named_buffers())
                statistics = held["running_mean"], held["running_var"], NORM_EPSILON
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, *statistics, held["weight"], held["bias"]
                )
                setattr(parent, name, nn.Identity())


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
        fold_norms(model)
        self.model = model.to(device, memory_format=torch.channels_last).eval()
        self.model.model.backbone.register_forward_hook(self._keep_maps)

    def _keep_maps(self, _module: object, _inputs: object, stages: Any) -> None:
        self.maps, _mask = stages[-1]

    def resize(self, image: Image.Image) -> Image.Image:
        return fit_sides(image, self.config.short_side, self.config.long_side)

    def find(self, pixels: Tensor, image_ids: Sequence[int]) -> Iterator[Found]:
        with in_precision(self.config, pixels):
            output = self.model(standardise(pixels, self.mean, self.std))
        classes = output.logits.float().softmax(-1)  # (B, queries, C); the last is "no object"
        surest = classes[..., :-1].amax(-1).topk(self.config.regions).indices[..., None]
        boxes = box_convert(output.pred_boxes.float().take_along_dim(surest, 1), "cxcywh", "xyxy")
        every = with_annotated(boxes.clamp(0, 1), image_ids, self.annotated)  # each (R, 4)
        features = pool_boxes(self.maps.float(), every)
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
