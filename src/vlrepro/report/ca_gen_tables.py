"""The three tables of the CA-GEN paper."""

from collections.abc import Sequence

from vlrepro.config.models import CaGenConfig
from vlrepro.report import published
from vlrepro.report.notes import HOW_TO_RUN, NOT_RUN, caveat, figure
from vlrepro.report.results import Result, find_variant
from vlrepro.report.server_tables import server_cell
from vlrepro.report.table import Table

Row = list[Result | None]  # the implicit model, the spatial one, and their ensemble
HEADINGS = [column.title() for column in published.CA_GEN_COLUMNS]


def all_tables(results: Sequence[Result], waiting: str) -> list[Table]:
    if not (singles := _singles(results)):
        return []
    return [
        ablation(results, singles[0]),
        comparison(results, singles[0]),
        vqa_cp(results, singles[0], waiting),
    ]


def row(results: Sequence[Result], task: str = "vqa", **changes: object) -> Row:
    """The first experiment with each graph, on this task and with these changes."""
    found: Row = []
    for graph in ("implicit", "spatial"):
        base = next(
            (r for r in _singles(results) if getattr(r.run.model, "graph", "") == graph), None
        )
        found.append(base and find_variant(results, base, task, **changes))
    names = [result and result.run.experiment for result in found]
    ensembles = (
        r for r in results if r.run.ensemble and [*r.run.ensemble.members.values()] == names
    )
    return [*found, next(ensembles, None)]


def ablation(results: Sequence[Result], base: Result) -> Table:
    rows, complete = [], True
    for (task, layers, encoder), figures in published.CA_GEN.items():
        if task == "vqa":
            found = row(results, layers=layers, question_encoder=encoder)
            complete &= all(found)
            described = [str(layers), encoder.upper() if layers else "none"]
            rows.append([*described, *map(_cell, found), *map(figure, figures)])
    header = [
        "Layers",
        "Question encoder",
        *HEADINGS,
        *(f"Published {h.lower()}" for h in HEADINGS),
    ]
    note = caveat(base) + ("" if complete else f" {HOW_TO_RUN}")
    return Table(
        "ca-gen-ablation", "CA-GEN's layers and question encoder, on val", header, rows, note
    )


def comparison(results: Sequence[Result], base: Result) -> Table:
    *_, both = row(results)
    rows = [
        [model, *map(figure, figures), ""]
        for model, figures in published.CA_GEN_TEST_SERVER.items()
    ]
    kinds = (f"test-dev/accuracy{kind}" for kind in ("_yes_no", "_number", "_other", ""))
    tested = row(results, "vqa-test")[-1]
    rows.append(
        [
            "CA-GEN, measured",
            *(server_cell(tested, k) for k in (*kinds, "test-std/accuracy")),
            _cell(both),
        ]
    )
    header = [
        "Model",
        "Yes/no",
        "Number",
        "Other",
        "Test-dev",
        "Test-std",
        f"Val at {base.run.scale} scale",
    ]
    note = (
        "All but the last column are scores of VQA's test server, by type on test-dev. "
        f"They cannot be compared with val. All rows but the last are published. {caveat(base)}"
    )
    return Table("ca-gen-comparison", "CA-GEN beside other models", header, rows, note)


def vqa_cp(results: Sequence[Result], base: Result, waiting: str) -> Table:
    found, figures = row(results, "vqa-cp"), published.CA_GEN["vqa-cp", 2, "gcn"]
    rows = [
        ["Measured", "", *map(_cell, found)],
        ["Published", figure(published.MUREL_ON_VQA_CP), *map(figure, figures)],
    ]
    note = f"{caveat(next(filter(None, found), base))} {waiting}".strip()
    return Table(
        "ca-gen-vqa-cp", "CA-GEN under changed priors", ["Test", "MuRel", *HEADINGS], rows, note
    )


def _singles(results: Sequence[Result]) -> list[Result]:
    return [r for r in results if isinstance(r.run.model, CaGenConfig) and r.run.headline]


def _cell(result: Result | None) -> str:
    return result.cell("accuracy") if result else NOT_RUN
