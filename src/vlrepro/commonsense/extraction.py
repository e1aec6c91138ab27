"""The job that gives each box of a store of regions its commonsense feature, row for row."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from vlrepro.commonsense.backbone import ResNet
from vlrepro.commonsense.training import FORMAT
from vlrepro.config.commonsense import Commonsense
from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.features.extraction import Found, Share, extract
from vlrepro.features.store import FeatureStore
from vlrepro.files import check_format, sha256
from vlrepro.models.vc_rcnn import BoxFeatures


class BoxDescriber:
    def __init__(
        self,
        config: Commonsense,
        resnet: ResNet,
        trained: Path,
        regions: FeatureStore,
        device: torch.device,
    ) -> None:
        self.resnet, self.resize, self.regions = resnet, resnet.resize, regions
        self.model = BoxFeatures(config.model, resnet.model, resnet.widths)
        with safe_open(trained, "pt") as file:
            check_format(trained, int(file.metadata()["format"]), FORMAT)
            names = self.model.state_dict()
            self.model.load_state_dict({k: file.get_tensor(f"features.{k}") for k in names})
        self.model.to(device).eval()
        self.identity: dict[str, Any] = {
            "extractor": "vc-rcnn",
            **config.model_dump(include={"backbone", "model"}),
            "weights_sha256": sha256(trained),
            "boxes_of": regions.identity,
        }

    def find(self, pixels: Tensor, image_ids: Sequence[int]) -> Iterator[Found]:
        boxes = [torch.from_numpy(self.regions.image(id_).boxes) for id_ in image_ids]
        sides = torch.tensor(2 * [pixels.shape[3], pixels.shape[2]])
        in_pixels = [(image * sides).to(pixels.device) for image in boxes]
        features = self.model(self.resnet.standardise(pixels), in_pixels)
        return map(Found, features.split([len(image) for image in boxes]), boxes)


def extract_commonsense(
    out: Path,
    config: Commonsense,
    trained: Path,
    regions: Sequence[Path],
    machine: Machine,
    weights: Path | None = None,
    **share: Any,
) -> None:
    device, resnet = claim(machine), ResNet(config.backbone, weights)
    describer = BoxDescriber(config, resnet, trained, FeatureStore(regions), device)
    extract(out, describer, Share(**share), config.batch_size, device, machine.threads)
