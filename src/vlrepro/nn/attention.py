"""Multi-head attention on torch's fused kernel."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.nn.speed import dropout


class Projections(nn.Module):
    """Queries from x, keys and values from y, each split into heads."""

    def __init__(self, width: int, heads: int, inner: int | None = None) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, inner or width)
        self.key_value = nn.Linear(width, 2 * (inner or width))

    def queries(self, x: Tensor) -> Tensor:
        return self.query(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)  # (B, H, N, E)

    def keys_values(self, y: Tensor) -> tuple[Tensor, Tensor]:
        key, value = self.key_value(y).unflatten(-1, (2, self.heads, -1)).unbind(2)
        return key.transpose(1, 2), value.transpose(1, 2)  # (B, H, M, E)

    def forward(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.queries(x), *self.keys_values(y)


class Attention(nn.Module):
    """MHA(x, y, y): the positions of x attend to the unmasked positions of y."""

    def __init__(
        self, width: int, heads: int, dropout: float = 0.0, inner: int | None = None
    ) -> None:
        """`inner` is the width of all heads together, if that is not the model's."""
        super().__init__()
        self.dropout = dropout
        self.project = Projections(width, heads, inner)
        self.merge = nn.Linear(inner or width, width)

    def forward(self, x: Tensor, y: Tensor, y_mask: Tensor) -> Tensor:
        query, key, value = self.project(x, y)
        return self.mix(query, key, value, y_mask)

    def mix(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None = None,
        causal: bool = False,
    ) -> Tensor:
        rate = self.dropout if self.training else 0.0
        attend = _spelt_out if rate and query.is_cpu else F.scaled_dot_product_attention
        mask = None if mask is None else mask[:, None, None]
        heads = attend(query, key, value, mask, rate, causal)
        return self.merge(heads.transpose(1, 2).flatten(2))  # (B, N, D)


def _spelt_out(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, rate: float, causal: bool
) -> Tensor:
    """A CPU has no fused kernel with dropout, and torch's stand-in for it is slower than this."""
    if causal:
        mask = torch.ones(query.shape[-2], key.shape[-2], dtype=torch.bool).tril()
    logits = query * query.shape[-1] ** -0.5 @ key.mT  # (B, H, N, M)
    if mask is not None:
        logits = logits + torch.where(mask, 0, -torch.inf).to(logits.dtype)
    return dropout(logits.softmax(-1), rate) @ value  # (B, H, N, E)
