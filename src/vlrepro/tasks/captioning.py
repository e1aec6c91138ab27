"""Captioning: its batches, its two losses, and its predictions."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.config.captions import ScheduledSampling, SelfCritical
from vlrepro.features.bank import FeatureBank
from vlrepro.metrics.cider import CiderD
from vlrepro.nn.decoder import Decoder, Memory, shifted
from vlrepro.nn.inputs import END, PADDING, UNKNOWN, Images, trimmed
from vlrepro.nn.search import beam_search, draw, sample, sayable
from vlrepro.nn.speed import widened
from vlrepro.text.captions import decode, encode
from vlrepro.text.words import padded
from vlrepro.training.checkpoint import Card
from vlrepro.training.task import Mean, Task, predicted

CAPTIONS = 5  # per image and step
DECODED_AT_ONCE = {"cpu": 100, "cuda": 1000}  # images
SCORED_AT_ONCE = 100


class CaptionBatch(NamedTuple):
    rows: Tensor  # (B) of the split's table
    images: Images | None
    commonsense: Tensor | None  # (B, R, F)
    words: Tensor  # (B, K, T)


class CaptionedImages:
    """One split, encoded once so that a batch is a few gathers."""

    def __init__(
        self,
        table: pd.DataFrame,
        card: Card,
        regions: FeatureBank | None,
        commonsense: FeatureBank | None,
    ) -> None:
        card.check_features(*(bank.store if bank else None for bank in (regions, commonsense)))
        self.image_ids, self.word_list = table.image_id.tolist(), card.words
        self.home = regions.home if regions else torch.device("cpu")
        self.banks = [
            (bank, torch.from_numpy(bank.store.locate(table.image_id)).to(self.home))
            for bank in (regions, commonsense)
            if bank
        ]
        self.references = encode(table.tokens, card.words)
        # A caption that is cut short does not end there, so it loses its END too.
        ended = [
            [*one, END][: card.model.max_words] for one in chain.from_iterable(self.references)
        ]
        words = padded(ended)
        words[words >= len(card.words)] = UNKNOWN
        counts = np.array([len(captions) for captions in self.references])
        self.words, self.counts, self.firsts = (
            torch.from_numpy(a).to(self.home) for a in (words, counts, np.cumsum(counts) - counts)
        )
        self.epoch = 0

    def __len__(self) -> int:
        return len(self.image_ids)

    def batch(self, rows: Tensor) -> CaptionBatch:
        seen = [bank.gather(numbers[rows]) for bank, numbers in self.banks]
        # An image with more captions than five shows them by turns.
        turns = torch.arange(CAPTIONS, device=self.home) + CAPTIONS * self.epoch
        words = self.words[self.firsts[rows, None] + turns % self.counts[rows, None]]
        commonsense = seen[1].features if len(seen) > 1 else None
        return CaptionBatch(rows, seen[0] if seen else None, commonsense, words)


def look(model: nn.Module, batch: CaptionBatch) -> tuple[Decoder, Memory]:
    """Encode each image once, for however many captions follow."""
    assert isinstance(model.decoder, Decoder)
    if not batch.images:
        return model.decoder, model(len(batch.rows))
    images = batch.images._replace(features=widened(batch.images.features))
    return model.decoder, model(
        images, None if batch.commonsense is None else widened(batch.commonsense)
    )


def write(model: nn.Module, split: CaptionedImages, beam: int) -> Tensor:
    """(images, T), on the host."""
    size = DECODED_AT_ONCE[next(model.parameters()).device.type]
    return predicted(model, split, size, lambda one: beam_search(*look(model, one), beam))


def predict(model: nn.Module, split: CaptionedImages, beam: int) -> dict[int, str]:
    captions = (decode(words, split.word_list) for words in write(model, split, beam).tolist())
    return dict(zip(split.image_ids, captions, strict=True))


class Captioning(Task[CaptionBatch]):
    train: CaptionedImages

    def __init__(self, train: CaptionedImages, val: CaptionedImages, device: torch.device) -> None:
        self.train, self.val, self.val_cider = train, val, CiderD(val.references, device)

    def validate(self, model: nn.Module) -> dict[str, float]:
        """CIDEr of greedy captions, on Karpathy's tokens, so that training needs no Java."""
        words = write(model, self.val, beam=1).to(next(model.parameters()).device)
        words = words.masked_fill(words == END, PADDING)[:, None]
        rows = torch.arange(len(words), device=words.device).split(SCORED_AT_ONCE)
        scores = torch.cat([self.val_cider(some, words[some]) for some in rows])
        return {"cider": 100 * scores.mean().item()}


class CrossEntropy(Captioning):
    def __init__(
        self,
        train: CaptionedImages,
        val: CaptionedImages,
        device: torch.device,
        sampling: ScheduledSampling | None,
    ) -> None:
        super().__init__(train, val, device)
        self.sampling, self.guessed = sampling, 0.0

    def begin(self, epoch: int) -> None:
        self.train.epoch = epoch
        if sampling := self.sampling:
            self.guessed = min(sampling.rise * (epoch // sampling.every), sampling.limit)

    def loss(self, model: nn.Module, batch: CaptionBatch) -> Mean:
        """The mean over words. Scheduled sampling takes a first pass, to guess each of them."""
        decoder, memory = look(model, batch)
        words = given = trimmed(batch.words)
        if self.guessed:
            with torch.no_grad():
                guesses = draw(decoder(shifted(words), memory))
            given = guesses.where(
                torch.rand(words.shape, device=words.device) < self.guessed, words
            )
        logits = decoder(shifted(given), memory).float()
        total = F.cross_entropy(
            logits.flatten(0, 2), words.flatten(), ignore_index=PADDING, reduction="sum"
        )
        return Mean(total, (words != PADDING).sum())


class SelfCriticism(Captioning):
    """SCST: Rennie et al., "Self-critical Sequence Training for Image Captioning", CVPR 2017."""

    def __init__(
        self,
        train: CaptionedImages,
        val: CaptionedImages,
        device: torch.device,
        config: SelfCritical,
    ) -> None:
        super().__init__(train, val, device)
        self.config = config
        # With END as a word, a caption that stops on "with a" loses the phrases that end others.
        ended = [[[*caption, END] for caption in captions] for captions in train.references]
        self.reward = CiderD(ended, device)

    def loss(self, model: nn.Module, batch: CaptionBatch) -> Mean:
        # Without dropout, the policy that is scored below is the very one that was sampled.
        decoder, memory = look(model.eval(), batch)
        written = sample(decoder, memory, self.config.samples, self.config.baseline == "greedy")
        return self.policy_loss(decoder, memory, batch.rows, trimmed(written))

    def policy_loss(self, decoder: Decoder, memory: Memory, rows: Tensor, written: Tensor) -> Mean:
        """-Σ advantage · log p over the sampled words up to and including END, per word."""
        count, ends = self.config.samples, written == END
        written = written.masked_fill(ends.cumsum(-1) > ends, PADDING)
        rewards = self.reward(rows, written).float()
        if self.config.baseline == "greedy":
            baseline = rewards[:, count:]
        else:
            baseline = (rewards.sum(1, keepdim=True) - rewards) / (count - 1)
        words = written[:, :count]  # (B, K, T)
        logits = sayable(decoder(shifted(words), memory).float()).flatten(0, 2)
        surprise = F.cross_entropy(logits, words.flatten(), ignore_index=PADDING, reduction="none")
        advantage = rewards[:, :count] - baseline  # (B, K)
        return Mean((advantage * surprise.view_as(words).sum(-1)).sum(), (words != PADDING).sum())
