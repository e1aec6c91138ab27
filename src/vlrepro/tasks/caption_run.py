"""The jobs of a captioning experiment: cross-entropy, SCST, and captioning the test images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from vlrepro.config.captions import ScheduledSampling, SelfCritical
from vlrepro.config.machine import Machine
from vlrepro.config.models import ModelConfig
from vlrepro.config.training import Training
from vlrepro.devices import claim
from vlrepro.features.bank import FeatureBank, fit_on
from vlrepro.features.store import FeatureStore
from vlrepro.files import read_json, write_json
from vlrepro.nn.inputs import Sizes
from vlrepro.tasks.captioning import CaptionedImages, CrossEntropy, SelfCriticism, predict
from vlrepro.training.checkpoint import Card, build_model, load_checkpoint, save_checkpoint
from vlrepro.training.own_model import source_of
from vlrepro.training.run import fit


class Data:
    """The tables of captions, and the features of their images."""

    def __init__(
        self,
        machine: Machine,
        captions: Path,
        shards: Sequence[Path],
        commonsense: Sequence[Path],
    ) -> None:
        self.device, self.captions = claim(machine), captions
        self.stores = [FeatureStore(paths) if paths else None for paths in (shards, commonsense)]
        resident = fit_on(self.device, [store for store in self.stores if store])
        self.banks = [
            FeatureBank(store, self.device, resident) if store else None for store in self.stores
        ]

    def split(self, name: str, card: Card) -> CaptionedImages:
        return CaptionedImages(
            pd.read_parquet(self.captions / f"{name}.parquet"), card, *self.banks
        )

    def facts(self) -> dict[str, str | int]:
        test = pd.read_parquet(self.captions / "test.parquet", columns=["image_id"])
        return {"scored_examples": len(test)}


def make_card(model: ModelConfig, words: list[str], stores: Sequence[FeatureStore | None]) -> Card:
    regions, commonsense = stores
    return Card(
        task="captioning",
        model=model,
        sizes=Sizes(
            len(words),
            feature_width=regions.width("features") if regions else 0,
            commonsense_width=commonsense.width("features") if commonsense else 0,
        ),
        words=words,
        features=regions.identity if regions else None,
        commonsense=commonsense.identity if commonsense else None,
        source=source_of(model),
    )


def train(
    out: Path,
    words: Path,
    model: ModelConfig,
    training: Training,
    sampling: ScheduledSampling | None,
    seed: int,
    label: str,
    machine: Machine,
    **inputs: Any,
) -> None:
    data = Data(machine, **inputs)
    card = make_card(model, read_json(words, list[str]), data.stores)
    torch.manual_seed(seed)
    network = build_model(card).to(data.device)
    task = CrossEntropy(data.split("train", card), data.split("val", card), data.device, sampling)
    fit(out, network, task, training, seed, label, machine, data.facts())
    save_checkpoint(out, network, card)


def train_self_critically(
    out: Path,
    start: Path,
    config: SelfCritical,
    seed: int,
    label: str,
    machine: Machine,
    **inputs: Any,
) -> None:
    """Go on from the finished run in `start`, with a new optimiser."""
    network, card = load_checkpoint(start, run_code=True)
    data = Data(machine, **inputs)
    torch.manual_seed(seed)
    task = SelfCriticism(data.split("train", card), data.split("val", card), data.device, config)
    before = task.validate(network.to(data.device))["cider"]
    facts = data.facts() | {"val_cider_at_start": str(before)}
    fit(out, network, task, config.training, seed, label, machine, facts)
    save_checkpoint(out, network, card)


def caption_test(out: Path, run: Path, beam: int, machine: Machine, **inputs: Any) -> None:
    """A job of its own, so that another beam retrains nothing."""
    network, card = load_checkpoint(run, run_code=True)
    data = Data(machine, **inputs)
    captions = predict(network.to(data.device), data.split("test", card), beam)
    results = [{"image_id": id_, "caption": caption} for id_, caption in captions.items()]
    write_json(out / "predictions.json", results)
