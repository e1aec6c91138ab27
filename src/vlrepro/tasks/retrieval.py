"""Finding a caption's image: fine-tuning against hard negatives, and ranking a whole gallery."""

import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.files import write_json
from vlrepro.metrics.retrieval import ranks
from vlrepro.models.vilbert import Regions, Vilbert, as_regions
from vlrepro.nn.bert import as_text
from vlrepro.nn.inputs import PADDING, Images
from vlrepro.progress import Progress
from vlrepro.tasks.pairs import Captioned
from vlrepro.training import record, together
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.training.run import circumstances, fit
from vlrepro.training.task import Mean, Task, moved, predicted
from vlrepro.vilbert.start import begin

# The four options: the true pair; a random caption; a random image; and a hard image.
CAPTION_OF_OPTION, IMAGE_OF_OPTION = (0, 1, 0, 0), (0, 0, 1, 2)
PAIRS_AT_ONCE = {"cpu": 128, "cuda": 1024}  # a CPU is fastest while its cache holds them
IMAGES_AT_ONCE = 128
IMAGES_NAMED = 3  # for each caption, in predictions.json


class RetrievalBatch(NamedTuple):
    tokens: Tensor  # (2 · B, T)
    images: Images  # (3 · B, …)


class Gallery(Captioned):
    def __init__(self, table: pd.DataFrame, card: Card, bank: FeatureBank) -> None:
        captions = table[["image_id", "raw"]].explode("raw").rename(columns={"raw": "caption"})
        super().__init__(captions, card, bank)
        self.numbers = self.held(bank.store.locate(self.gallery))

    def regions(self, device: torch.device) -> Iterator[Regions]:
        for numbers in self.numbers.split(IMAGES_AT_ONCE):
            yield as_regions(moved(self.bank.gather(numbers), device))


class Options(Gallery):
    def __init__(self, *data: Any, neighbours: int, device: torch.device) -> None:
        super().__init__(*data)
        means = torch.cat([regions.features[:, 0].clone() for regions in self.regions(device)])
        self.nearest = nearest(means, min(neighbours, len(means) - 1)).cpu().numpy()

    def draw(self, *seed: int) -> None:
        random = np.random.default_rng(seed)
        hard = self.nearest[self.owners, random.integers(self.nearest.shape[1], size=len(self))]
        self.other_captions = self.strangers(random)
        self.shown = torch.stack(
            [self.images, self.images[self.strangers(random)], self.numbers[self.held(hard)]]
        )

    def batch(self, rows: Tensor) -> RetrievalBatch:
        tokens = self.tokens[torch.cat([rows, self.other_captions[rows]])]
        return RetrievalBatch(tokens, self.bank.gather(self.shown[:, rows].flatten()))


def nearest(points: Tensor, count: int) -> Tensor:
    """(N, count): the other points that are closest to each."""
    found = []
    for start in range(0, len(points), IMAGES_AT_ONCE):
        distances = torch.cdist(points[start : start + IMAGES_AT_ONCE], points)
        distances.diagonal(start).fill_(torch.inf)
        found.append(distances.topk(count, largest=False).indices)
    return torch.cat(found)


def logits(model: nn.Module, batch: RetrievalBatch) -> Tensor:
    """(B, 4). Each caption and each image is embedded once, however many options have it."""
    assert isinstance(model, Vilbert)
    t, v = model.read(as_text(batch.tokens)), model.see(as_regions(batch.images))
    count = len(batch.tokens) // 2
    rows = torch.arange(count, device=batch.tokens.device)
    captions, images = (
        torch.cat([rows + count * part for part in parts])
        for parts in (CAPTION_OF_OPTION, IMAGE_OF_OPTION)
    )
    return model.match(t.take(captions), v.take(images)).view(-1, count).T


class Retrieval(Task[RetrievalBatch]):
    train: Options

    def __init__(self, train: Options, val: Options, seed: int, batch_size: int) -> None:
        self.train, self.val, self.seed, self.batch_size = train, val, seed, batch_size
        val.draw(0)

    def begin(self, epoch: int) -> None:
        self.train.draw(self.seed, epoch, 1)

    def loss(self, model: nn.Module, batch: RetrievalBatch) -> Mean:
        scores = logits(model, batch)
        return Mean(-F.log_softmax(scores, -1)[:, 0].sum(), len(scores))

    def validate(self, model: nn.Module) -> dict[str, float]:
        """Among four fixed options: ranking val's whole gallery would cost more than the epoch."""
        scores = predicted(model, self.val, self.batch_size, lambda batch: logits(model, batch))
        return {"accuracy": 100 * (scores[:, 0] > scores[:, 1:].amax(1)).float().mean().item()}


@torch.inference_mode()
def score_gallery(model: Vilbert, split: Gallery) -> Tensor:
    """(captions, images), in float32. Each caption is read once, and each image seen once."""
    device = next(model.parameters()).device
    seen = [model.see(regions) for regions in split.regions(device)]
    progress = Progress("ranking", len(split), "captions")
    # Captions of like length go together, so that little of the work is on padding.
    lengths = (split.tokens != PADDING).sum(1).cpu()
    order, scores = lengths.argsort(stable=True), []
    chunks = order.split(max(1, PAIRS_AT_ONCE[device.type] // len(seen[0].mask)))
    for rows in together.my_turns(chunks):
        t = model.read(as_text(split.tokens[rows, : int(lengths[rows].max())].to(device)))
        blocks = []
        for v in seen:
            pairs = torch.arange(len(rows) * len(v.mask), device=device)
            matched = model.match(t.take(pairs // len(v.mask)), v.take(pairs % len(v.mask)))
            blocks.append(matched.view(len(rows), -1))
        scores.append(torch.cat(blocks, 1))
        progress.advance(len(rows) * together.processes())
    return together.joined(scores)[order.argsort()]


def write_ranks(out: Path, model: Vilbert, test: Gallery) -> None:
    scores = score_gallery(model.eval(), test)
    best = scores.topk(min(IMAGES_NAMED, len(test.gallery))).indices.numpy()
    found = test.table.assign(
        rank=ranks(scores.numpy(), test.owners), best=test.gallery[best].tolist()
    )
    write_json(out / "predictions.json", found.to_dict("records"))


def _facts(test: Gallery) -> dict[str, str | int]:
    return {"scored_examples": len(test), "gallery": len(test.gallery)}


def train(
    out: Path,
    tables: Path,
    training: Training,
    neighbours: int,
    seed: int,
    label: str,
    machine: Machine,
    **start: Any,
) -> None:
    network, card, bank = begin("retrieval", seed, machine, **start)
    device = next(network.parameters()).device
    train, val = (
        Options(
            pd.read_parquet(tables / f"{split}.parquet"),
            card,
            bank,
            neighbours=neighbours,
            device=device,
        )
        for split in ("train", "val")
    )
    test = Gallery(pd.read_parquet(tables / "test.parquet"), card, bank)
    task = Retrieval(train, val, seed, training.batch_size)
    fit(out, network, task, training, seed, label, machine, _facts(test))
    save_checkpoint(out, network, card)
    write_ranks(out, network, test)


def zero_shot(out: Path, tables: Path, machine: Machine, **start: Any) -> None:
    """Rank by the pre-trained alignment head, with no further training."""
    started = time.time()
    network, card, bank = begin("zero-shot-retrieval", 0, machine, **start)
    test = Gallery(pd.read_parquet(tables / "test.parquet"), card, bank)
    write_ranks(out, network, test)
    facts = circumstances(network, machine) | _facts(test) | {"train_examples": 0}
    write_json(
        out / record.FILE, record.RunRecord(uid=uuid.uuid4().hex, started=started, facts=facts)
    )
