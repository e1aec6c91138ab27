"""The captioner that cannot see: ACG's decoder, reading one learned vector for every image."""

import torch
from torch import nn

from vlrepro.config.models import BlindCaptionerConfig
from vlrepro.nn.decoder import Decoder, Memory
from vlrepro.nn.inputs import Sizes


class BlindCaptioner(nn.Module):
    def __init__(self, config: BlindCaptionerConfig, sizes: Sizes) -> None:
        super().__init__()
        self.any_image = nn.Parameter(torch.zeros(config.width))
        self.decoder = Decoder(config, sizes.words)

    def forward(self, count: int) -> Memory:
        v = self.any_image.expand(count, 1, -1)  # (B, 1, D)
        return self.decoder.read(v, v.new_ones((count, 1), dtype=torch.bool))


MODEL = BlindCaptioner
