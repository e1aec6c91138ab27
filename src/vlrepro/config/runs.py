"""One training run or ensemble, with all the settings that a reader of its numbers needs."""

from vlrepro.config.base import Section
from vlrepro.config.data import Data, Text
from vlrepro.config.experiments import SCORED_SPLIT, Ensemble, TaskName
from vlrepro.config.features import Features
from vlrepro.config.models import ModelConfig
from vlrepro.config.parser import Parser
from vlrepro.config.training import Training


class Run(Section):
    experiment: str
    seed: int
    scale: str
    source: str  # where the data came from, in words
    task: TaskName
    resplit: bool  # whether a split of our own stands in for VQA-CP's
    data: Data
    text: Text
    parser: Parser | None
    features: Features | None
    model: ModelConfig  # of an ensemble, its first member's
    training: Training
    ensemble: Ensemble | None = None

    @property
    def name(self) -> str:
        return f"{self.experiment}/{self.seed}"

    @property
    def job(self) -> str:
        return f"{'ensembles' if self.ensemble else 'runs'}/{self.name}"

    @property
    def paper(self) -> str:
        return self.model.name

    @property
    def split(self) -> str:
        return SCORED_SPLIT[self.task]
