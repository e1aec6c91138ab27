"""Writing captions word by word: greedy, sampled and beam search, all in one cached loop.

A caption is its words, then END unless it fills every place, then PADDING.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from vlrepro.nn.decoder import Cache, Decoder, Memory
from vlrepro.nn.inputs import END, PADDING, START

# From the logits (B, K, W) and which captions have ended (B, K): each place's next word (B, K),
# and which caption it continues (B, K), unless each continues its own.
Choose = Callable[[Tensor, Tensor], tuple[Tensor, Tensor | None]]


def sayable(scores: Tensor) -> Tensor:
    """Rules out the marks before END: padding, the start and the unknown word."""
    return scores.index_fill(-1, torch.arange(END, device=scores.device), -torch.inf)


def draw(logits: Tensor) -> Tensor:
    """One index from each softmax. `multinomial` draws a number per word; this, one per row."""
    bounds = logits.float().softmax(-1).cumsum(-1)
    points = torch.rand_like(bounds[..., -1:]) * bounds[..., -1:]
    return (
        torch.searchsorted(bounds, points, right=True).squeeze(-1).clamp(max=logits.shape[-1] - 1)
    )


def sample(decoder: Decoder, memory: Memory, drawn: int, greedy: bool) -> Tensor:
    """(B, K, T): `drawn` random captions of each image, then its greedy one if asked for."""

    def choose(logits: Tensor, _ended: Tensor) -> tuple[Tensor, None]:
        logits = sayable(logits)
        return torch.cat([draw(logits[:, :drawn]), logits[:, drawn:].argmax(-1)], 1), None

    return _write(decoder, memory, drawn + greedy, choose)


def beam_search(decoder: Decoder, memory: Memory, width: int) -> Tensor:
    """(B, T): the likeliest caption found. One that has ended keeps its place and its score."""
    scores = torch.full((len(memory.mask), width), -torch.inf, device=memory.mask.device)
    scores[:, 0] = 0  # the beams start alike, so only one may count

    def choose(logits: Tensor, ended: Tensor) -> tuple[Tensor, Tensor]:
        nonlocal scores
        steps = sayable(logits.float().log_softmax(-1)).masked_fill(ended[..., None], -torch.inf)
        steps[..., PADDING].masked_fill_(ended, 0)
        scores, best = (scores[..., None] + steps).flatten(1).topk(width)
        return best % logits.shape[-1], best // logits.shape[-1]

    return _write(decoder, memory, width, choose)[:, 0]


@torch.no_grad()
def _write(decoder: Decoder, memory: Memory, count: int, choose: Choose) -> Tensor:
    images, device = len(memory.mask), memory.mask.device
    words = torch.full((images, count, 1), START, device=device)
    ended = torch.zeros((images, count), dtype=torch.bool, device=device)
    firsts = count * torch.arange(images, device=device)[:, None]
    cache = Cache(decoder.max_words)
    for _ in range(decoder.max_words):
        word, parents = choose(decoder(words[..., -1:], memory, cache)[:, :, 0], ended)
        if parents is not None:
            words, ended = words.take_along_dim(parents[..., None], 1), ended.gather(1, parents)
            cache.reorder((firsts + parents).flatten())
        words = torch.cat([words, word.masked_fill(ended, PADDING)[..., None]], -1)
        ended = ended | (word == END)
        if device.type == "cpu" and ended.all():  # elsewhere, asking would stall the device
            break
    return F.pad(words[..., 1:], (0, decoder.max_words + 1 - words.shape[-1]), value=PADDING)
