"""CA-GEN's figure: the three most attended boxes and words, in red, green and blue."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from vlrepro.files import read_json
from vlrepro.report.album import Album
from vlrepro.report.figures import SMALL
from vlrepro.report.published import RECONSTRUCTED

COLOURS = ("#e02020", "#12a030", "#2060ff")

Seen = dict[str, Any]  # one example, as the ensemble's job wrote it


def attention_figure(folders: Mapping[str, Path], album: Album, setting: str) -> Figure:
    """A row per example, and a column per graph and ensemble."""
    held = {k: read_json(v / "attention.json", dict[str, list[Seen]]) for k, v in folders.items()}
    columns = {
        f"{graph.title()}, {label}": by_graph[graph]
        for graph in ("implicit", "spatial")
        for label, by_graph in held.items()
    }
    rows = len(next(iter(columns.values())))
    figure = Figure(figsize=(2.7 * len(columns), 3.8 * rows + 0.7), layout="constrained")
    # Under each picture is an empty plot for its words.
    grid = figure.subplots(2 * rows, len(columns), squeeze=False, height_ratios=[5, 2] * rows)
    for column, (title, examples) in zip(grid.T, columns.items(), strict=True):
        column[0].set_title(title, fontsize="medium")
        for (above, below), seen in zip(column.reshape(rows, 2), examples, strict=True):
            _draw_boxes(above, seen, album.image(seen["image_id"]))
            _write_words(below, seen)
    figure.supxlabel(f"{RECONSTRUCTED['ca-gen']}\n{setting}", **SMALL)
    return figure


def strongest(weights: Sequence[float]) -> list[tuple[int, str]]:
    """The places of the three largest weights, each with its colour."""
    ranked = sorted(range(len(weights)), key=lambda place: -weights[place])
    return list(zip(ranked, COLOURS, strict=False))


def _draw_boxes(axes: Axes, seen: Seen, image: Image.Image) -> None:
    axes.imshow(image, extent=(0, 1, 1, 0), aspect=image.height / image.width)
    axes.set_axis_off()
    for place, colour in reversed(strongest(seen["on_boxes"])):
        x1, y1, x2, y2 = seen["boxes"][place]
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=colour, lw=2))
        label = {"facecolor": colour, "edgecolor": "none", "pad": 1}
        weight = f"{seen['on_boxes'][place]:.2f}"
        axes.text(x1, y1, weight, color="white", va="top", bbox=label, clip_on=True, **SMALL)


def _write_words(axes: Axes, seen: Seen) -> None:
    axes.set_axis_off()
    question = textwrap.wrap(" ".join(seen["tokens"]), 40, max_lines=3)
    lines = [(line, "black") for line in question]
    lines += [
        (f"{seen['tokens'][place][:30]} {seen['on_words'][place]:.2f}", colour)
        for place, colour in strongest(seen["on_words"])
    ]
    lines.append((f"Answer: {seen['answer'][:20]} (truth: {seen['truth'][:20]})", "black"))
    for number, (text, colour) in enumerate(lines):
        axes.text(0, 1 - number / 7, text, color=colour, va="top", in_layout=False, **SMALL)
