"""Measured numbers, grouped by experiment."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vlrepro.config.runs import Run
from vlrepro.report.table import Traced
from vlrepro.tasks import examples

# The metric's name in results.csv, and its column's heading.
METRICS = {
    "accuracy": "Overall",
    "accuracy_yes_no": "Yes/no",
    "accuracy_number": "Number",
    "accuracy_other": "Other",
}
VQA_METRICS = METRICS | {"accuracy_relational": "Relational"}  # which the papers do not have
CAPTION_METRICS = {
    **{f"bleu_{order}": f"BLEU-{order}" for order in range(1, 5)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "spice": "SPICE",
    "bad_endings": "Bad endings",
}
RECALLS = {f"r@{k}": f"R@{k}" for k in (1, 5, 10)}
# A metric of another split than the task's usual one has that split before it.
TRANSFER_METRICS = {
    "vcr": {"q_a": "Q→A", "qa_r": "QA→R", "q_ar": "Q→AR"},
    "grounding": {"accuracy": "val", "testA/accuracy": "testA", "testB/accuracy": "testB"},
    "retrieval": RECALLS,
    "zero-shot-retrieval": RECALLS,
}
SERVER_METRICS = {
    **{
        f"{split}/{name}": split.capitalize() if name == "accuracy" else heading
        for split in ("test-dev", "test-std")
        for name, heading in METRICS.items()
    },
    **{f"test/{name}": f"Test {heading}" for name, heading in TRANSFER_METRICS["vcr"].items()},
}
ALL_METRICS = {
    name: heading
    for metrics in (VQA_METRICS, CAPTION_METRICS, *TRANSFER_METRICS.values(), SERVER_METRICS)
    for name, heading in metrics.items()
}
# Each task's metric in examples.parquet, by which experiments are compared.
MAIN_METRICS = {
    **dict.fromkeys(("vqa", "vqa-cp", "grounding"), ("accuracy", "accuracy")),
    **dict.fromkeys(("retrieval", "zero-shot-retrieval"), ("r@1", "R@1")),
    "captioning": ("cider", "CIDEr"),
    "vcr": ("q_ar", "Q→AR"),
}


class Measured(NamedTuple):
    """One run, as MLflow has it."""

    run: Run
    run_id: str
    metrics: dict[str, float]
    tags: dict[str, str]
    trained: Path = Path()  # its job's folder
    scored: Path = Path()


@dataclass(eq=False)
class Result:
    """One experiment, over its seeds."""

    seeds: list[Measured]
    planned: int = 0  # seeds

    @property
    def run(self) -> Run:
        return self.seeds[0].run

    @property
    def examples(self) -> tuple[int, int]:
        tags = self.seeds[0].tags
        return int(tags["train_examples"]), int(tags["scored_examples"])

    def values(self, metric: str) -> list[float]:
        return [seed.metrics[metric] for seed in self.seeds if metric in seed.metrics]

    def mean(self, metric: str) -> float | None:
        return statistics.fmean(values) if (values := self.values(metric)) else None

    def spread(self, metric: str) -> float | None:
        """The sample standard deviation, which one seed does not have."""
        return statistics.stdev(values) if len(values := self.values(metric)) > 1 else None

    def cell(self, metric: str) -> str:
        """Empty if it was not computed, as when val has no question of this type."""
        return self.summary(self.values(metric))

    def summary(self, values: Sequence[float]) -> str:
        if not values:
            return ""
        text = f"{statistics.fmean(values):.2f}"
        text += f" ± {statistics.stdev(values):.2f}" if values[1:] else ""
        text += f" ({len(values)} of {self.planned} seeds)" if len(values) < self.planned else ""
        return traced(text, self)

    @property
    def count(self) -> str:
        have = len(self.seeds)
        return f"{have} of {self.planned}" if have < self.planned else str(have)

    def is_scored_as(self, other: "Result") -> bool:
        return (self.run.task, self.run.dataset) == (other.run.task, other.run.dataset)

    def scored(self, columns: list[str] | None = None, seed: int = 0) -> pd.DataFrame:
        """The examples, as the seed in this place fared on them."""
        return pd.read_parquet(self.seeds[seed].scored / examples.FILE, columns=columns)

    def each_value(self) -> Any:
        """(seeds, examples)."""
        return np.stack([self.scored(["value"], n).value for n in range(len(self.seeds))])


def traced(text: str, *results: Result) -> Traced:
    cell = Traced(text)
    cell.experiments = tuple(result.run.experiment for result in results)
    return cell


def by_experiment(measured: Sequence[Measured], planned: int = 0) -> list[Result]:
    """A run that follows a pre-training is told what that one knows of its corpus."""
    results: dict[str, Result] = {}
    for one in measured:
        if one.run.corpus and (earlier := results.get(str(one.run.family))):
            one.tags.update(
                {k: v for k, v in earlier.seeds[0].tags.items() if k.startswith("corpus.")}
            )
        results.setdefault(one.run.experiment, Result([], planned)).seeds.append(one)
    return list(results.values())


def find_variant(
    results: Sequence[Result], base: Result, task: str = "vqa", **changes: Any
) -> Result | None:
    """The single model on `task` that differs from `base` in just these settings of its model.

    Rows are found by settings and never by name, so a row is always what its label says.
    """
    wanted = (task, base.run.model.model_copy(update=changes), base.run.training, base.run.features)
    for result in results:
        run = result.run
        # A run for the test server is meant to train on more.
        recipe = task == "vqa-test" or (run.train_on, run.earlier) == (
            base.run.train_on,
            base.run.earlier,
        )
        if (
            recipe
            and not run.ensemble
            and (run.task, run.model, run.training, run.features) == wanted
        ):
            return result
    return None
