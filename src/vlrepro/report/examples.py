"""ACG's figure: the first test images, each beside the models' captions and the references."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from vlrepro.files import read_json
from vlrepro.report.album import Album
from vlrepro.report.figures import SMALL
from vlrepro.report.published import RECONSTRUCTED
from vlrepro.tasks.caption_score import Caption

IMAGES = 6  # chosen by id, never by who captions them well
REFERENCES = 3
LINES = 10


def captions_figure(
    predictions: Mapping[str, Path], references: Path, album: Album, setting: str
) -> Figure:
    said = {
        label: {item.image_id: item.caption for item in read_json(path, list[Caption])}
        for label, path in predictions.items()
    }
    examples = pd.read_parquet(references, columns=["image_id", "raw"]).head(IMAGES)
    figure = Figure(figsize=(12, 6), layout="constrained")
    grid = figure.subplots(IMAGES // 2, 4, width_ratios=[2, 3] * 2)
    for axes in grid.flat:
        axes.set_axis_off()
    for (left, right), image_id, truth in zip(
        grid.reshape(-1, 2), examples.image_id, examples.raw, strict=False
    ):
        left.imshow(album.image(image_id))
        texts = [(f"{label}: {captions[image_id]}", "black") for label, captions in said.items()]
        texts += [(f"Reference: {caption}", "#57606a") for caption in truth[:REFERENCES]]
        lines = [
            (line, colour)
            for text, colour in texts
            for line in textwrap.wrap(text, 58, max_lines=2, subsequent_indent="    ")
        ]
        for number, (line, colour) in enumerate(lines):
            right.text(
                0, 1 - number / LINES, line, color=colour, va="top", in_layout=False, **SMALL
            )
    figure.supxlabel(f"{RECONSTRUCTED['acg']}\n{setting}", **SMALL)
    return figure
