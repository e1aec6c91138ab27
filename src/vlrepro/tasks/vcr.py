"""VCR: choosing one of four answers, and one of four rationales for the true one."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.files import write_json
from vlrepro.metrics.vcr import LABELS, accuracies
from vlrepro.models.vilbert import Vilbert, as_regions
from vlrepro.nn.bert import as_text
from vlrepro.nn.inputs import Images
from vlrepro.tasks.pairs import Pairs
from vlrepro.text.wordpiece import SEP
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.training.run import fit
from vlrepro.training.task import Task, batches
from vlrepro.vilbert.start import begin


class VcrBatch(NamedTuple):
    tokens: Tensor  # (B, 2, K, T) for Q→A, and for QA→R
    images: Images
    labels: Tensor  # (B, 2)


class Choices(Pairs):
    def __init__(self, table: pd.DataFrame, card: Card, bank: FeatureBank) -> None:
        texts = []
        columns = (table.question, table.answers, table.answer_label, table.rationales)
        for question, answers, label, rationales in zip(*columns, strict=True):
            texts += [(question, answer) for answer in answers]
            texts += [(f"{question} {answers[label]}", rationale) for rationale in rationales]
        super().__init__(table, texts, card, bank)
        self.tokens = self.tokens.unflatten(0, (len(table), 2, -1))
        self.labels, self.separator = self.held(table[LABELS].to_numpy()), card.words.index(SEP)

    def batch(self, rows: Tensor) -> VcrBatch:
        return VcrBatch(self.tokens[rows], self.bank.gather(self.images[rows]), self.labels[rows])


def logits(model: nn.Module, batch: VcrBatch, separator: int) -> Tensor:
    """(B, 2, K). Answers and rationales go apart, for only the rationales are long."""
    assert isinstance(model, Vilbert)
    questions, _, choices, _ = batch.tokens.shape
    owners = torch.arange(questions * choices, device=batch.tokens.device) // choices
    v = model.see(as_regions(batch.images)).take(owners)
    texts = (as_text(tokens.flatten(0, 1), separator) for tokens in batch.tokens.unbind(1))
    scores = [model.choose(model.joint(model.read(text), v)) for text in texts]
    return torch.stack([one.view(questions, choices) for one in scores], 1).float()


@torch.no_grad()
def predict(model: nn.Module, split: Choices, batch_size: int) -> pd.DataFrame:
    every = batches(split, torch.arange(len(split)), batch_size, next(model.parameters()).device)
    best = torch.cat([logits(model, batch, split.separator).argmax(-1) for batch in every])
    return pd.DataFrame(best.cpu().numpy(), split.table.annot_id, LABELS).reset_index()


class Vcr(Task[VcrBatch]):
    def __init__(self, train: Choices, val: Choices, batch_size: int) -> None:
        self.train, self.val, self.batch_size = train, val, batch_size

    def loss(self, model: nn.Module, batch: VcrBatch) -> Tensor:
        scores = logits(model, batch, self.val.separator)
        return F.cross_entropy(scores.flatten(0, 1), batch.labels.flatten())

    def validate(self, model: nn.Module) -> dict[str, float]:
        return accuracies(predict(model, self.val, self.batch_size), self.val.table)


def train(
    out: Path,
    tables: Path,
    training: Training,
    seed: int,
    label: str,
    machine: Machine,
    **start: Any,
) -> None:
    network, card, bank = begin("vcr", seed, machine, **start)
    train, val = (
        Choices(pd.read_parquet(tables / f"{split}.parquet"), card, bank)
        for split in ("train", "val")
    )
    task = Vcr(train, val, training.batch_size)
    fit(out, network, task, training, seed, label, machine, {"scored_examples": len(val)})
    save_checkpoint(out, network, card)
    predictions = predict(network, val, training.batch_size)
    write_json(out / "predictions.json", predictions.to_dict("records"))
