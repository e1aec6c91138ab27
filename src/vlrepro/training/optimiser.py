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
    groups = [
        {"params": weights, "weight_decay": config.weight_decay * decays, "factor": factor}
        for (decays, factor), weights in sorted(alike.items(), reverse=True)
    ]
    betas = (config.betas[0], config.betas[1])
    if config.optimiser == "sgd":
        return torch.optim.SGD(groups, config.rate, momentum=betas[0], foreach=True)
    if config.optimiser == "adamax":  # torch has no fused kernel for it
        return torch.optim.Adamax(groups, config.rate, betas, config.epsilon, foreach=True)
    kind = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
    return kind(groups, config.rate, betas, config.epsilon, fused=True)
