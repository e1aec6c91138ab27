"""Visual question answering as classification over a list of answers."""

from typing import NamedTuple

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.errors import InputError
from vlrepro.features.bank import FeatureBank
from vlrepro.metrics.vqa import headline, references, score
from vlrepro.nn.inputs import Images
from vlrepro.text.answers import soft_targets
from vlrepro.text.words import encode
from vlrepro.training.checkpoint import Card
from vlrepro.training.task import batches


class VqaBatch(NamedTuple):
    words: Tensor  # (B, T)
    images: Images | None
    answers: Tensor  # (B, K) indices of the answers that the annotators gave
    scores: Tensor  # (B, K)


class Questions:
    """One split, encoded once so that a batch is a few gathers."""

    def __init__(self, table: pd.DataFrame, card: Card, bank: FeatureBank | None) -> None:
        if (offered := bank and bank.store.identity) != card.features:
            raise InputError(
                f"the model takes features from {card.features}, not from {offered}. "
                "Extract them with the model's own extractor."
            )
        self.table, self.bank, self.answer_list = table, bank, card.answers
        self.home = bank.home if bank else torch.device("cpu")
        arrays = (
            encode(table.question, card.words, card.model.max_words),
            *soft_targets(table.answers, card.answers),
        )
        self.words, self.answers, self.scores = (torch.from_numpy(a).to(self.home) for a in arrays)
        if bank:
            self.images = torch.from_numpy(bank.store.locate(table.image_id)).to(self.home)

    def __len__(self) -> int:
        return len(self.words)

    def batch(self, rows: Tensor) -> VqaBatch:
        images = self.bank.gather(self.images[rows]) if self.bank else None
        return VqaBatch(self.words[rows], images, self.answers[rows], self.scores[rows])


def logits(model: nn.Module, batch: VqaBatch) -> Tensor:
    images = batch.images
    if images:  # stored, and moved to the device, in half precision
        images = images._replace(features=images.features.float())
    return model(batch.words, images).float()  # (B, A)


@torch.no_grad()
def predict(model: nn.Module, questions: Questions, batch_size: int) -> dict[int, str]:
    """Always in float32: in bfloat16, the size of the batch would flip close answers."""
    device = next(model.parameters()).device
    in_order = batches(questions, torch.arange(len(questions)), batch_size, device)
    best = torch.cat([logits(model, batch).argmax(-1) for batch in in_order]).tolist()
    answers = (questions.answer_list[index] for index in best)
    return dict(zip(questions.table.question_id.tolist(), answers, strict=True))


class VqaTask:
    def __init__(self, train: Questions, val: Questions, batch_size: int) -> None:
        self.train, self.val, self.batch_size = train, val, batch_size
        self.references = references(val.table)
        self.predictions: dict[int, str] = {}  # of the latest validation

    def loss(self, model: nn.Module, batch: VqaBatch) -> Tensor:
        """Binary cross-entropy on soft scores, summed over answers and questions, as MCAN's."""
        predicted = logits(model, batch)
        targets = torch.zeros_like(predicted).scatter_add_(1, batch.answers, batch.scores)
        return F.binary_cross_entropy_with_logits(predicted, targets, reduction="sum")

    def validate(self, model: nn.Module) -> dict[str, float]:
        self.predictions = predict(model, self.val, self.batch_size)
        return headline(score(self.predictions, self.references))
