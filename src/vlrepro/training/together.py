"""What the processes of one job say to each other. A job of one process says nothing."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

Value = TypeVar("Value")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def processes() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def gather(mine: Value) -> list[Value]:
    """Every process's value, by rank. Each waits here for all."""
    if processes() == 1:
        return [mine]
    every: list[Any] = [None] * processes()
    dist.all_gather_object(every, mine)
    return every


def anywhere(*flags: bool) -> list[bool]:
    """Whether any process has each flag set. It goes by the host, and so stalls no device."""
    if processes() == 1:
        return list(flags)
    dist.all_reduce(votes := torch.tensor(flags, dtype=torch.int32))
    return votes.bool().tolist()


def add_up(tensors: Sequence[Tensor]) -> None:
    """Replace each tensor by its sum over the processes, in one message."""
    if processes() > 1:
        dist.all_reduce(flat := torch.cat([tensor.flatten() for tensor in tensors]))
        for tensor, summed in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(summed.view_as(tensor))


def my_turns(items: Sequence[Value]) -> Sequence[Value]:
    return items[rank() :: processes()]


def joined(mine: Sequence[Tensor]) -> Tensor:
    """The results for `my_turns` of every process, on the host and in the items' order."""
    every = gather([part.cpu() for part in mine])
    return torch.cat([every[n % len(every)][n // len(every)] for n in range(sum(map(len, every)))])
