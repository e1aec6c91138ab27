"""VC R-CNN: Wang et al., "Visual Commonsense R-CNN", CVPR 2020.

An R-CNN without proposals. Each box's feature x must tell the box's own class, and the class of
every other box under the intervention do(x). That x is ACG's commonsense feature.
Here N counts the boxes of the whole batch, and A the classes.
"""

from collections import OrderedDict
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

from vlrepro.config.commonsense import VcRcnnConfig

LEVELS = ("4", "8", "16", "32")  # the strides of the backbone's stages
POOLED = 7
TRAINED_STAGES = ("layer2", "layer3", "layer4")


class BoxFeatures(nn.Module):
    def __init__(self, config: VcRcnnConfig, backbone: nn.Module, widths: Sequence[int]) -> None:
        super().__init__()
        self.backbone = backbone.requires_grad_(False)
        for name, module in backbone.named_modules():
            if isinstance(module, nn.Conv2d) and name.startswith(TRAINED_STAGES):
                module.requires_grad_(not config.frozen)
        self.pyramid = FeaturePyramidNetwork(list(widths), config.pyramid_width)
        self.align = MultiScaleRoIAlign(list(LEVELS), POOLED, sampling_ratio=2)
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Linear(config.pyramid_width * POOLED**2, config.width),
            nn.ReLU(),
            nn.Linear(config.width, config.width),
            nn.ReLU(),
        )

    def forward(self, pixels: Tensor, boxes: list[Tensor]) -> Tensor:
        """(N, D), from standardised pixels and each image's boxes in pixels."""
        stages = self.backbone.eval()(pixels)  # a few images are too few for batch statistics
        maps = self.pyramid(OrderedDict(zip(LEVELS, stages, strict=True)))
        return self.head(self.align(maps, boxes, [pixels.shape[-2:]]))


class Intervention(nn.Module):
    """The predictors, and the fixed confounders: each class's mean feature Z and share P(z)."""

    dictionary: Tensor  # (A, F)
    prior: Tensor  # (A)

    def __init__(self, width: int, dictionary: Tensor, prior: Tensor) -> None:
        super().__init__()
        classes, confounder_width = dictionary.shape
        self.register_buffer("dictionary", dictionary)
        self.register_buffer("prior", prior)
        self.own_class = _linear(width, classes, std=0.01)
        self.w_y = _linear(width, width, std=0.02)
        self.w_z = _linear(confounder_width, width, std=0.02)
        # One linear map of [x_i; e_j], in two halves so that no pair is ever concatenated.
        self.of_x = _linear(width, classes, std=0.01)
        self.of_e = _linear(confounder_width, classes, std=0.01, bias=False)

    def forward(self, x: Tensor, classes: Tensor, image_of: Tensor, share: float = 1.0) -> Tensor:
        """The loss: the self predictor's mean, plus each image's context loss over n².

        `share` is that of the batch's boxes which these are.
        """
        a = (self.w_y(x) @ self.w_z(self.dictionary).T / x.shape[-1] ** 0.5).softmax(-1)  # (N, A)
        e = (a * self.prior) @ self.dictionary  # (N, F), not renormalised
        context = self.of_x(x)[:, None] + self.of_e(e)  # (N, N, A): from box i, the class of box j
        losses = F.cross_entropy(context.mT.float(), classes.expand(len(x), -1), reduction="none")
        together = image_of[:, None] == image_of  # (N, N)
        pairs = together & ~torch.eye(len(x), dtype=torch.bool, device=x.device)
        own = share * F.cross_entropy(self.own_class(x).float(), classes)
        return own + (losses * pairs / together.sum(1, keepdim=True) ** 2).sum()


def _linear(width: int, out: int, std: float, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(width, out, bias)
    nn.init.normal_(layer.weight, std=std)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer
