"""The bridge to MLflow. Jobs write files, and this copies them over, so no job needs a tracker."""

import csv
import select
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from vlrepro.config.runs import Run
from vlrepro.errors import InputError
from vlrepro.pipeline.ledger import Ledger
from vlrepro.plan.dag import Plan
from vlrepro.training import record

if TYPE_CHECKING:
    from vlrepro.report.tracking import Tracker

SECONDS_BETWEEN_LOOKS = 15


class Mirror:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.live: dict[str, str] = {}  # MLflow's ids of the runs that were last seen unfinished
        self.complete: set[str] = set()  # the runs that have been copied with their scores

    @cached_property
    def tracker(self) -> "Tracker":
        from vlrepro.report.tracking import Tracker  # noqa: PLC0415 (seconds, and often not needed)

        return Tracker(self.plan.params.scale)

    def copy_finished(self, runs: list[Run]) -> None:
        ledger = Ledger(self.plan)
        reported = _reported_ids(ledger)
        for run in runs:
            trained, scored = run.job, f"scores/{run.name}"
            if trained not in self.complete and ledger.current(trained):
                scores = ledger.folder(scored) if ledger.current(scored) else None
                self.tracker.log(run, ledger.folder(trained), scores, reported.get(run.name))
                self.live.pop(run.job, None)
                self.complete.update([trained] if scores else [])

    def copy_running(self, runs: list[Run]) -> None:
        ledger = Ledger(self.plan)
        for run in runs:
            job = self.plan.jobs[run.job]
            recipe = ledger.recipe(job)
            if recipe and ((attempt := ledger.attempt(job, recipe)) / record.FILE).exists():
                self.live[run.job] = self.tracker.log(run, attempt)

    def close(self, runs: list[Run], report_follows: bool) -> None:
        ledger = Ledger(self.plan)
        # Opening MLflow takes seconds. Spare them if the report has logged all, or soon will.
        if self.live or not (report_follows or ledger.current("report")):
            self.copy_finished(runs)
        for run_id in self.live.values():
            self.tracker.mark_stopped(run_id)


def follow(plan: Plan, names: list[str], report_follows: bool) -> None:
    """Keep these runs' curves up to date until standard input closes, as it does on any exit."""
    mirror, runs = Mirror(plan), [run for run in plan.runs if run.name in names]
    ended, last_problem = False, None
    while not ended:
        ended = bool(select.select([sys.stdin], [], [], SECONDS_BETWEEN_LOOKS)[0])
        try:
            if ended:
                mirror.close(runs, report_follows)
            else:
                mirror.copy_finished(runs)
                mirror.copy_running(runs)
        except (InputError, OSError) as error:  # jobs move their files while this reads them
            if str(error) != last_problem:
                print(f"warning: {(last_problem := str(error))}", file=sys.stderr)


def _reported_ids(ledger: Ledger) -> dict[str, str]:
    """The ids in results.csv, which may be those of the database that a clone came from."""
    if not ledger.current("report"):
        return {}
    with (ledger.folder("report") / "results.csv").open(encoding="utf-8", newline="") as file:
        return {f"{row['experiment']}/{row['seed']}": row["run_id"] for row in csv.DictReader(file)}
