"""One training run, with all the settings that a reader of its numbers needs."""

from vlrepro.config.base import Section
from vlrepro.config.data import Data, Text
from vlrepro.config.features import Features
from vlrepro.config.models import ModelConfig
from vlrepro.config.training import Training


class Run(Section):
    experiment: str
    seed: int
    scale: str
    source: str  # where the data came from, in words
    data: Data
    text: Text
    features: Features | None
    model: ModelConfig
    training: Training

    @property
    def name(self) -> str:
        return f"{self.experiment}/{self.seed}"

    @property
    def paper(self) -> str:
        return self.model.name
