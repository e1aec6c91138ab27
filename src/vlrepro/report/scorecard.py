"""The report's first table: each paper's headline figures, beside those measured here."""

from collections.abc import Sequence
from typing import NamedTuple

from vlrepro.report import acg_tables, ca_gen_tables, published, vilbert_tables
from vlrepro.report.notes import NOT_RUN, against_paper, figure
from vlrepro.report.results import ALL_METRICS, MAIN_METRICS, Result, find_variant
from vlrepro.report.table import Table
from vlrepro.report.transfer_tables import reference_cell
from vlrepro.report.verdicts import blind
from vlrepro.report.vl_cmfnet_tables import headline_result

TEST_DEV = "test-dev/accuracy"
HEADER = ["Model", "Result", "Published", "Measured", "n", "Without the image", "Against the paper"]
SOURCES = (
    "Published figures are from VL-CMFNet's comparison table, openvqa's model zoo for MCAN, "
    "CA-GEN's tables 1 and 3, ACG's table 2, and ViLBERT's row in table 3 of the UNITER paper. "
    "Grounding and retrieval have chance as their score without the image. "
    "A gap is given only where data, split, features, size and schedule all match."
)


class Line(NamedTuple):
    paper: str
    label: str
    published: float | None
    result: Result | None
    metric: str
    on_val: tuple[Result | None, str] = (None, "")  # shown until a server's score is entered


def scorecard(results: Sequence[Result]) -> Table:
    of_papers = [result for result in results if not result.run.is_own]
    rows = [_row(line, results) for line in _lines(of_papers)] if of_papers else []
    for result in results:
        if (run := result.run).is_own and not run.is_blind and run.task in MAIN_METRICS:
            metric, heading = MAIN_METRICS[run.task]
            label = f"{run.dataset.removeprefix('own-')}, {run.split} {heading}"
            rows.append([run.experiment, label, "", *_measured(result, metric, results), ""])
    rebuilt = "VL-CMFNet is rebuilt from its text; CA-GEN and ACG's gate are reconstructions."
    note = "Cells are the mean ± sample SD over n seeds."
    if not of_papers:
        return Table("scorecard", "Scores", HEADER, rows, note).filled
    note += f" {SOURCES} {rebuilt}"
    return Table("scorecard", "Published against measured", HEADER, rows, note)


def _lines(results: Sequence[Result]) -> list[Line]:
    cmf, first = headline_result(results, "vl-cmfnet"), acg_tables.first_result(results)
    tested = cmf and find_variant(results, cmf, "vqa-test")
    mcan, on_mcan = headline_result(results, "mcan"), published.PUBLICATIONS["mcan"].scores
    acg = first and acg_tables.variant(results, first, "gate", scst=True)
    vilbert = vilbert_tables.variant(vilbert_tables.fine_tuned(results), True, streams=2)

    def ca_gen(label: str, task: str) -> Line:
        value, both = published.CA_GEN[task, 2, "gcn"][-1], ca_gen_tables.row(results, task)[-1]
        return Line("ca-gen", label, value, both, "accuracy")

    def transfer(label: str, task: str, metric: str, *on_val: str) -> Line:
        instead = (vilbert.get(on_val[0]), on_val[1]) if on_val else (None, "")
        value = published.VILBERT[task][metric]
        return Line("vilbert", label, value, vilbert.get(task), metric, instead)

    on_cmf = published.TEST_SERVER["VL-CMFNet"][0]
    return [
        Line("vl-cmfnet", "VQA test-dev", on_cmf, tested, TEST_DEV, (cmf, "accuracy")),
        Line("mcan", "VQA val", on_mcan["accuracy"], mcan, "accuracy"),
        ca_gen("VQA val", "vqa"),
        ca_gen("VQA-CP test", "vqa-cp"),
        *(
            Line("acg", f"COCO test {ALL_METRICS[metric]}", value, acg, metric)
            for metric, value in published.ACG.scores.items()
        ),
        transfer("VQA test-dev", "vqa-test", TEST_DEV, "vqa", "accuracy"),
        transfer("VCR test Q→AR", "vcr", "test/q_ar", "vcr", "q_ar"),
        transfer("RefCOCO+ val", "grounding", "accuracy"),
        transfer("Retrieval R@1", "retrieval", "r@1"),
        transfer("Zero-shot R@1", "zero-shot-retrieval", "r@1"),
    ]


def _row(line: Line, results: Sequence[Result]) -> list[str]:
    start, (on_val, metric) = [published.TITLES[line.paper], line.label], line.on_val
    start.append(figure(line.published))
    if line.result and line.result.values(line.metric):
        gap = against_paper(line.result, line.metric)[1]
        return [*start, *_measured(line.result, line.metric, results), gap]
    if on_val:
        return [*start, *_measured(on_val, metric, results), "not comparable: measured on val"]
    return [*start, NOT_RUN, "0", "", ""]


def _measured(result: Result, metric: str, results: Sequence[Result]) -> list[str]:
    unseeing = blind(result, results)
    guess = unseeing.cell(metric) if unseeing else reference_cell(result, "chance", metric)
    return [result.cell(metric), result.count, guess]
