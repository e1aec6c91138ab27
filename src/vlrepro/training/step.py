"""One optimiser step on one batch, whether that is taken whole or in parts."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Generic, NamedTuple

import torch
from torch import Tensor, nn

from vlrepro.config.machine import Spread
from vlrepro.config.training import Training
from vlrepro.training import together
from vlrepro.training.compiling import Compiled
from vlrepro.training.graphs import Graphed
from vlrepro.training.optimiser import make_optimiser, set_rate
from vlrepro.training.precision import InBfloat16, has_bfloat16
from vlrepro.training.task import Batch, Mean, Task


class Share(NamedTuple):
    """What one process has of a batch."""

    parts: list[Any]
    spare: bool  # the batch had no row left for it, so its one part must weigh nothing
    full: bool  # an epoch's last batch is not, and is not worth compiling for


class Sums(NamedTuple):
    """Over one process's share."""

    loss: Tensor
    items: Tensor | None  # if the loss is still to be divided
    gradients: list[Tensor | None]


class Stepper(Generic[Batch]):
    def __init__(
        self, model: nn.Module, task: Task[Batch], config: Training, spread: Spread
    ) -> None:
        self.model, self.task, self.config = model, task, config
        self.weights = list(model.parameters())
        self.device = self.weights[0].device
        self.optimiser = make_optimiser(model, config)
        mine = config.batch_size / together.processes()
        self.pieces = math.ceil(mine / (spread.at_once or mine)) * together.processes()

        native = config.precision == "auto" and has_bfloat16(self.device)
        self.bfloat16 = InBfloat16(model) if native or config.precision == "bfloat16" else None
        self.compiled = Compiled(model) if spread.compile and task.steady else None
        self.update: Callable[[], object] = self.optimiser.step
        if self.compiled and config.optimiser == "adamax":  # torch has no fused kernel for it
            self.update = torch.compile(self.optimiser.step)

        self.whole_step: Callable[[Share], Tensor] = self._whole_step
        self.sums: Callable[[Share], Sums] = self._sums
        self.graph: Graphed[Share, Any] | None = None
        if spread.graphs and task.steady and self.device.type == "cuda":
            if together.processes() == 1:
                self.whole_step = self.graph = Graphed(self._whole_step)
            else:  # their exchange stays outside it
                self.sums = self.graph = Graphed(self._sums)

    def begin(self, epoch: int) -> None:
        self.task.begin(epoch)
        self.model.train()
        self.release()

    def release(self) -> None:
        """Give back the memory of the graph and the gradients."""
        self.optimiser.zero_grad()
        if self.graph:
            self.graph.forget()

    def share(self, step: int, rows: Tensor) -> Share:
        mine = together.my_turns(range(min(self.pieces, len(rows))))
        cuts = [slice(first, None, self.pieces) for first in mine] or [slice(1)]
        parts = [self.task.part(rows, cut, step) for cut in cuts]
        return Share(parts, spare=not mine, full=len(rows) == self.config.batch_size)

    def step(self, share: Share, rate: float) -> Tensor:
        """The batch's loss, which the next step may overwrite."""
        set_rate(self.optimiser, rate)
        return self.whole_step(share)

    def _whole_step(self, share: Share) -> Tensor:
        loss = self.gradient(share)
        if self.config.clip_norm:
            nn.utils.clip_grad_norm_(self.weights, self.config.clip_norm)
        self.update()
        return loss

    def gradient(self, share: Share) -> Tensor:
        """Give each weight the gradient of the whole batch's loss, and return that loss."""
        loss, items, gradients = self.sums(share)
        if self.pieces > 1:
            for weight, gradient in zip(self.weights, gradients, strict=True):
                weight.grad = gradient
            summed = [loss, *(one for one in gradients if one is not None)]
            together.add_up(summed if items is None else [items, *summed])
            if items is not None:
                torch._foreach_div_(summed, items)
        return loss

    def _sums(self, share: Share) -> Sums:
        self.optimiser.zero_grad()
        total, items = (torch.zeros((), device=self.device) for _ in range(2))
        with ExitStack() as stack:
            if self.compiled and share.full:
                stack.enter_context(self.compiled.in_use())
            if self.bfloat16:  # the recurrences stay float32, and 10 bits are more than its 7
                stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=True))
            for part in share.parts:
                loss = self._loss(part)
                if isinstance(loss, Mean) and self.pieces == 1:
                    loss = loss.value
                its_total, its_items = loss if isinstance(loss, Mean) else (loss, 0)
                (its_total := its_total * (not share.spare)).backward()
                total += its_total.detach()
                items += its_items * (not share.spare)
        gradients = [weight.grad for weight in self.weights]
        return Sums(total, items if isinstance(loss, Mean) else None, gradients)

    def _loss(self, part: Batch) -> Tensor | Mean:
        if self.bfloat16:
            return self.bfloat16.run(lambda: self.task.loss(self.model, part))
        return self.task.loss(self.model, part)
