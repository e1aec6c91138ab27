"""ACG from the demo's archives to its tables, through the real tools."""

import json
import shutil

import pytest
from workspaces import TRAINING, Workspace, jobs_in

from vlrepro import InputError
from vlrepro.tasks.caption_run import train_self_critically
from vlrepro.training.record import read_record

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("acg")]  # one process runs the workflow

SMALL = {"width": 8, "heads": 2, "ff_width": 8, "encoder_layers": 1, "decoder_layers": 1}
EXPERIMENT = {
    "task": "captioning",
    "features": "regions",
    "model": {"name": "acg", "max_words": 8, **SMALL},
    "training": TRAINING | {"epochs": 6, "batch_size": 4, "rate": 0.03},
    "self_critical": {"training": dict(TRAINING)},
}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    workspace = Workspace.toy(tmp_path_factory.mktemp("acg") / "work")
    plain = {"base": "gated", "model": {"fusion": "none"}, "self_critical": None}
    workspace.set({"demo.experiments": {"gated": EXPERIMENT}, "variants": {"plain": plain}})
    workspace.set({"ablations": True})
    workspace.snakemake(PATH=workspace.bare_path())
    return workspace


@pytest.fixture
def copy(done, tmp_path):
    return Workspace(shutil.copytree(done.root, tmp_path / "work", symlinks=True))


def test_the_papers_tables_hold_the_right_runs(done):
    done.assert_both_idle()
    scores = {name: f"{value:.2f}" for name, value in done.scores("cider").items()}
    assert len(set(scores.values())) > 1
    rows = done.table("acg-ablation")
    assert [row["CIDEr"] for row in rows] == [
        *(scores["plain"], "not run", "not run", scores["gated"]),
        *("not run", "not run", "not run", scores["gated-scst"]),
    ]
    assert rows[0]["METEOR"] == rows[0]["SPICE"] == "not computed"
    assert done.scores("meteor") == {}
    assert done.table("acg-comparison")[-1]["CIDEr"] == scores["gated-scst"]
    published = {r["experiment"]: r["published"] for r in done.results() if r["metric"] == "cider"}
    assert published == {"gated": "", "gated-scst": "129.6", "plain": ""}
    assert {(r["paper"], r["task"], r["split"]) for r in done.results()} == {
        ("acg", "captioning", "test")
    }
    for name in ("captioning-test", "acg-ablation", "acg-comparison"):
        assert "reconstruction" in (done.root / f"reports/demo/tables/{name}.md").read_text()
    assert (done.root / "reports/demo/examples/acg-captions.pdf").exists()


def test_scst_starts_from_its_first_stage(done, tmp_path):
    first, second = (
        read_record(done.root / f"results/demo/runs/{n}/0") for n in ("gated", "gated-scst")
    )
    assert float(second.facts["val_cider_at_start"]) == first.curve[-1]["val/cider"] > 0
    with pytest.raises(InputError, match=r"model\.json: there is no such file"):
        train_self_critically(tmp_path, tmp_path / "untrained", None, 0, "cold", None)


def test_another_beam_and_scst_rate_keep_the_first_stage(copy):
    copy.set({"demo.captions.beam": 1, "demo.experiments.gated.self_critical.training.rate": 0.01})
    copy.set({"variants": {}})
    ran = jobs_in(copy.snakemake())
    assert {job for job in ran if job.startswith(("runs", "commonsense"))} == {"runs/gated-scst/0"}
    copy.assert_both_idle()
    (row,) = (r for r in copy.results() if (r["experiment"], r["metric"]) == ("gated", "cider"))
    assert copy.mlflow().get_run(row["run_id"]).data.params["captions.beam"] == "1"
    written = json.loads((copy.root / "results/demo/scores/gated/0/scores.json").read_text())
    assert float(row["value"]) == pytest.approx(100 * written["cider"], abs=1e-4)


def test_case_19_a_missing_or_broken_java_stops_all_before_training(copy, tmp_path):
    copy.set({"demo.captions.scoring.tokenizer": "ptb", "seeds": [0, 1]})
    output = copy.snakemake(fails=True, PATH=copy.bare_path())
    assert "default-jre-headless" in output
    assert jobs_in(output) == set()

    (tmp_path / "java").write_text("#!/bin/sh\necho no heap >&2; exit 1\n")
    (tmp_path / "java").chmod(0o755)
    output = copy.snakemake(fails=True, PATH=f"{tmp_path}:{copy.env['PATH']}")
    assert "the PTB tokenizer failed: no heap" in output
    assert not any(job.startswith("runs") for job in jobs_in(output))
