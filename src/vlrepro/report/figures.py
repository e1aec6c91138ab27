"""The report's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from vlrepro.report.results import METRICS, Result

Curve = Sequence[Mapping[str, float]]
SMALL: dict[str, Any] = {"fontsize": 8, "parse_math": False}  # users' text may hold dollar signs
LINES = ("-", "--", ":", "-.")
COLOURS = 10  # in matplotlib's cycle


def curves_figure(curves: Mapping[str, Curve], metric: str) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    loss, score = figure.subplots(1, 2)
    for number, (name, curve) in enumerate(curves.items()):
        style = LINES[number // COLOURS % len(LINES)]
        for axes, key, marker in ((loss, "loss", ""), (score, f"val/{metric}", ".")):
            points = [(point["step"], point[key]) for point in curve if key in point]
            steps, values = [step for step, _ in points], [value for _, value in points]
            axes.plot(steps, values, linestyle=style, marker=marker, label=name)
    positive = all(
        point["loss"] > 0 for curve in curves.values() for point in curve
    )  # SCST's is not
    loss.set(
        xlabel="Step", ylabel="Training loss per batch", yscale="log" if positive else "linear"
    )
    score.set(xlabel="Step", ylabel=f"Val {metric}")
    figure.legend(handles=loss.get_lines(), loc="outside right upper", fontsize="small")
    return figure


def depth_figure(sweep: Mapping[int, Result | None], title: str) -> Figure:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, (metric, heading) in zip(figure.subplots(1, 4), METRICS.items(), strict=True):
        ran = {n: result for n, result in sweep.items() if result and result.values(metric)}
        means = [result.mean(metric) for result in ran.values()]
        spreads = [result.spread(metric) or 0 for result in ran.values()]
        axes.errorbar(list(ran), means, spreads if any(spreads) else None, marker="o", capsize=3)
        axes.set(title=heading, xlabel="Layers", xticks=list(sweep), xlim=(0, max(sweep) + 1))
    figure.supylabel("Val accuracy", fontsize="medium")
    figure.suptitle(title, fontsize="medium")
    return figure
