"""ViLBERT on VQA: the task of every other VQA model, on word pieces."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.files import read_json
from vlrepro.tasks.vqa import (
    Questions,
    VqaBatch,
    VqaTask,
    predict,
    read_training,
    summed_loss,
    write_predictions,
)
from vlrepro.text.wordpiece import encode
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.training.run import fit
from vlrepro.training.task import Mean
from vlrepro.vilbert.start import begin


class PerQuestion(VqaTask):
    def loss(self, model: nn.Module, batch: VqaBatch) -> Mean:
        """The mean over questions, which is the gradient that the authors clip."""
        return Mean(summed_loss(model, batch), len(batch.words))


def questions_of(table: pd.DataFrame, card: Card, bank: FeatureBank | None) -> Questions:
    pieces = encode(table.question.tolist(), card.words, card.model.max_words)
    return Questions(table, card, bank, pieces)


def train(
    out: Path,
    train: Sequence[Path],
    scored: Path,
    answers: Path,
    task: str,
    training: Training,
    seed: int,
    label: str,
    machine: Machine,
    **start: Any,
) -> None:
    listed = read_json(answers, list[str])
    network, card, bank = begin(task, seed, machine, answers=listed, **start)
    taught = questions_of(read_training(train, listed), card, bank)
    asked = questions_of(pd.read_parquet(scored), card, bank)
    work = PerQuestion(taught, asked if task == "vqa" else None, training.batch_size)
    fit(out, network, work, training, seed, label, machine, {"scored_examples": len(asked)})
    save_checkpoint(out, network, card)
    write_predictions(out, work.predictions or predict(network, asked, training.batch_size))
