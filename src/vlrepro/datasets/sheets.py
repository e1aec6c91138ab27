"""A user's CSV or JSON Lines file, as rows of text under the columns that are wanted."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from vlrepro.errors import InputError
from vlrepro.files import parse_json, read_text

MAX_BYTES = 2**30
MAX_CHARACTERS = 5000  # in one value
SEPARATORS = ",;\t|"
LINES_ABOVE_HEADINGS = 20
HEADINGS = {
    "image": ("image", "imagename", "imagefile", "imagepath", "file", "filename", "path", "photo"),
    "caption": ("caption", "captions"),
    "question": ("question",),
    "answer": ("answer", "answers"),
    "split": ("split",),
}
COLUMN_OF = {heading: column for column, headings in HEADINGS.items() for heading in headings}
SEVERAL = ("caption", "answer")  # in JSON, these may be lists


class Row(NamedTuple):
    place: str  # the file and line
    values: dict[str, list[str]]  # one for each column, but for SEVERAL


def read_rows(path: Path, needed: Sequence[str], optional: Sequence[str]) -> list[Row]:
    readers = {".csv": _csv, ".tsv": _csv, ".txt": _csv, ".jsonl": _json, ".ndjson": _json}
    if not (reader := readers.get(path.suffix.lower())):
        raise InputError(f"{path} is not a .csv, .tsv or .jsonl file. Save it as one of those.")
    rows = []
    for line, given in reader(read_text(path, MAX_BYTES), path, needed):
        place, values = f"{path}, line {line}", dict[str, list[str]]()
        for heading, value in given:
            if (column := _column(heading)) in values:
                raise InputError(f"{place}: two columns could be the {column}. Rename one.")
            if column in (*needed, *optional):
                values[column] = _texts(value, column, place)
        if lacking := [column for column in needed if not values.get(column)]:
            raise InputError(f"{place} has no {lacking[0]}. Fill it in, or remove the line.")
        rows.append(Row(place, values))
    if not rows:
        raise InputError(f"{path} has no rows. Each needs these: {', '.join(needed)}.")
    return rows


def plain(text: str) -> str:
    """One spelling for what editors and keyboards write in several."""
    return " ".join(unicodedata.normalize("NFC", text).replace("’", "'").split())


def _column(heading: str) -> str:
    return COLUMN_OF.get(re.sub(r"[\W_]", "", heading.lower()), "")


def _texts(value: Any, column: str, place: str) -> list[str]:
    texts = []
    for one in value if isinstance(value, list) and column in SEVERAL else [value]:
        if isinstance(one, list | Mapping):
            raise InputError(f"{place}: the {column} is nested. Give it as plain text.")
        whole = isinstance(one, float) and one.is_integer()  # as a data frame writes an integer
        text = "" if one is None else str(int(one) if whole else one).strip()
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"{place}: the {column} is over {MAX_CHARACTERS:,} characters. Cut it."
            )
        texts += [text] if text else []
    return texts


Lines = Iterator[tuple[int, Collection[tuple[str, Any]]]]


def _json(text: str, path: Path, needed: Sequence[str]) -> Lines:
    cure = f"Each line must be one JSON object, with these keys: {', '.join(needed)}."
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield number, parse_json(line, dict[str, Any], f"{path}, line {number}", cure).items()


def _csv(text: str, path: Path, needed: Sequence[str]) -> Lines:
    lines = io.StringIO(text, newline="")
    above, separator, headings = _headings(lines, path, needed)
    reader, last = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), above
    try:
        for fields in reader:
            number, last = last + 1, above + reader.line_num
            if any(one.strip() for one in fields[len(headings) :]):
                raise InputError(
                    f"{path}, line {number} has more fields than there are headings. Put double "
                    f"quotes around a text that has {separator!r} in it."
                )
            if any(map(str.strip, fields)):
                padded = [*fields, *[""] * (len(headings) - len(fields))]
                yield number, list(zip(headings, padded, strict=False))
    except csv.Error as error:
        raise InputError(
            f"{path}, line {last + 1}: {error}. A text that starts with a double quote must end "
            "with one, and those inside it are written twice."
        ) from None


def _headings(lines: io.StringIO, path: Path, needed: Sequence[str]) -> tuple[int, str, list[str]]:
    """The first line that names the needed columns, which also shows the separator."""
    for number, line in enumerate(islice(lines, LINES_ABOVE_HEADINGS + 1), 1):
        for separator in SEPARATORS:
            fields = next(csv.reader([line[:MAX_CHARACTERS]], delimiter=separator), [])
            if set(needed) <= set(map(_column, fields)):
                last = max(place for place, field in enumerate(fields) if field.strip())
                return number, separator, fields[: last + 1]
    raise InputError(
        f"{path} has no row of headings in its first {LINES_ABOVE_HEADINGS + 1} lines. "
        f"Add one, such as: {','.join(needed)}"
    )
