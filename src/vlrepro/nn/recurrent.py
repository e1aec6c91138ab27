"""A bidirectional GRU over true lengths."""

import torch
from torch import Tensor, nn

from vlrepro.nn.blocks import in_float32


class BidirectionalGru(nn.Module):
    """Packing would need the lengths on the host, so each question is reversed in place instead."""

    def __init__(self, width: int, each_way: int) -> None:
        super().__init__()
        self.forwards = nn.GRU(width, each_way, batch_first=True)
        self.backwards = nn.GRU(width, each_way, batch_first=True)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's two states (B, T, 2 · each_way), and the two final ones (B, 2 · each_way)."""
        last = mask.sum(1, keepdim=True)[..., None] - 1  # (B, 1, 1)
        mirrored = (last - torch.arange(x.shape[1], device=x.device)[:, None]).clamp(min=0)
        ahead = in_float32(self.forwards, x)
        back = in_float32(self.backwards, x.take_along_dim(mirrored, 1))
        states = torch.cat([ahead, back.take_along_dim(mirrored, 1)], -1)
        return states, torch.cat([ahead, back], -1).take_along_dim(last, 1).squeeze(1)
