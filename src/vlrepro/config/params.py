"""params.yaml as a whole."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from vlrepro.config.base import Name, ScaleName, Section, Seed
from vlrepro.config.captions import Captions
from vlrepro.config.commonsense import Commonsense
from vlrepro.config.data import Data, Source, Text
from vlrepro.config.experiments import Ensemble, Experiment, Variant
from vlrepro.config.features import Features, Grid, Import
from vlrepro.config.machine import Resources
from vlrepro.config.models import Blind, CaGenConfig, VilbertConfig, VlCmfNetConfig
from vlrepro.config.own import OwnDataset
from vlrepro.config.parser import Parser, PretrainedParser
from vlrepro.config.vilbert import Imported, Transfer, VilbertData

RESPLIT = "resplit"


class Scale(Section):
    data: Data
    vqa_cp: Annotated[str, Field(min_length=1)] | None = None  # a folder, or RESPLIT
    text: Text
    parser: Parser = PretrainedParser(kind="pretrained")
    captions: Captions = Captions()
    features: dict[Name, Features]
    commonsense: Commonsense | None = None
    vilbert: VilbertData = VilbertData()
    experiments: Annotated[dict[Name, Experiment], Field(min_length=1)]
    ensembles: dict[Name, Ensemble] = {}
    resources: Resources

    @model_validator(mode="after")
    def parts_fit(self) -> Self:
        for name, experiment in self.experiments.items():
            if problem := self._mismatch(experiment):
                raise ValueError(f"experiment {name} {problem}")
            if first := experiment.start_from:
                above = list(self.experiments)[: list(self.experiments).index(name)]
                same = ("model", "features")
                if first not in above or any(
                    getattr(self.experiments[first], k) != getattr(experiment, k) for k in same
                ):
                    raise ValueError(
                        f"experiment {name} needs `start_from` to name an experiment above it, "
                        "with the same model and features"
                    )
            for later in (name + ending for ending in experiment.later_runs):
                if later in self.experiments | self.ensembles:
                    raise ValueError(f"{later} names the second stage of {name}; rename the other")
        for name, one in self.features.items():
            if isinstance(one, Import) and one.instead not in (None, *self.features):
                raise ValueError(f"features {name} needs `instead` to name other features")
        for name, ensemble in self.ensembles.items():
            if problem := self._discord(name, ensemble):
                raise ValueError(f"ensemble {name} {problem}")
        return self

    def _mismatch(self, experiment: Experiment) -> str | None:
        """Why this experiment cannot use the features that it names, if it cannot."""
        model, name = experiment.model, experiment.features
        if isinstance(model, Blind):
            return "sees no image, so remove its `features`" if name else None
        if name not in self.features:
            return f"needs `features` set to one of {', '.join(self.features)}, not {name}"
        if isinstance(model, VlCmfNetConfig) and not isinstance(self.features[name], Grid):
            return f"routes over a grid, so it cannot use the region features `{name}`"
        if isinstance(model, VilbertConfig) and isinstance(self.features[name], Grid):
            return f"reads regions, so it cannot use the grid features `{name}`"
        pretrains = (
            experiment.task == "pretraining"
            and (experiment.transfer or Transfer()).start == "pretraining"
        )
        if pretrains and isinstance(self.features[name], Import):
            return f"guesses regions' classes, which the published features `{name}` do not have"
        if isinstance(start := experiment.transfer and experiment.transfer.start, Imported):
            detector = getattr(self.features[name], "model", self.features[name].extractor)
            if start.trained_on != detector:
                return (
                    f"starts from a checkpoint trained on {start.trained_on}, which would make "
                    f"nonsense of features from {detector}; use the checkpoint's own features"
                )
        if experiment.reads_commonsense and not self.commonsense:
            return "reads commonsense features, so add `commonsense` to this scale"
        return None

    def _discord(self, name: str, ensemble: Ensemble) -> str | None:
        if name in self.experiments:
            return "has the name of an experiment; rename one of them"
        for graph, member in ensemble.members.items():
            model = self.experiments[member].model if member in self.experiments else None
            if not isinstance(model, CaGenConfig) or model.graph != graph:
                return f"needs `{graph}` to name a ca-gen experiment with that graph, not {member}"
        one, other = (self.experiments[member] for member in ensemble.members.values())
        shared = ("task", "dataset", "features", "train_on")
        if any(getattr(one, key) != getattr(other, key) for key in shared):
            return "needs members with the same task and features, `dataset` and `train_on`"
        return None

    def extracting_all(self) -> "Scale":
        """With each set of published features replaced by the one that it names `instead`."""
        swaps = {
            name: one.instead for name, one in self.features.items() if isinstance(one, Import)
        }
        experiments = {
            name: one.model_copy(update={"features": swaps.get(one.features or "") or one.features})
            for name, one in self.experiments.items()
        }
        return Scale.model_validate(dict(self) | {"experiments": experiments})

    @property
    def headlines(self) -> set[str]:
        """The first experiment with each model, on each kind of features."""
        firsts: dict[object, str] = {}
        for name, one in self.experiments.items():
            on_grid = isinstance(self.features.get(one.features or ""), Grid)
            form = [getattr(one.model, key, None) for key in ("name", "graph", "blind")]
            firsts.setdefault((*form, one.task, one.dataset, on_grid), name)
        return set(firsts.values())

    def only(self, patterns: list[str]) -> "Scale":
        """With just the experiments and ensembles that match, and what those are made from."""
        names, kept = [*self.experiments, *self.ensembles], set[str]()
        for pattern in patterns:
            if not (matches := {name for name in names if fnmatchcase(name, pattern)}):
                raise ValueError(f"{pattern} matches none of {', '.join(names)}")
            kept |= matches
        ensembles = {name: one for name, one in self.ensembles.items() if name in kept}
        kept.update(*(one.members.values() for one in ensembles.values()))
        for name, one in reversed(self.experiments.items()):
            kept |= {one.start_from} if name in kept and one.start_from else set()
        experiments = {name: one for name, one in self.experiments.items() if name in kept}
        return self.model_copy(update={"experiments": experiments, "ensembles": ensembles})

    def with_variant(self, name: str, variant: Variant) -> "Scale":
        """With what the variant adds. Whatever repeats an earlier entry is not run again."""
        experiments, ensembles = dict(self.experiments), dict(self.ensembles)

        def add(name: str, base: str) -> str:
            changed = variant.applied_to(experiments[base])
            features = self.features.get(changed.features or "")
            if changed.dataset and isinstance(features, Import) and features.instead:
                changed = changed.model_copy(update={"features": features.instead})
            if same := [known for known, other in experiments.items() if other == changed]:
                return same[0]
            if name in experiments:
                raise ValueError(f"an experiment has the name {name} too; rename one of them")
            experiments[name] = changed
            return name

        if name in experiments or name in ensembles:
            raise ValueError("an experiment has this name too; rename one of them")
        if variant.base in experiments:
            add(name, variant.base)
        elif base := ensembles.get(variant.base):
            members = {graph: add(f"{name}-{graph}", one) for graph, one in base.members.items()}
            if (ensemble := base.model_copy(update=members)) not in ensembles.values():
                ensembles[name] = ensemble
        else:
            raise ValueError(f"its base must be one of {', '.join([*experiments, *ensembles])}")
        changes = {"experiments": experiments, "ensembles": ensembles}
        return Scale.model_validate(dict(self) | changes)


class Params(Section):
    scale: ScaleName
    ablations: Literal[True, False, "auto"] = "auto"
    seeds: Annotated[list[Seed], Field(min_length=1, max_length=1000)]
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mirror: Annotated[str, Field(min_length=1)] | None = None
    sources: dict[Name, Source] = {}
    published_features: bool = True
    feature_cache: Annotated[str, Field(min_length=1)] | None = None
    only: Annotated[list[str], Field(min_length=1)] | None = None
    datasets: dict[Name, OwnDataset] = {}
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
    def section(self) -> Scale:
        """The chosen scale, as it is written."""
        scale: Scale = getattr(self, self.scale)
        return scale

    def active_variants(self) -> dict[str, Variant]:
        ablations = self.scale == "paper" if self.ablations == "auto" else self.ablations
        listed = {
            name: one
            for name, one in self.variants.items()
            if self.scale in one.scales and (ablations or not one.ablation)
        }
        # Each dataset's experiments may repeat a variant, and may be the base of others.
        later = {
            f"{name}-{base}": Variant(base=base, dataset=name)
            for name, dataset in self.datasets.items()
            for base in dataset.bases
            if f"{name}-{base}" not in listed
        }
        for name, one in listed.items():
            later |= {name: one} if one.base in later else {}
        return {name: one for name, one in listed.items() if name not in later} | later

    def resolved(self) -> Scale:
        """The chosen scale, with its variants among its experiments and ensembles."""
        scale = self.section
        for name, variant in self.active_variants().items():
            scale = scale.with_variant(name, variant)
        scale = scale if self.published_features else scale.extracting_all()
        return scale.only(self.only) if self.only else scale
