"""What the loop asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor, nn

from vlrepro.parallel import map_ahead
from vlrepro.training import together

Batch = TypeVar("Batch")  # tensors and plain values, in named tuples and lists nested at will
Batch_co = TypeVar("Batch_co", covariant=True)
Item = TypeVar("Item")


class Examples(Protocol[Batch_co]):
    home: torch.device  # where batches are put together

    def __len__(self) -> int: ...

    def batch(self, rows: Tensor) -> Batch_co: ...


class Mean(NamedTuple):
    """A loss that is divided only once all the parts of its batch have been added up."""

    total: Tensor
    items: Tensor | int

    @property
    def value(self) -> Tensor:
        return self.total / self.items


class Task(ABC, Generic[Batch]):
    train: Examples[Batch]
    # Whether, on a GPU, its loss never waits for the device and its full batches have one shape.
    # Only then is a step compiled, or replayed as a graph.
    steady = True

    def begin(self, epoch: int) -> None:
        """Called before an epoch's first batch is made, and again if the epoch is resumed."""

    def part(self, rows: Tensor, cut: slice, step: int) -> Batch:
        """What one process takes in one pass, of the batch of this step."""
        return self.train.batch(rows[cut])

    @abstractmethod
    def loss(self, model: nn.Module, batch: Batch) -> Tensor | Mean:
        """What to minimise. The losses of a batch's parts must add up to that of the whole.

        To be `steady`, it has no `item`, no `if` on a tensor, and no state but what `begin` sets.
        """

    def validate(self, model: nn.Module) -> dict[str, float]:
        return {}


def made_ahead(
    make: Callable[[Item], Batch], items: Iterable[Item], home: torch.device, device: torch.device
) -> Iterator[Batch]:
    if home.type == device.type:
        return map(make, items)
    # The store stays on the host: gather and pin ahead, so that a copy never holds up a step.
    threads = max(2, torch.get_num_threads())
    pinned = map_ahead(lambda item: each(make(item), Tensor.pin_memory), items, threads)
    return (moved(batch, device) for batch in pinned)


def batches(
    examples: Examples[Batch], order: Tensor, size: int, device: torch.device
) -> Iterator[Batch]:
    """Consecutive batches of the examples in `order`, on `device`."""
    return made_ahead(examples.batch, order.to(examples.home).split(size), examples.home, device)


@torch.no_grad()
def predicted(
    model: nn.Module, examples: Examples[Batch], size: int, work: Callable[[Batch], Tensor]
) -> Tensor:
    """What `work` gives for every batch, on the host. The job's processes share the batches.

    Always in float32: in bfloat16, the size of the batch would flip close choices.
    """
    chunks = together.my_turns(torch.arange(len(examples), device=examples.home).split(size))
    mine = made_ahead(examples.batch, chunks, examples.home, next(model.parameters()).device)
    return together.joined(list(map(work, mine)))


def moved(batch: Batch, device: torch.device) -> Batch:
    return each(batch, lambda tensor: tensor.to(device, non_blocking=True))


def each(batch: Any, change: Callable[[Tensor], object]) -> Any:
    if isinstance(batch, tuple | list):
        parts = [each(part, change) for part in batch]
        return parts if isinstance(batch, list) else type(batch)(*parts)
    return change(batch) if isinstance(batch, Tensor) else batch


def leaves(batch: Any) -> list[Any]:
    if isinstance(batch, tuple | list):
        return [leaf for part in batch for leaf in leaves(part)]
    return [batch]
