"""CA-GEN from the demo's archives to its tables, through the real tools."""

import json
import shutil
from itertools import islice

import pandas as pd
import pytest
import torch
from waits import Waits
from workspaces import TRAINING, Workspace, jobs_in

from vlrepro import FeatureStore, load_checkpoint
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.tasks.vqa import Questions, VqaTask, logits
from vlrepro.text.trees import with_parses
from vlrepro.training.loop import Trainer
from vlrepro.training.record import read_record

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("ca-gen")]  # one process runs the workflow

MODEL = {
    "name": "ca-gen",
    "width": 8,
    "heads": 2,
    "gru_width": 4,
    "fusion_width": 8,
    "fusion_rank": 2,
}
GRAPHS = ("implicit", "spatial")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    workspace = Workspace.toy(tmp_path_factory.mktemp("ca-gen") / "work")
    experiments = {
        graph: {
            "features": "regions",
            "model": MODEL | {"graph": graph},
            "training": dict(TRAINING),
        }
        for graph in GRAPHS
    }
    variants = {
        "cp": {"base": "both", "task": "vqa-cp", "ablation": False},
        "flat": {"base": "both", "model": {"layers": 0}},
    }
    workspace.set({"demo.experiments": experiments, "variants": variants, "ablations": True})
    workspace.set({"demo.ensembles": {"both": {graph: graph for graph in GRAPHS}}})
    workspace.set({"demo.parser": {"kind": "trained", "width": 16, "steps": 40, "shards": 2}})
    workspace.snakemake()
    return workspace


@pytest.fixture
def copy(done, tmp_path):
    return Workspace(shutil.copytree(done.root, tmp_path / "work", symlinks=True))


def member(workspace, graph):
    """A trained model, and the val questions as it reads them."""
    results = workspace.root / "results/demo"
    model, card = load_checkpoint(results / "runs" / graph / "0")
    shards = sorted(results.glob("parses/shards/*"))
    val = with_parses(pd.read_parquet(results / "tables/vqa/val.parquet"), shards)
    store = FeatureStore([results / "features/regions/vqa-0/shard.h5"])
    return model, Questions(val, card, FeatureBank(store, torch.device("cpu"), resident=True))


def test_the_papers_tables_hold_the_right_runs(done):
    done.assert_both_idle()
    scores = {name: f"{value:.2f}" for name, value in done.accuracy().items()}
    rows = [
        [row[column] for column in ("Implicit", "Spatial", "Both")]
        for row in done.table("ca-gen-ablation")
    ]
    assert rows[0] == [scores["flat-implicit"], scores["flat-spatial"], scores["flat"]]
    assert rows[2] == [scores["implicit"], scores["spatial"], scores["both"]]
    assert rows[1] == rows[3] == ["not run"] * 3
    assert done.table("ca-gen-vqa-cp")[0]["Both"] == scores["cp"]
    assert done.table("ca-gen-comparison")[-1]["Val at demo scale"] == scores["both"]

    overall = {r["experiment"]: r for r in done.results() if r["metric"] == "accuracy"}
    assert [overall["cp"][key] for key in ("paper", "task", "split", "published")] == [
        "ca-gen",
        "vqa-cp",
        "test",
        "40.34",
    ]
    assert (overall["spatial"]["published"], overall["flat"]["published"]) == ("64.15", "64.01")
    assert (done.root / "reports/demo/examples/ca-gen-attention.pdf").exists()


def test_every_table_with_its_results_says_what_they_are(done):
    for name in ("vqa-val", "vqa-cp-test", "ca-gen-ablation", "ca-gen-comparison", "ca-gen-vqa-cp"):
        text = (done.root / f"reports/demo/tables/{name}.md").read_text()
        for fact in ("reconstruction", "Parser: Stanza, trained on", "LAS"):
            assert fact in text, name
        assert ("not VQA-CP v2 itself" in text) == ("cp" in name)


def test_relational_questions_have_their_own_column(done):
    results = done.root / "results/demo"
    val = pd.read_parquet(results / "tables/vqa/val.parquet")
    ids = val.question_id[val.question_type.isin(["is the", "which color is nearest"])]
    each = json.loads((results / "scores/both/0/scores.json").read_text())["perQuestion"]
    (row,) = (row for row in done.table("vqa-val") if row["Experiment"] == "both")
    expected = sum(each[str(id_)] for id_ in ids) / len(ids)
    assert float(row["Relational"]) == pytest.approx(expected, abs=0.006)


def test_the_two_members_differ_even_where_they_are_one_network(done):
    (one, _), (other, _) = (member(done, f"flat-{graph}") for graph in GRAPHS)
    assert one.state_dict().keys() == other.state_dict().keys()
    assert (one.node.map.weight - other.node.map.weight).abs().mean() > 0.01


def test_nothing_is_measured_on_vqa_cps_test_while_training(done):
    curve = read_record(done.root / "results/demo/runs/cp-spatial/0").curve
    assert {name for point in curve for name in point} == {"step", "loss", "rate"}


def test_a_new_weight_retrains_nothing_and_mixes_the_probabilities(copy):
    chances = []
    for graph in GRAPHS:
        model, val = member(copy, graph)
        chances.append(logits(model, val.batch(torch.arange(len(val)))).sigmoid())
    copy.set({"demo.ensembles.both.weight": 0.95})
    ran = jobs_in(copy.snakemake())
    assert {job.split("/")[0] for job in ran} - {"scores"} == {"ensembles", "report"}
    copy.assert_both_idle()
    written = json.loads((copy.root / "results/demo/ensembles/both/0/predictions.json").read_text())
    best = (0.95 * chances[0] + 0.05 * chances[1]).argmax(-1)
    assert [item["answer"] for item in written] == [val.answer_list[index] for index in best]
    assert not best.equal((0.05 * chances[0] + 0.95 * chances[1]).argmax(-1))


def test_vqa_cp_waits_for_its_folder_and_then_reads_it(copy, tmp_path):
    folder = shutil.copytree(copy.root / "results/demo/tables/resplit", tmp_path / "vqa cp")
    copy.set({"demo.vqa_cp": None})
    output = copy.snakemake()
    assert jobs_in(output) == {"text/leakage", "report"}
    assert "Waiting for VQA-CP v2" in output
    assert copy.table("ca-gen-vqa-cp")[0]["Both"] == "not run"

    copy.set({"demo.vqa_cp": str(folder)})
    assert jobs_in(copy.snakemake()) == {"tables/vqa-cp", "report"}  # the same questions as before
    assert "re-split" not in (copy.root / "reports/demo/README.md").read_text()
    copy.assert_both_idle()


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_stretch_of_steps_reads_one_number_from_the_device(done, tmp_path, graph):
    model, val = member(done, graph)
    config = Training(epochs=1, batch_size=8, rate=0.01, precision="bfloat16")
    val.bank.device = torch.device("cuda")  # for a CPU, it would drop the padding
    trainer = Trainer(model.train(), VqaTask(val, None, 8), config, 0, tmp_path / "state")
    with Waits() as waits:
        trainer.stretch(islice(trainer.shares(0), 3))
    assert waits.found == ["aten._local_scalar_dense.default"]
