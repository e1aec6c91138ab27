"""Settings of captioning: its data, its two kinds of training, and its evaluation."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from vlrepro.config.base import Count, Fraction, Section
from vlrepro.config.training import Training

Several = Annotated[int, Field(ge=2)]  # CIDEr weighs a phrase by how few images have it


class CaptionCounts(Section):
    train: Several
    val: Several
    test: Several


class Spice(Section):
    jars: str  # the folder of Stanford CoreNLP 3.6.0
    java: str = "java"  # the program; SPICE needs Java 8


class Scoring(Section):
    tokenizer: Literal["ptb", "whitespace"] = "ptb"
    meteor: bool = True
    spice: Spice | None = None

    @property
    def needs_java(self) -> bool:
        return self.tokenizer == "ptb" or self.meteor


class Captions(Section):
    images: CaptionCounts | None = None  # how many to keep at most; None keeps all
    min_word_count: Count = 6
    beam: Annotated[int, Field(ge=1, le=100)] = 3
    scoring: Scoring = Scoring()


class ScheduledSampling(Section):
    """The chance that an input word is the model's own guess: `rise` more `every` few epochs."""

    rise: Fraction = 0.05
    every: Count = 5
    limit: Fraction = 0.25


class SelfCritical(Section):
    training: Training
    samples: Count = 5  # per image
    baseline: Literal["greedy", "other-samples"] = "greedy"

    @model_validator(mode="after")
    def has_a_baseline(self) -> Self:
        if self.baseline == "other-samples" and self.samples < 2:
            raise ValueError("the baseline other-samples needs 2 samples or more")
        return self
