"""A table of every experiment on VQA, and one on VQA-CP."""

from collections.abc import Sequence

from vlrepro.report.notes import against_paper, describe, provenance
from vlrepro.report.results import VQA_METRICS, Result
from vlrepro.report.table import Table

TITLES = {"vqa": "VQA accuracy on val", "vqa-cp": "VQA-CP accuracy on test"}


def all_tables(results: Sequence[Result]) -> list[Table]:
    by_task = ([result for result in results if result.run.task == task] for task in TITLES)
    return [experiments(on_task) for on_task in by_task if on_task]


def experiments(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        described = [result.run.experiment, describe(result.run.features)]
        scores = [*map(result.cell, VQA_METRICS), result.count]
        rows.append([*described, *scores, *against_paper(result, "accuracy")])
    run, (train, scored) = results[0].run, results[0].examples
    notes = [
        f"Trained on {train:,} questions and scored on {scored:,}, with the last epoch's weights.",
        "Cells are the mean ± sample SD over n seeds.",
        "Relational questions have a word of position, such as left, behind or next to.",
        *dict.fromkeys(note for result in results for note in provenance(result)),
    ]
    if run.on_own_data:
        notes.append("An answer is right if it is one of those given, in any letter case.")
    if run.text and run.text.answers_from == "train+val":
        notes.append("The list of answers is drawn from train and val, as in the papers.")
    header = [
        "Experiment",
        "Features",
        *VQA_METRICS.values(),
        "n",
        "Published",
        "Against the paper",
    ]
    return Table(f"{run.task}-{run.split}", TITLES[run.task], header, rows, " ".join(notes))
