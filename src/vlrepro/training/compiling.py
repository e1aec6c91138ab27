"""Compiling a model's blocks, for as long as a training step runs."""

import importlib.util
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from vlrepro.errors import InputError
from vlrepro.nn.speed import Block

VARIANTS = 64  # of one block's code; past its own limit of 8, torch stops compiling


def obstacle(device: torch.device) -> str | None:
    """Why nothing can be compiled for this device, if so."""
    if device.type != "cuda":
        return None if shutil.which(os.environ.get("CXX", "g++")) else "there is no g++"
    if torch.cuda.get_device_capability(device) < (8, 0):
        return "Triton does not support this card"
    if not importlib.util.find_spec("triton"):
        return "Triton is not installed"
    return None if shutil.which(os.environ.get("CC", "gcc")) else "there is no gcc"


class Compiled:
    def __init__(self, model: nn.Module) -> None:
        if cause := obstacle(next(model.parameters()).device):
            raise InputError(
                f"nothing can be compiled, for {cause}. "
                "Set `compile` to false under resources.runs in params.yaml."
            )
        self.forwards = {block: _for_gradients(block.forward) for block in _outermost(model)}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Outside it, the model is as it was built: validation has other shapes."""
        for block, forward in self.forwards.items():
            block.forward = forward
        try:
            with torch._dynamo.config.patch(recompile_limit=VARIANTS):
                yield
        finally:
            for block in self.forwards:
                del block.forward


def _outermost(module: nn.Module) -> list[Block]:
    if isinstance(module, Block):
        return [module]
    return [block for child in module.children() for block in _outermost(child)]


def _for_gradients(plain: Callable[..., Any]) -> Callable[..., Any]:
    """What runs without them writes captions, and has another shape for each word."""
    compiled = torch.compile(plain, dynamic=False, fullgraph=True)

    def forward(*given: Any) -> Any:
        return (compiled if torch.is_grad_enabled() else plain)(*given)

    return forward
