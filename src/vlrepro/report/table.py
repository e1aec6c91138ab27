"""A table of text, and its files. Whatever a cell holds stays text in each format."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

NUMBER = re.compile(r"[+-]?\d[\d.,]*(( ±| to) [+-]?[\d.]+)?")


class Traced(str):
    """A cell that knows which experiments it comes from."""

    experiments: tuple[str, ...]


class Table(NamedTuple):
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    @property
    def numeric_columns(self) -> set[int]:
        return {n for row in self.rows for n, cell in enumerate(row) if NUMBER.fullmatch(cell)}

    @property
    def filled(self) -> "Table":
        """Without the columns that are empty."""
        kept = [n for n in range(len(self.header)) if any(row[n] for row in self.rows)]
        header, *rows = ([row[n] for n in kept] for row in [self.header, *self.rows])
        return self._replace(header=header, rows=rows)

    @property
    def experiments(self) -> list[str]:
        return _behind(cell for row in self.rows for cell in row)


class Setting(NamedTuple):
    """Every table says which scale and which data it is of."""

    scale: str
    source: str

    def __str__(self) -> str:
        return f"Scale: {self.scale}. Data: {self.source}."


def markdown(table: Table, setting: Setting, level: int = 2, runs_page: str = "") -> str:
    def shown(cell: str) -> str:
        links = cell and runs_page and isinstance(cell, Traced)
        text = markdown_text(cell)
        return f"[{text}]({runs_page}#{_behind([cell])[0]})" if links else text

    rule = ["--:" if n in table.numeric_columns else ":--" for n in range(len(table.header))]
    header, *rows = (list(map(shown, row)) for row in [table.header, *table.rows])
    lines = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    note = markdown_text(f"{setting} {table.note}".strip())
    return f"{'#' * level} {markdown_text(table.title)}\n\n{lines}\n{note}\n"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text.replace("\n", " "))


def table_csv(table: Table, setting: Setting) -> str:
    rows = ([*row, *setting, " ".join(_behind(row))] for row in table.rows)
    return csv_text([[*table.header, "Scale", "Data", "From"], *rows])


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _behind(cells: Iterable[str]) -> list[str]:
    return list({name: 0 for one in cells if isinstance(one, Traced) for name in one.experiments})


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula and not NUMBER.fullmatch(str(cell)) else cell
