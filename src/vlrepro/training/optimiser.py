"""The optimiser and its rate at each step."""

from collections import defaultdict

import torch
from torch import nn

from vlrepro.config.training import Training


def rates(config: Training) -> list[float]:
    between = config.epochs - len(config.warmup) - len(config.decay)
    factors = [*config.warmup, *(config.shrink**epoch for epoch in range(between)), *config.decay]
    return [config.rate * factor for factor in factors]


def ramp(config: Training, step: int, steps: int) -> float:
    """The further factor on the rate of the step with this index, of `steps` in all."""
    climb = config.ramp_steps or int(config.ramp_share * steps)
    if step < climb:
        return config.ramp_from + (1 - config.ramp_from) * step / climb
    return (steps - step) / (steps - climb) if config.ramp_down else 1.0


def make_optimiser(model: nn.Module, config: Training) -> torch.optim.Optimizer:
    """Each group has a `factor` on the rate. Biases, norms and gates are not decayed."""
    factors = {str(part): factor for part, factor in config.rate_factors.items()}
    alike = defaultdict(list)
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            alike[weight.ndim > 1, factors.get(name.partition(".")[0], 1.0)].append(weight)
    device = next(model.parameters()).device
    gpu = device.type == "cuda"
    groups = [
        {
            "params": weights,
            "weight_decay": config.weight_decay * decays,
            "factor": factor,
            # A graph or a compiled step would keep a plain number for ever.
            "lr": torch.tensor(config.rate, device=device),
        }
        for (decays, factor), weights in sorted(alike.items(), reverse=True)
    ]
    betas = (config.betas[0], config.betas[1])
    if config.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=betas[0], fused=True)
    if config.optimiser == "adamax":
        return torch.optim.Adamax(groups, betas=betas, eps=config.epsilon, capturable=gpu)
    kind = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
    return kind(groups, betas=betas, eps=config.epsilon, fused=True, capturable=gpu)


def set_rate(optimiser: torch.optim.Optimizer, rate: float) -> None:
    for group in optimiser.param_groups:
        group["lr"].fill_(rate * group["factor"])
