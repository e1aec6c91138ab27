"""What the rules and the `vlrepro` commands run inside a workspace, on that workspace's code."""

import argparse
import subprocess
import sys

from vlrepro.config.machine import Machine
from vlrepro.errors import without_traceback
from vlrepro.pipeline import dvc, mlflow, overrule
from vlrepro.pipeline.execute import execute
from vlrepro.pipeline.ledger import Ledger
from vlrepro.pipeline.snakemake import marker_of


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m vlrepro.pipeline", description=__doc__)
    parser.add_argument("action", choices=["run", "follow", "sync", "redo", "keep"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--mem-mb", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    given = parser.parse_args()

    ledger = Ledger()
    plan = ledger.plan
    if given.action == "follow":
        return mlflow.follow(plan, given.names, report_follows=dvc.is_running_us())
    jobs = [job for name in given.names for job in plan.matching(name)]
    match given.action:
        case "run":
            (job,) = jobs
            machine = Machine(threads=given.threads, mem_mb=given.mem_mb, gpu=given.gpus > 0)
            execute(ledger, job, machine)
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
