"""The job that makes the confounder dictionary Z and its prior P(z)."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from vlrepro.commonsense.backbone import ResNet
from vlrepro.commonsense.objects import Objects
from vlrepro.config.commonsense import Backbone
from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.features.pooling import pool_boxes
from vlrepro.parallel import map_ahead
from vlrepro.progress import Progress


@torch.inference_mode()
def make_confounders(
    out: Path, backbone: Backbone, machine: Machine, weights: Path | None = None, **data: Any
) -> None:
    """Each class's mean box under the pretrained backbone, and its share of the boxes."""
    device, resnet = claim(machine), ResNet(backbone, weights)
    objects, model = Objects(resnet, **data), resnet.model.to(device)
    sums = torch.zeros(
        len(objects.categories), resnet.widths[-1], dtype=torch.float64, device=device
    )
    progress = Progress("confounders", len(objects), "images")
    # One by one, so that no padding enters a mean.
    for one in map_ahead(objects.batch, torch.arange(len(objects)).split(1), machine.threads):
        pixels = one.pixels.to(device).permute(0, 3, 1, 2) / 255
        shares = one.boxes / torch.tensor(2 * [pixels.shape[3], pixels.shape[2]])
        (pooled,) = pool_boxes(model(resnet.standardise(pixels))[-1], [shares.to(device)])
        sums.index_add_(0, one.classes.to(device), pooled.double())
        progress.advance()
    counts = torch.from_numpy(objects.classes).bincount()
    tensors = {
        "dictionary": (sums.cpu() / counts[:, None]).float(),
        "prior": counts / counts.sum(),
        "categories": torch.from_numpy(objects.categories),
    }
    save_file(tensors, out / "confounders.safetensors")
