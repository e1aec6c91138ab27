"""The job that trains one VQA experiment with one seed, and answers the val questions."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from vlrepro.config.data import SPLITS
from vlrepro.config.machine import Machine
from vlrepro.config.models import ModelConfig
from vlrepro.config.training import Training
from vlrepro.devices import claim, describe
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore
from vlrepro.files import read_json, write_json
from vlrepro.nn.inputs import Sizes
from vlrepro.tasks.vqa import Questions, VqaTask, predict
from vlrepro.training import record
from vlrepro.training.checkpoint import Card, build_model, save_checkpoint
from vlrepro.training.loop import Trainer
from vlrepro.training.resume import History


def make_card(model: ModelConfig, text: Path, store: FeatureStore | None) -> Card:
    words, answers = (read_json(text / f"{name}.json", list[str]) for name in ("words", "answers"))
    sizes = Sizes(len(words), np.load(text / "vectors.npy", mmap_mode="r").shape[1], len(answers))
    if store:
        side = store.identity.get("cells", 0)
        sizes = sizes._replace(feature_width=store.width("features"), grid_side=side)
    identity = store.identity if store else None
    return Card(
        task="vqa", model=model, sizes=sizes, words=words, answers=answers, features=identity
    )


def train(
    out: Path,
    questions: Path,
    text: Path,
    shards: Sequence[Path],
    model: ModelConfig,
    training: Training,
    seed: int,
    label: str,
    machine: Machine,
) -> None:
    device = claim(machine)
    store = FeatureStore(shards) if shards else None
    card = make_card(model, text, store)
    torch.manual_seed(seed)
    network = build_model(card)
    vectors = torch.from_numpy(np.load(text / "vectors.npy"))
    network.get_submodule("question.embedding").load_state_dict({"weight": vectors})
    network.to(device)

    bank = FeatureBank(store, device) if store else None
    train, val = (
        Questions(pd.read_parquet(questions / f"{s}.parquet"), card, bank) for s in SPLITS
    )
    task = VqaTask(train, val, training.batch_size)
    trainer = Trainer(network, task, training, seed, out / ".scratch" / "state.safetensors")
    facts: dict[str, str | int] = {
        "device": describe(device),
        "threads": machine.threads,
        "precision": "bfloat16" if trainer.bfloat16 else "float32",
        "torch": str(torch.__version__),
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "train_examples": len(train),
        "val_examples": len(val),
    }

    def write_record(history: History) -> None:
        write_json(out / record.FILE, record.RunRecord(facts=facts, **asdict(history)))

    history = trainer.fit(label, write_record)
    print(f"{history.seconds:.0f} s of steps, {history.seconds_waiting:.1f} s of it getting data")
    write_record(history)
    # Val is the reported split, so the last weights are kept and never the best.
    save_checkpoint(out, network.eval(), card)
    # A run that was killed after its last epoch has validated nothing in this process.
    predictions = task.predictions or predict(network, val, training.batch_size)
    write_json(
        out / "predictions.json",
        [{"question_id": id_, "answer": answer} for id_, answer in predictions.items()],
    )
