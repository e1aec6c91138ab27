"""The report's figures."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from vlrepro.report.results import METRICS, Result

Curve = Sequence[Mapping[str, float]]
LINES = ("-", "--", ":", "-.")
COLOURS = 10  # in matplotlib's cycle


def curves_figure(curves: Mapping[str, Curve], metric: str) -> Figure:
    figure = Figure(figsize=(10, 3), layout="constrained")
    loss, score = figure.subplots(1, 2)
    for number, (name, curve) in enumerate(curves.items()):
        style = LINES[number // COLOURS % len(LINES)]
        for axes, key, marker in ((loss, "loss", ""), (score, f"val/{metric}", ".")):
            points = [(point["step"], point[key]) for point in curve if key in point]
            steps, values = [step for step, _ in points], [value for _, value in points]
            axes.plot(steps, values, linestyle=style, marker=marker, label=name)
    losses = (point["loss"] for curve in curves.values() for point in curve)
    positive = min(losses) > 0  # SCST's are not
    loss.set(
        xlabel="Step", ylabel="Training loss per batch", yscale="log" if positive else "linear"
    )
    score.set(xlabel="Step", ylabel=f"Val {metric}")
    figure.legend(handles=loss.get_lines(), loc="outside right upper", fontsize="small")
    return figure


def depth_figure(sweep: Mapping[int, Result | None]) -> Figure:
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, (metric, heading) in zip(figure.subplots(1, 4), METRICS.items(), strict=True):
        ran = {n: result for n, result in sweep.items() if result and result.values(metric)}
        means = [result.mean(metric) for result in ran.values()]
        spreads = [result.spread(metric) or 0 for result in ran.values()]
        axes.errorbar(list(ran), means, spreads if any(spreads) else None, marker="o", capsize=3)
        axes.set(title=heading, xlabel="Layers", xticks=list(sweep), xlim=(0, max(sweep) + 1))
    figure.supylabel("Val accuracy", fontsize="medium")
    return figure


def routing_figure(weights: Mapping[str, Any], spans: Sequence[str]) -> Figure:
    """`weights` has each layer's (questions, spans)."""
    figure = Figure(figsize=(10, 3), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(spans)
    for number, span in enumerate(spans):
        each = [layer[:, number] for layer in weights.values()]
        places = [place + (number + 0.5) * width - 0.4 for place in range(len(each))]
        means, spreads = [one.mean() for one in each], [one.std() for one in each]
        axes.bar(places, means, width, yerr=spreads, label=span, error_kw={"linewidth": 0.8})
    axes.set_xticks(range(len(weights)), [name.replace(" ", "\n") for name in weights], fontsize=8)
    axes.set(ylabel=f"λ, mean ± SD of {len(each[0])} questions", ylim=(0, 1))
    figure.legend(title="Span", loc="outside right upper", fontsize="small")
    return figure
