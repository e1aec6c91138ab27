"""The optimiser and its rate in each epoch."""

import torch
from torch import nn

from vlrepro.config.training import Training


def rates(config: Training) -> list[float]:
    between = config.epochs - len(config.warmup) - len(config.decay)
    factors = [*config.warmup, *(config.shrink**epoch for epoch in range(between)), *config.decay]
    return [config.rate * factor for factor in factors]


def make_optimiser(model: nn.Module, config: Training) -> torch.optim.Optimizer:
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    groups = [  # biases, norms and gates are not decayed
        {"params": [p for p in trained if p.ndim > 1], "weight_decay": config.weight_decay},
        {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
    ]
    betas = (config.betas[0], config.betas[1])
    if config.optimiser == "adamax":  # torch has no fused kernel for it
        return torch.optim.Adamax(groups, config.rate, betas, config.epsilon, foreach=True)
    kind = torch.optim.AdamW if config.optimiser == "adamw" else torch.optim.Adam
    return kind(groups, config.rate, betas, config.epsilon, fused=True)
