"""Examples to look at: photographs with boxes drawn on them, above a few lines of text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

SIDE = 400  # pixels, of a picture's longer one
RED, GREEN, BLUE = COLOURS = ("#e02020", "#12a030", "#2060ff")
DIMMEST = 0.35
PLAIN: dict[str, Any] = {"fontsize": 8, "parse_math": False}  # users' text may hold dollar signs
CELL_INCHES, CELL_CHARACTERS, LINE_INCHES = 3.2, 52, 0.15

Corners = Sequence[float]  # as shares of the image's sides


class Example(NamedTuple):
    pictures: Sequence[Image.Image]
    lines: Sequence[tuple[str, str]]  # each a label and a text
    words: Sequence[tuple[str, float]] = ()  # with the attention on each


def boxed(image: Image.Image, boxes: Iterable[tuple[Corners, str]] = ()) -> Image.Image:
    """The first box is drawn on top."""
    picture = image.resize([max(1, side * SIDE // max(image.size)) for side in image.size])
    for corners, colour in reversed(list(boxes)):
        ImageDraw.Draw(picture).rectangle(_pixels(corners, picture), outline=colour, width=3)
    return picture


def lit(image: Image.Image, boxes: Sequence[Corners], weights: Sequence[float]) -> Image.Image:
    """Bright where the weights are large, with the three largest in red, green and blue."""
    picture = boxed(image)
    light = np.zeros((picture.height, picture.width, 1))
    for corners, weight in zip(boxes, weights, strict=True):
        x1, y1, x2, y2 = _pixels(corners, picture)
        light[y1:y2, x1:x2] = np.maximum(light[y1:y2, x1:x2], weight / max(weights))
    pixels = np.asarray(picture) * (DIMMEST + (1 - DIMMEST) * light)
    shaded = Image.fromarray(pixels.astype(np.uint8))
    return boxed(shaded, zip((boxes[n] for n in strongest(weights)), COLOURS, strict=False))


def strongest(weights: Sequence[float]) -> list[int]:
    return sorted(range(len(weights)), key=lambda place: -weights[place])[: len(COLOURS)]


def box_weights(weights: Sequence[float]) -> tuple[str, str]:
    """The line that goes with `lit`."""
    named = zip(("red", "green", "blue"), strongest(weights), strict=False)
    return "Boxes", ", ".join(f"{colour} {weights[place]:.2f}" for colour, place in named)


def sheet(examples: Sequence[Example], columns: int, footer: str = "") -> Figure:
    """Examples of several pictures take as many cells."""
    span = len(examples[0].pictures)
    texts = [_wrapped(example, span * CELL_CHARACTERS) for example in examples]
    columns = min(columns, len(examples))
    rows, below = -(-len(examples) // columns), LINE_INCHES * (max(map(len, texts)) + 2)
    above = CELL_INCHES * max(p.height / p.width for e in examples for p in e.pictures)
    above = min(above, CELL_INCHES) * 0.94
    width, height = columns * span * CELL_INCHES, rows * (above + below) + 0.3
    figure = Figure(figsize=(width, height))
    for number, (example, lines) in enumerate(zip(examples, texts, strict=True)):
        left = number % columns * span * CELL_INCHES + 0.1
        bottom = height - 0.1 - number // columns * (above + below) - above
        for place, picture in enumerate(example.pictures):
            x, inches = left + place * CELL_INCHES, CELL_INCHES - 0.2
            axes = figure.add_axes((x / width, bottom / height, inches / width, above / height))
            axes.imshow(picture, interpolation="none")
            axes.set(anchor="SW")
            axes.set_axis_off()
        figure.text(left / width, (bottom - 0.08) / height, "\n".join(lines), va="top", **PLAIN)
    figure.text(0.1 / width, 0.08 / height, footer, color="#57606a", **PLAIN)
    return figure


def _wrapped(example: Example, width: int) -> list[str]:
    lines = list(example.lines)
    if example.words:
        best = (example.words[n] for n in strongest([weight for _, weight in example.words]))
        lines.insert(0, ("", " ".join(word for word, _ in example.words)))
        lines.append(("Words", ", ".join(f"{word} {weight:.2f}" for word, weight in best)))
    texts = (f"{label}: {text}" if label else text for label, text in lines)
    options: dict[str, Any] = {"max_lines": 3, "subsequent_indent": "    "}
    return [line for text in texts for line in textwrap.wrap(text, width, **options)]


def _pixels(corners: Corners, picture: Image.Image) -> list[int]:
    sides = zip(corners, 2 * picture.size, strict=True)
    return [min(max(round(share * side), 0), side - 1) for share, side in sides]
