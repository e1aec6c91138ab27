"""The table of the runs that are scored by a test server."""

from collections.abc import Sequence

from vlrepro.report.notes import NOT_RUN, against_paper, describe, provenance
from vlrepro.report.results import SERVER_METRICS, Result
from vlrepro.report.table import Table

NOT_ENTERED = "not entered"


def all_tables(results: Sequence[Result]) -> list[Table]:
    if not (on_task := [result for result in results if result.run.task == "vqa-test"]):
        return []
    columns = {name: heading for name, heading in SERVER_METRICS.items() if "test-" in name}
    shown = [name for name in columns if name.startswith("test-dev") or name.endswith("accuracy")]
    rows = [
        [
            result.run.experiment,
            describe(result.run.features),
            " + ".join(result.run.train_on),
            *(server_cell(result, name) for name in shown),
            *against_paper(result, "test-dev/accuracy"),
        ]
        for result in on_task
    ]
    header = ["Experiment", "Features", "Trained on", *map(columns.__getitem__, shown)]
    notes = [
        "Upload a run's predictions/<experiment>/<seed>/submission.json, and record its scores "
        "with vlrepro enter. They hold for that very file.",
        *dict.fromkeys(note for result in on_task for note in provenance(result)),
    ]
    header += ["Published test-dev", "Against the paper"]
    return [Table("vqa-test", "VQA accuracy from the test server", header, rows, " ".join(notes))]


def server_cell(result: Result | None, metric: str) -> str:
    return (result.cell(metric) or NOT_ENTERED) if result else NOT_RUN
