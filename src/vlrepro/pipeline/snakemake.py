"""The bridge to Snakemake: the ledger's verdicts, as files that it understands.

A rule's output is an empty marker, which exists if and only if the job is current. Results cannot
be the outputs: Snakemake would judge them by their times, which DVC does not keep, and would
delete them before running their job again.
"""

import atexit
import math
import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from vlrepro.errors import InputError, without_traceback
from vlrepro.metrics.java import require_java
from vlrepro.pipeline import code, dvc
from vlrepro.pipeline.gpus import SEATS, gpus_to_use
from vlrepro.pipeline.ledger import WORK, Ledger

MARKER_TIME = 10**9  # the same for all, so that none looks newer than another
DEFAULT_RATE = (100, 1)  # Snakemake's: jobs, and seconds


def marker_of(id_: str, scale: str) -> str:
    return f"{WORK}/{scale}/done/{id_}.done"


class Jobs:
    """What the rules know of the plan. An id may hold wildcards."""

    stages = (*dvc.STAGES, "report")

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.follower: subprocess.Popen[bytes] | None = None
        # Jobs run the workspace's own code, under the interpreter that runs Snakemake.
        _prepend("PYTHONPATH", code.PACKAGE.parent)
        _prepend("PATH", Path(sys.executable).parent)
        with without_traceback():
            if workflow.is_main_process:
                self._refuse_overrides()
            self.ledger = Ledger()
            self.plan, self.scale = self.ledger.plan, self.ledger.scale
            if workflow.is_main_process:
                self._place_markers()
                atexit.register(self._finish_idle)
        self.resources, self.gpus = self.plan.scale.resources, gpus_to_use(self.plan.params.device)
        self.gpus_each = min(self.gpus, 1)
        if workflow.is_main_process:
            self._declare_limits()
            for note in self.plan.waiting.values():
                print(note, file=sys.stderr)

    def marker(self, id_: str) -> str:
        return marker_of(id_, self.scale)

    def log(self, id_: str) -> str:
        return f"logs/{self.scale}/{id_}.log"

    def needs(self, id_: str) -> Callable[[Any], list[str]]:
        def markers(wildcards: Any) -> list[str]:
            job = self.plan.jobs[id_.format(**wildcards)]
            waits_for = () if Path(self.marker(job.id)).exists() else job.after
            return list(map(self.marker, dict.fromkeys([*job.upstream, *waits_for])))

        return markers

    def allowed(self, id_: str, what: str) -> Callable[[Any], int]:
        """The job's `threads`, `mem_mb` or `gpu`, for all its processes together."""

        def amount(wildcards: Any) -> int:
            job = self.plan.jobs[id_.format(**wildcards)]
            processes = self.resources.spread(job.id).processes
            if self.gpus and not self.workflow.remote_exec and not self._on_a_cluster():
                processes = min(processes, self.gpus)
            if what == "gpu":
                return 0 if job.kind == "prepare" else processes * self.gpus_each
            return processes * int(getattr(getattr(self.resources, job.kind), what))

        return amount

    def _on_a_cluster(self) -> bool:
        return bool(self.workflow.non_local_exec)

    def stage(self, name: str) -> list[str]:
        return [self.marker(job.id) for job in self.plan.jobs.values() if job.stage == name]

    def scores_of(self, *models: str) -> list[str]:
        runs = (run for run in self.plan.runs if run.model.name in models)
        return [self.marker(f"scores/{run.name}") for run in runs]

    def start(self) -> None:
        """Called just before the first job. Only now does Snakemake know all its settings."""
        atexit.unregister(self._finish_idle)
        with without_traceback():
            self._refuse_forcing()
            self._check_java()
            if self._on_a_cluster() and self.plan.params.device == "auto":
                raise InputError(
                    "this machine cannot tell whether the cluster's nodes have GPUs. "
                    "Set `device` in params.yaml to cuda or cpu."
                )
        self._stop_polling()
        logs = (Path(self.log(id_)) for id_ in self.plan.jobs)
        atexit.register(_repeat_errors, {log: log.exists() and log.stat().st_size for log in logs})
        names = [r.name for r in self.plan.runs if not self.ledger.current(f"scores/{r.name}")]
        if names:
            command = [sys.executable, "-m", "vlrepro.pipeline", "follow", *names]
            # In its own session, so that it outlives a Ctrl-C and can mark the runs as stopped.
            self.follower = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def finish(self) -> None:
        if self.follower:
            self.follower.communicate()
        if not dvc.is_running_us():  # it would then hold its lock, and commit by itself
            with without_traceback():
                dvc.commit(Ledger())  # params.yaml may have changed while the jobs ran

    def _finish_idle(self) -> None:
        """With nothing to do, Snakemake calls no handler; yet an edited comment is news to DVC."""
        real = self.workflow.execution_settings and not self.workflow.dryrun
        if real and not dvc.untouched(self.ledger):
            with suppress(SystemExit):  # the message is out, and the exit status is settled
                self.finish()

    def _refuse_overrides(self) -> None:
        workflow = self.workflow
        if workflow.config_settings.config or workflow.config_settings.configfiles:
            raise InputError(
                "DVC would not see --config or --configfile. "
                "Edit params.yaml, or use `dvc exp run -S KEY=VALUE`."
            )
        if not Path(workflow.basedir).samefile("."):
            raise InputError(
                f"run Snakemake in {workflow.basedir}, without --directory. "
                "`vlrepro init DIR` makes a workspace elsewhere."
            )

    def _refuse_forcing(self) -> None:
        forced = self.workflow.dag_settings
        if forced.forceall or forced.forcerun or forced.forcetargets or self.workflow.touch:
            raise InputError(
                "content decides what runs, so forcing or touching would change nothing. Use "
                "`vlrepro redo JOB` to run a job again, or `vlrepro keep JOB` to keep its result."
            )

    def _stop_polling(self) -> None:
        """Under a limit on jobs a second, each finished job leaves one more timer that wakes the
        scheduler for ever, until it takes a whole core. No option lifts the default limit.
        """
        limit = self.workflow.scheduler.job_rate_limiter
        if limit and (limit.max_jobs, limit.timespan) == DEFAULT_RATE:
            self.workflow.scheduler.job_rate_limiter = None

    def _check_java(self) -> None:
        """The job `raw/scorer` tries Java out, but its result may come from another machine."""
        due = {str(file) for job in self.workflow.dag.needrun_jobs() for file in job.output}
        for run in self.plan.runs:
            if run.captions and run.captions.scoring.needs_java and self.marker(run.job) in due:
                require_java()

    def _declare_limits(self) -> None:
        """What this machine has, unless --resources says otherwise."""
        largest = max(
            getattr(self.resources, kind).mem_mb for kind in ("prepare", "extract", "train")
        )
        largest *= max([1, *(one.processes for one in self.resources.runs.values())])
        memory = max(psutil.virtual_memory().total // 10**6, largest)  # which may run alone
        for name, limit in {"gpu": self.gpus, "mem_mb": memory}.items():
            if name not in self.workflow.global_resources:
                self.workflow.register_resource(name, limit)
            elif name == "gpu" and limit:
                asked = int(self.workflow.global_resources[name].value)
                os.environ[SEATS] = str(max(1, math.ceil(asked / limit)))

    def _place_markers(self) -> None:
        for stage in dvc.STAGES:  # DVC wants the folder even of a stage with no jobs
            self.ledger.folder(stage).mkdir(parents=True, exist_ok=True)
        for id_ in self.plan.jobs:
            marker = Path(self.marker(id_))
            if self.ledger.current(id_):
                marker.parent.mkdir(parents=True, exist_ok=True)
                marker.touch()
                os.utime(marker, (MARKER_TIME, MARKER_TIME))
            else:
                marker.unlink(missing_ok=True)


def _repeat_errors(earlier_sizes: dict[Path, int]) -> None:
    """Snakemake's account of a failure is long, and other jobs go on: so end with the cause."""
    causes = {}
    for log in filter(Path.exists, earlier_sizes):
        written = log.read_bytes()[earlier_sizes[log] :].decode(errors="replace")
        if found := re.search(r"^error: .*", written, re.MULTILINE | re.DOTALL):
            causes[found[0]] = log  # shards fail alike
    for cause, log in causes.items():
        print(f"\nFrom {log}:\n{cause}", end="", file=sys.stderr)


def _prepend(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
