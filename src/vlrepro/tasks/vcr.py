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
from vlrepro.metrics.vcr import CHOICES, LABELS, accuracies
from vlrepro.models.vilbert import Vilbert, as_regions
from vlrepro.nn.bert import as_text
from vlrepro.nn.inputs import Images
from vlrepro.tasks.pairs import Pairs
from vlrepro.text.wordpiece import SEP
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.training.run import fit
from vlrepro.training.task import Mean, Task, predicted
from vlrepro.vilbert.start import begin


class VcrBatch(NamedTuple):
    tokens: Tensor  # (B, 2, K, T) for Q→A, and for QA→R
    images: Images
    labels: Tensor  # (B, 2)


class Choices(Pairs):
    def __init__(self, table: pd.DataFrame, card: Card, bank: FeatureBank) -> None:
        """Without labels, as in test, there are rationales for each of the answers."""
        texts, known = [], table.reindex(columns=LABELS, fill_value=-1)
        columns = (table.question, table.answers, known.answer_label, table.rationales)
        for question, answers, label, rationales in zip(*columns, strict=True):
            texts += [(question, answer) for answer in answers]
            for answer in answers if label < 0 else [answers[label]]:
                texts += [(f"{question} {answer}", rationale) for rationale in rationales]
        super().__init__(table, texts, card, bank)
        self.tokens = self.tokens.unflatten(0, (len(table), -1, CHOICES))
        self.labels, self.separator = self.held(known.to_numpy()), card.words.index(SEP)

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


def predict(model: nn.Module, split: Choices, batch_size: int) -> pd.DataFrame:
    scores = predicted(
        model, split, batch_size, lambda batch: logits(model, batch, split.separator)
    )
    return pd.DataFrame(scores.argmax(-1).numpy(), split.table.annot_id, LABELS).reset_index()


class Vcr(Task[VcrBatch]):
    def __init__(self, train: Choices, val: Choices, batch_size: int) -> None:
        self.train, self.val, self.batch_size = train, val, batch_size

    def loss(self, model: nn.Module, batch: VcrBatch) -> Mean:
        scores = logits(model, batch, self.val.separator)
        total = F.cross_entropy(scores.flatten(0, 1), batch.labels.flatten(), reduction="sum")
        return Mean(total, batch.labels.numel())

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
