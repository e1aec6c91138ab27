"""Settings of the training loop."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vlrepro.config.base import Count, Fraction, Positive, Section


class Training(Section):
    epochs: Annotated[int, Field(ge=1, le=100_000)]
    batch_size: Count = 64
    rate: Positive
    warmup: list[Positive] = []  # the rate's factor in each of the first epochs
    decay: list[Positive] = []  # and in each of the last
    shrink: Annotated[float, Field(gt=0, le=1)] = 1.0  # from one epoch to the next in between
    ramp_steps: Annotated[int, Field(ge=0)] = 0  # over which a further factor climbs to 1
    ramp_share: Fraction = 0.0  # in place of ramp_steps, as a share of all steps
    ramp_from: Fraction = 0.0
    ramp_down: bool = False  # whether that factor then falls in a line, to 0 after the last step
    rate_factors: dict[Literal["bert", "answer"], Positive] = {}  # for these parts of ViLBERT
    optimiser: Literal["adam", "adamw", "adamax", "sgd"] = "adam"  # SGD's momentum is betas[0]
    betas: Annotated[list[Fraction], Field(min_length=2, max_length=2)] = [0.9, 0.98]
    epsilon: Positive = 1e-9
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    clip_norm: Positive | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @model_validator(mode="after")
    def schedule_fits(self) -> Self:
        if (needed := len(self.warmup) + len(self.decay)) > self.epochs:
            raise ValueError(
                f"warmup and decay cover {needed} epochs, but epochs is {self.epochs}; "
                "shorten those lists or raise epochs"
            )
        if self.ramp_steps and self.ramp_share:
            raise ValueError("ramp_steps and ramp_share set the same thing; keep one")
        return self
