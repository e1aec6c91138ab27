"""A table of text, and its files. Whatever a cell holds stays text in each format."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

NUMBER = re.compile(r"[+-]?[\d.]+( ± [\d.]+)?")
LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}
    | {"±": r"$\pm$", "×": r"$\times$", "α": r"$\alpha$", "β": r"$\beta$", "\n": " "}
    | {"→": r"$\rightarrow$", "†": r"\dag{}"}
)


class Table(NamedTuple):
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def is_numeric(self, column: int) -> bool:
        return any(NUMBER.fullmatch(row[column]) for row in self.rows)


class Setting(NamedTuple):
    """Every table says which scale and which data it is of."""

    scale: str
    source: str

    def __str__(self) -> str:
        return f"Scale: {self.scale}. Data: {self.source}."


def markdown(table: Table, setting: Setting) -> str:
    rule = ["--:" if table.is_numeric(column) else ":--" for column in range(len(table.header))]
    header, *rows = (list(map(markdown_text, row)) for row in [table.header, *table.rows])
    lines = "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])
    note = markdown_text(f"{setting} {table.note}".strip())
    return f"## {markdown_text(table.title)}\n\n{lines}\n{note}\n"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text.replace("\n", " "))


def latex(table: Table, setting: Setting) -> str:
    columns = "".join("r" if table.is_numeric(c) else "l" for c in range(len(table.header)))
    header, *rows = (
        " & ".join(cell.translate(LATEX) for cell in row) + r" \\"
        for row in [table.header, *table.rows]
    )
    caption = f"{table.title}. {setting} {table.note}".strip().translate(LATEX)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{caption}}}",
        rf"\label{{tab:{table.name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def table_csv(table: Table, setting: Setting) -> str:
    return csv_text([[*table.header, "Scale", "Data"], *([*row, *setting] for row in table.rows)])


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula and not NUMBER.fullmatch(str(cell)) else cell
