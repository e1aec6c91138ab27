"""Running one job, so that a kill at any moment loses neither finished work nor the truth."""

import gc
import importlib
import inspect
import resource
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from vlrepro import stamps
from vlrepro.config.machine import Machine
from vlrepro.errors import InputError, some
from vlrepro.files import write_json
from vlrepro.memory import peak_memory_mb
from vlrepro.pipeline import cache
from vlrepro.pipeline.cache import link_result
from vlrepro.pipeline.gpus import taking_gpus
from vlrepro.pipeline.ledger import WORK, Ledger
from vlrepro.plan.job import Job
from vlrepro.stamps import Recipe, Stamp, read_stamp

REDO = "redo"  # among a job's attempts, this file says that no cached result will do
ATTEMPTS_KEPT = 2  # beside the current result, so that going back a step costs nothing


def execute(ledger: Ledger, job: Job, machine: Machine) -> None:
    with exclusive(ledger, job):
        if not (recipe := ledger.recipe(job)):
            stale = [id_ for id_ in job.upstream if not ledger.current(id_)]
            raise InputError(
                f"{job.id} reads {some(stale)}, which changed after the workflow started. "
                "Run the same command again; finished jobs are kept."
            )
        if ledger.current(job.id):
            print(f"{job.id} is up to date")
            return
        attempt = ledger.attempt(job, recipe)
        if stamp := ledger.finished(attempt, recipe):
            print(f"{job.id}: restoring the earlier result of these settings")
        elif not (ledger.attempts(job) / REDO).exists() and (
            found := cache.look_up(ledger, job, recipe)
        ):
            print(f"{job.id}: taking {found[0]} from the feature cache")
            link_result(found[0], attempt, stamp := found[1])
        else:
            stamp = _work(ledger, job, recipe, machine)
        set_aside(ledger, job)
        link_result(attempt, ledger.folder(job.id), stamp)
        shutil.rmtree(attempt)
        (ledger.attempts(job) / REDO).unlink(missing_ok=True)
        cache.publish(ledger, job, stamp)
        others = sorted(ledger.attempts(job).iterdir(), key=lambda path: path.stat().st_mtime_ns)
        for oldest in others[:-ATTEMPTS_KEPT]:
            shutil.rmtree(oldest)


@contextmanager
def exclusive(ledger: Ledger, job: Job) -> Iterator[None]:
    """The system frees the lock when its owner dies, so a kill blocks nothing."""
    lock = FileLock(WORK / ledger.scale / "locks" / f"{job.id}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"{job.id} is running in another process; waiting for its result", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def set_aside(ledger: Ledger, job: Job, to: Path | None = None) -> None:
    """Move the job's result among its attempts. Files that the job did not make stay."""
    folder = ledger.folder(job.id)
    if not (stamp := read_stamp(folder)):
        return
    if ledger.intact(folder, stamp):
        link_result(folder, to or ledger.attempt(job, stamp.recipe), stamp)
    else:  # damaged, or edited by hand: keep it, where it will not be taken for a result
        link_result(folder, ledger.attempts(job) / f"altered-{time.time_ns()}", stamp)
    for name in [stamps.FILE, *stamp.outputs]:
        (folder / name).unlink(missing_ok=True)


def function_of(job: Job) -> Any:
    return getattr(importlib.import_module(job.module), job.function.partition(":")[2])


def _work(ledger: Ledger, job: Job, recipe: Recipe, machine: Machine) -> Stamp:
    attempt, started, commit = ledger.attempt(job, recipe), time.monotonic(), _git_commit()
    if read_stamp(attempt):  # once finished, since damaged
        shutil.rmtree(attempt)
    attempt.mkdir(parents=True, exist_ok=True)
    with taking_gpus(machine.processes if machine.gpu else 0):
        gc.disable()  # searching the libraries for garbage would take a quarter of a short job
        function, arguments = function_of(job), ledger.arguments(job)
        gc.freeze()
        gc.enable()
        if "machine" in inspect.signature(function).parameters:
            arguments["machine"] = machine
        if machine.processes == 1:
            function(attempt, **arguments)
        else:
            importlib.import_module("vlrepro.pipeline.workers").launch(function, attempt, arguments)
    stamp = Stamp(recipe=recipe, outputs=ledger.hashes.within(attempt), commit=commit)
    write_json(attempt / stamps.FILE, stamp)
    print(f"{job.id}: done in {time.monotonic() - started:.1f} s; {_usage(machine)}")
    return stamp


def _usage(machine: Machine) -> str:
    used = resource.getrusage(resource.RUSAGE_SELF)
    return (
        f"{used.ru_utime + used.ru_stime:.1f} CPU s on {machine.threads} thread(s); "
        f"peak {peak_memory_mb()} of {machine.mem_mb} MB"
    )


def _git_commit() -> str | None:
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    return (
        subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    )
