"""Galleries of scored examples. Only the disagreements are chosen by how the runs fare."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from vlrepro.pictures import GREEN, RED, Example, boxed
from vlrepro.report.album import Album
from vlrepro.report.results import Result

SHOWN = 8
REFERENCES = 2


class Gallery(NamedTuple):
    name: str
    title: str
    note: str
    examples: Sequence[Example]
    columns: int = 4


def captions(name: str, results: Sequence[Result], album: Album) -> Gallery:
    tables = [result.scored() for result in results]
    examples = [_compared(results, tables, row, album) for row in _firsts(tables[0]).index]
    return Gallery(f"{name}-captions", "Captions", "The first test images, by id.", examples)


def grounding(name: str, result: Result, album: Album) -> Gallery:
    examples = []
    for row in _firsts(result.scored()).to_dict("records"):
        boxes = [(row["said"], RED), (row["truth"], GREEN)]
        picture = boxed(album.image(result.run, row["image_id"]), boxes)
        lines = [("", row["text"]), (result.run.experiment, "right" if row["value"] else "wrong")]
        examples.append(Example([picture], lines))
    note = "The first images of val, by id. The model's box is red, and the true one green."
    return Gallery(f"{name}-grounding", "Grounding", note, examples)


def retrieval(name: str, result: Result, album: Album) -> Gallery:
    examples = []
    for row in _firsts(result.scored()).head(SHOWN // 2).to_dict("records"):
        pictures = [
            boxed(album.image(result.run, id_), [((0, 0, 1, 1), GREEN)] * (id_ == row["image_id"]))
            for id_ in (row["image_id"], *map(int, row["said"]))
        ]
        lines = [("", row["text"]), ("Rank of its image", str(row["rank"]))]
        examples.append(Example(pictures, lines))
    note = "The first test images, by id. Each is framed in green, and then come the best found."
    return Gallery(
        f"{name}-{result.run.task}", f"Found by {result.run.experiment}", note, examples, 1
    )


def disagreements(name: str, one: Result, other: Result, album: Album) -> Gallery:
    tables, names = [one.scored(), other.scored()], [one.run.experiment, other.run.experiment]
    gaps = tables[0][["image_id"]].assign(gap=tables[0].value - tables[1].value)
    rows: list[Any] = []
    for sign in (1, -1):
        wins = gaps[sign * gaps.gap > 0].sort_values("gap", ascending=sign < 0, kind="stable")
        rows += list(wins.drop_duplicates("image_id").index[: SHOWN // 2])
    note = (
        f"With the first seed, of {len(gaps):,} examples, {names[0]} scores more on "
        f"{(gaps.gap > 0).sum():,} and {names[1]} on {(gaps.gap < 0).sum():,}. "
        "These have the widest gaps each way."
    )
    examples = [_compared([one, other], tables, row, album) for row in rows]
    title = f"Where {names[0]} and {names[1]} disagree"
    return Gallery(f"{name}-disagreements", title, note, examples)


def _firsts(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("image_id", kind="stable").drop_duplicates("image_id").head(SHOWN)


def _compared(
    results: Sequence[Result], tables: Sequence[pd.DataFrame], row: int, album: Album
) -> Example:
    first = tables[0].iloc[row]
    lines = [(r.run.experiment, its.said[row]) for r, its in zip(results, tables, strict=True)]
    if "text" in first:
        lines = [("", first.text), *lines, ("Truth", first.truth)]
    else:
        lines += [("Reference", caption) for caption in first.truth[:REFERENCES]]
    return Example([boxed(album.image(results[0].run, int(first.image_id)))], lines)
