"""The tables of VQA results: every experiment, then those of the VL-CMFNet paper."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from vlrepro.config.features import (
    BackboneGrid,
    DetectedRegions,
    Features,
    SeededGrid,
    SeededRegions,
)
from vlrepro.config.models import VlCmfNetConfig
from vlrepro.report import published
from vlrepro.report.results import METRICS, Result, find_variant
from vlrepro.report.table import Table

NOT_RUN = "not run"
HOW_TO_RUN = "Set ablations: true in params.yaml to fill the rows that were not run."


class Ablation(NamedTuple):
    title: str
    without_label: str
    without: dict[str, Any]
    with_label: str
    with_: dict[str, Any]


ABLATIONS = {
    "dsa": Ablation(
        "Dynamic self-attention in the vision encoder", "SA", {"dsa": False}, "DSA", {"dsa": True}
    ),
    "gates": Ablation(
        "The gates α and β", "Without gates", {"gates": False}, "With gates", {"gates": True}
    ),
    "aggregation": Ablation(
        "The aggregation module", "Without", {"aggregation_layers": 0}, "With", {}
    ),
}


def all_tables(results: Sequence[Result]) -> list[Table]:
    tables = [experiments(results)]
    if base := headline_result(results, "vl-cmfnet"):
        tables += [comparison(results), *(ablation(results, base, name) for name in ABLATIONS)]
        tables.append(depth(results, base))
    return tables


def headline_result(results: Sequence[Result], paper: str) -> Result | None:
    """The paper's first experiment in params.yaml on the kind of features that it published."""
    return next((r for r in results if r.run.paper == paper and published.publication_of(r)), None)


def experiments(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        value, gap, differing = published.published_value(result, "accuracy"), "", []
        if publication := published.publication_of(result):
            differing = published.differences(result, publication)
        if value is not None and not differing and (mean := result.mean("accuracy")) is not None:
            gap = f"{mean - value:+.2f}"
        verdict = f"differs in {', '.join(differing)}" if differing else gap
        described = [result.run.experiment, describe(result.run.features)]
        rows.append([*described, *_scores(result), _figure(value), verdict])
    train, val = results[0].examples
    header = ["Experiment", "Features", *METRICS.values(), "n", "Published", "Against the paper"]
    note = (
        f"Trained on {train:,} questions and scored on {val:,}, with the last epoch's weights. "
        "Cells are the mean ± sample SD over n seeds. VL-CMFNet is rebuilt from its paper's text."
    )
    if results[0].run.text.answers_from == "train+val":
        note += " The list of answers is drawn from train and val, as in the papers."
    if any(isinstance(result.run.features, DetectedRegions) for result in results):
        note += " A detector trained on COCO 2017 has seen the boxes of most val images."
    return Table("vqa-val", "VQA accuracy on val", header, rows, note)


def comparison(results: Sequence[Result]) -> Table:
    rows = []
    for model, figures in published.TEST_SERVER.items():
        result = headline_result(results, model.lower())
        rows.append([model, *map(_figure, figures), result.cell("accuracy") if result else ""])
    header = [
        "Model",
        "Published test-dev",
        "Published test-std",
        f"Val at {results[0].run.scale} scale",
    ]
    note = (
        "The published and the measured columns are of different splits and cannot be compared: "
        "test scores come from VQA's server. Unverified published figures are blank."
    )
    return Table("vl-cmfnet-comparison", "VL-CMFNet beside other models", header, rows, note)


def ablation(results: Sequence[Result], base: Result, name: str) -> Table:
    part = ABLATIONS[name]
    without, with_ = (find_variant(results, base, **c) for c in (part.without, part.with_))
    if with_ is without:  # the headline experiment itself lacks the part
        with_ = None
    gains = [_gain(without, with_, metric) for metric in METRICS]
    rows = [
        [part.without_label, *_scores(without)],
        [part.with_label, *_scores(with_)],
        ["Gain", *gains, ""],
        ["Published gain", *(_figure(published.GAINS[name].get(m), "+") for m in METRICS), ""],
    ]
    note = _caveat(base) + ("" if without and with_ else f" {HOW_TO_RUN}")
    header = ["VL-CMFNet on val", *METRICS.values(), "n"]
    return Table(f"vl-cmfnet-{name}", part.title, header, rows, note)


def depth_sweep(results: Sequence[Result], base: Result) -> dict[int, Result | None]:
    """The paper's depths, and any other at which all three stacks were trained alike."""
    models = (r.run.model for r in results)
    trained = {model.fusion_layers for model in models if isinstance(model, VlCmfNetConfig)}
    sweep = {
        n: find_variant(results, base, language_layers=n, vision_layers=n, fusion_layers=n)
        for n in sorted({*published.DEPTHS, *trained})
    }
    return {n: result for n, result in sweep.items() if result or n in published.DEPTHS}


def depth(results: Sequence[Result], base: Result) -> Table:
    sweep = depth_sweep(results, base)
    rows = [[str(layers), *_scores(result)] for layers, result in sweep.items()]
    note = f"The paper finds {published.BEST_DEPTH} layers best. {_caveat(base)}"
    note += "" if all(sweep.values()) else f" {HOW_TO_RUN}"
    header = ["Layers in each stack", *METRICS.values(), "n"]
    return Table("vl-cmfnet-depth", "VL-CMFNet's depth", header, rows, note)


def describe(features: Features | None) -> str:
    match features:
        case DetectedRegions():
            return f"{features.regions} regions, {features.model}"
        case BackboneGrid():
            return f"{features.cells}×{features.cells} grid, {features.model}"
        case SeededRegions():
            return "annotated boxes, random filters"
        case SeededGrid():
            return f"{features.cells}×{features.cells} grid, random filters"
    return "none"


def _scores(result: Result | None) -> list[str]:
    if not result:
        return [NOT_RUN, *[""] * (len(METRICS) - 1), "0"]
    return [*map(result.cell, METRICS), str(len(result.seeds))]


def _gain(without: Result | None, with_: Result | None, metric: str) -> str:
    before, after = (result.mean(metric) if result else None for result in (without, with_))
    return "" if before is None or after is None else f"{after - before:+.2f}"


def _figure(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}.2f}"


def _caveat(base: Result) -> str:
    differing = published.differences(base, published.PUBLICATIONS["vl-cmfnet"])
    return f"These runs differ from the paper's in {', '.join(differing)}." if differing else ""
