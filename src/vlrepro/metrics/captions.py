"""The reported caption metrics, which are pycocoevalcap's."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import TypedDict

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from vlrepro.config.captions import Scoring
from vlrepro.metrics import java

# A caption that stops on one of these was cut short, as happens when SCST games its reward.
FUNCTION_WORDS = {
    *("a", "an", "the", "his", "her", "its", "their", "and", "or", "that", "while", "as"),
    *("of", "with", "in", "on", "at", "to", "for", "from", "by", "into", "near", "next"),
    *("is", "are"),
}


class Scores(TypedDict):
    """Unscaled, as pycocoevalcap gives them. None is a metric that was not computed."""

    n: int
    bleu: list[float]
    rouge_l: float
    cider: float
    meteor: float | None
    spice: float | None
    bad_endings: float


def score(
    predictions: Mapping[int, str], references: Mapping[int, Sequence[str]], scoring: Scoring
) -> tuple[Scores, list[float]]:
    """The scores, and each image's CIDEr. Its document frequencies are of the predicted images."""
    texts = [text for id_, said in predictions.items() for text in (said, *references[id_])]
    # Java breaks lines at \r, \f and more, which would shift every later caption.
    lines = [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
    tokenized = iter(java.ptb(lines) if scoring.tokenizer == "ptb" else map(str.lower, lines))
    said, truth = {}, {}
    for id_ in predictions:
        said[id_], truth[id_] = [next(tokenized)], [next(tokenized) for _ in references[id_]]
    endings = [caption.rpartition(" ")[2] for (caption,) in said.values()]
    has_words = any(any(captions) for captions in truth.values())  # Cider fails without any
    cider, each = Cider().compute_score(truth, said) if has_words else (0, [0] * len(said))
    scores = Scores(
        n=len(said),
        bleu=Bleu(4).compute_score(truth, said, verbose=0)[0],
        rouge_l=float(Rouge().compute_score(truth, said)[0]),
        cider=float(cider),
        meteor=java.meteor(truth, said) if scoring.meteor else None,
        spice=java.spice(truth, said, scoring.spice) if scoring.spice else None,
        bad_endings=sum(word in FUNCTION_WORDS for word in endings) / len(endings),
    )
    return scores, list(map(float, each))


def headline(scores: Scores) -> dict[str, float]:
    """The computed metrics by their names in results.csv, on the papers' scale."""
    named = {f"bleu_{order}": value for order, value in enumerate(scores["bleu"], 1)}
    others = {
        name: scores.get(name) for name in ("meteor", "rouge_l", "cider", "spice", "bad_endings")
    }
    named |= {name: value for name, value in others.items() if isinstance(value, float)}
    return {name: round(100 * value, 4) for name, value in named.items()}
