"""The test servers, recipes of two stages and the leakage check, through the real tools."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from test_importers import row
from test_vilbert_workflow import EXPERIMENT
from workspaces import EXPERIMENTS, TRAINING, Workspace, jobs_in

import vlrepro
from vlrepro.datasets.archives import write_archive
from vlrepro.sources.manifest import MANIFEST
from vlrepro.training.record import read_record

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("server")]

FINAL = {"base": "mcan", "ablation": False, "task": "vqa-test", "start_from": "mcan"}
STAGE = {"max_words": 20, "training": TRAINING}
TRANSFER = {"start": "bert", "vqa_test": STAGE, "vcr": STAGE | {"submission": True}}
CA_GEN = {"name": "ca-gen", "graph": "spatial", "width": 8, "heads": 2, "fusion_width": 8}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    workspace = Workspace.toy(tmp_path_factory.mktemp("server") / "work")
    parsed = {"model": CA_GEN, "task": "vqa-test", "train_on": ["train", "val"]}
    experiments = {
        "mcan": EXPERIMENTS["mcan"],
        "parsed": EXPERIMENTS["mcan"] | parsed,
        "two": EXPERIMENT | {"transfer": TRANSFER},
    }
    workspace.set(
        {"demo.experiments": json.loads(json.dumps(experiments)), "demo.parser.steps": 20}
    )
    workspace.set({"variants": {"final": FINAL | {"train_on": ["train", "val", "genome"]}}})
    workspace.snakemake()
    return workspace


@pytest.fixture
def copy(done, tmp_path):
    return Workspace(shutil.copytree(done.root, tmp_path / "work", symlinks=True))


def test_a_recipe_of_two_stages_runs_in_order_and_its_row_lists_both(done):
    results = done.root / "results/demo"
    train, val, genome = (
        pd.read_parquet(results / f"tables/{name}.parquet")
        for name in ("vqa/train", "vqa/val", "train-val-genome/train")
    )
    first, card = vlrepro.load_checkpoint(results / "runs/mcan/0")
    listed = genome.multiple_choice_answer.isin(card.answers).sum()
    assert listed > 20
    assert (
        read_record(results / "runs/final/0").facts["train_examples"]
        == len(train) + len(val) + listed
    )
    second, _ = vlrepro.load_checkpoint(results / "runs/final/0")
    assert 0 < (second.project.weight - first.project.weight).abs().max() < 0.01
    note = "final is 1 epoch(s) on train, then 1 epoch(s) on train + val + genome."
    assert note in (done.root / "reports/demo/tables/vqa-test.md").read_text()
    assert [row["Experiment"] for row in done.table("vqa-val")] == ["mcan"]


def test_the_submissions_have_the_servers_formats(done):
    results = done.root / "results/demo"
    asked = pd.read_parquet(results / "tables/vqa-test/test.parquet").question_id.tolist()
    for name in ("final", "parsed", "two-vqa-test"):
        given = json.loads((results / f"predictions/{name}/0/submission.json").read_text())
        assert [item["question_id"] for item in given] == asked
        assert {tuple(item) for item in given} == {("question_id", "answer")}
    table = pd.read_csv(results / "predictions/two-vcr/0/submission.csv", index_col="annot_id")
    assert (
        table.index.tolist()
        == pd.read_parquet(results / "tables/vcr-test/test.parquet").annot_id.tolist()
    )
    assert table.columns[[0, 4, -1]].tolist() == [
        *("answer_0", "rationale_conditioned_on_a0_0", "rationale_conditioned_on_a3_3")
    ]
    chances = table.to_numpy().reshape(-1, 5, 4)
    assert chances.sum(-1) == pytest.approx(1, abs=1e-5)
    assert not np.allclose(chances[:, 1], chances[:, 2])


def test_a_servers_score_belongs_to_the_file_that_was_uploaded(copy, tmp_path):
    predictions = copy.root / "results/demo/predictions"
    uploaded = shutil.copy(predictions / "final/0/submission.json", tmp_path / "sent.json")
    enter = ("vlrepro", "enter", "--split")
    assert "no split val" in copy.run(*enter, "val", uploaded, "accuracy=1", fails=True)
    assert "from 0 to 100" in copy.run(*enter, "test-dev", uploaded, "accuracy=nan", fails=True)
    assert "none of the sub" in copy.run(
        *enter, "test-dev", "params.yaml", "accuracy=1", fails=True
    )
    copy.run(*enter, "test-dev", uploaded, "accuracy=61.5", "accuracy_number=40")
    copy.run(*enter, "test", predictions / "two-vcr/0/submission.csv", "q_ar=12.5")
    assert not any(job.startswith(("runs", "predictions")) for job in jobs_in(copy.snakemake()))
    copy.assert_both_idle()
    rows = {(r["experiment"], r["task"], r["split"], r["metric"]): r for r in copy.results()}
    entered = rows["final", "vqa", "test-dev", "accuracy"]
    assert (entered["value"], entered["published"]) == ("61.5", "70.63")
    assert rows["two-vcr", "vcr", "test", "q_ar"]["value"] == "12.5"
    final = copy.table("vqa-test")[-1]
    assert (final["Test-dev"], final["Test-std"]) == ("61.50", "not entered")
    assert final["Against the paper"].startswith("differs in data")

    copy.set({"variants.final.training": {"rate": 0.3}})
    copy.snakemake()
    assert copy.table("vqa-test")[-1]["Test-dev"] == "not entered"


@pytest.mark.parametrize(
    ("later", "shared"),
    [
        ({"start_from": "final"}, "image_id"),
        ({"task": "vqa-cp", "start_from": "mcan"}, "question_id"),
    ],
)
def test_what_an_earlier_stage_saw_stops_a_run_before_it_trains(copy, later, shared):
    copy.set({"variants.leaky": {"base": "mcan", "ablation": False} | later})
    output = copy.snakemake("--keep-going", fails=True)
    assert "leaky would be scored on" in output
    assert f"{shared}(s)" in output
    assert not any(job.startswith("runs") for job in jobs_in(output))


def test_published_features_go_from_their_archives_to_the_table(done, copy, tmp_path):
    raw = done.root / "results/demo/raw/demo"
    sources = {
        name: {"urls": [str(file)], "sha256": vlrepro.files.sha256(file)}
        for name, entry in MANIFEST.items()
        if (file := raw / entry.path.split("/")[-1]).exists()
    }
    for name, ids in (("lxmert-train", range(1, 15)), ("lxmert-val", range(15, 29))):
        lines = "\n".join(row(id_, lxmert=True) for id_ in ids)
        write_archive(tmp_path / f"{name}.zip", [("obj36.tsv", lines.encode())])
        sources[name] = {"urls": [str(tmp_path / f"{name}.zip")]}
    copy.set({"scale": "sample", "variants": {}, "sources": sources, "sample.ensembles": {}})
    copy.set({"sample.features": {"regions": {"extractor": "bottom-up"}}})
    copy.set({"sample.experiments": {"mcan": EXPERIMENTS["mcan"]}})
    copy.snakemake()
    table = (copy.root / "reports/sample/tables/vqa-val.md").read_text()
    assert "bottom-up regions (lxmert)" in table
    assert "trained on Visual Genome" in table
    assert "differs in data, model, schedule" in table
    assert {file.stem for file in (copy.root / "pins").iterdir()} == {"lxmert-train", "lxmert-val"}
