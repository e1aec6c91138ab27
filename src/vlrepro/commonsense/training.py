"""The job that trains VC R-CNN."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from vlrepro.commonsense.backbone import ResNet
from vlrepro.commonsense.objects import Annotated, Objects
from vlrepro.config.commonsense import Commonsense
from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.models.vc_rcnn import BoxFeatures, Intervention
from vlrepro.training.resume import save_tensors
from vlrepro.training.run import fit
from vlrepro.training.task import Task

FORMAT = 1


class CommonsenseTask(Task[Annotated]):
    train: Objects
    steady = False  # RoIAlign routes each box to a level of the pyramid

    def __init__(self, train: Objects) -> None:
        self.train = train

    def begin(self, epoch: int) -> None:
        self.train.epoch = epoch

    def part(self, rows: Tensor, cut: slice, step: int) -> Annotated:
        return self.train.batch(rows).only(cut)

    def loss(self, model: nn.Module, batch: Annotated) -> Tensor:
        pixels = self.train.resnet.standardise(batch.pixels.permute(0, 3, 1, 2) / 255)
        boxes = batch.boxes.split(batch.image_of.bincount().tolist())
        x = model.get_submodule("features")(pixels, list(boxes))
        return model.get_submodule("intervention")(x, batch.classes, batch.image_of, batch.share)


def train(
    out: Path,
    confounders: Path,
    config: Commonsense,
    machine: Machine,
    weights: Path | None = None,
    **data: Any,
) -> None:
    device, resnet, fixed = claim(machine), ResNet(config.backbone, weights), load_file(confounders)
    torch.manual_seed(config.seed)
    network = nn.ModuleDict(
        {
            "features": BoxFeatures(config.model, resnet.model, resnet.widths),
            "intervention": Intervention(config.model.width, fixed["dictionary"], fixed["prior"]),
        }
    ).to(device)
    task = CommonsenseTask(Objects(resnet, **data))
    fit(out, network, task, config.training, config.seed, "vc-rcnn", machine, {})
    save_tensors(out / "vc-rcnn.safetensors", network.state_dict(), {"format": str(FORMAT)})
