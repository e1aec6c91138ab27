"""The tables of the VL-CMFNet paper."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from vlrepro.config.models import VlCmfNetConfig
from vlrepro.report import published
from vlrepro.report.notes import HOW_TO_RUN, NOT_RUN, caveat, figure
from vlrepro.report.results import METRICS, Result, find_variant, traced
from vlrepro.report.server_tables import server_cell
from vlrepro.report.table import Table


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
    if not (base := headline_result(results, "vl-cmfnet")):
        return []
    ablations = (ablation(results, base, name) for name in ABLATIONS)
    return [comparison(results), *ablations, depth(results, base)]


def headline_result(results: Sequence[Result], paper: str) -> Result | None:
    """The paper's first experiment in params.yaml on the kind of features that it published."""
    on_val = (result for result in results if result.run.task == "vqa" and result.run.headline)
    return next((r for r in on_val if r.run.paper == paper and published.publication_of(r)), None)


def comparison(results: Sequence[Result]) -> Table:
    rows = []
    for model, figures in published.TEST_SERVER.items():
        result = headline_result(results, model.lower())
        tested = result and find_variant(results, result, "vqa-test")
        server = [server_cell(tested, f"{split}/accuracy") for split in ("test-dev", "test-std")]
        ours = [*server, result.cell("accuracy")] if result else [""] * 3
        rows.append([model, *map(figure, figures), *ours])
    header = [
        "Model",
        "Published test-dev",
        "Published test-std",
        "Test-dev",
        "Test-std",
        f"Val at {results[0].run.scale} scale",
    ]
    note = (
        "Test scores come from VQA's server, and cannot be compared with val. "
        "Unverified published figures are blank."
    )
    return Table("vl-cmfnet-comparison", "VL-CMFNet beside other models", header, rows, note)


def ablated(
    results: Sequence[Result], base: Result, name: str
) -> tuple[Result | None, Result | None]:
    """Without the part, and with it; unless the headline experiment itself lacks it."""
    part = ABLATIONS[name]
    without, with_ = (find_variant(results, base, **c) for c in (part.without, part.with_))
    return without, None if with_ is without else with_


def ablation(results: Sequence[Result], base: Result, name: str) -> Table:
    part, (without, with_) = ABLATIONS[name], ablated(results, base, name)
    gains = [_gain(without, with_, metric) for metric in METRICS]
    rows = [
        [part.without_label, *_scores(without)],
        [part.with_label, *_scores(with_)],
        ["Gain", *gains, ""],
        ["Published gain", *(figure(published.GAINS[name].get(m), "+") for m in METRICS), ""],
    ]
    note = caveat(base) + ("" if without and with_ else f" {HOW_TO_RUN}")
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
    note = f"The paper finds {published.BEST_DEPTH} layers best. {caveat(base)}"
    note += "" if all(sweep.values()) else f" {HOW_TO_RUN}"
    header = ["Layers in each stack", *METRICS.values(), "n"]
    return Table("vl-cmfnet-depth", "VL-CMFNet's depth", header, rows, note)


def _scores(result: Result | None) -> list[str]:
    if not result:
        return [NOT_RUN, *[""] * (len(METRICS) - 1), "0"]
    return [*map(result.cell, METRICS), result.count]


def _gain(without: Result | None, with_: Result | None, metric: str) -> str:
    if not (without and with_):
        return ""
    before, after = without.mean(metric), with_.mean(metric)
    return (
        "" if before is None or after is None else traced(f"{after - before:+.2f}", without, with_)
    )
