"""Settings of the feature extractors."""

from typing import Annotated, Literal

from pydantic import Field

from vlrepro.config.base import Count, Name, Section, Seed

Pixels = Annotated[int, Field(ge=32, le=4096)]


class Extraction(Section):
    """How the work is cut up. It changes no feature, so it is left out of keys and identities."""

    shards: int = Field(default=1, ge=1, le=1000, exclude=True)
    batch_size: int = Field(default=8, ge=1, exclude=True)


class Network(Extraction):
    precision: Literal["float32", "float16"] = "float32"


class DetectedRegions(Network):
    extractor: Literal["detr"]
    model: str = "facebook/detr-resnet-50"
    regions: Count = 36
    short_side: Pixels = 800
    long_side: Pixels = 1333


class BackboneGrid(Network):
    extractor: Literal["timm"]
    model: str = "timm/resnext50_32x4d.a1h_in1k"
    cells: Count = 8  # along each side
    side: Pixels = 512


class SeededRegions(Extraction):
    extractor: Literal["seeded-regions"]
    width: Count = 128
    seed: Seed = 0


class SeededGrid(Extraction):
    extractor: Literal["seeded-grid"]
    width: Count = 128
    seed: Seed = 0
    cells: Count = 4


class Import(Extraction):
    """A paper's own features. Only VC R-CNN's work on them is cut into shards."""

    instead: Name | None = Field(default=None, exclude=True)  # without published_features


class BottomUp(Import):
    extractor: Literal["bottom-up"]
    release: Literal["lxmert", "original"] = "lxmert"


class X152(Import):
    extractor: Literal["x-152"]
    cells: Literal[8] = 8


Published = BottomUp | X152
Grid = BackboneGrid | SeededGrid | X152
Pretrained = DetectedRegions | BackboneGrid
Features = Annotated[
    DetectedRegions | BackboneGrid | SeededRegions | SeededGrid | BottomUp | X152,
    Field(discriminator="extractor"),
]
