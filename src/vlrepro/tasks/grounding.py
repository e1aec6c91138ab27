"""Grounding: which of an image's detected boxes an expression refers to."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.config.data import DATASET_SPLITS
from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.files import write_json
from vlrepro.metrics.grounding import CORNERS, ENOUGH, accuracy, overlap
from vlrepro.models.vilbert import Vilbert, as_regions
from vlrepro.nn.bert import as_text
from vlrepro.nn.inputs import Images
from vlrepro.tasks.pairs import Pairs
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.training.run import fit
from vlrepro.training.task import Mean, Task, predicted
from vlrepro.vilbert.start import begin


class GroundingBatch(NamedTuple):
    tokens: Tensor  # (B, T)
    images: Images
    boxes: Tensor  # (B, 4) the true ones


class Expressions(Pairs):
    def __init__(self, table: pd.DataFrame, card: Card, bank: FeatureBank) -> None:
        super().__init__(table, table.expression.tolist(), card, bank)
        self.boxes = self.held(table[CORNERS].to_numpy("float32"))

    def batch(self, rows: Tensor) -> GroundingBatch:
        images = self.bank.gather(self.images[rows])
        return GroundingBatch(self.tokens[rows], images, self.boxes[rows])


def logits(model: nn.Module, batch: GroundingBatch) -> Tensor:
    assert isinstance(model, Vilbert)
    _, v = model.join(model.read(as_text(batch.tokens)), model.see(as_regions(batch.images)))
    return model.locate(model.dropout(v[:, 1:])).squeeze(-1).float()  # (B, R)


def predict(model: nn.Module, split: Expressions, batch_size: int) -> pd.DataFrame:
    def best_box(batch: GroundingBatch) -> Tensor:
        best = logits(model, batch).masked_fill(~batch.images.mask, -torch.inf).argmax(-1)
        return batch.images.boxes.take_along_dim(best[:, None, None], 1)[:, 0]

    boxes = predicted(model, split, batch_size, best_box)
    return pd.DataFrame(boxes.numpy(), split.table.sent_id, CORNERS).reset_index()


class Grounding(Task[GroundingBatch]):
    def __init__(self, train: Expressions, val: Expressions, batch_size: int) -> None:
        self.train, self.val, self.batch_size = train, val, batch_size

    def loss(self, model: nn.Module, batch: GroundingBatch) -> Mean:
        """Binary cross-entropy on each box's IoU, which counts as 0 unless it is enough."""
        ious = overlap(batch.images.boxes, batch.boxes[:, None])  # (B, R)
        summed = F.binary_cross_entropy_with_logits(
            logits(model, batch),
            ious * (ious >= ENOUGH),
            batch.images.mask.float(),
            reduction="sum",
        )
        return Mean(summed, len(ious))

    def validate(self, model: nn.Module) -> dict[str, float]:
        return {"accuracy": accuracy(predict(model, self.val, self.batch_size), self.val.table)}


def train(
    out: Path,
    tables: Path,
    training: Training,
    seed: int,
    label: str,
    machine: Machine,
    **start: Any,
) -> None:
    network, card, bank = begin("grounding", seed, machine, **start)
    train, val, *tests = (
        Expressions(pd.read_parquet(tables / f"{split}.parquet"), card, bank)
        for split in DATASET_SPLITS["refcoco"]
    )
    task = Grounding(train, val, training.batch_size)
    facts = {"scored_examples": sum(map(len, (val, *tests)))}
    fit(out, network, task, training, seed, label, machine, facts)
    save_checkpoint(out, network, card)
    predictions = pd.concat(predict(network, one, training.batch_size) for one in (val, *tests))
    write_json(out / "predictions.json", predictions.to_dict("records"))
