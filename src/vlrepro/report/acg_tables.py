"""The table of every captioning experiment, and the two tables of the ACG paper."""

from collections.abc import Sequence

from vlrepro.config.models import AcgConfig
from vlrepro.report import published
from vlrepro.report.notes import (
    HOW_TO_RUN,
    NOT_RUN,
    against_paper,
    caveat,
    describe,
    figure,
    provenance,
)
from vlrepro.report.results import CAPTION_METRICS, Result
from vlrepro.report.table import Table

VARIANTS = {"TED": "none", "TED-VC": "once", "TED-FVC": "every-layer", "TED-ACG": "gate"}
PAPERS_METRICS = ("bleu_1", "bleu_4", "meteor", "rouge_l", "cider", "spice")
COLUMNS = (*PAPERS_METRICS, "bad_endings")
NOT_COMPUTED = "not computed"


def all_tables(results: Sequence[Result]) -> list[Table]:
    on_task = [result for result in results if result.run.task == "captioning"]
    return [experiments(on_task)] if on_task else []


def papers_tables(results: Sequence[Result]) -> list[Table]:
    base = first_result(results)
    return [ablation(results, base), comparison(results, base)] if base else []


def experiments(results: Sequence[Result]) -> Table:
    rows = [
        [
            result.run.experiment,
            describe(result.run.features),
            *_cells(result, COLUMNS),
            result.count,
            *against_paper(result, "cider"),
        ]
        for result in results
    ]
    header = [
        "Experiment",
        "Features",
        *_headings(COLUMNS),
        "n",
        "Published CIDEr",
        "Against the paper",
    ]
    (train, scored), captions = results[0].examples, results[0].run.captions
    assert captions
    notes = [
        f"Trained on {train:,} images and scored on {scored:,}, with the last epoch's weights, "
        f"a beam of {captions.beam} and the {captions.scoring.tokenizer} tokenizer.",
        "Cells are the mean ± sample SD over n seeds.",
        "Bad endings is the percentage of captions that end on a function word, such as a or with.",
        *dict.fromkeys(note for result in results for note in provenance(result)),
    ]
    return Table(
        "captioning-test", "Captions of Karpathy's test images", header, rows, " ".join(notes)
    )


def ablation(results: Sequence[Result], base: Result) -> Table:
    rows = [
        [name, stage, *_cells(variant(results, base, fusion, scst), COLUMNS)]
        for stage, scst in (("Cross-entropy", False), ("SCST", True))
        for name, fusion in VARIANTS.items()
    ]
    notes = ["The paper's figures are lost; after SCST it has each row above the one before it."]
    notes.append(caveat(variant(results, base, "gate", scst=True) or base))
    notes += [HOW_TO_RUN] if any(NOT_RUN in row for row in rows) else []
    header = ["Model", "After", *_headings(COLUMNS)]
    return Table(
        "acg-ablation", "How commonsense joins ACG's encoder", header, rows, " ".join(notes)
    )


def comparison(results: Sequence[Result], base: Result) -> Table:
    rows = [
        [model, "published", *(figure(value, digits=1) for value in figures)]
        for model, figures in published.KARPATHY_TEST.items()
    ]
    ours = variant(results, base, "gate", scst=True)
    rows.append(["ACG", f"{base.run.scale} scale", *_cells(ours, PAPERS_METRICS)])
    note = f"All are after CIDEr optimisation. Unverified figures are blank. {caveat(ours or base)}"
    header = ["Model", "Source", *_headings(PAPERS_METRICS)]
    return Table("acg-comparison", "ACG beside other models", header, rows, note)


def variant(results: Sequence[Result], base: Result, fusion: str, scst: bool) -> Result | None:
    """Found by its settings and never by name, so a row is always what its label says."""
    first, model = base.run, base.run.model.model_copy(update={"fusion": fusion})

    def matches(result: Result, model: object) -> bool:
        shared = ("training", "scheduled_sampling", "features")
        return result.run.model == model and all(
            getattr(result.run, k) == getattr(first, k) for k in shared
        )

    second = next(
        (r.run.self_critical for r in results if matches(r, first.model) and r.run.self_critical),
        None,
    )
    if scst and not second:
        return None
    wanted = second if scst else None
    return next((r for r in results if matches(r, model) and r.run.self_critical == wanted), None)


def example_runs(results: Sequence[Result]) -> list[Result]:
    """The last stage of TED and of TED-ACG."""
    base = first_result(results)
    found = (
        variant(results, base, fusion, True) or variant(results, base, fusion, False)
        for fusion in ("none", "gate")
        if base
    )
    return list(filter(None, found))


def first_result(results: Sequence[Result]) -> Result | None:
    return next((r for r in results if isinstance(r.run.model, AcgConfig) and r.run.headline), None)


def _headings(metrics: Sequence[str]) -> list[str]:
    return [CAPTION_METRICS[metric] for metric in metrics]


def _cells(result: Result | None, metrics: Sequence[str]) -> list[str]:
    return [(result.cell(metric) or NOT_COMPUTED) if result else NOT_RUN for metric in metrics]
