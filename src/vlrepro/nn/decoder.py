"""A Transformer decoder (Vaswani et al., 2017) that writes K captions for each image at once.

The K captions share their image's keys and values, which are computed once and never repeated.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.config.models import Captioner
from vlrepro.nn.attention import Attention
from vlrepro.nn.blocks import feed_forward
from vlrepro.nn.inputs import START
from vlrepro.nn.speed import Block, Dropout


class Memory(NamedTuple):
    """An image, as each of the decoder's layers reads it."""

    keys_values: list[tuple[Tensor, Tensor]]  # each (B, H, R, E)
    mask: Tensor  # (B, R)


class Cache:
    """The keys and values of the words so far."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.length = capacity, 0
        self.layers: dict[nn.Module, Tensor] = {}  # each (2, B · K, H, capacity, E)

    def extend(self, layer: nn.Module, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if layer not in self.layers:
            captions, heads, _, width = key.shape
            self.layers[layer] = key.new_empty(2, captions, heads, self.capacity, width)
        held = self.layers[layer][..., : self.length + 1, :]
        held[0, :, :, -1:], held[1, :, :, -1:] = key, value
        return held[0], held[1]

    def reorder(self, rows: Tensor) -> None:
        for held in self.layers.values():
            held[..., : self.length, :] = held[:, rows, :, : self.length]


class DecoderLayer(Block):
    def __init__(self, config: Captioner) -> None:
        super().__init__()
        width = config.width
        self.on_words = Attention(width, config.heads, config.dropout)
        self.on_image = Attention(width, config.heads, config.dropout)
        self.ffn = feed_forward(width, config.ff_width, width, nn.ReLU, config.dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.dropout = Dropout(config.dropout)

    def forward(
        self, t: Tensor, image: tuple[Tensor, Tensor], mask: Tensor, cache: Cache | None
    ) -> Tensor:
        query, key, value = self.on_words.project(t, t)  # (B · K, H, T, E)
        if cache:
            key, value = cache.extend(self, key, value)
        # Padding comes last, so the causal mask hides it from every word.
        t = self.norms[0](t + self.dropout(self.on_words.mix(query, key, value, causal=not cache)))
        by_image = t.view(len(mask), -1, t.shape[-1])
        query = self.on_image.project.queries(by_image)  # (B, H, K · T, E)
        t = self.norms[1](t + self.dropout(self.on_image.mix(query, *image, mask).view_as(t)))
        return self.norms[2](t + self.dropout(self.ffn(t)))  # (B · K, T, D)


class Decoder(nn.Module):
    positions: Tensor

    def __init__(self, config: Captioner, words: int) -> None:
        super().__init__()
        self.max_words = config.max_words
        self.embedding = nn.Embedding(words, config.width)
        nn.init.normal_(self.embedding.weight, std=config.width**-0.5)
        self.register_buffer("positions", sinusoids(config.max_words, config.width), False)
        self.dropout = Dropout(config.dropout)
        self.layers = nn.ModuleList(DecoderLayer(config) for _ in range(config.decoder_layers))
        self.next_word = nn.Linear(config.width, words)

    def read(self, v: Tensor, mask: Tensor) -> Memory:
        layers = cast(Iterable[DecoderLayer], self.layers)
        return Memory([layer.on_image.project.keys_values(v) for layer in layers], mask)

    def forward(self, words: Tensor, memory: Memory, cache: Cache | None = None) -> Tensor:
        """Logits (B, K, T, W) of the word after each of `words`. A cache takes one word a call."""
        first = cache.length if cache else 0
        t = self.embedding(words.flatten(0, 1)) * self.embedding.embedding_dim**0.5
        t = self.dropout(t + self.positions[first : first + words.shape[-1]])  # (B · K, T, D)
        for layer, image in zip(self.layers, memory.keys_values, strict=True):
            t = layer(t, image, memory.mask, cache)
        if cache:
            cache.length += 1
        return self.next_word(t).unflatten(0, words.shape[:2])


def sinusoids(length: int, width: int) -> Tensor:
    angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


def shifted(words: Tensor) -> Tensor:
    """The inputs that predict `words`."""
    return F.pad(words[..., :-1], (1, 0), value=START)
