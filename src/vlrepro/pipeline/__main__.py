"""What the rules and the `vlrepro` commands run inside a workspace, on that workspace's code."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from vlrepro.config.machine import Machine
from vlrepro.errors import InputError, without_traceback
from vlrepro.files import write_json
from vlrepro.pipeline import dvc, mlflow, overrule
from vlrepro.pipeline.execute import execute, function_of
from vlrepro.pipeline.forecast import forecast
from vlrepro.pipeline.ledger import WORK, Ledger
from vlrepro.pipeline.snakemake import marker_of


def report_so_far(ledger: Ledger) -> None:
    """Outside the DAG, whose own report is made only once it can be whole."""
    runs = [run for run in ledger.plan.runs if ledger.current(f"scores/{run.name}")]
    if not runs:
        raise InputError("no run has been scored yet. Run the workflow first.")
    job, out = ledger.plan.report(runs), WORK / ledger.scale / "report-so-far"
    machine = Machine(**ledger.plan.scale.resources.prepare.model_dump())
    shutil.rmtree(out, ignore_errors=True)
    function_of(job)(out, **ledger.arguments(job), machine=machine)
    print(f"{len(runs)} of {len(ledger.plan.runs)} runs are in {out / 'index.html'}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m vlrepro.pipeline", description=__doc__)
    parser.add_argument(
        "action", choices=["run", "follow", "sync", "redo", "keep", "plan", "report"]
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--mem-mb", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--to", type=Path)
    given = parser.parse_args()

    ledger = Ledger()
    plan = ledger.plan
    if given.action == "follow":
        return mlflow.follow(plan, given.names, report_follows=dvc.is_running_us())
    jobs = [job for name in given.names for job in plan.matching(name)]
    match given.action:
        case "run":
            (job,) = jobs
            spread = plan.scale.resources.spread(job.id)
            processes = min(spread.processes, given.gpus or spread.processes)
            machine = Machine(
                **spread.model_dump(exclude={"processes"}),
                processes=processes,
                threads=max(1, given.threads // processes),
                mem_mb=max(1, given.mem_mb // processes),
                gpu=given.gpus > 0,
            )
            execute(ledger, job, machine)
        case "plan":
            write_json(given.to, forecast(ledger))
        case "report":
            report_so_far(ledger)
        case "redo":
            overrule.forget(plan, jobs)
            markers = [marker_of(job.id, ledger.scale) for job in jobs]
            sys.exit(subprocess.call([sys.executable, "-m", "snakemake", *markers]))
        case "keep" | "sync":
            overrule.keep(plan, jobs)
            dvc.commit(Ledger(plan))
            mlflow.Mirror(plan).copy_finished(plan.runs)


if __name__ == "__main__":
    with without_traceback():
        main()
