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
from vlrepro.files import read_json, write_json
from vlrepro.models.vilbert import Vilbert, as_regions
from vlrepro.nn.bert import Text, as_text
from vlrepro.nn.inputs import Images
from vlrepro.tasks.pairs import Captioned
from vlrepro.text.wordpiece import MASK
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.training.run import fit
from vlrepro.training.task import Task, batches
from vlrepro.vilbert.start import begin

CHOSEN = 0.15  # of words, and of regions
HIDDEN_WORDS, REPLACED_WORDS, HIDDEN_REGIONS = 0.8, 0.1, 0.9  # of the chosen; the rest stay


class PretrainingBatch(NamedTuple):
    """The first half of the pairs are aligned. The rows are shuffled, so that is a random half."""

    tokens: Tensor  # (B, T)
    images: Images
    classes: Tensor  # (⌈B / 2⌉, R, C)


class Corpus(Captioned):
    others: Tensor

    def batch(self, rows: Tensor) -> PretrainingBatch:
        aligned, images = (len(rows) + 1) // 2, self.images[rows]
        tokens = self.tokens[torch.cat([rows[:aligned], self.others[rows[aligned:]]])]
        classes = self.bank.classes(images[:aligned])
        return PretrainingBatch(tokens, self.bank.gather(images), classes)


def mask_words(
    text: Text, mask_token: int, words: int, random: torch.Generator | None = None
) -> tuple[Text, Tensor]:
    """The text as the model gets it, and which words were chosen. [CLS] and [SEP] never are."""
    tokens, device = text.tokens, text.tokens.device
    draw = torch.rand(tokens.shape, device=device, generator=random) / CHOSEN
    chosen = (draw < 1) & F.pad(text.mask[:, 2:], (1, 1))
    any_word = torch.randint(words, tokens.shape, device=device, generator=random)
    tokens = any_word.where(chosen & (draw < HIDDEN_WORDS + REPLACED_WORDS), tokens)
    tokens = tokens.masked_fill(chosen & (draw < HIDDEN_WORDS), mask_token)
    return text._replace(tokens=tokens), chosen


def mask_regions(images: Images, random: torch.Generator | None = None) -> tuple[Images, Tensor]:
    draw = torch.rand(images.mask.shape, device=images.mask.device, generator=random) / CHOSEN
    features = images.features * (draw >= HIDDEN_REGIONS)[..., None]
    return images._replace(features=features), (draw < 1) & images.mask


def places(chosen: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
    """The indices of the chosen positions, and weights that average over them, if there are any.

    Off the CPU, counting them would stall the device. So a fixed number is taken, six standard
    deviations above the most that are expected, and the surplus weighs nothing.
    """
    flat, expected = chosen.flatten().float(), CHOSEN * chosen.numel()
    count = int(flat.sum()) if chosen.is_cpu else math.ceil(expected + 6 * math.sqrt(expected))
    weights, found = flat.topk(min(count, len(flat)), sorted=False)
    rows, columns = found // chosen.shape[1], found % chosen.shape[1]
    return (rows, columns), weights / weights.sum().clamp(min=1)


class Pretraining(Task[PretrainingBatch]):
    train: Corpus

    def __init__(self, train: Corpus, val: Corpus, card: Card, seed: int, batch_size: int) -> None:
        self.train, self.val, self.seed, self.batch_size = train, val, seed, batch_size
        self.mask_token, self.words = card.words.index(MASK), len(card.words)
        val.others = val.strangers(np.random.default_rng(0))

    def begin(self, epoch: int) -> None:
        self.train.others = self.train.strangers(np.random.default_rng([self.seed, epoch, 1]))

    def measure(
        self, model: nn.Module, batch: PretrainingBatch, random: torch.Generator | None = None
    ) -> dict[str, Tensor]:
        assert isinstance(model, Vilbert)
        text, aligned = as_text(batch.tokens), len(batch.classes)
        # Swapped pairs are masked too, or the masks would give the alignment away.
        masked_text, words = mask_words(text, self.mask_token, self.words, random)
        masked_images, regions = mask_regions(batch.images, random)
        t, v = model.join(model.read(masked_text), model.see(as_regions(masked_images)))

        at, weights = places(words[:aligned])
        logits = model.bert.word_logits(t[at]).float()
        word_loss = (weights * F.cross_entropy(logits, text.tokens[at], reduction="none")).sum()

        at, weights = places(regions[:aligned])
        guessed = model.classify(v[:, 1:][at]).float().log_softmax(-1)
        divergence = F.kl_div(guessed, batch.classes[at].float(), reduction="none").sum(-1)

        swapped = (torch.arange(len(t), device=t.device) >= aligned).long()
        logits = model.alignment(model.pool(t, v)).float()
        return {
            "alignment_accuracy": 100 * (logits.argmax(-1) == swapped).float().mean(),
            "alignment_loss": F.cross_entropy(logits, swapped),
            "word_loss": word_loss,
            "region_loss": (weights * divergence).sum(),
        }

    def loss(self, model: nn.Module, batch: PretrainingBatch) -> Tensor:
        parts = self.measure(model, batch)
        return parts["word_loss"] + parts["region_loss"] + parts["alignment_loss"]

    @torch.no_grad()
    def validate(self, model: nn.Module) -> dict[str, float]:
        """With the same masks and swaps every time."""
        device, totals = next(model.parameters()).device, dict[str, float]()
        random = torch.Generator(device).manual_seed(0)
        order = torch.from_numpy(np.random.default_rng(0).permutation(len(self.val)))
        for batch in batches(self.val, order, self.batch_size, device):
            for name, value in self.measure(model, batch, random).items():
                totals[name] = totals.get(name, 0) + value.item() * len(batch.tokens) / len(order)
        return totals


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
    task = Pretraining(train, val, card, seed, training.batch_size)
    counts = read_json(corpus / "counts.json", dict[str, int])
    facts = {"scored_examples": len(val)} | {f"corpus.{k}": v for k, v in counts.items()}
    fit(out, network, task, training, seed, label, machine, facts)
    save_checkpoint(out, network, card)
    write_json(out / "held-out.json", task.validate(network))
