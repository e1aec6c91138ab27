"""What the loop asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch import Tensor, nn

from vlrepro.parallel import map_ahead

Batch = TypeVar("Batch")  # a tensor, None, or a named tuple of these, nested at will
Batch_co = TypeVar("Batch_co", covariant=True)


class Examples(Protocol[Batch_co]):
    home: torch.device  # where batches are put together

    def __len__(self) -> int: ...

    def batch(self, rows: Tensor) -> Batch_co: ...


class Task(ABC, Generic[Batch]):
    train: Examples[Batch]

    def begin(self, epoch: int) -> None:
        """Called before an epoch's first batch is made, and again if the epoch is resumed."""

    @abstractmethod
    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        """The scalar to minimise. It must not wait for the device: no `item`, no `if` on it."""

    def validate(self, model: nn.Module) -> dict[str, float]:
        return {}


def batches(
    examples: Examples[Batch], order: Tensor, size: int, device: torch.device
) -> Iterator[Batch]:
    """Consecutive batches of the examples in `order`, on `device`."""
    chunks: Iterable[Tensor] = order.to(examples.home).split(size)
    if examples.home.type == device.type:
        return map(examples.batch, chunks)
    # The store stays on the host: gather and pin ahead, so that a copy never holds up a step.
    pinned = map_ahead(lambda rows: _each(examples.batch(rows), Tensor.pin_memory), chunks, 2)
    return (moved(batch, device) for batch in pinned)


def moved(batch: Batch, device: torch.device) -> Batch:
    return _each(batch, lambda tensor: tensor.to(device, non_blocking=True))


def _each(batch: Any, change: Any) -> Any:
    if isinstance(batch, tuple):
        return type(batch)(*(_each(part, change) for part in batch))
    return None if batch is None else change(batch)
