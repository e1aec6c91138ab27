"""A finished run, and the very jobs that made what it was trained on.

They are found by the digests in their stamps, so a later edit of params.yaml misleads nothing.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vlrepro import stamps
from vlrepro.config.load import load_params
from vlrepro.errors import InputError, some
from vlrepro.pipeline import code
from vlrepro.pipeline.hashes import Hashes
from vlrepro.pipeline.ledger import PARAMS, WORK, digest
from vlrepro.plan.job import Job
from vlrepro.stamps import Stamp

TRAINED = ("runs", "ensembles")
# Where an input can come from. Its name in a recipe is the key.
MAKERS = {
    "implicit": ["runs/*/*"],
    "spatial": ["runs/*/*"],
    "start": ["runs/*/*"],
    "shards.0": ["features/*/*"],
    "commonsense.0": ["commonsense/features/*/*"],
    "trained": ["commonsense/model"],
    "weights": ["raw/weights/*"],
    "parses.0": ["parses/shards/*"],
    "parser": ["parses/parser", "raw/parser"],
}
RESTORE = "Fetch the workspace's results with `dvc pull`, or run the workflow."


class Made(NamedTuple):
    """A finished job."""

    results: Path  # the scale's folder
    folder: Path
    stamp: Stamp

    @property
    def id(self) -> str:
        return self.folder.relative_to(self.results).as_posix()

    @property
    def workspace(self) -> Path:
        return self.results.parents[1]

    def maker_of(self, name: str) -> "Made":
        """The job that made this input, or the folder that holds it."""
        wanted = self.stamp.recipe.inputs[name]
        for made in _finished(self.results, *MAKERS[name]):
            if wanted in (digest(made.stamp.outputs), *made.stamp.outputs.values()):
                return made
        raise InputError(
            f"{self.folder} was made from {name.partition('.')[0]} that {self.results} no longer "
            f"has ({wanted[:12]}), and others would give nonsense. {RESTORE}"
        )

    def weights(self, model: str | None) -> dict[str, Path]:
        """The pretrained weights that it read, if any, as its function takes them."""
        if "weights" not in self.stamp.recipe.inputs:
            return {}
        if not str(model).startswith(("/", ".", "~")):
            return {"weights": self.maker_of("weights").folder}
        folder = self.workspace / Path(str(model)).expanduser()
        held = Hashes(self.workspace / WORK / "hashes").within(folder)
        if digest(held) != self.stamp.recipe.inputs["weights"]:
            raise InputError(f"{folder} has changed since {self.folder} was made. Restore it.")
        return {"weights": folder}

    def scored_with(self, setting: str, default: int) -> int:
        stamp = stamps.read_stamp(self.results / "predictions" / self.id.partition("/")[2])
        return int(stamp.recipe.settings[setting]) if stamp else default

    def check_code(self, *also_uses: str) -> None:
        """Weights would load into edited code just as well, and give other answers."""
        job = Job(self.id, self.stamp.recipe.function, also_uses=also_uses)
        if code.digest_of(job, self.workspace) != self.stamp.recipe.code:
            raise InputError(
                f"{self.folder} was made by other code than that in {code.PACKAGE}. Run the "
                f"workflow; or, after a harmless edit, `vlrepro keep {self.id}`. From Python, "
                f"set PYTHONPATH to {self.workspace / 'src'}."
            )


def find_run(run: str | os.PathLike[str], workspace: Path) -> Made:
    """From its folder, or from `experiment` or `experiment/seed` at the workspace's scale."""
    folder = Path(run).expanduser().absolute()
    if stamp := stamps.read_stamp(folder) if folder.is_dir() else None:
        if len(folder.parents) < 5 or folder.parents[1].name not in TRAINED:
            raise InputError(f"{folder} is no run's folder in a workspace. Give one that is.")
        return Made(folder.parents[2], folder, stamp)
    if not (workspace / PARAMS).is_file():
        raise InputError(f"{run} is no run's folder, and {workspace} is no workspace. Go to one.")
    params = load_params(workspace / PARAMS)
    results = workspace / "results" / params.scale
    known = {m.id.partition("/")[2]: m for m in _finished(results, *(f"{s}/*/*" for s in TRAINED))}
    if not (made := known.get(str(run)) or known.get(f"{run}/{params.seeds[0]}")):
        raise InputError(
            f"{results} has no finished run {run}. "
            + (f"It has {some(known, 40)}." if known else "Run the workflow first.")
        )
    return made


def _finished(results: Path, *patterns: str) -> Iterator[Made]:
    for pattern in patterns:
        for folder in sorted(results.glob(pattern)):
            if stamp := stamps.read_stamp(folder):
                yield Made(results, folder, stamp)
