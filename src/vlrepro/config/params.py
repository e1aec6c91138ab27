"""params.yaml as a whole."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from vlrepro.config.base import Name, Section, Seed
from vlrepro.config.data import Data, Source, Text
from vlrepro.config.features import Features, Grid
from vlrepro.config.machine import Resources
from vlrepro.config.models import BlindConfig, ModelConfig, VlCmfNetConfig
from vlrepro.config.training import Training

ScaleName = Literal["demo", "sample", "paper"]
SCALES: tuple[ScaleName, ...] = get_args(ScaleName)


class Experiment(Section):
    model: ModelConfig
    features: Name | None = None
    training: Training


class Variant(Section):
    """An ablation: the experiment `base`, with some of its settings replaced."""

    base: Name
    features: Name | None = None
    model: dict[str, Any] = {}
    training: dict[str, Any] = {}

    def applied_to(self, base: Experiment) -> Experiment:
        return Experiment.model_validate(
            {
                "model": base.model.model_dump() | self.model,
                "features": self.features or base.features,
                "training": base.training.model_dump() | self.training,
            }
        )


class Scale(Section):
    data: Data
    text: Text
    features: dict[Name, Features]
    experiments: Annotated[dict[Name, Experiment], Field(min_length=1)]
    resources: Resources

    @model_validator(mode="after")
    def features_suit_models(self) -> Self:
        for name, experiment in self.experiments.items():
            if problem := self.mismatch(experiment):
                raise ValueError(f"experiment {name} {problem}")
        return self

    def mismatch(self, experiment: Experiment) -> str | None:
        """Why this experiment cannot use the features that it names, if it cannot."""
        model, name = experiment.model, experiment.features
        if isinstance(model, BlindConfig):
            return "sees no image, so remove its `features`" if name else None
        if name not in self.features:
            return f"needs `features` set to one of {', '.join(self.features)}, not {name}"
        if isinstance(model, VlCmfNetConfig) and not isinstance(self.features[name], Grid):
            return f"routes over a grid, so it cannot use the region features `{name}`"
        return None


class Params(Section):
    scale: ScaleName
    ablations: Literal[True, False, "auto"] = "auto"
    seeds: Annotated[list[Seed], Field(min_length=1, max_length=1000)]
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mirror: Annotated[str, Field(min_length=1)] | None = None
    sources: dict[Name, Source] = {}
    variants: dict[Name, Variant] = {}
    demo: Scale
    sample: Scale
    paper: Scale

    @field_validator("seeds")
    @classmethod
    def seeds_differ(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice, which would count its run twice")
        return seeds

    @field_validator("demo")
    @classmethod
    def demo_has_a_size(cls, demo: Scale) -> Scale:
        if demo.data.images is None:
            raise ValueError("data.images must say how many scenes to draw")
        return demo

    @property
    def chosen(self) -> Scale:
        scale: Scale = getattr(self, self.scale)
        return scale

    @property
    def runs_ablations(self) -> bool:
        return self.scale == "paper" if self.ablations == "auto" else self.ablations

    def experiments(self) -> dict[str, Experiment]:
        """What to train. A variant that repeats another experiment is not trained again."""
        found = dict(self.chosen.experiments)
        for name, variant in self.variants.items() if self.runs_ablations else ():
            experiment = variant.applied_to(found[variant.base])
            if experiment not in found.values():
                found[name] = experiment
        return found
