"""`vlrepro plan`: what would run and why, what is missing, and what it would cost."""

import shutil
from typing import Any

from pydantic_core import to_jsonable_python

from vlrepro.pipeline import code
from vlrepro.pipeline.gpus import gpus_to_use
from vlrepro.pipeline.ledger import Ledger
from vlrepro.plan import costs
from vlrepro.plan.job import Job
from vlrepro.sources.manifest import MANIFEST
from vlrepro.stamps import read_stamp


def reason(ledger: Ledger, job: Job) -> str:
    if not (stamp := read_stamp(ledger.folder(job.id))):
        return "no result yet"
    settings, old = to_jsonable_python(job.settings), stamp.recipe
    if changed := _changed(old.settings, settings):
        return f"settings changed: {', '.join(changed)}"
    if (job.function, code.digest_of(job)) != (old.function, old.code):
        return "code changed"
    if not (recipe := ledger.recipe(job)):
        return f"may follow {next(id_ for id_ in job.upstream if not ledger.current(id_))}"
    if changed := _changed(old.inputs, recipe.inputs):
        return f"inputs changed: {', '.join(changed)}"
    return "its files are damaged"


def _changed(old: Any, new: Any, name: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        keys = ((key, f"{name}.{key}".lstrip(".")) for key in old | new)
        return [one for key, path in keys for one in _changed(old.get(key), new.get(key), path)]
    return [] if old == new else [name]


def forecast(ledger: Ledger) -> dict[str, Any]:
    plan, gpu = ledger.plan, gpus_to_use(ledger.plan.params.device) > 0
    due = [job for job in plan.jobs.values() if not ledger.current(job.id)]
    estimates = costs.estimate(plan, gpu)
    jobs: list[dict[str, Any]] = [
        {"job": job.id, "why": reason(ledger, job), **estimates[job.id]._asdict()} for job in due
    ]
    missing = list(plan.waiting.values())
    unscored = (run for run in plan.runs if not ledger.current(f"scores/{run.name}"))
    if not shutil.which("java") and any(
        r.captions and r.captions.scoring.needs_java for r in unscored
    ):
        missing.append(
            "Java, to score captions. On Debian or Ubuntu, install default-jre-headless."
        )
    # DVC's cache holds a second copy.
    needed, free = 2 * sum(job["gigabytes"] for job in jobs), shutil.disk_usage(".").free / 1e9
    if needed > free:
        missing.append(f"Disk: about {needed:,.0f} GB are needed, and {free:,.0f} GB are free.")
    names = (job.id.removeprefix("raw/archives/") for job in due)
    return {
        "scale": ledger.scale,
        "device": "GPU" if gpu else "CPU core",
        "jobs": jobs,
        "up_to_date": len(plan.jobs) - len(due),
        "terms": {name: MANIFEST[name].terms for name in names if name in MANIFEST},
        "missing": missing,
        "hours": sum(job["hours"] for job in jobs),
        "gigabytes": needed,
    }
