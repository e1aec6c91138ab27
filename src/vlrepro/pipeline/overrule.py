"""The two ways in which a user overrules the content keys."""

import shutil
import time
from collections.abc import Sequence

from msgspec.structs import replace

from vlrepro import stamps
from vlrepro.errors import InputError
from vlrepro.files import write_json, write_text
from vlrepro.pipeline.execute import REDO, exclusive, set_aside
from vlrepro.pipeline.ledger import Ledger
from vlrepro.plan.dag import Plan
from vlrepro.plan.job import Job


def forget(plan: Plan, jobs: Sequence[Job]) -> None:
    """Make these jobs start afresh. Their results move among their attempts."""
    ledger = Ledger(plan)
    recipes = [ledger.recipe(job) for job in jobs]  # while their inputs are still in place
    for job, recipe in zip(jobs, recipes, strict=True):
        with exclusive(ledger, job):
            set_aside(ledger, job, to=ledger.attempts(job) / f"redone-{time.time_ns()}")
            write_text(ledger.attempts(job) / REDO, "")
            if recipe and ledger.attempt(job, recipe).exists():
                shutil.rmtree(ledger.attempt(job, recipe))


def keep(plan: Plan, jobs: Sequence[Job]) -> None:
    """Accept the results of these jobs as the present code's, recording the code that made them."""
    for job in (job for job in plan.jobs.values() if job in jobs):  # upstream first
        ledger = Ledger(plan)
        if ledger.current(job.id):
            continue
        folder, recipe = ledger.folder(job.id), ledger.recipe(job)
        stamp = stamps.read_stamp(folder)
        if not stamp or not ledger.intact(folder, stamp):
            raise InputError(f"{job.id} has no whole result to keep. Run the workflow.")
        if not recipe:
            stale = [id_ for id_ in job.upstream if not ledger.current(id_)]
            raise InputError(f"{job.id} reads {', '.join(stale)}: keep or run that first.")
        if (stamp.recipe.settings, stamp.recipe.inputs) != (recipe.settings, recipe.inputs):
            raise InputError(
                f"{job.id} was made from other settings or inputs, and only a change of code can "
                "be kept. Restore them, or run the workflow."
            )
        earlier = [*stamp.earlier_code, stamp.recipe.code]
        write_json(folder / stamps.FILE, replace(stamp, recipe=recipe, earlier_code=earlier))
        print(f"kept {job.id}")
