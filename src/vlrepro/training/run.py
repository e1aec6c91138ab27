"""What every training job does around the loop: resume from its folder, and keep run.json."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import torch
from torch import nn

from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.devices import describe
from vlrepro.errors import InputError
from vlrepro.files import write_json
from vlrepro.training import record
from vlrepro.training.loop import Trainer
from vlrepro.training.resume import History
from vlrepro.training.task import Batch, Task


def circumstances(
    network: nn.Module, machine: Machine, bfloat16: bool = False
) -> dict[str, str | int]:
    return {
        "device": describe(next(network.parameters()).device),
        "threads": machine.threads,
        "processes": machine.processes,
        "precision": "bfloat16" if bfloat16 else "float32",
        "torch": str(torch.__version__),
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
    }


def fit(
    out: Path,
    network: nn.Module,
    task: Task[Batch],
    training: Training,
    seed: int,
    label: str,
    machine: Machine,
    facts: Mapping[str, str | int],
) -> None:
    state = out / ".scratch" / "state.safetensors"
    stepper = (trainer := Trainer(network, task, training, seed, state, machine)).stepper
    known = circumstances(network, machine, bool(stepper.bfloat16)) | {
        "compiled": str(bool(stepper.compiled)),
        "graphs": str(bool(stepper.graph)),
        "train_examples": len(task.train),
        "training_seed": seed,
        **facts,
    }

    def write_record(history: History) -> None:
        write_json(out / record.FILE, record.RunRecord(facts=known, **asdict(history)))

    try:
        history = trainer.fit(label, write_record)
    except torch.OutOfMemoryError:
        raise InputError(
            f"the GPU has no room for this much of a batch of {training.batch_size}. Set or lower "
            f"`at_once` for {label.partition('/')[0]} under resources.runs in params.yaml; the "
            "batch and its gradient stay the same."
        ) from None
    print(f"{history.seconds:.0f} s of steps, {history.seconds_waiting:.1f} s of it getting data")
    write_record(history)
    network.eval()
