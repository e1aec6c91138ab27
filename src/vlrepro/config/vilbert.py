"""Settings of ViLBERT's data, and of what follows its pre-training."""

from typing import Annotated, Literal

from pydantic import Field

from vlrepro.config.base import Count, Positive, Section
from vlrepro.config.data import ImageCounts
from vlrepro.config.training import Training

CONCEPTUAL, COCO = "conceptual-captions", "coco"
Tokens = Annotated[int, Field(ge=5)]  # [CLS] and [SEP] count


class Crawl(Section):
    consent: bool = False
    shards: Annotated[int, Field(ge=1, le=1000)] = 64
    private_addresses: bool = False
    connections: Count = 64  # of one shard
    per_host: Count = 2
    pause: Annotated[float, Field(ge=0)] = 0.1  # seconds between two requests to one host
    timeout: Positive = 30.0


class VilbertData(Section):
    corpus: Annotated[str, Field(min_length=1)] = CONCEPTUAL  # or COCO, or a folder
    crawl: Crawl = Crawl()
    images: ImageCounts | None = None  # of RefCOCO+, VCR and Flickr30k; None keeps all
    zero_shot_on: Literal["flickr30k", "karpathy"] = "flickr30k"


class Imported(Section):
    """A checkpoint in the authors' layout."""

    folder: str
    trained_on: str  # its detector, which the file does not record


Start = Literal["pretraining", "bert"] | Imported


class FineTuning(Section):
    max_words: Tokens
    training: Training


class Vcr(FineTuning):
    submission: bool = False  # whether to answer test too, for the leaderboard


class Retrieval(FineTuning):
    neighbours: Count = 100  # among which the hard negative is drawn


class ZeroShot(Section):
    max_words: Tokens = 30


class Transfer(Section):
    start: Start = "pretraining"
    vqa: FineTuning | None = None
    vqa_test: FineTuning | None = None  # on train and val, for the test server
    vcr: Vcr | None = None
    grounding: FineTuning | None = None
    retrieval: Retrieval | None = None
    zero_shot: ZeroShot | None = None

    @property
    def stages(self) -> dict[str, FineTuning | ZeroShot]:
        """By the name that follows the experiment's in a run's."""
        return {
            name.replace("_", "-"): stage
            for name, stage in self
            if isinstance(stage, FineTuning | ZeroShot)
        }
