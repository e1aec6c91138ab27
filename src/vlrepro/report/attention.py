"""What trained VQA models attend to, and how VL-CMFNet routes. Both run the checkpoint."""

from collections.abc import Iterator, Sequence

import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import nn

from vlrepro.config.models import VlCmfNetConfig
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore
from vlrepro.inference import attention
from vlrepro.metrics.relational import RELATIONAL
from vlrepro.pictures import Example, box_weights, lit
from vlrepro.report.album import Album
from vlrepro.report.examples import Gallery
from vlrepro.report.figures import routing_figure
from vlrepro.report.results import Result
from vlrepro.tasks.vilbert_vqa import questions_of
from vlrepro.tasks.vqa import Questions, VqaBatch
from vlrepro.text.trees import with_parses
from vlrepro.training.checkpoint import Card, load_checkpoint
from vlrepro.training.task import batches

CPU = torch.device("cpu")
COLUMNS, ROWS = 4, 2
ROUTED, AT_ONCE = 128, 32  # questions
NOTE = (
    "Bright is attended to, and the three strongest boxes are red, green and blue. The questions "
    "are the first relational ones, however well they are answered."
)


def gallery(name: str, results: Sequence[Result], album: Album) -> Gallery:
    """The runs go side by side on each question."""
    table = pd.read_parquet(album.read_by(results[0].run, "scored"))
    plain = [not RELATIONAL.search(question) for question in table.question]
    table = table.assign(plain=plain).sort_values(["plain", "question_id"])
    table = table.drop_duplicates("question").drop_duplicates("image_id")
    table = table.head(max(1, ROWS * COLUMNS // len(results)))
    columns = [its for result in results if (its := list(_attended(result, table, album)))]
    examples = [example for row in zip(*columns, strict=True) for example in row]
    return Gallery(f"{name}-attention", "Attention over boxes and words", NOTE, examples, COLUMNS)


def routing(result: Result, album: Album) -> Figure:
    config = result.run.model
    assert isinstance(config, VlCmfNetConfig)
    table = pd.read_parquet(album.read_by(result.run, "scored")).drop_duplicates("image_id")
    model, _, asked = _load(result, table.head(ROUTED), album)
    parts = [attention.routing(model, batch) for batch in asked]
    weights = {layer: torch.cat([part[layer] for part in parts]).numpy() for layer in parts[0]}
    return routing_figure(weights, ["global", *(f"{side}×{side}" for side in config.windows)])


def _attended(result: Result, table: pd.DataFrame, album: Album) -> Iterator[Example]:
    model, card, (batch,) = _load(result, table, album)
    scored, run = result.scored().loc[table.index].to_dict("records"), result.run
    for row, seen in zip(scored, attention.on_question(model, batch, card.words), strict=False):
        picture = lit(album.image(run, row["image_id"]), seen.boxes, seen.on_boxes)
        lines = [(run.experiment, row["said"]), ("Truth", row["truth"]), box_weights(seen.on_boxes)]
        yield Example([picture], lines, seen.words)


def _load(
    result: Result, table: pd.DataFrame, album: Album
) -> tuple[nn.Module, Card, list[VqaBatch]]:
    run, (model, card) = result.run, load_checkpoint(result.seeds[0].trained, run_code=True)
    bank = FeatureBank(FeatureStore(album.read_by(run, "shards")), CPU)
    table = with_parses(table, album.read_by(run, "parses"))
    asked = questions_of(table, card, bank) if run.family else Questions(table, card, bank)
    return model, card, list(batches(asked, torch.arange(len(asked)), AT_ONCE, CPU))
