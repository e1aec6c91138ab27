"""ViLBERT on VQA: the task of every other VQA model, on word pieces."""

from pathlib import Path
from typing import Any

import pandas as pd
from torch import Tensor, nn

from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.files import read_json
from vlrepro.tasks.vqa import Questions, VqaBatch, VqaTask, predict, write_predictions
from vlrepro.text.wordpiece import encode
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.training.run import fit
from vlrepro.vilbert.start import begin


class PerQuestion(VqaTask):
    def loss(self, model: nn.Module, batch: VqaBatch) -> Tensor:
        """The mean over questions, which is the gradient that the authors clip."""
        return super().loss(model, batch) / len(batch.words)


def questions_of(table: pd.DataFrame, card: Card, bank: FeatureBank) -> Questions:
    pieces = encode(table.question.tolist(), card.words, card.model.max_words)
    return Questions(table, card, bank, pieces)


def train(
    out: Path,
    tables: Path,
    answers: Path,
    training: Training,
    seed: int,
    label: str,
    machine: Machine,
    **start: Any,
) -> None:
    listed = read_json(answers, list[str])
    network, card, bank = begin("vqa", seed, machine, answers=listed, **start)
    train, val = (
        questions_of(pd.read_parquet(tables / f"{split}.parquet"), card, bank)
        for split in ("train", "val")
    )
    task = PerQuestion(train, val, training.batch_size)
    fit(out, network, task, training, seed, label, machine, {"scored_examples": len(val)})
    save_checkpoint(out, network, card)
    write_predictions(out, task.predictions or predict(network, val, training.batch_size))
