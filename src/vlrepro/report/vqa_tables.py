"""A table of every experiment on each task, and the wording that the papers' tables share."""

from collections.abc import Sequence

from vlrepro.config.features import (
    BackboneGrid,
    DetectedRegions,
    Features,
    SeededGrid,
    SeededRegions,
)
from vlrepro.report import published
from vlrepro.report.results import ALL_METRICS, Result
from vlrepro.report.table import Table

NOT_RUN = "not run"
HOW_TO_RUN = "Set ablations: true in params.yaml to fill the rows that were not run."


TITLES = {"vqa": "VQA accuracy on val", "vqa-cp": "VQA-CP accuracy on test"}


def all_tables(results: Sequence[Result]) -> list[Table]:
    by_task = ([result for result in results if result.run.task == task] for task in TITLES)
    return [experiments(on_task) for on_task in by_task if on_task]


def experiments(results: Sequence[Result]) -> Table:
    rows = []
    for result in results:
        value, gap, differing = published.published_value(result, "accuracy"), "", []
        if publication := published.publication_of(result):
            differing = published.differences(result, publication)
        if value is not None and not differing and (mean := result.mean("accuracy")) is not None:
            gap = f"{mean - value:+.2f}"
        verdict = f"differs in {', '.join(differing)}" if differing else gap
        described = [result.run.experiment, describe(result.run.features)]
        scores = [*map(result.cell, ALL_METRICS), str(len(result.seeds))]
        rows.append([*described, *scores, figure(value), verdict])
    run, (train, scored) = results[0].run, results[0].examples
    notes = [
        f"Trained on {train:,} questions and scored on {scored:,}, with the last epoch's weights.",
        "Cells are the mean ± sample SD over n seeds.",
        "Relational questions have a word of position, such as left, behind or next to.",
        *dict.fromkeys(note for result in results for note in provenance(result)),
    ]
    if run.text.answers_from == "train+val":
        notes.append("The list of answers is drawn from train and val, as in the papers.")
    if any(isinstance(result.run.features, DetectedRegions) for result in results):
        notes.append("A detector trained on COCO 2017 has seen the boxes of most of these images.")
    header = [
        "Experiment",
        "Features",
        *ALL_METRICS.values(),
        "n",
        "Published",
        "Against the paper",
    ]
    return Table(f"{run.task}-{run.split}", TITLES[run.task], header, rows, " ".join(notes))


def provenance(result: Result) -> list[str]:
    """What a reader must know wherever this result appears."""
    run, tags, notes = result.run, result.seeds[0].tags, []
    if run.resplit:
        notes.append("This is a changed-priors re-split of these questions, not VQA-CP v2 itself.")
    if run.paper in published.RECONSTRUCTED:
        notes.append(published.RECONSTRUCTED[run.paper])
    if "parser.name" in tags:
        notes.append(f"Parser: {tags['parser.name']}.")
    if "parser.las" in tags:
        notes.append(
            f"On {int(tags['parser.held_out_sentences']):,} held-out sentences, given their words, "
            f"it has LAS {tags['parser.las']} and UAS {tags['parser.uas']}."
        )
    return notes


def caveat(result: Result) -> str:
    publication = published.publication_of(result)
    differing = published.differences(result, publication) if publication else ["model"]
    notes = [f"These runs differ from the paper's in {', '.join(differing)}."] if differing else []
    return " ".join([*notes, *provenance(result)])


def describe(features: Features | None) -> str:
    match features:
        case DetectedRegions():
            return f"{features.regions} regions, {features.model}"
        case BackboneGrid():
            return f"{features.cells}×{features.cells} grid, {features.model}"
        case SeededRegions():
            return "annotated boxes, random filters"
        case SeededGrid():
            return f"{features.cells}×{features.cells} grid, random filters"
    return "none"


def figure(value: float | None, sign: str = "") -> str:
    return "" if value is None else f"{value:{sign}.2f}"
