"""Settings of the user's own data and models."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from vlrepro.config.base import Name, Section

OWN = "own-"  # before a dataset's name, this names its jobs
Location = Annotated[str, Field(min_length=1)]
USUAL_EXPERIMENTS = {"captioning": ["ted", "blind-captioner"], "vqa": ["mcan", "blind"]}


class OwnDataset(Section):
    images: Location  # a folder
    captions: Location | None = None
    questions: Location | None = None
    experiments: list[Name] | None = None  # to repeat on it
    held_out: Annotated[float, Field(gt=0, lt=0.5)] = 0.1  # of the images, for val and for test

    @model_validator(mode="after")
    def has_one_file(self) -> Self:
        if bool(self.captions) == bool(self.questions):
            raise ValueError("name one file, as either `captions` or `questions`")
        return self

    @property
    def task(self) -> str:
        return "captioning" if self.captions else "vqa"

    @property
    def bases(self) -> list[str]:
        return USUAL_EXPERIMENTS[self.task] if self.experiments is None else self.experiments


class OwnModel(Section):
    """Any further setting is an argument of the file's `MODEL`, which refuses a typo."""

    model_config = ConfigDict(extra="allow")

    name: Literal["own"] = "own"
    file: Annotated[str, Field(pattern=r"\.py$")]
    max_words: Annotated[int, Field(ge=1, le=200)] = 20
