"""BERT's parts (Devlin et al., NAACL 2019), which both of ViLBERT's streams are built from."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.nn.attention import Attention
from vlrepro.nn.inputs import PADDING, Sizes, trimmed
from vlrepro.nn.speed import Block, Dropout

EPSILON = 1e-12


class Text(NamedTuple):
    tokens: Tensor  # (B, T)
    segments: Tensor  # (B, T) 0, or 1 in the second text of a pair
    mask: Tensor  # (B, T)


def as_text(tokens: Tensor, separator: int | None = None, trim: bool = True) -> Text:
    """What follows the first `separator` is the second segment."""
    tokens = (trimmed(tokens) if trim else tokens).long()
    ends = torch.zeros_like(tokens) if separator is None else (tokens == separator).long()
    return Text(tokens, (ends.cumsum(1) - ends).clamp(max=1), tokens != PADDING)


class Embeddings(nn.Module):
    def __init__(self, sizes: Sizes, dropout: float) -> None:
        super().__init__()
        self.words = nn.Embedding(sizes.words, sizes.word_width)
        self.positions = nn.Embedding(sizes.positions, sizes.word_width)
        self.segments = nn.Embedding(2, sizes.word_width)
        self.norm = nn.LayerNorm(sizes.word_width, EPSILON)
        self.dropout = Dropout(dropout)

    def forward(self, text: Text) -> Tensor:
        places = self.positions.weight[: text.tokens.shape[1]]
        t = self.words(text.tokens) + places + self.segments(text.segments)
        return self.dropout(self.norm(t))  # (B, T, D)


class Layer(Block):
    """Attention, then a feed-forward part, each added to its input and then normalised."""

    def __init__(
        self, width: int, heads: int, ff_width: int, dropout: float, inner: int | None = None
    ) -> None:
        super().__init__()
        self.attend = Attention(width, heads, dropout, inner)
        self.attend_norm = nn.LayerNorm(width, EPSILON)
        self.widen = nn.Linear(width, ff_width)
        self.narrow = nn.Linear(ff_width, width)
        self.ff_norm = nn.LayerNorm(width, EPSILON)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor, first_only: bool = False) -> Tensor:
        """Self-attention. With `first_only`, just position 0 is updated and returned."""
        kept = x[:, :1] if first_only else x
        query, key, value = self.attend.project(kept, x)
        return self.update(kept, query, key, value, mask)

    def update(self, x: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
        x = self.attend_norm(x + self.dropout(self.attend.mix(query, key, value, mask)))
        return self.ff_norm(x + self.dropout(self.narrow(F.gelu(self.widen(x)))))


class Transform(nn.Module):
    """What a state goes through before a masked word or region is guessed from it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width, EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(F.gelu(self.dense(x)))


class Bert(nn.Module):
    """Every weight that a pretrained BERT provides. Its user runs the layers."""

    def __init__(self, sizes: Sizes, dropout: float) -> None:
        super().__init__()
        self.embeddings = Embeddings(sizes, dropout)
        self.layers = nn.ModuleList(
            Layer(sizes.word_width, sizes.text_heads, sizes.text_ff_width, dropout)
            for _ in range(sizes.text_layers)
        )
        self.transform = Transform(sizes.word_width)
        self.word_bias = nn.Parameter(torch.zeros(sizes.words))

    def word_logits(self, t: Tensor) -> Tensor:
        return F.linear(self.transform(t), self.embeddings.words.weight, self.word_bias)  # (…, W)
