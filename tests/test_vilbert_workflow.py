"""ViLBERT from the demo's archives to its tables, through the real tools."""

import json
import shutil
import zipfile

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from servers import serve
from workspaces import TRAINING, Workspace, jobs_in

from vlrepro import load_checkpoint
from vlrepro.models.vilbert import TASK_HEADS
from vlrepro.vilbert.layout import their_names

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("vilbert")]

SMALL = {"depth": 1, "width": 8, "heads": 2, "ff_width": 8, "joint_width": 8, "joint_heads": 2}
STAGES = ("vqa", "vcr", "grounding", "retrieval")
EXPERIMENT = {
    "task": "pretraining",
    "features": "regions",
    "model": {"name": "vilbert", "bert": None, "initial_sd": 0.5, **SMALL},
    "training": dict(TRAINING),
    "transfer": {stage: {"max_words": 20, "training": dict(TRAINING)} for stage in STAGES}
    | {"zero_shot": {}},
}
ONLY_GROUNDING = dict.fromkeys(("vqa", "vcr", "retrieval", "zero_shot"))


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    workspace = Workspace.toy(tmp_path_factory.mktemp("vilbert") / "work")
    transfer = ONLY_GROUNDING | {"start": "bert"}
    plain = {"base": "two", "model": {"streams": 1}, "transfer": transfer}
    workspace.set({"demo.experiments": {"two": EXPERIMENT}, "variants": {"one": plain}})
    workspace.set({"ablations": True})
    workspace.snakemake()
    return workspace


@pytest.fixture
def copy(done, tmp_path):
    workspace = Workspace(shutil.copytree(done.root, tmp_path / "work", symlinks=True))
    workspace.set({"variants": {}})
    return workspace


def runs_in(output):
    return {job for job in jobs_in(output) if job.startswith("runs")}


def test_the_papers_tables_hold_the_right_runs(done):
    done.assert_both_idle()
    value = {
        (r["experiment"], r["split"], r["metric"]): f"{float(r['value']):.2f}"
        for r in done.results()
    }
    rows = {row["Model"]: row for row in done.table("vilbert-streams")}
    assert rows["ViLBERT"]["VQA val"] == value["two-vqa", "val", "accuracy"]
    assert rows["ViLBERT"]["VCR Q→AR"] == value["two-vcr", "val", "q_ar"]
    assert rows["ViLBERT"]["Zero-shot R@1"] == value["two-zero-shot", "test", "r@1"]
    assert rows["ViLBERT"]["RefCOCO+ testB"] == value["two-grounding", "testB", "accuracy"]
    assert rows["Single-stream†"]["RefCOCO+ testA"] == value["one-grounding", "testA", "accuracy"]
    assert rows["Single-stream"]["RefCOCO+ val"] == rows["ViLBERT†"]["RefCOCO+ val"] == "not run"
    assert rows["Chance"]["Retrieval R@1"] == value["chance-retrieval", "test", "r@1"] == "50.00"
    depths = [row["Retrieval R@1"] for row in done.table("vilbert-depth")]
    assert depths == [value["two-retrieval", "test", "r@1"], *4 * ["not run"], "58.20"]
    papers = {task: set() for task in (*STAGES, "zero-shot-retrieval")}
    for row in done.results():
        papers[row["task"]].add(row["paper"])
    assert papers == {task: {"vilbert", "blind"} for task in papers} | {"vqa": {"vilbert"}}
    assert done.table("grounding")[0]["Against the paper"].startswith("differs in data")
    assert "val/region_loss" in {name for run in done.tracked() for name in run.data.metrics}


def test_each_task_starts_from_the_one_pre_training(done):
    runs = done.root / "results/demo/runs"
    first = load_checkpoint(runs / "two/0")[0].state_dict()
    for stage in STAGES:
        then = load_checkpoint(runs / f"two-{stage}/0")[0].state_dict()
        moved = [(then[k] - first[k]).abs().max() for k in then if not k.startswith(TASK_HEADS)]
        assert 0 < max(moved) < 0.01


def test_a_tasks_settings_rerun_that_task_alone(copy):
    copy.set({"demo.experiments.two.transfer.grounding.training.rate": 0.01})
    copy.set({"demo.experiments.two.transfer.vcr": None})
    assert runs_in(copy.snakemake()) == {"runs/two-grounding/0"}
    copy.assert_both_idle()


def test_pre_training_on_coco_sees_no_scored_image(copy):
    copy.set({"demo.vilbert.corpus": "coco", "demo.experiments.two.transfer": {}})
    copy.snakemake("text")
    results = copy.root / "results/demo"

    def ids(*names):
        return {n for one in names for n in pd.read_parquet(results / f"{one}.parquet").image_id}

    scored = ids("tables/vqa/val", *(f"tables/refcoco/{s}" for s in ("val", "testA", "testB")))
    assert ids("tables/karpathy/train") & ids("tables/vqa/val")
    assert ids("text/corpus/train", "text/corpus/val") == ids("tables/karpathy/train") - scored


def test_an_imported_checkpoint_gives_the_scores_of_the_run_that_it_is_made_from(copy, tmp_path):
    results, folder = copy.root / "results/demo", tmp_path / "theirs"
    folder.mkdir()
    theirs = {
        name: part.clone()
        for ours, value in load_file(results / "runs/two/0/model.safetensors").items()
        if not ours.startswith(TASK_HEADS)
        for name, part in zip(their_names(ours), value.chunk(len(their_names(ours))), strict=True)
    }
    torch.save(theirs, folder / "pytorch_model_9.bin")
    config = json.loads((results / "raw/demo/config.json").read_text()) | {
        "v_feature_size": 64,
        "v_target_size": 8,
        "v_num_hidden_layers": 1,
        "v_biattention_id": [0],
        "t_biattention_id": [1],
    }
    config |= dict.fromkeys(("v_hidden_size", "v_intermediate_size", "bi_hidden_size"), 8)
    config |= dict.fromkeys(("v_num_attention_heads", "bi_num_attention_heads"), 2)
    (folder / "config.json").write_text(json.dumps(config))
    ranks = (results / "runs/two-zero-shot/0/predictions.json").read_text()

    start = {"folder": str(folder), "trained_on": "bottom-up"}
    copy.set({"demo.experiments.two.transfer": {"start": start, "zero_shot": {}}})
    assert "trained on bottom-up" in copy.snakemake(fails=True)
    copy.set({"demo.experiments.two.transfer.start.trained_on": "seeded-regions"})
    copy.set({"demo.experiments.two.model.heads": 4})
    assert "give that model {heads: 2}" in copy.snakemake(fails=True)
    copy.set({"demo.experiments.two.model.heads": 2})
    assert runs_in(copy.snakemake()) == {"runs/two/imported", "runs/two-zero-shot/0"}
    assert (results / "runs/two-zero-shot/0/predictions.json").read_text() == ranks


def test_the_crawl_and_gated_sets_wait_for_the_user_and_then_run(copy, tmp_path):
    raw = copy.root / "results/demo/raw/demo"
    with zipfile.ZipFile(raw / "corpus.zip") as archive:
        files = {f"/{name}": archive.read(name) for name in archive.namelist()[2:]}
    transfer = {"vcr": EXPERIMENT["transfer"]["vcr"]}
    experiment = EXPERIMENT | {"model": EXPERIMENT["model"] | {"bert": str(raw)}}
    copy.set({"scale": "sample", "sample.ensembles": {}, "sample.vilbert": {}})
    copy.set({"sample.features": {"regions": {"extractor": "seeded-regions"}}})
    copy.set({"sample.experiments": {"two": experiment | {"transfer": transfer}}})
    with serve(files) as server:
        listing = (raw / "GCC-training.tsv").read_text().replace("\t", f"\t{server.url}/")
        files["/list.tsv"] = listing.encode()
        sources = {"conceptual-captions": {"urls": [f"{server.url}/list.tsv"]}}
        copy.set({"sources": sources})
        assert "sample.vilbert.crawl.consent" in copy.snakemake(fails=True)
        assert server.requests == []
        crawl = {"consent": True, "shards": 2, "private_addresses": True, "pause": 0}
        copy.set({"sample.vilbert.crawl": crawl})
        output = copy.snakemake()
    assert "Waiting for VCR, whose terms you must accept: two-vcr." in output
    assert runs_in(output) == {"runs/two/0"}

    sources["vcr"] = {"urls": [str(raw / "vcr1annots.zip")]}
    sources["vcr-images"] = {"urls": [str(raw / "vcr1images.zip")]}
    copy.set({"sources": sources})
    assert runs_in(copy.snakemake()) == {"runs/two-vcr/0"}
    table = (copy.root / "reports/sample/tables/vcr.md").read_text()
    assert "Conceptual Captions: 18 of 20 images" in table
    copy.assert_both_idle()
