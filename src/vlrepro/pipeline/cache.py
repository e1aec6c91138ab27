"""A folder of finished features that workspaces share. Reading it takes no lock and no write."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from vlrepro import stamps
from vlrepro.errors import InputError
from vlrepro.files import link_or_copy
from vlrepro.pipeline.ledger import PARAMS, Ledger, key_of
from vlrepro.plan.job import Job
from vlrepro.stamps import Recipe, Stamp

# VC R-CNN's training too: on a GPU, a second one would give other weights and so other features.
STAGES = ("features", "commonsense")


def entry(ledger: Ledger, job: Job, recipe: Recipe) -> Path | None:
    """Where the cache has this job's result, or would have it."""
    if not (named := ledger.plan.params.feature_cache) or job.stage not in STAGES:
        return None
    if not (folder := Path(named).expanduser()).is_dir():
        raise InputError(f"{PARAMS}: feature_cache names {folder}, which is not a folder.")
    return folder / key_of(recipe)


def look_up(ledger: Ledger, job: Job, recipe: Recipe) -> tuple[Path, Stamp] | None:
    if not (folder := entry(ledger, job, recipe)) or not folder.exists():
        return None
    if not (stamp := ledger.finished(folder, recipe)):
        raise InputError(f"{folder}, the cached {job.id}, is damaged. Have its owner delete it.")
    return folder, stamp


def publish(ledger: Ledger, job: Job, stamp: Stamp) -> None:
    """Only for a user who may write there. An entry appears whole or not at all."""
    folder = entry(ledger, job, stamp.recipe)
    if not folder or folder.exists() or not os.access(folder.parent, os.W_OK):
        return
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        whole = Path(scratch, "entry")
        whole.mkdir()
        for name in [*stamp.outputs, stamps.FILE]:
            shutil.copyfile(ledger.folder(job.id) / name, whole / name)
        with suppress(OSError):  # another workspace was first
            whole.rename(folder)


def link_result(source: Path, target: Path, stamp: Stamp) -> None:
    for name in [*stamp.outputs, stamps.FILE]:
        if (source / name).exists():
            link_or_copy(source / name, target / name)
