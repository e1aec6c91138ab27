"""Self-attention over a grid, in which each example chooses how far its cells may look.

Equation numbers are VL-CMFNet's. The router's layers are TRAR's (Zhou et al., ICCV 2021).
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vlrepro.nn.attention import Projections
from vlrepro.nn.blocks import AttentionPool


def span_masks(side: int, windows: Sequence[int]) -> Tensor:
    """(S, R, R): which cells each cell may see. The global span, then one per square window."""
    cells = torch.cartesian_prod(torch.arange(side), torch.arange(side))  # (R, 2) row, column
    distance = (cells[:, None] - cells[None]).abs().amax(-1)  # (R, R)
    reach = torch.tensor([side, *(window // 2 for window in windows)])
    return distance <= reach[:, None, None]


class Router(nn.Module):
    """Equation 10: λ = softmax(MLP(AttentionPool(x))), one weight per span."""

    def __init__(self, width: int, spans: int, dropout: float) -> None:
        super().__init__()
        self.pool = AttentionPool(width, width, dropout)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, width // 2, bias=False),
            nn.ReLU(),
            nn.Linear(width // 2, spans),
        )

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.mlp(self.pool(x, mask)).softmax(-1)  # (B, S)


class RoutedAttention(nn.Module):
    spans: Tensor

    def __init__(
        self, width: int, heads: int, spans: Tensor, dropout: float, mix_masks: bool = False
    ) -> None:
        super().__init__()
        self.register_buffer("spans", spans, persistent=False)
        self.mix_masks = mix_masks
        self.router = Router(width, len(spans), dropout)
        self.project = Projections(width, heads)
        self.merge = nn.Linear(width, width)

    def forward(self, x: Tensor, y: Tensor, mask: Tensor) -> Tensor:
        """The arguments are those of `Attention`; x and y are the same grid."""
        mix = self._mix_masks if self.mix_masks else self._mix_softmaxes
        query, key, value = self.project(x, y)  # (B, H, R, E)
        logits = query * query.shape[-1] ** -0.5 @ key.mT  # (B, H, R, R), once for all spans
        heads = mix(logits, self.router(x, mask), mask) @ value
        return self.merge(heads.transpose(1, 2).flatten(2))  # (B, R, D)

    def _mix_softmaxes(self, logits: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
        """Equation 8, weighted: Σₛ λₛ softmax(QKᵀ/√E within span s)."""
        # A padded cell may see itself, or a window of nothing but padding would give NaN.
        itself = torch.eye(mask.shape[1], dtype=torch.bool, device=mask.device)
        visible = mask[:, None, None] | itself  # (B, 1, R, R)
        first, *others = (
            weight[:, None, None, None]
            * (logits + torch.where(span & visible, 0, -torch.inf)).softmax(-1)
            for span, weight in zip(self.spans, weights.unbind(1), strict=True)
        )
        return sum(others, first)

    def _mix_masks(self, logits: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
        """Equation 9: softmax(QKᵀ/√E ⊙ Σₛ λₛMₛ)."""
        mixed = (weights[:, :, None, None] * self.spans).sum(1)  # (B, R, R)
        return (logits * mixed[:, None]).masked_fill(~mask[:, None, None], -torch.inf).softmax(-1)
