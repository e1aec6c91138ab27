"""The manual stays true: its examples run, its links lead somewhere, and it names every setting."""

import hashlib
import os
import re
import shutil
import signal
import socket
import time
import urllib.request
from pathlib import Path

import pytest
from manual import PAGES, examples, run_commands
from ruamel.yaml import YAML
from workspaces import REPOSITORY, Workspace, jobs_in

from vlrepro.config.load import load_params
from vlrepro.config.spelling import known_keys
from vlrepro.plan.dag import Plan
from vlrepro.sources.download import mirror_checksums


def test_links_lead_somewhere():
    links = [
        page.parent / link
        for page in PAGES.values()
        for link in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_every_setting_is_documented():
    words = set(re.findall(r"\w+", "".join(page.read_text() for page in PAGES.values())))
    assert known_keys() - words == set()


@pytest.mark.parametrize("page", ["parameters.md", "data.md"])
def test_the_yaml_examples_are_valid(fresh, page):
    for example in examples(page, "yaml"):
        fresh.set(YAML(typ="safe").load(example) | {"scale": "sample", "ablations": True})
    assert "report" in Plan(load_params(fresh.root / "params.yaml")).jobs


def test_the_examples_of_a_scales_settings_are_valid(fresh):
    for example in (
        *examples("ca-gen.md", "yaml"),
        *examples("acg.md", "yaml"),
        *examples("cluster.md", "yaml"),
    ):
        fresh.set({f"demo.{k}": v for k, v in YAML(typ="safe").load(example).items()})
    scale = load_params(fresh.root / "params.yaml").demo
    assert (scale.parser.language, scale.captions.scoring.spice.jars) == ("fr", "../corenlp")


def test_the_example_of_an_import_is_valid(fresh):
    (example,) = examples("vilbert.md", "yaml")
    fresh.set({"sample.experiments.vilbert.transfer": YAML(typ="safe").load(example)["transfer"]})
    fresh.set({"scale": "sample"})
    assert "runs/vilbert/imported" in Plan(load_params(fresh.root / "params.yaml")).jobs


def test_the_python_example_runs(finished_once):
    (example,) = examples("commands.md", "python")
    expected = f"{finished_once.accuracy()['mcan']} mcan "
    assert finished_once.run("python", "-c", example).startswith(expected)


def test_every_page_with_commands_is_run_by_a_test():
    tests = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    run = set(re.findall(r'run_commands\(\s*\w+, "([\w.-]+)"', tests))
    assert {page for page in PAGES if examples(page, "sh")} == run


@pytest.mark.long
def test_the_readmes_commands_run(finished):
    """`./run` has tests of its own, and here only starts the command."""
    (finished.root / "run").write_text('#!/bin/sh\nexec "$@"\n')
    (finished.root / ".venv/bin").mkdir(parents=True)
    (finished.root / ".venv/bin/activate").touch()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    changes = {
        "./run pytest": f"./run pytest -n0 --collect-only {__file__}",
        "./run mlflow ui": f"./run mlflow ui --port {port} >ui.log 2>&1 & echo $$ >ui.pid",
        "sample && snakemake": "sample && snakemake --dry-run",
    }
    try:
        output = run_commands(finished, "README.md", changes)
        assert "Nothing to be done" in output
        assert "download_photographs" in output
        for _ in range(120):
            if "Application startup complete" not in (finished.root / "ui.log").read_text():
                time.sleep(1)
        assert b"MLflow" in urllib.request.urlopen(f"http://127.0.0.1:{port}").read()
    finally:
        os.killpg(int((finished.root / "ui.pid").read_text()), signal.SIGKILL)


@pytest.mark.long
def test_the_pipelines_commands_run(fresh):
    output = run_commands(fresh, "pipeline.md")
    assert {job for job in jobs_in(output) if job.startswith("runs")} == {
        "runs/mcan/0",
        "runs/blind/0",
    }


@pytest.mark.long
def test_the_commands_of_sharing_run(finished):
    output = run_commands(finished, "sharing.md")
    assert {job for job in jobs_in(output) if job.startswith("runs")} == {"runs/mcan/0"}


@pytest.mark.long
def test_the_clusters_commands_run(finished):
    """Paper scale is only planned. The scores are entered for a toy's submission."""
    finished.set({"variants": {"sent": {"base": "blind", "task": "vqa-test", "ablation": False}}})
    finished.snakemake()
    shutil.copy(finished.root / "results/demo/predictions/sent/0/submission.json", finished.root)
    output = run_commands(finished, "cluster.md", {"--keep-going": "--dry-run; cd -"})
    assert "At paper scale" in output
    assert finished.table("vqa-test")[0]["Test-dev"] == "70.60"


@pytest.mark.long
def test_the_benchmarks_commands_run(fresh):
    output = run_commands(fresh, "performance.md")
    assert [output.count(f"\n{work},") for work in ("mcan", "beam", "regions")] == [2, 2, 1]


def test_a_mirrors_checksums_are_made_as_the_manual_says(tmp_path):
    (tmp_path / "glove").mkdir()
    (tmp_path / "glove/a.zip").write_bytes(b"a")
    folder = Workspace(tmp_path)
    run_commands(folder, "data.md")
    assert mirror_checksums(str(tmp_path)) == {"glove/a.zip": hashlib.sha256(b"a").hexdigest()}


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_the_pins_are_those_of_the_manuals_command(fresh):
    run_commands(fresh, "development.md")
    pins = "requirements.txt"
    assert (fresh.root / pins).read_text() == (REPOSITORY / pins).read_text()
