"""Replaying a step as one CUDA graph, in place of launching its thousands of kernels."""

from collections import deque
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from vlrepro.training.task import each, leaves

Given = TypeVar("Given")
Result = TypeVar("Result")

REHEARSALS = 2  # real steps before a capture, in which torch compiles and makes its state
AHEAD = 2  # replays that may be queued; each holds a batch, and delays a stop


class Graphed(Generic[Given, Result]):
    """Captures `work` once its inputs have kept their shapes for a few calls.

    A replay returns the same tensors every time, with new values.
    """

    def __init__(self, work: Callable[[Given], Result]) -> None:
        self.work, self.stream = work, torch.cuda.Stream()
        self.queued: deque[torch.cuda.Event] = deque()
        self.forget()

    def forget(self) -> None:
        """A graph repeats whatever Python decided while it was captured."""
        self.shapes: list[Any] = []
        self.calls = 0
        self.captured: tuple[torch.cuda.CUDAGraph, list[Tensor], Result] | None = None

    def __call__(self, given: Given) -> Result:
        shapes = [one.shape if isinstance(one, Tensor) else one for one in leaves(given)]
        if shapes != self.shapes:
            self.forget()
            self.shapes = shapes
        self.calls += 1
        if self.calls <= REHEARSALS:
            return self._rehearse(given)
        graph, inputs, result = self.captured = self.captured or self._capture(given)
        for held, new in zip(inputs, _tensors(given), strict=True):
            held.copy_(new)
        graph.replay()
        self.queued.append(torch.cuda.current_stream().record_event())
        if len(self.queued) > AHEAD:
            self.queued.popleft().synchronize()
        return result

    def _rehearse(self, given: Given) -> Result:
        """On the stream of the capture, for libraries set themselves up once per stream."""
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # or a forgotten graph's memory would be held beside this call's
        with torch.cuda.stream(self.stream):
            result = self.work(given)
        torch.cuda.synchronize()
        return result

    def _capture(self, given: Given) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Result]:
        graph, held = torch.cuda.CUDAGraph(), each(given, Tensor.clone)
        # Other threads go on pinning batches meanwhile.
        with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
            result = self.work(held)
        return graph, _tensors(held), result


def _tensors(given: Any) -> list[Tensor]:
    return [one for one in leaves(given) if isinstance(one, Tensor)]
