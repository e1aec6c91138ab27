"""The three places where a model says how it is best run. None changes what it computes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEVELS = 2**16


class Block(nn.Module):
    """A part that long runs compile. Blocks of one class and shape share the compiled code."""


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training and self.p else input


def dropout(x: Tensor, rate: float) -> Tensor:
    """On a CPU, torch draws 64 random bits for each unit, which takes longer than the layer.

    Here four units share them, so the rate is rounded to a multiple of 2⁻¹⁶.
    """
    if not x.is_cpu:
        return F.dropout(x, rate)
    bits = torch.randint(-(2**63), 2**63 - 1, ((x.numel() + 3) // 4,))
    dropped = min(round(rate * LEVELS), LEVELS - 1)
    kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= dropped - LEVELS // 2
    return x * kept.view(torch.uint8).to(x.dtype) * (LEVELS / (LEVELS - dropped))


def widened(features: Tensor) -> Tensor:
    """Stored features, in the precision that the first layer will want."""
    kind = features.device.type
    mixed = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    return features.to(torch.get_autocast_dtype(kind) if mixed else torch.float32)
