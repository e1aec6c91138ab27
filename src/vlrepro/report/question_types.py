"""Accuracy by the words that a question starts with."""

from collections.abc import Sequence

from vlrepro.report.results import Result
from vlrepro.report.table import Table

SHOWN = 15


def by_type(name: str, results: Sequence[Result]) -> Table:
    """The results are of one set of questions."""
    kinds = results[0].scored(["kind"]).kind
    counts = kinds.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    values = [result.each_value() for result in results]
    rows = [
        [
            str(kind),
            f"{count:,}",
            *(
                result.summary(each[:, (kinds == kind).to_numpy()].mean(1).tolist())
                for result, each in zip(results, values, strict=True)
            ),
        ]
        for kind, count in counts.head(SHOWN).items()
    ]
    header = ["Question type", "Questions", *(result.run.experiment for result in results)]
    note = f"The {len(rows)} commonest of {len(counts):,} types, on {results[0].run.split}."
    return Table(f"{name}-question-types", "Accuracy by question type", header, rows, note)
