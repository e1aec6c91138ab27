"""One optimiser step on one batch, whether that is taken whole or in parts."""

import math
from typing import Any, Generic, NamedTuple

import torch
from torch import Tensor, nn

from vlrepro.config.training import Training
from vlrepro.training import together
from vlrepro.training.optimiser import make_optimiser
from vlrepro.training.task import Batch, Mean, Task


class Share(NamedTuple):
    """What one process has of a batch."""

    parts: list[Any]
    spare: bool  # the batch had no row left for it, so its one part must weigh nothing


def uses_bfloat16(config: Training, device: torch.device) -> bool:
    if config.precision == "auto":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return config.precision == "bfloat16"


class Stepper(Generic[Batch]):
    def __init__(
        self, model: nn.Module, task: Task[Batch], config: Training, at_once: int | None
    ) -> None:
        """`at_once` is the most examples that one pass may hold."""
        self.model, self.task, self.clip_norm = model, task, config.clip_norm
        self.device = next(model.parameters()).device
        self.bfloat16 = uses_bfloat16(config, self.device)
        self.optimiser = make_optimiser(model, config)
        passes = math.ceil(config.batch_size / together.processes() / at_once) if at_once else 1
        self.pieces = passes * together.processes()

    def share(self, step: int, rows: Tensor) -> Share:
        mine = together.my_turns(range(min(self.pieces, len(rows))))
        cuts = [slice(first, None, self.pieces) for first in mine] or [slice(1)]
        return Share([self.task.part(rows, cut, step) for cut in cuts], spare=not mine)

    def step(self, share: Share, rate: float) -> Tensor:
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        loss = self.gradient(share)
        if self.clip_norm:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.clip_norm)
        self.optimiser.step()
        return loss

    def gradient(self, share: Share) -> Tensor:
        """Give each weight the gradient of the whole batch's loss, and return that loss."""
        self.optimiser.zero_grad()
        if self.pieces == 1:
            loss = self._loss(share.parts[0])
            (whole := loss.value if isinstance(loss, Mean) else loss).backward()
            return whole.detach()

        total, items = (torch.zeros((), device=self.device) for _ in range(2))
        for part in share.parts:
            loss = self._loss(part)
            its_total, its_items = loss if isinstance(loss, Mean) else (loss, 0)
            (its_total := its_total * (not share.spare)).backward()
            total += its_total.detach()
            items += its_items * (not share.spare)
        gradients = [weight.grad for weight in self.model.parameters() if weight.grad is not None]
        together.add_up([total, items, *gradients])
        if isinstance(loss, Mean):
            torch._foreach_div_([total, *gradients], items)
        return total

    def _loss(self, part: Batch) -> Tensor | Mean:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            return self.task.loss(self.model, part)
