"""The tables of differences: each paper's claims, and every experiment against its baseline."""

from collections.abc import Mapping, Sequence
from functools import cache

from vlrepro.report.claims import Claim
from vlrepro.report.intervals import FEWEST_IMAGES, RESAMPLES, Difference, Interval, difference
from vlrepro.report.notes import HOW_TO_RUN, NOT_RUN, figure
from vlrepro.report.published import TITLES
from vlrepro.report.results import MAIN_METRICS, Result, traced
from vlrepro.report.table import Table

UNRESOLVED = "not resolved at this scale"
VERDICTS = {1: "supported", -1: "contradicted", 0: UNRESOLVED}
FINDINGS = {1: "better", -1: "worse", 0: UNRESOLVED}
COLUMNS = ["Gain", "95% over images", "95% over seeds", "n"]
METHOD = (
    f"The first interval is a paired bootstrap of the scored images ({RESAMPLES:,} resamples, "
    f"{FEWEST_IMAGES} images or more), and the second is Welch's over the seeds. A difference is "
    "resolved if both exclude 0. One seed leaves the luck of training unmeasured."
)


@cache
def compare(one: Result, other: Result) -> Difference:
    return difference(one.scored(["image_id"]).image_id, one.each_value(), other.each_value())


def verdict(claim: Claim) -> str:
    if not (claim.better and claim.worse):
        return NOT_RUN
    return _worded(compare(claim.better, claim.worse), VERDICTS)


def claims_table(paper: str, claims: Sequence[Claim]) -> Table:
    rows = []
    for claim in claims:
        cells = [*[""] * len(COLUMNS), NOT_RUN]
        if claim.better and claim.worse:
            cells = _cells(claim.better, claim.worse, VERDICTS)
        rows.append([claim.statement, figure(claim.published, "+"), *cells])
    note = METHOD + (f" {HOW_TO_RUN}" if any(NOT_RUN in row for row in rows) else "")
    header = ["The paper's claim", "Published gain", *COLUMNS, "Verdict"]
    return Table(f"{paper}-claims", f"The claims of {TITLES[paper]}", header, rows, note)


def baseline(result: Result, results: Sequence[Result], bases: Mapping[str, str]) -> Result | None:
    """A variant's is its base, if that is scored on the same examples; another's cannot see."""
    base = bases.get(result.run.experiment)
    found = (r for r in results if r.run.experiment == base and r.is_scored_as(result))
    return None if result.run.is_blind else next(found, None) or blind(result, results)


def blind(result: Result, results: Sequence[Result]) -> Result | None:
    found = [r for r in results if r.run.is_blind and r.is_scored_as(result)]
    alike = (r for r in found if bool(r.run.self_critical) == bool(result.run.self_critical))
    return next(alike, found[0] if found else None)


def differences_table(
    name: str, shown: Sequence[Result], results: Sequence[Result], bases: Mapping[str, str]
) -> list[Table]:
    rows = []
    for result in shown:
        if result.run.task in MAIN_METRICS and (other := baseline(result, results, bases)):
            names = [result.run.experiment, other.run.experiment, MAIN_METRICS[result.run.task][1]]
            rows.append([*names, *_cells(result, other, FINDINGS)])
    header = ["Experiment", "Against", "Metric", *COLUMNS, "Finding"]
    title = "Each experiment against its baseline"
    return [Table(f"{name}-differences", title, header, rows, METHOD)] if rows else []


def _cells(one: Result, other: Result, words: Mapping[int, str]) -> list[str]:
    found = compare(one, other)
    numbers = [figure(found.gain, "+"), _text(found.over_images), _text(found.over_seeds)]
    counts = ", ".join(dict.fromkeys([one.count, other.count]))
    return [*(traced(text, one, other) for text in numbers), counts, _worded(found, words)]


def _worded(found: Difference, words: Mapping[int, str]) -> str:
    return words[found.sign] + (", on one seed" if found.sign and not found.over_seeds else "")


def _text(interval: Interval | None) -> str:
    return " to ".join(figure(end, "+") for end in interval or ())
