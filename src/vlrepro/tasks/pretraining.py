"""ViLBERT's pre-training: masked words, masked regions, and whether a caption is its image's."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.files import read_json, write_json
from vlrepro.models.vilbert import Vilbert, as_regions
from vlrepro.nn.bert import Text, as_text
from vlrepro.nn.inputs import Images
from vlrepro.tasks.pairs import Captioned
from vlrepro.text.wordpiece import MASK
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.training.run import fit
from vlrepro.training.task import Task, predicted
from vlrepro.vilbert.start import begin

CHOSEN = 0.15  # of words, and of regions
HIDDEN_WORDS, REPLACED_WORDS, HIDDEN_REGIONS = 0.8, 0.1, 0.9  # of the chosen; the rest stay
MEASURES = ("alignment_accuracy", "alignment_loss", "word_loss", "region_loss")
WHOLE = slice(None)


class PretrainingBatch(NamedTuple):
    """Some pairs of a batch, already masked. Its A aligned pairs come first.

    Weights are over the whole batch: one over the number that it averages, and else 0.
    """

    text: Text
    images: Images
    words: Tensor  # (A, T) the true ones
    word_weights: Tensor  # (A, T)
    classes: Tensor  # (A, R, C)
    region_weights: Tensor  # (A, R)
    pair_weight: float


class Corpus(Captioned):
    others: Tensor

    def __init__(self, table: pd.DataFrame, card: Card, bank: FeatureBank) -> None:
        super().__init__(table, card, bank)
        self.mask_token, self.words = card.words.index(MASK), len(card.words)

    def batch(self, rows: Tensor, cut: slice = WHOLE, seed: int = 0) -> PretrainingBatch:
        """The draws are of the whole batch, so that however it is cut, it is the same one.

        Its second half is swapped. Those pairs are masked too, or the masks would give them away.
        """
        random, half = torch.Generator(self.home).manual_seed(seed), (len(rows) + 1) // 2
        tokens = self.tokens[torch.cat([rows[:half], self.others[rows[half:]]])]
        text = as_text(tokens, trim=self.bank.device.type == "cpu")  # a GPU wants one shape
        masked, words = mask_words(text, self.mask_token, self.words, random)
        hidden, regions = mask_regions(self.bank.rows(self.images[rows])[1], random)
        images = self.bank.gather(self.images[rows[cut]])
        return PretrainingBatch(
            Text(*(part[cut] for part in masked)),
            images._replace(features=images.features * ~hidden[cut, :, None]),
            text.tokens[:half][cut],
            (words[:half] / words[:half].sum().clamp(min=1))[cut],
            self.bank.classes(self.images[rows[:half][cut]]),
            (regions[:half] / regions[:half].sum().clamp(min=1))[cut],
            1 / len(rows),
        )


def mask_words(
    text: Text, mask_token: int, words: int, random: torch.Generator
) -> tuple[Text, Tensor]:
    """The text as the model gets it, and which words were chosen. [CLS] and [SEP] never are."""
    tokens, device = text.tokens, text.tokens.device
    draw = torch.rand(tokens.shape, device=device, generator=random) / CHOSEN
    chosen = (draw < 1) & F.pad(text.mask[:, 2:], (1, 1))
    any_word = torch.randint(words, tokens.shape, device=device, generator=random)
    tokens = any_word.where(chosen & (draw < HIDDEN_WORDS + REPLACED_WORDS), tokens)
    tokens = tokens.masked_fill(chosen & (draw < HIDDEN_WORDS), mask_token)
    return text._replace(tokens=tokens), chosen


def mask_regions(mask: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
    """Which regions lose their feature, and which were chosen."""
    draw = torch.rand(mask.shape, device=mask.device, generator=random) / CHOSEN
    return (draw < HIDDEN_REGIONS) & mask, (draw < 1) & mask


def places(weights: Tensor) -> tuple[Tensor, Tensor]:
    """The rows and columns of the positions that have a weight.

    Off the CPU, counting them would stall the device. So a fixed number is taken, six standard
    deviations above the most that are expected, and the surplus weighs nothing.
    """
    if weights.is_cpu:
        found = weights.flatten().nonzero()[:, 0]
    else:
        expected = CHOSEN * weights.numel()
        count = min(math.ceil(expected + 6 * math.sqrt(expected)), weights.numel())
        found = weights.flatten().topk(count, sorted=False).indices
    return found // weights.shape[1], found % weights.shape[1]


def measure(model: nn.Module, batch: PretrainingBatch) -> Tensor:
    """A value for each of MEASURES."""
    assert isinstance(model, Vilbert)
    t, v = model.join(model.read(batch.text), model.see(as_regions(batch.images)))

    at = places(batch.word_weights)
    logits = model.bert.word_logits(t[at]).float()
    on_words = batch.word_weights[at] * F.cross_entropy(logits, batch.words[at], reduction="none")

    at = places(batch.region_weights)
    guessed = model.classify(v[:, 1:][at]).float().log_softmax(-1)
    divergence = F.kl_div(guessed, batch.classes[at].float(), reduction="none").sum(-1)
    on_regions = batch.region_weights[at] * divergence

    swapped = (torch.arange(len(t), device=t.device) >= len(batch.words)).long()
    logits = model.alignment(model.pool(t, v)).float()
    on_pairs = batch.pair_weight * F.cross_entropy(logits, swapped, reduction="none")
    right = 100 * batch.pair_weight * (logits.argmax(-1) == swapped)
    return torch.stack([each.sum() for each in (right, on_pairs, on_words, on_regions)])


class Pretraining(Task[PretrainingBatch]):
    train: Corpus

    def __init__(self, train: Corpus, val: Corpus, seed: int, batch_size: int) -> None:
        self.train, self.val, self.seed, self.batch_size = train, val, seed, batch_size
        val.others = val.strangers(np.random.default_rng(0))

    def begin(self, epoch: int) -> None:
        self.train.others = self.train.strangers(np.random.default_rng([self.seed, epoch, 1]))

    def part(self, rows: Tensor, cut: slice, step: int) -> PretrainingBatch:
        return self.train.batch(
            rows, cut, int(np.random.default_rng([self.seed, step, 2]).integers(2**32))
        )

    def loss(self, model: nn.Module, batch: PretrainingBatch) -> Tensor:
        return measure(model, batch)[1:].sum()

    def validate(self, model: nn.Module) -> dict[str, float]:
        """With the same masks and swaps every time."""
        totals = predicted(
            model,
            self.val,
            self.batch_size,
            lambda one: measure(model, one)[None] / one.pair_weight,
        )
        return dict(zip(MEASURES, (totals.sum(0) / len(self.val)).tolist(), strict=True))


def train(
    out: Path,
    corpus: Path,
    training: Training,
    seed: int,
    label: str,
    machine: Machine,
    **start: Any,
) -> None:
    network, card, bank = begin("pretraining", seed, machine, **start)
    train, val = (
        Corpus(pd.read_parquet(corpus / f"{split}.parquet"), card, bank)
        for split in ("train", "val")
    )
    task = Pretraining(train, val, seed, training.batch_size)
    counts = read_json(corpus / "counts.json", dict[str, int])
    facts = {"scored_examples": len(val)} | {f"corpus.{k}": v for k, v in counts.items()}
    fit(out, network, task, training, seed, label, machine, facts)
    save_checkpoint(out, network, card)
    write_json(out / "held-out.json", task.validate(network))
