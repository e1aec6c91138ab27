"""The bridge to DVC: a stage per kind of job, whose command is Snakemake's target of that name.

DVC thus versions the results and notices changes, while the ledger alone decides what runs.
"""

import io
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from vlrepro.config.base import SCALES
from vlrepro.config.params import Params
from vlrepro.errors import InputError
from vlrepro.files import write_text
from vlrepro.pipeline import code
from vlrepro.pipeline.ledger import PARAMS, WORK, Ledger, digest, folder_of
from vlrepro.plan.dag import Plan

FILE = Path("dvc.yaml")
COMMITTED = WORK / "committed"
SOURCES = Path("src/vlrepro")
SCALE = "${scale}"
# In order, with the parameters that each reads. The report, last, depends on everything.
CHOICE = [  # what is asked for, and what of that has its data
    *("ablations", "variants", "sources", "published_features", "only", "datasets"),
    *(f"{SCALE}.{key}" for key in ("experiments", "vqa_cp", "vilbert")),
]
STAGES = {
    "raw": ["mirror", *(key for key in CHOICE if SCALE not in key), SCALE],
    "tables": [f"{SCALE}.data", f"{SCALE}.captions", *CHOICE],
    "images": ["mirror", *CHOICE],
    "parses": [f"{SCALE}.parser", *CHOICE],
    "text": [*(f"{SCALE}.{key}" for key in ("text", "data", "captions", "features")), *CHOICE],
    "features": [f"{SCALE}.features", *CHOICE],
    "commonsense": [f"{SCALE}.commonsense", f"{SCALE}.features", *CHOICE],
    "runs": ["seeds", *CHOICE],
    "ensembles": ["seeds", f"{SCALE}.ensembles", *CHOICE],
    "predictions": ["seeds", f"{SCALE}.captions", *CHOICE],
    "scores": ["seeds", f"{SCALE}.captions", *CHOICE],
}
PLAN = {SOURCES / "config", SOURCES / "plan"}


def is_running_us() -> bool:
    return "DVC_STAGE" in os.environ


def stages(params: Params) -> dict[str, Any]:
    """They hold for every scale, so that `dvc exp run -S` can change any parameter."""
    read: dict[str, set[Path]] = defaultdict(set)
    for scale in SCALES:
        for mirror in (None, "any"):
            try:
                plan = Plan(params.model_copy(update={"scale": scale, "mirror": mirror}))
            except (InputError, ValueError):  # these settings cannot run there
                continue
            for job in plan.jobs.values():
                for path in code.files_of(job):
                    ours = path.is_relative_to(code.PACKAGE)
                    read[job.stage].add(SOURCES / code.name_of(path) if ours else path)
                read[job.stage] |= {folder_of(plan.jobs[id_].stage, SCALE) for id_ in job.upstream}
    for job in Plan(params).jobs.values():
        read[job.stage] |= {given for _, given in job.each_input() if isinstance(given, Path)}

    found = {}
    for stage, keys in STAGES.items():
        out = folder_of(stage, SCALE)
        deps = (read[stage] - {out}) | PLAN
        found[stage] = _stage(stage, deps, list(keys), {"persist": True})
    everything = {SOURCES, *(folder_of(stage, SCALE) for stage in STAGES)}
    options = {"persist": True, "cache": False}  # small, and meant for git
    return found | {"report": _stage("report", everything, [{str(PARAMS): None}], options)}


def _stage(name: str, deps: set[Path], params: list[Any], options: dict[str, bool]) -> Any:
    return {
        "cmd": f"snakemake --cores all {name}",
        "deps": sorted(path.as_posix() for path in deps),
        "params": params,
        "outs": [{folder_of(name, SCALE).as_posix(): options}],
    }


def write_stages(params: Params) -> list[str]:
    """Bring our stages up to date, leave the user's as they are, and name them all."""
    yaml, ours = YAML(), stages(params)
    yaml.indent(sequence=4, offset=2)
    content = yaml.load(FILE)
    if any(content["stages"].get(name) != stage for name, stage in ours.items()):
        content["stages"] = ours | {k: v for k, v in content["stages"].items() if k not in ours}
        yaml.dump(content, text := io.StringIO())
        write_text(FILE, text.getvalue())
    return list(content["stages"])


def commit(ledger: Ledger) -> None:
    """Record in dvc.lock each stage whose every job is current, and no other.

    DVC reads its files again for each target, in about a second, so one target serves if it can.
    """
    names = write_stages(ledger.plan.params)
    unfinished = {job.stage for job in ledger.plan.jobs.values() if not ledger.current(job.id)}
    finished = [stage for stage in [*STAGES, "report"] if stage not in unfinished]
    changed = json.loads(run_dvc("status", "--json", str(FILE))) if finished else {}
    if due := [stage for stage in finished if stage in changed]:
        run_dvc("commit", "--force", *([str(FILE)] if due[1:] and finished == names else due))
    write_text(COMMITTED, _glance(ledger))


def untouched(ledger: Ledger) -> bool:
    """Whether no file that DVC would look at has been written since the last `commit`."""
    return COMMITTED.exists() and COMMITTED.read_text() == _glance(ledger)


def _glance(ledger: Ledger) -> str:
    folders = [SOURCES, *map(ledger.folder, [*STAGES, "report"])]
    within = (path for folder in folders for path in folder.rglob("*") if path.suffix != ".pyc")
    files = filter(Path.is_file, [PARAMS, FILE, FILE.with_suffix(".lock"), *within])
    return digest(sorted((str(one), one.stat().st_size, one.stat().st_mtime_ns) for one in files))


def run_dvc(*arguments: str) -> str:
    command = [sys.executable, "-m", "dvc", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(
            f"`dvc {arguments[0]}` failed: {done.stderr.strip()}\n"
            "The results are safe. Once that is put right, `vlrepro sync` records them."
        )
    return done.stdout
