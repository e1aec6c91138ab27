"""Which jobs are current. Content decides, never a file's time, so both tools get one answer.

Paths are relative to the workspace, which is the working directory of every job.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from vlrepro.config.load import load_params
from vlrepro.errors import InputError
from vlrepro.pipeline import code
from vlrepro.pipeline.hashes import Hashes
from vlrepro.plan.dag import Plan
from vlrepro.plan.job import Input, Job, Output
from vlrepro.stamps import Recipe, Stamp, read_stamp

PARAMS = Path("params.yaml")
WORK = Path(".work")  # known to neither tool, so neither clears it


def folder_of(id_: str, scale: str) -> Path:
    return Path("reports", scale) if id_ == "report" else Path("results", scale, id_)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def key_of(recipe: Recipe) -> str:
    return digest([recipe.function, recipe.settings, recipe.code, recipe.inputs])[:20]


class Ledger:
    """Remembers its answers: make a new one after anything has run."""

    def __init__(self, plan: Plan | None = None) -> None:
        self.plan = plan or Plan(load_params(PARAMS))
        self.scale = self.plan.params.scale
        self.hashes = Hashes(WORK / "hashes")
        self._stamps: dict[str, Stamp | None] = {}

    def folder(self, id_: str) -> Path:
        return folder_of(id_, self.scale)

    def path(self, given: Input) -> Path:
        return self.folder(given.job) / given.file if isinstance(given, Output) else given

    def arguments(self, job: Job) -> dict[str, Any]:
        paths = {
            name: list(map(self.path, given)) if isinstance(given, list) else self.path(given)
            for name, given in job.inputs.items()
        }
        return paths | job.settings | job.context

    def attempts(self, job: Job) -> Path:
        return WORK / self.scale / "attempts" / job.id

    def attempt(self, job: Job, recipe: Recipe) -> Path:
        """Where this recipe is worked on. Another recipe never finds its state."""
        return self.attempts(job) / key_of(recipe)

    def current(self, id_: str) -> Stamp | None:
        """The job's stamp, if its folder holds just what running it now would make."""
        if id_ not in self._stamps:
            recipe = self.recipe(self.plan.jobs[id_])
            self._stamps[id_] = self.finished(self.folder(id_), recipe) if recipe else None
        return self._stamps[id_]

    def recipe(self, job: Job) -> Recipe | None:
        """None until all that the job reads is current."""
        if not all(map(self.current, job.upstream)):
            return None
        inputs = {name: self._content(given) for name, given in job.each_input()}
        return Recipe(job.function, to_jsonable_python(job.settings), code.digest_of(job), inputs)

    def finished(self, folder: Path, recipe: Recipe) -> Stamp | None:
        stamp = read_stamp(folder)
        return stamp if stamp and stamp.recipe == recipe and self.intact(folder, stamp) else None

    def intact(self, folder: Path, stamp: Stamp) -> bool:
        return all(self.hashes.of(folder / name) == held for name, held in stamp.outputs.items())

    def _content(self, given: Input) -> str:
        if isinstance(given, Path):
            if not given.exists():
                raise InputError(f"{PARAMS} names {given}, which does not exist.")
            return self.hashes.of(given) or digest(self.hashes.within(given))
        stamp = self.current(given.job)
        assert stamp
        return stamp.outputs[given.file] if given.file else digest(stamp.outputs)
