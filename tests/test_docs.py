"""The manual stays true: its examples run, its links lead somewhere, and it names every setting."""

import re

import pytest
from ruamel.yaml import YAML
from workspaces import REPOSITORY, jobs_in

from vlrepro.config.load import known_keys, load_params
from vlrepro.plan.dag import Plan

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def examples(page, language):
    text = (REPOSITORY / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


def test_links_lead_somewhere():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_every_setting_is_documented():
    words = set(re.findall(r"\w+", "".join(page.read_text() for page in PAGES)))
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


@pytest.mark.long
def test_the_pipelines_commands_run(finished):
    output = finished.run("sh", "-e", "-c", "".join(examples("pipeline.md", "sh")))
    assert {job for job in jobs_in(output) if job.startswith("runs")} == {"runs/mcan/0"}
