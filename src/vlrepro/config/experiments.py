"""What is trained, and what is made from it."""

from typing import Annotated, Any, Literal

from pydantic import Field

from vlrepro.config.base import Name, Section
from vlrepro.config.models import ModelConfig
from vlrepro.config.training import Training

TaskName = Literal["vqa", "vqa-cp"]
SCORED_SPLIT = {"vqa": "val", "vqa-cp": "test"}


class Experiment(Section):
    task: TaskName = "vqa"
    model: ModelConfig
    features: Name | None = None
    training: Training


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

    def applied_to(self, base: Experiment) -> Experiment:
        return Experiment.model_validate(
            {
                "task": self.task or base.task,
                "model": base.model.model_dump() | self.model,
                "features": self.features or base.features,
                "training": base.training.model_dump() | self.training,
            }
        )
