"""The job that averages CA-GEN's two models. It trains nothing."""

import time
import uuid
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from vlrepro.config.machine import Machine
from vlrepro.devices import claim, describe
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore
from vlrepro.files import write_json
from vlrepro.tasks.vqa import Questions, all_logits, write_predictions
from vlrepro.text.trees import with_parses
from vlrepro.training import record
from vlrepro.training.checkpoint import load_checkpoint


def mixed(implicit: Tensor, spatial: Tensor, weight: float) -> Tensor:
    """Each answer's probability, from the two models' logits."""
    return weight * implicit.sigmoid() + (1 - weight) * spatial.sigmoid()


def combine(
    out: Path,
    implicit: Path,
    spatial: Path,
    questions: Path,
    shards: Sequence[Path],
    parses: Sequence[Path],
    weight: float,
    batch_size: int,
    machine: Machine,
) -> None:
    device, started = claim(machine), time.time()
    bank = FeatureBank(FeatureStore(shards), device)
    table = with_parses(pd.read_parquet(questions), parses)
    streams = []
    for folder in (implicit, spatial):
        model, card = load_checkpoint(folder)
        asked = Questions(table, card, bank)  # the two have one task, and so one answer list
        streams.append(all_logits(model.to(device), asked, batch_size))
    best = [mixed(one, other, weight).argmax(-1) for one, other in zip(*streams, strict=True)]
    write_predictions(out, asked.answered(torch.cat(best)))

    one, other = (record.read_record(folder).facts for folder in (implicit, spatial))
    facts = {name: value for name, value in one.items() if name != "training_seed"}
    facts.update(device=describe(device), threads=machine.threads, processes=1, precision="float32")
    facts["parameters"] = int(one["parameters"]) + int(other["parameters"])
    write_json(
        out / record.FILE, record.RunRecord(uid=uuid.uuid4().hex, started=started, facts=facts)
    )
