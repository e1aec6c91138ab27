"""CIDEr-D on token ids, for rewards and validation. Scoring never waits for the device.

Vedantam et al., "CIDEr: Consensus-based Image Description Evaluation", CVPR 2015, section 8.
The usual sums over distinct n-grams are taken over positions here, so every shape is fixed.
Id 0 is padding. B counts images, K candidates, R references, and T and S their positions.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

ORDERS = 4
SIGMA = 6.0
BASE = 2**24  # above any token id; an n-gram's key is its prefix's number · BASE + its last token


class CiderD:
    """Document frequencies are fixed by `references`, which holds each image's captions."""

    def __init__(self, references: Sequence[Sequence[Sequence[int]]], device: torch.device) -> None:
        captions = list(chain.from_iterable(references))
        counts = np.array([len(image) for image in references])
        lengths = np.array([len(caption) for caption in captions])
        assert lengths.max() < 256, "n-grams are counted in bytes"
        tokens = np.fromiter(chain.from_iterable(captions), np.int64)
        caption_of = np.repeat(np.arange(len(captions)), lengths)
        image_of = np.repeat(np.arange(len(references)), counts)
        ends = np.cumsum(lengths)[caption_of]

        self.log_images = float(np.log(len(references)))
        self.keys: list[Tensor] = []  # per order, sorted; a key's place is its n-gram's number
        self.weights: list[Tensor] = []  # per order, each n-gram's idf
        norms, starts, grams = [], np.arange(len(tokens)), np.zeros_like(tokens)
        for order in range(ORDERS):
            fits = starts + order < ends[starts]
            starts, prefixes = starts[fits], grams[fits]
            keys, grams = np.unique(prefixes * BASE + tokens[starts + order], return_inverse=True)
            many = len(keys) + 1
            pairs, repeats = np.unique(caption_of[starts] * many + grams, return_counts=True)
            caption, gram = np.divmod(pairs, many)
            in_images = np.sort(image_of[caption] * many + gram)
            distinct = in_images[np.diff(in_images, prepend=-1) > 0]
            idf = self.log_images - np.log(np.bincount(distinct % many, minlength=many).clip(1))
            norms.append(np.bincount(caption, (repeats * idf[gram]) ** 2, len(captions)) ** 0.5)
            # The last entry stands for every n-gram that no reference has.
            self.keys.append(torch.from_numpy(np.append(keys, 2**62)).to(device))
            self.weights.append(torch.from_numpy(idf).to(device))

        padded = np.zeros((len(captions), max(lengths.max(), ORDERS)), np.int32)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = tokens
        arrays = padded, np.stack(norms), lengths, counts, np.cumsum(counts) - counts
        self.tokens, self.norms, self.lengths, self.counts, self.firsts = (
            torch.from_numpy(array).to(device) for array in arrays
        )
        self.places = torch.arange(counts.max(), device=device)

    @torch.inference_mode()
    def __call__(self, images: Tensor, candidates: Tensor) -> Tensor:
        """Scores (B, K) of candidates (B, K, T), against the references of images (B)."""
        assert candidates.shape[-1] < 256, "n-grams are counted in bytes"
        counts = self.counts.take(images)[:, None]  # `take` costs a fraction of indexing
        present = self.places < counts  # (B, R)
        rows = self.firsts.take(images)[:, None] + self.places * present
        lengths = self.lengths.take(rows)
        idf = self._idf(candidates)  # (orders, B, K, T)
        each = candidates.flatten(0, 1)[:, None]
        own, squared = _occurrences(each, each).view_as(idf), idf * idf
        references = F.embedding(rows, self.tokens)
        if references.is_cpu:  # elsewhere, finding the longest would stall the device
            references = references[..., : lengths.max()]
        theirs = _occurrences(candidates, references)  # (orders, B, R, K, T)

        # An n-gram that the candidate has c times is met at c positions, so each takes 1/c.
        clipped = (torch.minimum(own[:, :, None], theirs).int() * theirs).double()
        shares = (squared / own.clamp(min=1))[:, :, None]
        products = clipped.mul_(shares).sum(-1)  # (orders, B, R, K)
        norms = (own * squared).sum(-1).sqrt()[:, :, None] * self.norms[:, rows, None]
        cosines = (products / norms.where(norms > 0, 1)).mean(0)  # (B, R, K)

        gaps = (candidates > 0).sum(-1)[:, None] - lengths[..., None]
        scores = cosines * torch.exp(-(gaps.double() ** 2) / (2 * SIGMA**2)) * present[..., None]
        return 10 * scores.sum(1) / counts

    def _idf(self, candidates: Tensor) -> Tensor:
        """Of the n-gram that starts at each position, or 0 if it runs past the end."""
        length = candidates.shape[-1]
        tokens, grams, found = F.pad(candidates, (0, ORDERS)), torch.zeros_like(candidates), []
        for order, (keys, weights) in enumerate(zip(self.keys, self.weights, strict=True)):
            last = tokens[..., order : order + length]
            wanted = last.add(grams, alpha=BASE).contiguous()
            grams = torch.searchsorted(keys, wanted)
            grams.masked_fill_(keys.take(grams) != wanted, len(keys) - 1)
            found.append(weights.take(grams) * (last > 0))
        return torch.stack(found)


def _occurrences(candidates: Tensor, references: Tensor) -> Tensor:
    """(orders, B, R, K, T): how often the n-gram at each position is in each reference.

    Counts are meaningless for n-grams that run past the end, which their idf of 0 cancels.
    """
    words = F.pad(candidates.int(), (0, ORDERS - 1))  # (B, K, T + 3)
    sought = F.pad(references.int(), (0, ORDERS - 1)).permute(2, 0, 1)  # (S + 3, B, R)
    # Flat, a step along both captions is one offset, so each order costs one contiguous AND.
    same = (sought[..., None, None] == words[:, None]).contiguous().view(torch.uint8)
    rows, width = references.shape[-1], same[0].numel()
    flat = F.pad(same.flatten(), (0, ORDERS))
    matched, counts = flat[: rows * width], []
    for order in range(ORDERS):
        matched = matched & flat[order * (width + 1) :][: rows * width]
        counts.append(matched.view(rows, *same.shape[1:]).sum(0, dtype=torch.uint8))
    return torch.stack(counts)[..., : candidates.shape[-1]]
