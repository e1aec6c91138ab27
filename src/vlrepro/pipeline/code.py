"""Which code a job runs, and a digest of it that comments, docstrings and layout do not alter."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from vlrepro.errors import InputError
from vlrepro.plan.job import Job

PACKAGE = Path(__file__).parents[1]
SCHEMA = PACKAGE / "config"  # enters a key through the values that it yields


def files_of(job: Job, workspace: Path = Path()) -> list[Path]:
    """The job's module and all of the package that it imports, at any depth."""
    found: set[Path] = set()
    waiting = [_located(name, workspace) for name in (job.module, *job.also_uses)]
    while waiting:
        if (path := waiting.pop()) not in found and SCHEMA not in path.parents:
            found.add(path)
            waiting += _read(path)[1]
    return sorted(found)


def digest_of(job: Job, workspace: Path = Path()) -> str:
    files = files_of(job, workspace)
    lines = sorted(f"{name_of(path).as_posix()} {_read(path)[0]}" for path in files)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def name_of(path: Path) -> Path:
    return path.relative_to(PACKAGE) if path.is_relative_to(PACKAGE) else Path(path.name)


def _located(name: str, workspace: Path) -> Path:
    """A module, a template, or a model's file of the user's."""
    if not name.endswith(".py"):
        return _file(name) or PACKAGE / name
    if not (workspace / name).is_file():
        raise InputError(f"params.yaml names the model's file {name}, which does not exist.")
    return workspace / name


@cache
def _file(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package != "vlrepro" or not parts:
        return None
    base = PACKAGE.joinpath(*parts)
    return next((p for p in (base.with_suffix(".py"), base / "__init__.py") if p.is_file()), None)


@cache
def _read(path: Path) -> tuple[str, list[Path]]:
    """A file's digest, and the files that it imports."""
    if path.suffix != ".py":
        return hashlib.sha256(path.read_text("utf-8").encode()).hexdigest(), []
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}. Correct the code.") from None
    modules = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            folders = (PACKAGE.name, *name_of(path).parts)[: -node.level] if node.level else ()
            origin = ".".join(filter(None, [*folders, node.module]))
            modules += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    imported = [file for module in modules if (file := _file(module))]
    return hashlib.sha256(canonical(tree).encode()).hexdigest(), imported


def canonical(node: object) -> str:
    """Like `ast.dump`, whose text differs between Python versions, and without docstrings."""
    if isinstance(node, list):
        return f"[{','.join(filter(None, map(canonical, node)))}]"
    if not isinstance(node, ast.AST):
        return ascii(node)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ""
    if isinstance(node, ast.JoinedStr):  # some versions add empty pieces to an f-string
        return f"f{canonical([part for part in node.values if getattr(part, 'value', 1) != ''])}"
    # Later versions add fields, which are empty in code that earlier ones can run.
    fields = ((name, canonical(value)) for name, value in ast.iter_fields(node))
    filled = (f"{name}={text}" for name, text in fields if text not in ("None", "[]"))
    return f"{type(node).__name__}({','.join(filled)})"
