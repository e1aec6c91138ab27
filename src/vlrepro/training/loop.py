"""The one training loop. The host waits for the device only once per stretch of steps."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Generic

import numpy as np
import torch
from torch import Tensor, nn

from vlrepro.config.training import Training
from vlrepro.errors import InputError
from vlrepro.progress import Progress
from vlrepro.training.optimiser import make_optimiser, ramp, rates
from vlrepro.training.resume import History, load_state, save_state
from vlrepro.training.task import Batch, Task, batches

STRETCH = 50  # steps per point of the curve
SECONDS_BETWEEN_SAVES = 300


def uses_bfloat16(config: Training, device: torch.device) -> bool:
    if config.precision == "auto":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return config.precision == "bfloat16"


class Trainer(Generic[Batch]):
    def __init__(
        self, model: nn.Module, task: Task[Batch], config: Training, seed: int, state: Path
    ) -> None:
        """`model` is already on its device. Training goes on from `state`, if that exists."""
        self.model, self.task, self.config, self.seed, self.state = model, task, config, seed, state
        self.device = next(model.parameters()).device
        self.bfloat16 = uses_bfloat16(config, self.device)
        self.optimiser = make_optimiser(model, config)
        self.rates = rates(config)
        self.steps_per_epoch = math.ceil(len(task.train) / config.batch_size)
        self.history = load_state(state, model, self.optimiser) if state.exists() else History()
        self.saved = time.monotonic()

    def step(self, batch: Batch) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            loss = self.task.loss(self.model, batch)
        self.optimiser.zero_grad()
        loss.backward()
        if self.config.clip_norm:
            nn.utils.clip_grad_norm_(self.model.parameters(), self.config.clip_norm)
        self.optimiser.step()
        return loss.detach()

    def fit(self, label: str, on_point: Callable[[History], None]) -> History:
        """Train to the last epoch, calling `on_point` whenever the curve has grown."""
        history, per_epoch = self.history, self.steps_per_epoch
        progress = Progress(label, self.config.epochs * per_epoch, "steps", history.step)
        if self.state.exists():
            progress.show("resuming")
        else:
            self._save()  # from here on, a restart keeps this run's uid
        for epoch in range(history.step // per_epoch, self.config.epochs):
            self.task.begin(epoch)
            self.model.train()
            remaining = self._batches(epoch, skipped=history.step % per_epoch)
            while left := (epoch + 1) * per_epoch - history.step:
                steps = min(STRETCH, left)
                point = {
                    "loss": self._stretch(remaining, steps),
                    "rate": self._rate(history.step - 1),
                }
                progress.advance(steps, f"epoch {epoch + 1}, loss {point['loss']:.4g}")
                if steps == left:
                    point |= self._validate(epoch, progress)
                history.curve.append({"step": history.step, **point})
                if steps == left or time.monotonic() - self.saved > SECONDS_BETWEEN_SAVES:
                    self._save()
                on_point(history)
        return history

    def _rate(self, step: int) -> float:
        steps = self.config.epochs * self.steps_per_epoch
        return self.rates[step // self.steps_per_epoch] * ramp(self.config, step, steps)

    def _batches(self, epoch: int, skipped: int) -> Iterator[Batch]:
        # The order has its own generator, so that a resumed run can draw it again.
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.task.train))
        rest = torch.from_numpy(order[skipped * self.config.batch_size :])
        return batches(self.task.train, rest, self.config.batch_size, self.device)

    def _stretch(self, remaining: Iterator[Batch], steps: int) -> float:
        """Take some steps, and return their mean loss."""
        history, total = self.history, torch.zeros((), device=self.device)
        started = asked = time.monotonic()
        for step, batch in enumerate(islice(remaining, steps), history.step):
            history.seconds_waiting += time.monotonic() - asked
            for group in self.optimiser.param_groups:
                group["lr"] = self._rate(step) * group["factor"]
            total += self.step(batch)
            asked = time.monotonic()
        loss = total.item() / steps  # one non-finite loss makes the sum so too
        history.seconds += time.monotonic() - started
        history.step += steps
        if not math.isfinite(loss):
            raise self._diverged(f"the loss became {loss}")
        return loss

    def _validate(self, epoch: int, progress: Progress) -> dict[str, float]:
        self.model.eval()
        metrics = self.task.validate(self.model)
        first = [f"val {name} {value:.2f}" for name, value in metrics.items()][:1]
        progress.show(", ".join([f"epoch {epoch + 1} of {self.config.epochs}", *first]))
        return {f"val/{name}": value for name, value in metrics.items()}

    def _save(self) -> None:
        # The last step can ruin the weights without any loss showing it.
        if not torch.stack([weight.isfinite().all() for weight in self.model.parameters()]).all():
            raise self._diverged("the weights stopped being finite")
        save_state(self.state, self.model, self.optimiser, self.history)
        self.saved = time.monotonic()

    def _diverged(self, sign: str) -> InputError:
        return InputError(
            f"{sign} by step {self.history.step:,}, so training stopped and has no result. "
            "Lower this experiment's training.rate in params.yaml, or set training.clip_norm."
        )
