"""Scoring caption results files: the pipeline's own, and anyone's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from pydantic import ValidationError

from vlrepro.config.captions import Scoring, Spice
from vlrepro.datasets.records import Id, Record, check_unique
from vlrepro.errors import InputError, some
from vlrepro.files import read_json, write_json
from vlrepro.metrics.captions import Scores, headline, score
from vlrepro.tasks.examples import write_examples

RESULTS_FORMAT = 'Predictions are one JSON list of {"image_id": 1, "caption": "text"}.'
REFERENCES_FORMAT = (
    'References are in COCO\'s format, {"annotations": [{"image_id": 1, "caption": "text"}]}.'
)


class Caption(Record):
    image_id: Id
    caption: Annotated[str, msgspec.Meta(max_length=5000)]


class References(Record):
    annotations: list[Caption]


def score_captions(
    predictions: str | PathLike[str],
    references: str | PathLike[str],
    *,
    subset: bool = False,
    tokenizer: Literal["ptb", "whitespace"] = "ptb",
    meteor: bool = True,
    spice_jars: str | PathLike[str] | None = None,
    spice_java: str = "java",
) -> Scores:
    """The metrics of a results file. Unless `subset`, it must caption every referenced image."""
    spice = Spice(jars=str(spice_jars), java=spice_java) if spice_jars else None
    try:
        scoring = Scoring(tokenizer=tokenizer, meteor=meteor, spice=spice)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]}: {problem['msg']}.") from None
    truth = defaultdict(list)
    for item in read_json(Path(references), References, REFERENCES_FORMAT).annotations:
        truth[item.image_id].append(item.caption)
    said = _read_captions(Path(predictions), truth, Path(references), subset)
    return score(said, truth, scoring)[0]


def score_run(out: Path, predictions: Path, captions: Path, scoring: Scoring) -> None:
    import pandas as pd  # noqa: PLC0415 (`vlrepro score captions` does without it)

    table = pd.read_parquet(captions, columns=["image_id", "raw"])
    truth = dict(zip(table.image_id.tolist(), map(list, table.raw), strict=True))
    said = _read_captions(predictions, truth, captions, subset=False)
    scores, each = score(said, truth, scoring)
    values = table.image_id.map(dict(zip(said, each, strict=True)))
    write_examples(out, table, said=table.image_id.map(said), truth=table.raw, value=100 * values)
    write_json(out / "scores.json", scores)
    write_json(out / "metrics.json", headline(scores))


def check_scorer(out: Path, scoring: Scoring) -> None:
    """Score two captions, so that a Java that does not work shows before any training."""
    captions = {0: "a dog on a sofa", 1: "two red buses"}
    scores, _ = score(captions, {k: [v] for k, v in captions.items()}, scoring)
    write_json(out / "scores.json", scores)


def _read_captions(
    path: Path, truth: Mapping[int, Sequence[str]], truth_path: Path, subset: bool
) -> dict[int, str]:
    given = read_json(path, list[Caption], RESULTS_FORMAT)
    check_unique((item.image_id for item in given), "image", path)
    said = {item.image_id: item.caption for item in given}
    if unknown := sorted(said.keys() - truth.keys()):
        raise InputError(
            f"{truth_path} has no caption for {len(unknown):,} image(s) of {path}: "
            f"{some(unknown)}. Use the references of the split that was captioned."
        )
    if (absent := sorted(truth.keys() - said.keys())) and not subset:
        raise InputError(
            f"{path} lacks {len(absent):,} of the {len(truth):,} images of {truth_path}: "
            f"{some(absent)}. Caption them too; or, if your split is a part of those references, "
            "as Karpathy's is of COCO's, add --subset."
        )
    if len(said) < 2:
        raise InputError(
            f"{path} has {len(said)} caption(s). CIDEr weighs each phrase by how few of the scored "
            "images have it, so one image alone always gets 0. Score a whole split at once."
        )
    return said
