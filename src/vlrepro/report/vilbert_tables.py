"""The two tables of the ViLBERT paper: pre-training and streams; depth."""

from collections.abc import Mapping, Sequence
from typing import Any

from vlrepro.config.models import VilbertConfig
from vlrepro.report import published
from vlrepro.report.notes import NOT_RUN, figure, provenance
from vlrepro.report.results import TRANSFER_METRICS, Result
from vlrepro.report.server_tables import server_cell
from vlrepro.report.table import Table
from vlrepro.report.transfer_tables import gallery_note, reference_cell

PREFIXES = {
    "vqa": "VQA",
    "vqa-test": "VQA",
    "vcr": "VCR",
    "grounding": "RefCOCO+",
    "retrieval": "Retrieval",
    "zero-shot-retrieval": "Zero-shot",
}
VQA = {"vqa": {"accuracy": "val"}, "vqa-test": {"test-dev/accuracy": "test-dev"}}
COLUMNS = {
    (task, metric): f"{prefix} {heading}"
    for task, prefix in PREFIXES.items()
    for metric, heading in (TRANSFER_METRICS | VQA)[task].items()
}
ROWS = {  # the number of streams, and whether it is pre-trained
    "Single-stream†": (1, False),
    "Single-stream": (1, True),
    "ViLBERT†": (2, False),
    "ViLBERT": (2, True),
}
DEPTHS = (2, 4, 6, 8)


def fine_tuned(results: Sequence[Result]) -> list[Result]:
    return [r for r in results if r.run.family and r.run.task in PREFIXES and not r.run.is_blind]


def all_tables(results: Sequence[Result], waiting: Sequence[str]) -> list[Table]:
    if not (ours := fine_tuned(results)):
        return []
    notes = [
        "Only the verified figures of the paper are shown.",
        "The table of each task says how its runs differ from the paper's.",
        *dict.fromkeys(note for r in ours for note in (*gallery_note(r), *provenance(r))),
        *waiting,
    ]
    return [streams(results, ours, notes), depth(ours, notes)]


def streams(results: Sequence[Result], ours: Sequence[Result], notes: Sequence[str]) -> Table:
    rows = [
        [label, *_cells(variant(ours, pretrained, streams=count))]
        for label, (count, pretrained) in ROWS.items()
    ]
    blind = {r.run.task: r for r in reversed(results) if r.run.is_blind}
    first = {r.run.task: r for r in reversed(ours)}
    rows += [
        ["Blind", *(blind[task].cell(metric) if task in blind else "" for task, metric in COLUMNS)],
        [
            "Chance",
            *(reference_cell(first[t], "chance", m) if t in first else "" for t, m in COLUMNS),
        ],
        ["ViLBERT, published", *_published()],
    ]
    note = " ".join(["† is without vision-language pre-training.", *notes, *_how_to_run(rows)])
    header = ["Model", *COLUMNS.values()]
    return Table("vilbert-streams", "ViLBERT: pre-training and streams", header, rows, note)


def depth(ours: Sequence[Result], notes: Sequence[str]) -> Table:
    ran = {r.run.model.depth for r in ours if isinstance(r.run.model, VilbertConfig)}
    rows = [
        [str(layers), *_cells(variant(ours, True, streams=2, depth=layers))]
        for layers in sorted({*DEPTHS, *ran})
    ]
    rows.append([f"{published.VILBERT_DEPTH}, published", *_published()])
    note = " ".join(["Depth cannot exceed the layers of BERT.", *notes, *_how_to_run(rows)])
    header = ["Co-attention layers", *COLUMNS.values()]
    return Table("vilbert-depth", "ViLBERT by depth", header, rows, note)


def variant(ours: Sequence[Result], pretrained: bool, **changes: Any) -> dict[str, Result]:
    """By task, the run that differs from that task's headline run in just these ways.

    Rows are found by settings and never by name, so a row is always what its label says.
    """
    found: dict[str, Result] = {}
    origin = next((r.run for r in ours if r.run.start != "bert"), None)
    for result in ours:
        run, on_task = result.run, [r.run for r in ours if r.is_scored_as(result)]
        # While the headline run waits for its corpus, those without pre-training can be shown.
        base = next((one for one in on_task if one.headline), None if pretrained else on_task[0])
        start = origin and (origin.start, origin.pretraining) if pretrained else ("bert", None)
        if not base or (run.start, run.pretraining) != start:
            continue
        shared = ("features", "training", "neighbours")
        alike = all(getattr(run, key) == getattr(base, key) for key in shared)
        if alike and run.model == base.model.model_copy(update=changes):
            found.setdefault(run.task, result)
    return found


def _cells(by_task: Mapping[str, Result]) -> list[str]:
    return [server_cell(by_task.get(task), metric) for task, metric in COLUMNS]


def _published() -> list[str]:
    return [figure(published.VILBERT.get(task, {}).get(metric)) for task, metric in COLUMNS]


def _how_to_run(rows: Sequence[Sequence[str]]) -> list[str]:
    empty = any(set(row[1:]) == {NOT_RUN} for row in rows)
    return ["With ablations: true in params.yaml, the scale's other variants run."] if empty else []
