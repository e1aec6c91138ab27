"""The job that writes a trained run's file for VCR's leaderboard."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from vlrepro.config.machine import Machine
from vlrepro.devices import claim
from vlrepro.errors import InputError
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore
from vlrepro.files import write_text
from vlrepro.metrics.vcr import CHOICES
from vlrepro.report.table import csv_text
from vlrepro.tasks.submission import VCR
from vlrepro.tasks.vcr import Choices, logits
from vlrepro.training.checkpoint import load_checkpoint
from vlrepro.training.task import predicted

GROUPS = ["answer", *(f"rationale_conditioned_on_a{answer}" for answer in range(CHOICES))]
COLUMNS = [f"{group}_{choice}" for group in GROUPS for choice in range(CHOICES)]


def export(
    out: Path, run: Path, questions: Path, shards: Sequence[Path], batch_size: int, machine: Machine
) -> None:
    """The true answers are secret, so the rationales are weighed under each of the four."""
    device, (model, card) = claim(machine), load_checkpoint(run)
    test = Choices(pd.read_parquet(questions), card, FeatureBank(FeatureStore(shards), device))
    model.to(device)
    odds = predicted(model, test, batch_size, lambda batch: logits(model, batch, test.separator))
    chances = odds.softmax(-1).flatten(1).numpy()
    if not np.isfinite(chances).all():
        raise InputError(f"{run} gives probabilities that are not finite. Train it again.")
    rows = ([id_, *row] for id_, row in zip(test.table.annot_id, chances.tolist(), strict=True))
    write_text(out / VCR, csv_text([["annot_id", *COLUMNS], *rows]))
