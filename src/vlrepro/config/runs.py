"""One training run or ensemble, with all the settings that a reader of its numbers needs."""

from pathlib import PurePath

from vlrepro.config.base import Section
from vlrepro.config.captions import Captions, ScheduledSampling, SelfCritical
from vlrepro.config.commonsense import Commonsense
from vlrepro.config.data import Data, Text
from vlrepro.config.experiments import (
    CURVE_METRIC,
    SCORED_SPLIT,
    Ensemble,
    TaskName,
    TrainOn,
    TransferTask,
)
from vlrepro.config.features import Features
from vlrepro.config.models import Blind, ModelConfig, VilbertConfig
from vlrepro.config.own import OWN, OwnModel
from vlrepro.config.parser import Parser
from vlrepro.config.training import Training
from vlrepro.config.vilbert import Start


class Stage(Section):
    """An earlier part of a recipe."""

    experiment: str
    train_on: TrainOn
    training: Training


class Run(Section):
    experiment: str
    seed: int
    scale: str
    source: str  # where the data came from, in words
    task: TaskName | TransferTask
    dataset: str  # whose images it is scored on
    headline: bool = False  # whether the papers' tables are built around it
    resplit: bool = False  # whether a split of our own stands in for VQA-CP's
    data: Data
    text: Text | None = None
    parser: Parser | None = None
    captions: Captions | None = None
    features: Features | None
    commonsense: Commonsense | None = None
    model: ModelConfig  # of an ensemble, its first member's
    training: Training
    train_on: TrainOn = ["train"]
    earlier: list[Stage] = []
    scheduled_sampling: ScheduledSampling | None = None
    self_critical: SelfCritical | None = None  # of a second stage; `training` is then the first's
    ensemble: Ensemble | None = None
    # The rest are of ViLBERT.
    family: str | None = None  # the experiment that the run is a stage of
    start: Start | None = None
    pretraining: Training | None = None
    corpus: str | None = None
    neighbours: int | None = None

    @property
    def name(self) -> str:
        return f"{self.experiment}/{self.seed}"

    @property
    def job(self) -> str:
        return f"{'ensembles' if self.ensemble else 'runs'}/{self.name}"

    @property
    def is_blind(self) -> bool:
        model = self.model
        return isinstance(model, Blind) or (isinstance(model, VilbertConfig) and model.blind)

    @property
    def paper(self) -> str:
        if isinstance(self.model, OwnModel):
            return PurePath(self.model.file).stem
        return "blind" if self.is_blind else self.model.name

    @property
    def on_own_data(self) -> bool:
        return self.dataset.startswith(OWN)

    @property
    def is_own(self) -> bool:
        """Whether it belongs to no paper."""
        return self.on_own_data or isinstance(self.model, OwnModel)

    @property
    def metric(self) -> str:
        """That of its validation curve."""
        return CURVE_METRIC.get(self.task, "accuracy")

    @property
    def split(self) -> str:
        return "test" if self.on_own_data else SCORED_SPLIT[self.task]
