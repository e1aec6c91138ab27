"""What a model is told about its data."""

from typing import NamedTuple

from torch import Tensor

CAPTION_MARKS = ("PADDING", "UNKNOWN", "START", "END")  # no word has capitals
PADDING, UNKNOWN, START, END = range(len(CAPTION_MARKS))  # questions have only the first two


class Sizes(NamedTuple):
    words: int
    word_width: int = 0
    answers: int = 0
    feature_width: int = 0
    grid_side: int = 0  # 0 unless the features form a grid
    labels: int = 0  # of dependency arcs
    commonsense_width: int = 0
    classes: int = 0  # of the detector, if the model guesses them
    # The rest are of a BERT, whose width is `word_width`.
    text_layers: int = 0
    text_heads: int = 0
    text_ff_width: int = 0
    positions: int = 0


class Images(NamedTuple):
    """A batch of images, as regions or as grid cells row by row."""

    features: Tensor  # (B, R, F)
    boxes: Tensor  # (B, R, 4) corners x1, y1, x2, y2, as shares of the image's sides
    mask: Tensor  # (B, R)
    sizes: Tensor  # (B, 2) width and height in pixels


class Trees(NamedTuple):
    """The dependency trees of a batch of questions."""

    heads: Tensor  # (B, T) the position of each word's head, or -1 if it has none
    labels: Tensor  # (B, T) of the arc from that head


def trimmed(words: Tensor) -> Tensor:
    """Without the places that no text reaches. Off the CPU, finding them would stall."""
    return words[..., : (words != PADDING).sum(-1).max()] if words.is_cpu else words
