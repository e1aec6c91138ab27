"""Workspaces: making one, and acting on one from outside."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from os import PathLike
from pathlib import Path
from typing import Any

from vlrepro.config.base import SCALES
from vlrepro.errors import InputError
from vlrepro.sources.download import mirror_checksums
from vlrepro.sources.manifest import GATED, MANIFEST
from vlrepro.sources.transfer import is_url

Folder = str | PathLike[str]

PACKAGE = Path(__file__).parent
ORIGIN = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
# A wheel carries these under template/; pyproject.toml lists them again to put them there.
TEMPLATE = (
    *("Snakefile", "workflow", "profiles", "params.yaml", "dvc.yaml", ".dvcignore", ".gitignore"),
    *("run", "requirements.txt", "pyproject.toml", "README.md", "docs", "LICENSE"),
)


def init(directory: Folder, scale: str = "demo", mirror: Folder | None = None) -> Path:
    """Make a workspace: the workflow, its parameters, and its own copy of the code."""
    target = Path(directory).expanduser().absolute()
    if scale not in SCALES:
        raise InputError(f"there is no scale {scale!r}. Use one of {', '.join(SCALES)}.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists and is not an empty folder. Choose another name.")
    location, listed = (None, {}) if mirror is None else _checked_mirror(os.fspath(mirror), scale)

    skipped = shutil.ignore_patterns("__pycache__", "template")
    shutil.copytree(PACKAGE, target / "src" / "vlrepro", ignore=skipped)
    for name in TEMPLATE:
        (shutil.copytree if (ORIGIN / name).is_dir() else shutil.copy)(ORIGIN / name, target / name)
    (target / "run").chmod(0o755)

    params = (target / "params.yaml").read_text("utf-8")
    params = _with(params, "scale", scale)
    params = _with(params, "mirror", json.dumps(location, ensure_ascii=False))  # JSON is YAML
    gated = {
        name: {"urls": [f"{location}/{path}"], "sha256": listed[path]}
        for names in GATED.values()
        for name in names
        if (path := MANIFEST[name].path) in listed
    }
    params = _with(params, "sources", json.dumps(gated, ensure_ascii=False))
    if location and not all(MANIFEST[name].path in listed for name in ("lxmert-train", "x-152")):
        params = _with(params, "published_features", "false")
    if MANIFEST["treebank"].path in listed:  # it stands in for Stanza's pretrained models
        first_parser = rf"(^{scale}:$.*?^  parser: \{{kind: )pretrained"
        params = re.sub(first_parser, r"\1trained", params, count=1, flags=re.MULTILINE | re.DOTALL)
    (target / "params.yaml").write_text(params, "utf-8")

    has_git = shutil.which("git")
    if has_git:
        _call(["git", "init", "--quiet"], target)
    dvc = [sys.executable, "-m", "dvc"]
    _call([*dvc, "init", "--quiet", *([] if has_git else ["--no-scm"])], target)
    (target / ".dvc" / "config").write_text(
        f"[core]\n    analytics = false\n    check_update = false\n    no_scm = {not has_git}\n"
    )
    return target


def sync(workspace: Folder = ".") -> None:
    """Bring DVC and MLflow up to date with the files."""
    _inside(workspace, "sync")


def forecast(workspace: Folder = ".") -> dict[str, Any]:
    """What would run and why, what is missing, and roughly what it would cost."""
    with tempfile.TemporaryDirectory() as folder:
        _inside(workspace, "plan", "--to", answer := f"{folder}/plan.json")
        return json.loads(Path(answer).read_bytes())


def report_so_far(workspace: Folder = ".") -> None:
    """Write the tables of the runs that have finished, while others have not."""
    _inside(workspace, "report")


def redo(*jobs: str, workspace: Folder = ".") -> None:
    """Run these jobs again from the start."""
    _inside(workspace, "redo", "--", *jobs)


def keep(*jobs: str, workspace: Folder = ".") -> None:
    """Keep these jobs' results through a change of code that cannot have altered them."""
    _inside(workspace, "keep", "--", *jobs)


def _checked_mirror(mirror: str, scale: str) -> tuple[str, dict[str, str]]:
    if scale == "demo":
        raise InputError("the demo draws its own data and reads no mirror. Add --scale sample.")
    location = mirror.rstrip("/") if is_url(mirror) else str(Path(mirror).expanduser().resolve())
    listed = mirror_checksums(location)
    for name, entry in MANIFEST.items():
        if entry.core and entry.path not in listed:
            raise InputError(
                f"{location}/SHA256SUMS does not list {entry.path}. Add it, or make the workspace "
                f"without --mirror and set `mirror` and `sources.{name}` in its params.yaml."
            )
    return location, listed


def _with(params: str, key: str, value: str) -> str:
    """A line is replaced as text, so that the file keeps its comments and layout."""
    return re.sub(rf"^{key}:.*$", lambda _: f"{key}: {value}", params, count=1, flags=re.MULTILINE)


def _inside(workspace: Folder, *arguments: str) -> None:
    """Keys are digests of the workspace's code, which may differ from the installed package's."""
    root = Path(workspace).expanduser().absolute()
    if not (root / "Snakefile").is_file() or not (root / "src" / "vlrepro").is_dir():
        raise InputError(f"{root} is not a workspace. Go to one, or make one with `vlrepro init`.")
    _call([sys.executable, "-m", "vlrepro.pipeline", *arguments], root, PYTHONPATH=_paths(root))


def adopt_code(run: Folder) -> None:
    """Start this command again on the code of the run's workspace, if that is not this code."""
    folder = Path(run).expanduser().absolute()
    in_results = (folder / "stamp.json").is_file() and len(folder.parents) > 4
    root = folder.parents[4] if in_results else Path.cwd()
    if (code := root / "src" / "vlrepro").is_dir() and not PACKAGE.samefile(code):
        command = [sys.executable, "-P", "-m", "vlrepro", *sys.argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONPATH": _paths(root)})


def _paths(root: Path) -> str:
    return os.pathsep.join(filter(None, [str(root / "src"), os.environ.get("PYTHONPATH")]))


def _call(command: list[str], folder: Path, **variables: str) -> None:
    if subprocess.call(command, cwd=folder, env=os.environ | variables):
        raise InputError(f"stopped in {folder}; the cause is above.")
