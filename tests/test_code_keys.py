import ast
import os
import subprocess
import sys
import textwrap

import pytest
from workspaces import REPOSITORY

from vlrepro.config.load import load_params
from vlrepro.pipeline import code
from vlrepro.pipeline.hashes import Hashes
from vlrepro.plan.dag import Plan

BASE = 'def f(x=None):\n    return f"{x:>3}" + g([1], "a")\n'
JOBS = Plan(load_params(REPOSITORY / "params.yaml")).jobs


def canonical(source):
    return code.canonical(ast.parse(source))


def test_comments_docstrings_and_layout_are_not_code():
    dressed = """
        'A docstring.'
        def f(x = None):  # a comment
            'Another.'
            return (f'{x:>3}' +
                    g([1,], 'a'))
    """
    assert canonical(textwrap.dedent(dressed)) == canonical(BASE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1", "1.0"),
        ("1", "True"),
        ("[1]", "[]"),
        ('"a"', '""'),
        ("None", "0"),
        ("=None", ""),
        ("3", "4"),
    ],
)
def test_any_change_of_meaning_is(old, new):
    assert canonical(BASE.replace(old, new)) != canonical(BASE)


@pytest.mark.parametrize(
    "id_", ["tables/vqa", "runs/ca-gen-spatial/0", "runs/ted-acg-scst/0", "scores/mcan/0"]
)
def test_a_key_covers_what_python_really_imports_and_no_job_needs_a_workflow_tool(id_):
    job = JOBS[id_]
    script = f"import sys, {', '.join([job.module, *job.also_uses])}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    ours = {code._file(name) for name in loaded if not name.startswith("vlrepro.config")}
    uncovered = ours - {None} - set(code.files_of(job))
    for path in uncovered:  # a package's own file is imported too, and must hold no code
        assert canonical(path.read_text()) == canonical(""), path
    assert not {"snakemake", "dvc", "mlflow", "stanza", "vlrepro.pipeline"} & set(loaded)


def test_a_run_depends_on_its_own_model_alone():
    names = {path.name for path in code.files_of(JOBS["runs/mcan/0"])}
    assert {"mcan.py", "attention.py", "loop.py"} <= names
    assert not {"vl_cmfnet.py", "routing.py", "blind.py", "tracking.py", "regions.py"} & names


def test_a_remembered_hash_follows_the_file(tmp_path):
    hashes, path, seen = Hashes(tmp_path / "hashes"), tmp_path / "large", set()
    for moment, byte in enumerate([b"a", b"b", b"a"]):
        path.write_bytes(byte * 2**21)
        os.utime(path, (moment, moment))
        seen |= {hashes.of(path), hashes.of(path)}
    assert len(seen) == 2
