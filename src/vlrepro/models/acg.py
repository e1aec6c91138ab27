"""ACG: Yang et al., "Image caption generation model with adaptive commonsense gate", 2022.

The paper's TED, TED-VC, TED-FVC and TED-ACG differ only in how C joins V. The gate's equations
(2 to 5) are lost, so `Gate` is a reconstruction from the prose. docs/acg.md lists the differences.
"""

import torch
from torch import Tensor, nn

from vlrepro.config.models import AcgConfig
from vlrepro.nn.attention import Attention
from vlrepro.nn.decoder import Decoder, Memory
from vlrepro.nn.inputs import Images, Sizes
from vlrepro.nn.speed import Block, Dropout


class Concatenation(nn.Module):
    """Equation 1: [v; c], projected back to the model's width."""

    def __init__(self, config: AcgConfig) -> None:
        super().__init__()
        self.project = nn.Linear(2 * config.width, config.width)

    def forward(self, v: Tensor, c: Tensor) -> Tensor:
        return self.project(torch.cat([v, c], -1))


class Gate(nn.Module):
    """Equations 2 to 5: f weighs a linear image of each input, and the sum is added to v."""

    def __init__(self, config: AcgConfig) -> None:
        super().__init__()
        self.form = config.gate
        self.of_v = nn.Linear(config.width, config.width)
        self.of_c = nn.Linear(config.width, config.width)
        self.of_both = nn.Linear(2 * config.width, config.width)

    def forward(self, v: Tensor, c: Tensor) -> Tensor:
        g_v, g_c = self.of_v(v), self.of_c(c)
        f = self.of_both(torch.cat([g_v, g_c], -1)).sigmoid()
        return v + f * g_v + (1 - f if self.form == "complementary" else f) * g_c


class EncoderLayer(Block):
    """The fusion, then equations 9 and 10. There is no feed-forward part."""

    def __init__(self, config: AcgConfig, first: bool) -> None:
        super().__init__()
        self.fuse: nn.Module | None = None
        if config.fusion == "gate":
            self.fuse = Gate(config)
        elif config.fusion == "every-layer" or (config.fusion == "once" and first):
            self.fuse = Concatenation(config)
        self.attend = Attention(config.width, config.heads, config.dropout)
        self.dropout = Dropout(config.dropout)
        self.norm = nn.LayerNorm(config.width)

    def forward(self, v: Tensor, c: Tensor | None, mask: Tensor) -> Tensor:
        if self.fuse:
            v = self.fuse(v, c)
        return self.norm(v + self.dropout(self.attend(v, v, mask)))


class Acg(nn.Module):
    def __init__(self, config: AcgConfig, sizes: Sizes) -> None:
        super().__init__()
        self.project_v = nn.Linear(sizes.feature_width, config.width)
        if config.fusion != "none":
            self.project_c = nn.Linear(sizes.commonsense_width, config.width)
        self.dropout = Dropout(config.feature_dropout)
        self.encoder = nn.ModuleList(
            EncoderLayer(config, first=number == 0) for number in range(config.encoder_layers)
        )
        self.decoder = Decoder(config, sizes.words)

    def forward(self, images: Images, commonsense: Tensor | None = None) -> Memory:
        """Encode the images. `decoder` then scores or writes any number of captions for each."""
        v = self.dropout(self.project_v(images.features))  # (B, R, D)
        c = None if commonsense is None else self.dropout(self.project_c(commonsense))  # (B, R, D)
        for layer in self.encoder:  # every one is given the same c
            v = layer(v, c, images.mask)
        return self.decoder.read(v, images.mask)


MODEL = Acg
