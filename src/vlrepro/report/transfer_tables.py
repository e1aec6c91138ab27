"""A table of every experiment on each of ViLBERT's tasks but VQA, above what guessing scores."""

from collections.abc import Sequence

from vlrepro.report.notes import against_paper, provenance
from vlrepro.report.results import SERVER_METRICS, TRANSFER_METRICS, Result, traced
from vlrepro.report.table import Table

TITLES = {
    "vcr": "VCR accuracy on val",
    "grounding": "RefCOCO+ accuracy, on detected boxes",
    "retrieval": "Image retrieval",
    "zero-shot-retrieval": "Zero-shot image retrieval",
}
GALLERIES = {"flickr30k": "Flickr30k", "karpathy": "COCO"}
REFERENCE_ROWS = {"chance": "chance", "ceiling": "best detected box"}


def all_tables(results: Sequence[Result]) -> list[Table]:
    by_task = ([result for result in results if result.run.task == task] for task in TITLES)
    return [experiments(on_task) for on_task in by_task if on_task]


def experiments(results: Sequence[Result]) -> Table:
    task, (train, scored) = results[0].run.task, results[0].examples
    entered = {k: v for k, v in SERVER_METRICS.items() if any(r.values(k) for r in results)}
    metrics = TRANSFER_METRICS[task] | entered
    first = next(iter(metrics))
    rows = [
        [r.run.experiment, *map(r.cell, metrics), r.count, *against_paper(r, first)]
        for r in results
    ]
    # Other features give other boxes, and so another chance in grounding.
    for result in {str(r.run.features): r for r in reversed(results)}.values():
        for kind, label in REFERENCE_ROWS.items():
            row = [label, *(reference_cell(result, kind, m) for m in metrics), "", "", ""]
            if row[1] and row not in rows:
                rows.append(row)
    notes = [
        f"Trained on {train:,} examples and scored on {scored:,}, with the last epoch's weights."
        if train
        else f"Scored on {scored:,} captions, with no training on the task.",
        *gallery_note(results[0]),
        "Cells are the mean ± sample SD over n seeds.",
        *dict.fromkeys(note for result in results for note in provenance(result)),
    ]
    header = ["Experiment", *metrics.values(), "n", f"Published {metrics[first]}"]
    return Table(task, TITLES[task], [*header, "Against the paper"], rows, " ".join(notes))


def reference_cell(result: Result, kind: str, metric: str) -> str:
    value = result.mean(f"{kind}/{metric}")
    return "" if value is None else traced(f"{value:.2f}", result)


def gallery_note(result: Result) -> list[str]:
    if not (size := result.seeds[0].tags.get("gallery")):
        return []
    task = "Zero-shot retrieval" if result.run.task.startswith("zero") else "Retrieval"
    return [f"{task} ranks {int(size):,} test images of {GALLERIES[result.run.dataset]}."]
