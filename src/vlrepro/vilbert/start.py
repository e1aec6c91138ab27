"""The model that one of ViLBERT's training jobs begins with."""

from collections.abc import Sequence
from pathlib import Path

import torch

from vlrepro.config.machine import Machine
from vlrepro.config.models import VilbertConfig
from vlrepro.devices import claim
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore
from vlrepro.models.vilbert import TASK_HEADS, Vilbert
from vlrepro.training.checkpoint import Card, load_checkpoint
from vlrepro.vilbert.bert import load_bert, read_bert


def begin(
    task: str,
    seed: int,
    machine: Machine,
    model: VilbertConfig,
    shards: Sequence[Path],
    bert: Path,
    start: Path | None = None,
    answers: Sequence[str] = (),
) -> tuple[Vilbert, Card, FeatureBank]:
    """From the checkpoint in `start`, with new task heads; or, without one, from BERT alone."""
    device, store, pretraining = claim(machine), FeatureStore(shards), task == "pretraining"
    sizes, words = read_bert(bert)
    if start:
        earlier, its_card = load_checkpoint(start)
        its_card.check_features(store)
        sizes, words = its_card.sizes, its_card.words
    sizes = sizes._replace(
        feature_width=store.width("features"),
        classes=store.width("classes") if pretraining else 0,
        answers=len(answers),
    )
    torch.manual_seed(seed)
    network = Vilbert(model, sizes)
    if start:
        new, old = network.state_dict(), earlier.state_dict()
        network.load_state_dict(new | {k: old[k] for k in new if not k.startswith(TASK_HEADS)})
    else:
        load_bert(network.bert, bert)
    card = Card(
        task=task,
        model=model,
        sizes=sizes,
        words=words,
        answers=list(answers),
        features=store.identity,
    )
    return network.to(device), card, FeatureBank(store, device, with_classes=pretraining)
