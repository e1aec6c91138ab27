"""Settings of VC R-CNN. Each default is its authors' value."""

from pydantic import Field

from vlrepro.config.base import Count, Section, Seed
from vlrepro.config.features import Pixels
from vlrepro.config.training import Training


class Backbone(Section):
    model: str | None = "timm/resnet101.tv_in1k"  # None is the demo's random one
    short_side: Pixels = 800
    long_side: Pixels = 1333


class VcRcnnConfig(Section):
    frozen: bool = False  # the whole backbone; its stem, first stage and norms always are
    pyramid_width: Count = 256
    width: Count = 1024


class Commonsense(Section):
    backbone: Backbone = Backbone()
    model: VcRcnnConfig = VcRcnnConfig()
    training: Training
    seed: Seed = 0
    batch_size: int = Field(default=8, ge=1, exclude=True)  # of extraction; it changes no feature
