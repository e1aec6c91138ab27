"""The job that averages CA-GEN's two models. It trains nothing."""

import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import nn

from vlrepro.config.machine import Machine
from vlrepro.devices import claim, describe
from vlrepro.features.bank import FeatureBank
from vlrepro.features.store import FeatureStore
from vlrepro.files import write_json
from vlrepro.metrics.relational import RELATIONAL
from vlrepro.tasks.vqa import Questions, all_logits, model_inputs, write_predictions
from vlrepro.text.trees import with_parses
from vlrepro.training import record
from vlrepro.training.checkpoint import load_checkpoint
from vlrepro.training.task import batches

EXAMPLES = 3  # for the attention figure


def combine(
    out: Path,
    implicit: Path,
    spatial: Path,
    questions: Path,
    shards: Sequence[Path],
    parses: Sequence[Path],
    weight: float,
    batch_size: int,
    machine: Machine,
) -> None:
    """Answer by weight · P(implicit) + (1 - weight) · P(spatial)."""
    device, started = claim(machine), time.time()
    bank = FeatureBank(FeatureStore(shards), device)
    table = with_parses(pd.read_parquet(questions), parses)
    examples = _examples(table)
    streams, attention = [], {}
    for role, folder in (("implicit", implicit), ("spatial", spatial)):
        model, card = load_checkpoint(folder)
        asked = Questions(table, card, bank)  # the two have one task, and so one answer list
        streams.append(all_logits(model.to(device), asked, batch_size))
        attention[role] = _attention(model, Questions(examples, card, bank), device)
    best = [
        (weight * one.sigmoid() + (1 - weight) * other.sigmoid()).argmax(-1)
        for one, other in zip(*streams, strict=True)
    ]
    write_predictions(out, asked.answered(torch.cat(best)))
    write_json(out / "attention.json", attention)

    one, other = (record.read_record(folder).facts for folder in (implicit, spatial))
    facts = {name: value for name, value in one.items() if name != "training_seed"}
    facts.update(device=describe(device), threads=machine.threads, processes=1, precision="float32")
    facts["parameters"] = int(one["parameters"]) + int(other["parameters"])
    write_json(
        out / record.FILE, record.RunRecord(uid=uuid.uuid4().hex, started=started, facts=facts)
    )


def _examples(table: pd.DataFrame) -> pd.DataFrame:
    """Chosen by the questions alone, never by who answers them well; relational ones first."""
    plain = [not RELATIONAL.search(question) for question in table.question]
    ordered = table.assign(plain=plain).sort_values(["plain", "question_id"])
    return ordered.drop_duplicates("question").drop_duplicates("image_id").head(EXAMPLES)


@torch.no_grad()
def _attention(model: nn.Module, asked: Questions, device: torch.device) -> list[dict[str, Any]]:
    (batch,) = batches(asked, torch.arange(len(asked)), len(asked), device)
    assert batch.images
    seen = model.attend(*model_inputs(batch))  # type: ignore[operator]
    return [
        {
            "image_id": question["image_id"],
            "truth": question.get("multiple_choice_answer", "secret"),
            "answer": asked.answer_list[int(seen.logits[row].argmax())],
            "tokens": list(question["tokens"]),
            "on_words": seen.words[row, : len(question["tokens"])].tolist(),
            "boxes": batch.images.boxes[row, batch.images.mask[row]].tolist(),
            "on_boxes": seen.objects[row, batch.images.mask[row]].tolist(),
        }
        for row, question in enumerate(asked.table.to_dict("records"))
    ]
