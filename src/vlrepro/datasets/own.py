"""A user's photographs with captions or questions, as the tables that COCO's readers write."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from vlrepro.config.data import THREE_SPLITS
from vlrepro.config.machine import Machine
from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.folders import Folder, read_photograph
from vlrepro.datasets.images import undecodable
from vlrepro.datasets.records import seeded_subset
from vlrepro.datasets.sheets import Row, plain, read_rows
from vlrepro.errors import InputError, some
from vlrepro.parallel import map_ahead
from vlrepro.progress import Progress

FEWEST = 2  # images in a split: CIDEr and the bootstrap both compare images
SPLIT_OF = {split: split for split in THREE_SPLITS} | {
    **dict.fromkeys(("training", "restval"), "train"),
    **dict.fromkeys(("valid", "validation", "dev"), "val"),
    "testing": "test",
}


def tabulate(
    out: Path, folder: Path, file: Path, task: str, held_out: float, seed: int, machine: Machine
) -> None:
    """Write a table per split, and the images with their list."""
    needed = ("image", "caption") if task == "captioning" else ("image", "question", "answer")
    rows = read_rows(file, needed, optional=["split"])
    names = _files(rows, photographs := Folder(folder))
    ids = _pack(out, photographs, sorted(set(names)), machine.threads)
    owners = [ids[name] for name in names]
    splits = _hold_out(_given_splits(rows, owners), held_out, seed, file)
    table = (_captions if task == "captioning" else _questions)(rows, owners)
    for split in THREE_SPLITS:
        its = table[table.image_id.map(splits) == split]
        its.to_parquet(out / f"{split}.parquet", index=False)
        print(f"{split}: {its.image_id.nunique():,} images")
    members = {id_: (id_, str(id_), name) for name, id_ in reversed(ids.items())}
    listed = pd.DataFrame(sorted(members.values()), columns=["image_id", "member", "file"])
    listed.to_parquet(out / "images.parquet", index=False)


def _files(rows: Sequence[Row], folder: Folder) -> list[str]:
    names = [folder.find(row.values["image"][0], row.place) for row in rows]
    absent = (row for row, name in zip(rows, names, strict=True) if not name)
    if missing := [f"{row.values['image'][0]} ({row.place})" for row in absent]:
        raise InputError(
            f"{len(missing):,} row(s) name no file in {folder.path}: {some(missing)}. "
            "Give each image's path inside that folder, or remove its rows."
        )
    return list(map(str, names))


def _pack(out: Path, folder: Folder, names: Sequence[str], threads: int) -> dict[str, int]:
    ids, problems = dict[str, int](), list[str]()
    progress = Progress("packing", len(names), "images")

    def read(name: str) -> tuple[str, int, bytes, str | None]:
        id_, data = read_photograph(folder.files[name])
        return name, id_, data, undecodable(data)

    def members() -> Iterator[tuple[str, bytes]]:
        packed = set()
        for name, id_, data, problem in map_ahead(read, names, threads):
            ids[name] = id_
            problems.extend([f"{name} ({problem})"] if problem else [])
            progress.advance()
            if id_ not in packed:
                packed.add(id_)
                yield str(id_), data

    write_archive(out / "images.zip", members())
    if problems:
        raise InputError(
            f"{len(problems):,} image(s) in {folder.path} cannot be read: {some(problems)}. "
            "Replace them, or remove their rows."
        )
    return ids


def _given_splits(rows: Sequence[Row], owners: Sequence[int]) -> dict[int, str]:
    if not any(row.values.get("split") for row in rows):
        return dict.fromkeys(owners, "train")
    firsts: dict[int, tuple[str, str]] = {}
    for row, id_ in zip(rows, owners, strict=True):
        written = "".join(row.values.get("split", ()))
        if not (split := SPLIT_OF.get(written.lower())):
            raise InputError(f"{row.place}: the split is {written!r}. Use train, val or test.")
        other, place = firsts.setdefault(id_, (split, row.place))
        if other != split:
            raise InputError(
                f"{row.place} puts an image in {split}, and {place} puts it, or a copy of it, in "
                f"{other}. Keep each in one split, or the score is of what was trained on."
            )
    return {id_: split for id_, (split, _) in firsts.items()}


def _hold_out(splits: dict[int, str], share: float, seed: int, file: Path) -> dict[int, str]:
    """A split that the file does not give is drawn from train, by whole images."""
    size = max(FEWEST, round(share * len(splits)))
    for split in ("test", "val"):
        if split not in splits.values():
            train = (id_ for id_, its in splits.items() if its == "train")
            splits = splits | dict.fromkeys(seeded_subset(train, size, seed), split)
    counts = Counter(splits.values())
    if scarce := [split for split in THREE_SPLITS if counts[split] < FEWEST]:
        raise InputError(
            f"{file} leaves {counts[scarce[0]]} distinct image(s) for {scarce[0]}, and each of "
            f"train, val and test needs {FEWEST}. Add images."
        )
    return splits


def caption_tokens(caption: str) -> list[str]:
    """Like Karpathy's: lower case, and without punctuation or symbols but inside a word."""
    text = plain(caption).lower()
    kept = (c if c in "'-" or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return [word for piece in "".join(kept).split() if (word := piece.strip("'-"))]


def _captions(rows: Sequence[Row], owners: Sequence[int]) -> pd.DataFrame:
    images: dict[int, dict[str, Any]] = {}
    for row, id_ in zip(rows, owners, strict=True):
        image = images.setdefault(id_, {"image_id": id_, "raw": [], "tokens": []})
        for caption in row.values["caption"]:
            if not (tokens := caption_tokens(caption)):
                raise InputError(f"{row.place}: the caption has no word. Reword it, or remove it.")
            image["raw"].append(plain(caption))
            image["tokens"].append(tokens)
    return pd.DataFrame(images.values()).sort_values("image_id")


def _questions(rows: Sequence[Row], owners: Sequence[int]) -> pd.DataFrame:
    """Rows with one image and one question are several answers to it."""
    asked: dict[tuple[int, str], list[str]] = {}
    for row, id_ in zip(rows, owners, strict=True):
        answers = asked.setdefault((id_, plain(row.values["question"][0])), [])
        answers += (plain(one).lower() for one in row.values["answer"])
    records = []
    for number, ((id_, question), answers) in enumerate(sorted(asked.items())):
        usual = max(sorted(answers), key=answers.count)
        kind = "yes/no" if usual in ("yes", "no") else "number" if usual.isdecimal() else "other"
        records.append(
            {
                "question_id": number,
                "image_id": id_,
                "question": question,
                "question_type": " ".join(caption_tokens(question)[:2]),
                "answer_type": kind,
                "multiple_choice_answer": usual,
                "answers": sorted(answers),
                "verbatim": True,  # VQA's normalising would make one answer of -5 and 5
            }
        )
    return pd.DataFrame(records)
