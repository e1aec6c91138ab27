"""Tables and numbers for a paper."""

import re
from collections.abc import Iterator, Sequence

from vlrepro.report.results import ALL_METRICS, Result
from vlrepro.report.table import Setting, Table

ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "×": r"$\times$", "α": r"$\alpha$", "β": r"$\beta$"}
    | {"→": r"$\rightarrow$", "†": r"\dag{}"}
)
# pdfLaTeX stops at a letter that it has no font for, so there it becomes its code point.
EXOTIC = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ–—‘’“”]")
MACRO = r"""% \vlresult{experiment}{metric} is the mean over seeds. \vlresult[sd]{...}{...} is their
% standard deviation, if there are two or more, and \vlresult[n]{...}{...} their number.
\providecommand{\vlresult}[3][mean]{%
  \ifcsname vlrepro/\detokenize{#2/#3/#1}\endcsname
    \csname vlrepro/\detokenize{#2/#3/#1}\endcsname
  \else\PackageError{vlrepro}{No #1 of \detokenize{#3} for \detokenize{#2}}{See numbers.tex.}\fi}
"""


def text(given: str) -> str:
    return EXOTIC.sub(
        lambda found: rf"\ifdefined\Umathcode {found[0]}\else{{[}}U+{ord(found[0]):04X}]\fi{{}}",
        "".join(c if c.isprintable() else " " for c in given).translate(ESCAPES),
    )


def table(given: Table, setting: Setting) -> str:
    columns = "".join("r" if c in given.numeric_columns else "l" for c in range(len(given.header)))
    header, *rows = (" & ".join(map(text, row)) + r" \\" for row in [given.header, *given.rows])
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        f"% From these experiments of runs.md: {', '.join(given.experiments)}",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{text(f'{given.title}. {setting} {given.note}'.strip())}}}",
        rf"\label{{tab:{given.name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def numbers(results: Sequence[Result]) -> str:
    return MACRO + "".join(line for result in results for line in _definitions(result))


def _definitions(result: Result) -> Iterator[str]:
    run = result.run
    yield f"% {run.scale} scale; MLflow: {' '.join(seed.run_id for seed in result.seeds)}\n"
    for metric in filter(result.values, ALL_METRICS):
        found = {"mean": f"{result.mean(metric):.2f}", "n": str(len(result.values(metric)))}
        if (spread := result.spread(metric)) is not None:
            found["sd"] = f"{spread:.2f}"
        for kind, value in found.items():
            name = rf"\csname vlrepro/\detokenize{{{run.experiment}/{metric}/{kind}}}\endcsname"
            yield rf"\expandafter\def{name}{{{value}}}" + "\n"


def document(sections: Sequence[Sequence[Table]]) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\input{numbers}",
        r"\begin{document}",
    ]
    for tables in sections:
        lines += [*(rf"\input{{tables/{one.name}}}" for one in tables), r"\clearpage"]
    return "\n".join([*lines, r"\end{document}", ""])
