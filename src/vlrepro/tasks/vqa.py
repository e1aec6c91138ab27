"""Visual question answering as classification over a list of answers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from vlrepro.features.bank import FeatureBank
from vlrepro.files import write_json
from vlrepro.metrics.vqa import headline, references, score
from vlrepro.nn.inputs import Images, Trees, trimmed
from vlrepro.nn.speed import widened
from vlrepro.text.answers import soft_targets
from vlrepro.text.trees import encode_trees
from vlrepro.text.words import encode
from vlrepro.training.checkpoint import Card
from vlrepro.training.task import Mean, Task, batches, predicted


class VqaBatch(NamedTuple):
    words: Tensor  # (B, T)
    images: Images | None
    trees: Trees | None
    answers: Tensor  # (B, K) indices of the answers that the annotators gave
    scores: Tensor  # (B, K)


class Questions:
    """One split, encoded once so that a batch is a few gathers."""

    def __init__(
        self,
        table: pd.DataFrame,
        card: Card,
        bank: FeatureBank | None,
        pieces: NDArray[Any] | None = None,
    ) -> None:
        """`pieces` are the questions as a model with a tokenizer of its own reads them."""
        card.check_features(bank.store if bank else None)
        self.table, self.bank, self.answer_list = table, bank, card.answers
        self.home = bank.home if bank else torch.device("cpu")
        arrays = (
            encode(table, card.words, card.model.max_words) if pieces is None else pieces,
            *soft_targets(table.answers, card.answers, "verbatim" in table),
        )
        self.words, self.answers, self.scores = (torch.from_numpy(a).to(self.home) for a in arrays)
        trees = encode_trees(table, card.labels, card.model.max_words) if card.parser else ()
        self.trees = [torch.from_numpy(part).to(self.home) for part in trees]
        if bank:
            self.images = torch.from_numpy(bank.store.locate(table.image_id)).to(self.home)

    def __len__(self) -> int:
        return len(self.words)

    def batch(self, rows: Tensor) -> VqaBatch:
        images = self.bank.gather(self.images[rows]) if self.bank else None
        words = self.words[rows]
        if self.bank and self.bank.device.type == "cpu":  # a GPU wants one shape
            words = trimmed(words)
        arcs = [part[rows, : words.shape[1]] for part in self.trees]
        trees = Trees(*arcs) if arcs else None
        return VqaBatch(words, images, trees, self.answers[rows], self.scores[rows])

    def answered(self, choices: Tensor) -> dict[int, str]:
        """Each question's id, with the answer that has its index in `choices`."""
        answers = (self.answer_list[index] for index in choices.tolist())
        return dict(zip(self.table.question_id.tolist(), answers, strict=True))


def model_inputs(batch: VqaBatch) -> list[Any]:
    images = batch.images
    if images:  # stored, and moved to the device, in half precision
        images = images._replace(features=widened(images.features))
    return [part for part in (batch.words, images, batch.trees) if part is not None]


def logits(model: nn.Module, batch: VqaBatch) -> Tensor:
    return model(*model_inputs(batch)).float()  # (B, A)


@torch.no_grad()
def all_logits(model: nn.Module, questions: Questions, batch_size: int) -> Iterator[Tensor]:
    """Always in float32: in bfloat16, the size of the batch would flip close answers."""
    device = next(model.parameters()).device
    for batch in batches(questions, torch.arange(len(questions)), batch_size, device):
        yield logits(model, batch)


def predict(model: nn.Module, questions: Questions, batch_size: int) -> dict[int, str]:
    best = predicted(model, questions, batch_size, lambda batch: logits(model, batch).argmax(-1))
    return questions.answered(best)


def write_predictions(folder: Path, predictions: Mapping[int, str]) -> None:
    results = [{"question_id": id_, "answer": answer} for id_, answer in predictions.items()]
    write_json(folder / "predictions.json", results)


def summed_loss(model: nn.Module, batch: VqaBatch) -> Tensor:
    """Binary cross-entropy on soft scores, summed over answers and questions, as MCAN's."""
    scores = logits(model, batch)
    targets = torch.zeros_like(scores).scatter_add_(1, batch.answers, batch.scores)
    return F.binary_cross_entropy_with_logits(scores, targets, reduction="sum")


def read_training(tables: Sequence[Path], answers: Sequence[str]) -> pd.DataFrame:
    """Visual Genome's questions, whose ids are negative, count only if their answer is listed."""
    columns = ["question_id", "image_id", "question", "answers", "multiple_choice_answer"]
    parts = (pd.read_parquet(one).filter([*columns, "verbatim"]) for one in tables)
    table = pd.concat(parts, ignore_index=True)
    return table[(table.question_id >= 0) | table.multiple_choice_answer.isin(answers)]


class VqaTask(Task[VqaBatch]):
    def __init__(self, train: Questions, val: Questions | None, batch_size: int) -> None:
        self.train, self.val, self.batch_size = train, val, batch_size
        self.references = references(val.table) if val else []
        self.predictions: dict[int, str] = {}  # of the latest validation

    def loss(self, model: nn.Module, batch: VqaBatch) -> Tensor | Mean:
        return summed_loss(model, batch)

    def validate(self, model: nn.Module) -> dict[str, float]:
        if not self.val:
            return {}
        self.predictions = predict(model, self.val, self.batch_size)
        return headline(score(self.predictions, self.references))
