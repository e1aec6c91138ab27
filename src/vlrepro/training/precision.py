"""Mixed precision: float32 weights, and bfloat16 matrix products."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

Result = TypeVar("Result")


def has_bfloat16(device: torch.device) -> bool:
    """Whether it is a GPU that has it in hardware: emulated, it is slower than float32."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


class InBfloat16(nn.Module):
    """Autocast, but with the linear maps' weights cast all at once, and not in a kernel each."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.linear = {
            name: weight
            for name, weight in self.named_parameters()
            if type(self.get_submodule(name.rpartition(".")[0])) is nn.Linear
        }

    def run(self, work: Callable[[], Result]) -> Result:
        halves = _Cast.apply(*self.linear.values()) if self.linear else ()
        return torch.func.functional_call(self, dict(zip(self.linear, halves, strict=True)), work)

    def forward(self, work: Callable[[], Result]) -> Result:
        kind = next(self.parameters()).device.type
        # A cache would keep a cast that was made without gradients, and so cut its weight off.
        with torch.autocast(kind, torch.bfloat16, cache_enabled=False):
            return work()


class _Cast(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *weights: Tensor) -> tuple[Tensor | None, ...]:
        ctx.set_materialize_grads(False)  # an unused weight must stay without a gradient
        return _copies(weights, torch.bfloat16)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        return _copies(gradients, torch.float32)


def _copies(tensors: Sequence[Tensor | None], kind: torch.dtype) -> tuple[Tensor | None, ...]:
    # With a single tensor in another layout, torch would copy them all one by one.
    given = [one.contiguous() for one in tensors if one is not None]
    copies = [one.new_empty(one.shape, dtype=kind) for one in given]
    torch._foreach_copy_(copies, given)
    each = iter(copies)
    return tuple(None if one is None else next(each) for one in tensors)
