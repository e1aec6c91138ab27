"""The optimiser and its rate at each step."""

import torch
from torch import nn

from vlrepro.config.training import Training


def rates(config: Training) -> list[float]:
    between = config.epochs - len(config.warmup) - len(config.decay)
    factors = [*config.warmup, *(config.shrink**epoch for epoch in range(between)), *config.decay]
    return [config.rate * factor for factor in factors]


def ramp(config: Training, step: int) -> float:
    """The further factor on the rate of the step with this index."""
    if step >= config.ramp_steps:
        return 1.0
    return config.ramp_from + (1 - config.ramp_from) * step / config.ramp_steps


def make_optimiser(model: nn.Module, config: Training) -> torch.optim.Optimizer:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [  # biases, norms and gates are not decayed
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": config.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    betas = (config.betas[0], config.betas[1])
    if config.optimiser == "sgd":
        return torch.optim.SGD(groups, config.rate, momentum=betas[0], foreach=True)
    if config.optimiser == "adamax":  # torch has no fused kernel for it
        return torch.optim.Adamax(groups, config.rate, betas, config.epsilon, foreach=True)
    kind = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
    return kind(groups, config.rate, betas, config.epsilon, fused=True)
