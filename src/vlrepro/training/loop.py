"""The one training loop. The host waits for the device only once per stretch of steps."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Generic

import numpy as np
import torch
from torch import nn

from vlrepro.config.machine import Spread
from vlrepro.config.training import Training
from vlrepro.errors import InputError
from vlrepro.progress import Progress
from vlrepro.training import together
from vlrepro.training.optimiser import ramp, rates
from vlrepro.training.resume import History, load_state, save_state
from vlrepro.training.step import Share, Stepper
from vlrepro.training.task import Batch, Task, made_ahead

STRETCH = 50  # steps per point of the curve
SECONDS_BETWEEN_SAVES = 300


class Trainer(Generic[Batch]):
    def __init__(
        self,
        model: nn.Module,
        task: Task[Batch],
        config: Training,
        seed: int,
        state: Path,
        spread: Spread | None = None,
    ) -> None:
        """`model` is already on its device. Training goes on from `state`, if that exists."""
        self.model, self.task, self.config, self.seed, self.state = model, task, config, seed, state
        self.stepper = Stepper(model, task, config, spread or Spread())
        self.rates = rates(config)
        self.steps_per_epoch = math.ceil(len(task.train) / config.batch_size)
        self.resumed = together.gather(state.exists())[0]
        if together.rank():  # the processes start from one set of weights, but drop other units
            torch.manual_seed(int(np.random.default_rng([seed, together.rank()]).integers(2**62)))
        self.history = (
            load_state(state, model, self.stepper.optimiser) if self.resumed else History()
        )
        self.saved = time.monotonic()
        self.signalled = self.stopping = self.save_due = False

    def fit(self, label: str, on_point: Callable[[History], None]) -> History:
        """Train to the last epoch, calling `on_point` whenever the curve has grown."""
        history, per_epoch = self.history, self.steps_per_epoch
        progress = Progress(label, self.config.epochs * per_epoch, "steps", history.step)
        if self.resumed:
            progress.show("resuming")
        else:
            self._save()  # from here on, a restart keeps this run's uid
        for epoch in range(history.step // per_epoch, self.config.epochs):
            self.stepper.begin(epoch)
            remaining, end = self.shares(epoch), (epoch + 1) * per_epoch
            while (before := history.step) < end:
                with self._hearing_sigterm():
                    loss = self.stretch(islice(remaining, STRETCH - before % per_epoch % STRETCH))
                    point = {
                        "step": history.step,
                        "loss": loss,
                        "rate": self._rate(history.step - 1),
                    }
                    history.curve.append(point)
                    if self.stopping:  # before any print: whatever reads the output may be gone
                        raise self._stop()
                    progress.advance(history.step - before, f"epoch {epoch + 1}, loss {loss:.4g}")
                    if history.step == end:
                        point |= self._validate(epoch, progress)
                    if history.step == end or self.save_due:
                        self._save()
                    on_point(history)
        if together.anywhere(self.signalled)[0]:
            raise self._stop()
        return history

    @contextmanager
    def _hearing_sigterm(self) -> Iterator[None]:
        """A scheduler sends it some seconds before it kills."""
        earlier = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "signalled", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, earlier)

    def _rate(self, step: int) -> float:
        steps = self.config.epochs * self.steps_per_epoch
        return self.rates[step // self.steps_per_epoch] * ramp(self.config, step, steps)

    def shares(self, epoch: int) -> Iterator[Share]:
        # The order has its own generator, so that a resumed run can draw it again.
        train, step = self.task.train, self.history.step
        order = np.random.default_rng([self.seed, epoch]).permutation(len(train))
        chunks = torch.from_numpy(order).to(train.home).split(self.config.batch_size)
        rest = enumerate(chunks[step % self.steps_per_epoch :], step)
        return made_ahead(
            lambda one: self.stepper.share(*one), rest, train.home, self.stepper.device
        )

    def stretch(self, shares: Iterator[Share]) -> float:
        """Take some steps, and return their mean loss."""
        history, total = self.history, torch.zeros((), device=self.stepper.device)
        before, started = history.step, (asked := time.monotonic())
        for share in shares:
            history.seconds_waiting += time.monotonic() - asked
            total += self.stepper.step(share, self._rate(history.step))
            history.step += 1
            overdue = (asked := time.monotonic()) - self.saved > SECONDS_BETWEEN_SAVES
            self.stopping, self.save_due = together.anywhere(self.signalled, overdue)
            if self.stopping or self.save_due:
                break
        loss = total.item() / (history.step - before)  # one non-finite loss makes the sum so too
        history.seconds += time.monotonic() - started
        if not math.isfinite(loss):
            raise self._diverged(f"the loss became {loss}")
        return loss

    def _validate(self, epoch: int, progress: Progress) -> dict[str, float]:
        self.stepper.release()
        self.model.eval()
        metrics = self.task.validate(self.model)
        first = [f"val {name} {value:.2f}" for name, value in metrics.items()][:1]
        progress.show(", ".join([f"epoch {epoch + 1} of {self.config.epochs}", *first]))
        return {f"val/{name}": value for name, value in metrics.items()}

    def _save(self) -> None:
        # The last step can ruin the weights without any loss showing it.
        if not torch.stack([weight.isfinite().all() for weight in self.model.parameters()]).all():
            raise self._diverged("the weights stopped being finite")
        save_state(self.state, self.model, self.stepper.optimiser, self.history)
        self.saved = time.monotonic()

    def _stop(self) -> InputError:
        self._save()
        return InputError(
            f"stopped by SIGTERM after step {self.history.step:,}, which is saved. "
            "Run the same command to go on."
        )

    def _diverged(self, sign: str) -> InputError:
        return InputError(
            f"{sign} by step {self.history.step:,}, so training stopped and has no result. "
            "Lower this experiment's training.rate in params.yaml, or set training.clip_norm."
        )
