"""What is trained, and what is made from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from vlrepro.config.base import Name, Section
from vlrepro.config.captions import ScheduledSampling, SelfCritical
from vlrepro.config.models import AcgConfig, Captioner, ModelConfig
from vlrepro.config.training import Training

TaskName = Literal["vqa", "vqa-cp", "captioning"]
SCORED_SPLIT = {"vqa": "val", "vqa-cp": "test", "captioning": "test"}
MAIN_METRIC = {"vqa": "accuracy", "vqa-cp": "accuracy", "captioning": "cider"}
SCST = "-scst"  # after an experiment's name, this names its second stage


class Experiment(Section):
    task: TaskName = "vqa"
    model: ModelConfig
    features: Name | None = None
    training: Training
    scheduled_sampling: ScheduledSampling | None = None
    self_critical: SelfCritical | None = None

    @model_validator(mode="after")
    def parts_suit_the_task(self) -> Self:
        captions = isinstance(self.model, Captioner)
        if captions != (self.task == "captioning"):
            wanted = "captioning" if captions else "vqa or vqa-cp"
            raise ValueError(f"the model {self.model.name} needs `task` to be {wanted}")
        if not captions and (self.scheduled_sampling or self.self_critical):
            raise ValueError("only captioning has `scheduled_sampling` and `self_critical`")
        return self

    @property
    def reads_commonsense(self) -> bool:
        return isinstance(self.model, AcgConfig) and self.model.fusion != "none"


class Ensemble(Section):
    """CA-GEN's two experiments, with their probabilities averaged."""

    implicit: Name
    spatial: Name
    weight: Annotated[float, Field(ge=0, le=1)] = 0.5  # of the implicit one

    @property
    def members(self) -> dict[str, str]:
        return {"implicit": self.implicit, "spatial": self.spatial}


class Variant(Section):
    """An experiment, or both members of an ensemble, with some settings replaced."""

    base: Name
    ablation: bool = True  # runs only when ablations do
    task: TaskName | None = None
    features: Name | None = None
    model: dict[str, Any] = {}
    training: dict[str, Any] = {}
    scheduled_sampling: dict[str, Any] | None = {}  # None takes it away
    self_critical: dict[str, Any] | None = {}

    def applied_to(self, base: Experiment) -> Experiment:
        changes = self.model_dump(exclude={"base", "ablation"}, exclude_defaults=True)
        return Experiment.model_validate(_merged(base.model_dump(), changes))


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes
