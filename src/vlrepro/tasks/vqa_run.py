"""The job that trains one VQA experiment with one seed, and answers the scored split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from vlrepro.config.experiments import SCORED_SPLIT, TaskName
from vlrepro.config.machine import Machine
from vlrepro.config.models import ModelConfig
from vlrepro.config.training import Training
from vlrepro.devices import claim
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore
from vlrepro.files import read_json
from vlrepro.nn.inputs import Sizes
from vlrepro.tasks.vqa import Questions, VqaTask, predict, read_training, write_predictions
from vlrepro.text.trees import with_parses
from vlrepro.training.checkpoint import Card, build_model, load_checkpoint, save_checkpoint
from vlrepro.training.own_model import source_of
from vlrepro.training.run import fit


def make_card(
    task: TaskName,
    model: ModelConfig,
    text: Path,
    store: FeatureStore | None,
    parses: Sequence[Path],
) -> Card:
    lists = ("words", "answers", "labels")
    words, answers, labels = (read_json(text / f"{name}.json", list[str]) for name in lists)
    word_width = np.load(text / "vectors.npy", mmap_mode="r").shape[1]
    sizes = Sizes(len(words), word_width, len(answers), labels=len(labels))
    if store:
        side = store.identity.get("cells", 0)
        sizes = sizes._replace(feature_width=store.width("features"), grid_side=side)
    return Card(
        task=task,
        model=model,
        sizes=sizes,
        words=words,
        answers=answers,
        labels=labels,
        features=store.identity if store else None,
        parser=read_json(parses[0] / "parser.json", dict[str, Any]) if parses else None,
        source=source_of(model),
    )


def train(
    out: Path,
    train: Sequence[Path],
    scored: Path,
    text: Path,
    shards: Sequence[Path],
    parses: Sequence[Path],
    task: TaskName,
    model: ModelConfig,
    training: Training,
    seed: int,
    label: str,
    machine: Machine,
    start: Path | None = None,
    curve: Path | None = None,
) -> None:
    """With `start`, go on from that run, with its words and answers and a new optimiser.

    `curve` is a split to validate on, if the scored one is not.
    """
    device = claim(machine)
    store = FeatureStore(shards) if shards else None
    torch.manual_seed(seed)
    if start:
        network, card = load_checkpoint(start, run_code=True)
        card = card.model_copy(update={"task": task})
    else:
        network = build_model(card := make_card(task, model, text, store, parses))
        if embedding := dict(network.named_modules()).get("question.embedding"):
            embedding.load_state_dict({"weight": torch.from_numpy(np.load(text / "vectors.npy"))})
    network.to(device)

    bank = FeatureBank(store, device) if store else None
    taught, asked = (
        Questions(with_parses(table, parses), card, bank)
        for table in (read_training(train, card.answers), pd.read_parquet(scored))
    )
    # A test set is answered once, at the end: not even a curve may tempt anyone to select on it.
    val = asked if SCORED_SPLIT[task] == "val" else None
    if curve:
        val = Questions(with_parses(pd.read_parquet(curve), parses), card, bank)
    work = VqaTask(taught, val, training.batch_size)
    facts: dict[str, str | int] = {"scored_examples": len(asked)}
    facts |= {f"parser.{name}": str(value) for name, value in (card.parser or {}).items()}
    fit(out, network, work, training, seed, label, machine, facts)
    # The scored split is the reported one, so the last weights are kept and never the best.
    save_checkpoint(out, network, card)
    # A run that was killed after its last epoch has validated nothing in this process.
    known = work.predictions if val is asked else {}
    write_predictions(out, known or predict(network, asked, training.batch_size))
