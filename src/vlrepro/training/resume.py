"""All that an interrupted run needs to go on as if unbroken, in one atomically written file."""

import json
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from vlrepro.files import check_format, replacing
from vlrepro.training import together

FORMAT = 1


@dataclass
class History:
    """How far a run has come."""

    # Two trainings of one configuration differ on a GPU, so a run is not named by its settings.
    uid: str = field(default_factory=lambda: uuid.uuid4().hex)
    started: float = field(default_factory=time.time)
    step: int = 0
    seconds: float = 0.0  # in training steps; validation and saving are not counted
    seconds_waiting: float = 0.0  # the part of that spent getting batches
    curve: list[dict[str, float]] = field(default_factory=list)


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str]) -> None:
    # Safetensors refuses tensors that share memory, as tied weights do.
    copies = {
        name: value.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, value in tensors.items()
    }
    with replacing(path) as partial:
        try:
            save_file(copies, partial, metadata)
        except SafetensorError as error:  # its only name for a full disk
            raise OSError(f"{path} cannot be written: {error}") from None


def save_state(
    path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, history: History
) -> None:
    """Every process calls this, and rank 0 writes. Only their random numbers differ."""
    mine = {"cpu": torch.get_rng_state()}
    if next(model.parameters()).is_cuda:
        mine["cuda"] = torch.cuda.get_rng_state()
    generators = together.gather(mine)
    if together.rank():
        return
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for number, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{number}.{name}": value for name, value in moments.items()}
    for rank, states in enumerate(generators):
        tensors |= {f"random{rank or ''}/{kind}": state for kind, state in states.items()}
    for torn in path.parent.glob(f".{path.name}.*.partial"):  # left by a kill in mid-save
        torn.unlink()
    metadata = {"format": str(FORMAT), "history": json.dumps(asdict(history))}
    save_tensors(path, tensors, metadata)


def load_state(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer) -> History:
    parts: dict[str, dict[str, Tensor]] = defaultdict(dict)
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
        check_format(path, int(metadata["format"]), FORMAT)
        for key in file.keys():  # noqa: SIM118 (the file is not iterable)
            part, name = key.split("/")
            parts[part][name] = file.get_tensor(key).clone()
    model.load_state_dict(parts["model"])
    moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, value in parts["optimiser"].items():
        number, name = key.split(".")
        moments[int(number)][name] = value
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    states = parts[f"random{together.rank() or ''}"]  # empty if fewer processes wrote the file
    if "cpu" in states:
        torch.set_rng_state(states["cpu"])
    if "cuda" in states and next(model.parameters()).is_cuda:
        torch.cuda.set_rng_state(states["cuda"])
    return History(**json.loads(metadata["history"]))
