"""Settings of the models. Each default is the paper's value."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vlrepro.config.base import Count, Fraction, Positive, Section
from vlrepro.config.own import OwnModel


class Model(Section):
    width: Annotated[int, Field(ge=2)] = 512
    dropout: Fraction = 0.1
    max_words: Count = 14


class MultiHead(Model):
    heads: Count = 8

    @model_validator(mode="after")
    def heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
        return self


class Transformer(MultiHead):
    ff_width: Count = 2048


class BlindConfig(Model):
    name: Literal["blind"] = "blind"


class McanConfig(Transformer):
    name: Literal["mcan"] = "mcan"
    layers: Count = 6


class VlCmfNetConfig(Transformer):
    name: Literal["vl-cmfnet"] = "vl-cmfnet"
    max_words: Count = 16
    mlp_width: Count = 512
    language_layers: Count = 10
    vision_layers: Count = 10
    fusion_layers: Count = 10
    aggregation_layers: Annotated[int, Field(ge=0)] = 2  # follows this many last fusion layers
    windows: Annotated[list[Count], Field(min_length=1)] = [3, 5, 7]  # beside the global span
    dsa: bool = True  # in the vision encoder; the fusion layers always route
    gates: bool = True
    routing: Literal["mix-softmaxes", "mix-masks"] = "mix-softmaxes"  # equation 8 or 9
    share_across_layers: bool = False

    @model_validator(mode="after")
    def parts_fit(self) -> Self:
        if any(window % 2 == 0 for window in self.windows):
            raise ValueError(f"windows {self.windows} must be odd, to centre on a cell")
        if self.aggregation_layers > self.fusion_layers:
            raise ValueError(
                f"aggregation_layers {self.aggregation_layers} must not exceed "
                f"fusion_layers {self.fusion_layers}"
            )
        return self


class CaGenConfig(MultiHead):
    name: Literal["ca-gen"] = "ca-gen"
    graph: Literal["implicit", "spatial"]
    width: Annotated[int, Field(ge=2)] = 1024
    heads: Count = 16
    dropout: Fraction = 0.2
    classifier_dropout: Fraction = 0.5
    max_words: Count = 32
    gru_width: Count = 300  # each way
    layers: Annotated[int, Field(ge=0)] = 2
    question_encoder: Literal["gcn", "gru"] = "gcn"
    fusion_width: Count = 1200
    fusion_rank: Count = 15


class Captioner(Transformer):
    max_words: Annotated[int, Field(ge=1, le=200)] = 20
    decoder_layers: Count = 3


class BlindCaptionerConfig(Captioner):
    name: Literal["blind-captioner"] = "blind-captioner"


class AcgConfig(Captioner):
    name: Literal["acg"] = "acg"
    encoder_layers: Count = 3
    feature_dropout: Fraction = 0.1
    fusion: Literal["none", "once", "every-layer", "gate"] = "gate"  # TED, -VC, -FVC and -ACG
    gate: Literal["complementary", "shared"] = "complementary"  # f and 1 - f, or f for both


class VilbertConfig(Transformer):
    """`width`, `heads` and `ff_width` are the image stream's. The text stream's are BERT's."""

    name: Literal["vilbert"] = "vilbert"
    bert: str | None = "google-bert/bert-base-uncased"  # None is the demo's random one
    streams: Literal[1, 2] = 2
    depth: Count = 6  # co-attention layers
    width: Annotated[int, Field(ge=2)] = 1024
    ff_width: Count = 1024
    joint_width: Count = 1024
    joint_heads: Count = 8
    max_words: Annotated[int, Field(ge=5)] = 36
    classifier_dropout: Fraction = 0.5
    initial_sd: Positive = 0.02
    blind: bool = False

    @model_validator(mode="after")
    def joint_heads_divide_width(self) -> Self:
        if self.joint_width % self.joint_heads:
            raise ValueError(
                f"joint_width {self.joint_width} must be a multiple of "
                f"joint_heads {self.joint_heads}"
            )
        return self


Blind = BlindConfig | BlindCaptionerConfig
ModelConfig = Annotated[
    VlCmfNetConfig
    | McanConfig
    | BlindConfig
    | CaGenConfig
    | AcgConfig
    | BlindCaptionerConfig
    | VilbertConfig
    | OwnModel,
    Field(discriminator="name"),
]
