"""What is trained, and what is made from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from vlrepro.config.base import SCALES, Name, ScaleName, Section
from vlrepro.config.captions import ScheduledSampling, SelfCritical
from vlrepro.config.models import AcgConfig, Captioner, ModelConfig, VilbertConfig
from vlrepro.config.own import OwnModel
from vlrepro.config.training import Training
from vlrepro.config.vilbert import Transfer

TaskName = Literal["vqa", "vqa-cp", "vqa-test", "captioning", "pretraining"]
TrainOn = list[Literal["train", "val", "genome"]]
TransferTask = Literal["vcr", "grounding", "retrieval", "zero-shot-retrieval"]
SCORED_SPLIT = dict.fromkeys(("vqa", "pretraining", "vcr", "grounding"), "val") | dict.fromkeys(
    ("vqa-cp", "vqa-test", "captioning", "retrieval", "zero-shot-retrieval"), "test"
)
CURVE_METRIC = {"captioning": "cider", "pretraining": "alignment_accuracy", "vcr": "q_ar"}
SCST = "-scst"  # after an experiment's name, this names its second stage


class Experiment(Section):
    task: TaskName = "vqa"
    model: ModelConfig
    dataset: Name | None = None  # one of the user's
    features: Name | None = None
    training: Training
    train_on: TrainOn = ["train"]
    start_from: Name | None = None
    scheduled_sampling: ScheduledSampling | None = None
    self_critical: SelfCritical | None = None
    transfer: Transfer | None = None

    @model_validator(mode="after")
    def parts_suit_the_task(self) -> Self:
        own = isinstance(self.model, OwnModel)
        captions = self.task == "captioning" if own else isinstance(self.model, Captioner)
        tasks = ["captioning"] if captions else ["vqa", "vqa-cp", "vqa-test"]
        if isinstance(self.model, VilbertConfig):
            tasks = ["pretraining"]
        elif self.transfer or self.training.rate_factors:
            raise ValueError("only vilbert has `transfer` and `rate_factors`")
        if self.task not in tasks:
            raise ValueError(f"the model {self.model.name} needs `task` to be {' or '.join(tasks)}")
        if not captions and (self.scheduled_sampling or self.self_critical):
            raise ValueError("only captioning has `scheduled_sampling` and `self_critical`")
        return self

    @model_validator(mode="after")
    def splits_suit_the_task(self) -> Self:
        if self.dataset and self.task == "pretraining":
            raise ValueError("ViLBERT takes no `dataset`; it pre-trains on yours as vilbert.corpus")
        if self.dataset and (self.task not in ("vqa", "captioning") or self.train_on[1:]):
            raise ValueError("a `dataset` of your own has the task vqa or captioning, on its train")
        if self.train_on not in (
            ["train"],
            ["train", "val"],
            ["train", "genome"],
            ["train", "val", "genome"],
        ):
            raise ValueError(
                "`train_on` must be train, and then any of val and genome, in that order"
            )
        if "val" in self.train_on and self.task == "vqa":
            raise ValueError("it would be scored on val, which it trains on; set `task: vqa-test`")
        if self.train_on != ["train"] and self.task not in ("vqa", "vqa-test"):
            raise ValueError("only the tasks vqa and vqa-test have more to train on than train")
        if self.start_from and not self.task.startswith("vqa"):
            raise ValueError("only the VQA tasks have `start_from`")
        return self

    @model_validator(mode="after")
    def transfer_is_possible(self) -> Self:
        if not isinstance(self.model, VilbertConfig):
            return self
        transfer = self.transfer or Transfer()
        if transfer.start != "pretraining" and not transfer.stages:
            raise ValueError("there is no pre-training and no task; add one under `transfer`")
        if transfer.start == "bert" and transfer.zero_shot:
            raise ValueError("`zero_shot` needs a pre-training, so set it to null")
        if self.model.blind and (
            transfer.start != "bert" or transfer.stages.keys() - {"vqa", "vcr"}
        ):
            raise ValueError("a blind model needs `start: bert`, and no task but vqa and vcr")
        return self

    @property
    def later_runs(self) -> list[str]:
        """What follows the experiment's name in those of its other runs."""
        stages = self.transfer.stages if self.transfer else ()
        return [SCST] if self.self_critical else [f"-{stage}" for stage in stages]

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
    scales: list[ScaleName] = list(SCALES)  # at which it runs
    task: TaskName | None = None
    dataset: Name | None = None
    features: Name | None = None
    train_on: TrainOn | None = None
    start_from: Name | None = None
    model: dict[str, Any] = {}
    training: dict[str, Any] = {}
    scheduled_sampling: dict[str, Any] | None = {}  # None takes it away
    self_critical: dict[str, Any] | None = {}
    transfer: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def other_data_is_no_ablation(cls, given: Any) -> Any:
        has_data = isinstance(given, dict) and given.get("dataset")
        return {"ablation": False} | given if has_data else given

    def applied_to(self, base: Experiment) -> Experiment:
        changes = self.model_dump(exclude={"base", "ablation", "scales"}, exclude_defaults=True)
        return Experiment.model_validate(_merged(base.model_dump(), changes))


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    return changes
