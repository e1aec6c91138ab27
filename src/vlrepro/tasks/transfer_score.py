"""The jobs that score ViLBERT's runs. Each also says what guessing would score, as `chance/…`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vlrepro.config.data import DATASET_SPLITS
from vlrepro.features.store import FeatureStore
from vlrepro.files import read_json, write_json
from vlrepro.metrics import grounding, retrieval, vcr
from vlrepro.tasks.examples import write_examples
from vlrepro.tasks.submission import entered


def score_pretraining(out: Path, measured: Path) -> None:
    _write(out, read_json(measured, dict[str, float]), {})


def score_vcr(
    out: Path,
    predictions: Path,
    tables: Path,
    submission: Path | None = None,
    entries: Path | None = None,
) -> None:
    given, truth = _read(predictions), pd.read_parquet(tables / "val.parquet")
    scores = vcr.accuracies(given, truth)
    write_examples(out, truth, text=truth.question, value=100.0 * vcr.right(given, truth)["q_ar"])
    _write(out, scores | (entered(submission, entries) if submission else {}), vcr.CHANCE)


def score_grounding(out: Path, predictions: Path, tables: Path, shards: Sequence[Path]) -> None:
    """Chance picks any detected box. The ceiling picks a right one wherever there is one."""
    given, store, scores, chance = _read(predictions), FeatureStore(shards), {}, {}
    for split in DATASET_SPLITS["refcoco"][1:]:
        truth = pd.read_parquet(tables / f"{split}.parquet")
        images = store.locate(truth.image_id)
        counts, places = store.counts[images, None], np.arange(store.counts.max())
        boxes = store.take("boxes", store.first_rows[images, None] + places % counts)
        ious = grounding.overlap(boxes, truth[grounding.CORNERS].to_numpy()[:, None])
        right = (ious >= grounding.ENOUGH) & (places < counts)
        name = "accuracy" if split == "val" else f"{split}/accuracy"
        said, hits = grounding.chosen(given, truth)
        scores[name] = 100 * hits.mean()
        if split == "val":
            corners = {"said": said.tolist(), "truth": truth[grounding.CORNERS].to_numpy().tolist()}
            write_examples(out, truth, text=truth.expression, value=100.0 * hits, **corners)
        scores[f"ceiling/{name}"] = 100 * right.any(1).mean()
        chance[name] = 100 * (right / counts).sum(1).mean()
    _write(out, scores, chance)


def score_retrieval(out: Path, predictions: Path) -> None:
    given = _read(predictions)
    chance = retrieval.chance(given.image_id.nunique())
    _write(out, retrieval.recalls(given["rank"].to_numpy()), chance)
    first = 100.0 * (given["rank"] == 1)
    write_examples(out, given, text=given.caption, said=given.best, rank=given["rank"], value=first)


def _read(predictions: Path) -> pd.DataFrame:
    return pd.DataFrame(read_json(predictions, list[dict[str, Any]]))


def _write(out: Path, scores: Mapping[str, float], chance: Mapping[str, float]) -> None:
    both = {**scores, **{f"chance/{name}": value for name, value in chance.items()}}
    write_json(out / "metrics.json", {k: round(float(v), 4) for k, v in both.items()})
