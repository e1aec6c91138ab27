"""Installing as a user does. The dependencies are borrowed from this environment, to save time."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib

import pytest
from workspaces import EXPERIMENTS, REPOSITORY, Workspace

from vlrepro.workspace import TEMPLATE


def call(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("route", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_case_15_an_installed_package_makes_a_working_workspace(finished_once, tmp_path, route):
    source = tmp_path / "source"
    call("git", "clone", "--quiet", finished_once.root, source)  # a workspace is a whole copy
    shutil.copy(REPOSITORY / "params.yaml", source)
    if route == "wheel":
        call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", cwd=source)
        (package,) = (source / "dist").glob("*.whl")
    else:
        package = f"git+{source.as_uri()}"

    venv = tmp_path / "venv"
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = venv / "bin/python"
    call(python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "-I", package)
    shutil.rmtree(source)
    assert str(site) in call(python, "-c", "import vlrepro; print(vlrepro.__file__)", cwd=tmp_path)

    call(venv / "bin/vlrepro", "init", "anywhere", cwd=tmp_path)
    workspace = Workspace(tmp_path / "anywhere", programs=venv / "bin")
    workspace.shrink()
    workspace.set({"demo.experiments": {"vl-cmfnet": EXPERIMENTS["vl-cmfnet"]}})
    workspace.set({"device": "auto"})
    bare = {"PATH": workspace.bare_path(), "CUDA_VISIBLE_DEVICES": ""}
    workspace.run(python, "-m", "snakemake", "--cores", "all", **bare)
    assert list(workspace.accuracy()) == ["vl-cmfnet"]
    workspace.assert_both_idle()


def test_the_wheel_carries_all_that_init_copies():
    wheel = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
    included = wheel["targets"]["wheel"]["force-include"]
    assert included == {name: f"vlrepro/template/{name}" for name in TEMPLATE}


# Stands in for Python: makes an environment that holds itself, and notes each install.
FAKE_PYTHON = """#!/bin/sh
case "$2" in
venv) rm -rf "$4"; mkdir -p "$4/bin"; touch "$4/pyvenv.cfg"; cp "$0" "$4/bin/python" ;;
pip) echo "$*" >>installs; [ -z "$PIP_FAILS" ] ;;
esac
"""


@pytest.fixture
def launcher(tmp_path):
    if shutil.disk_usage(tmp_path).free < 10 * 2**30:
        pytest.skip("./run would rightly refuse to install on this disk")
    for name in ("run", "requirements.txt"):
        shutil.copy(REPOSITORY / name, tmp_path)
    (tmp_path / "python").write_text(FAKE_PYTHON)
    (tmp_path / "python").chmod(0o755)
    workspace = Workspace(tmp_path)
    workspace.env.pop("VLREPRO_TORCH_INDEX", None)
    workspace.env["VLREPRO_PYTHON"] = str(tmp_path / "python")
    return workspace


def test_run_installs_once_and_again_only_when_stale_or_unfinished(launcher):
    assert "hello" not in launcher.run("./run", "echo", "hello", fails=True, PIP_FAILS="1")
    assert "Making" in launcher.run("./run", "true")
    assert launcher.run("./run", "printf", "[%s]", "a b", "$c") == "[a b][$c]"
    with (launcher.root / "requirements.txt").open("a") as pins:
        pins.write("another==1\n")
    assert "Making" in launcher.run("./run", "true")


def test_run_remembers_another_torch_build(launcher):
    launcher.run("./run", "true", VLREPRO_TORCH_INDEX="file:///cpu")
    assert "--index-url file:///cpu torch" in (launcher.root / "installs").read_text()
    assert "\ntorch==" not in (launcher.root / ".venv/pins.txt").read_text()
    assert launcher.run("./run", "true") == ""


def test_run_says_what_it_lacks(launcher):
    assert "Python 3.11" in launcher.run("./run", "true", fails=True, VLREPRO_PYTHON="false")
    assert "give a command" in launcher.run("./run", fails=True)
