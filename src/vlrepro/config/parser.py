"""Settings of the dependency parser."""

from typing import Annotated, Literal

from pydantic import Field

from vlrepro.config.base import Count, Section, Seed

Patterns = Annotated[list[str], Field(min_length=1)]


class Parsing(Section):
    language: Annotated[str, Field(pattern=r"^[a-z]{2,3}(-[a-z]+)?$")] = "en"
    # How the work is cut up, which is no part of what the parser is.
    shards: int = Field(default=1, ge=1, le=1000, exclude=True)
    batch_size: int = Field(default=1000, ge=1, exclude=True)


class PretrainedParser(Parsing):
    kind: Literal["pretrained"]
    package: str = "default"
    resources_url: str | None = None  # in place of Stanza's own list of models
    model_url: str | None = None  # in place of the address in that list


class TrainedParser(Parsing):
    kind: Literal["trained"]
    treebank: str | None = None  # a folder; None is the demo's or the mirror's archive
    train: Patterns = ["*-train.conllu", "*-dev.conllu"]
    test: Patterns = ["*-test.conllu"]
    width: Annotated[int, Field(ge=8)] = 64
    steps: Count = 1000
    seed: Seed = 0


Parser = Annotated[PretrainedParser | TrainedParser, Field(discriminator="kind")]
