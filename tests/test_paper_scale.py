"""What `scale: paper` plans, and the parts of a long run that need no training to test."""

import json
import multiprocessing
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from workspaces import REPOSITORY, Workspace, jobs_in

import vlrepro
from vlrepro import FeatureStore, InputError
from vlrepro.config.data import Source
from vlrepro.config.experiments import Experiment
from vlrepro.config.load import load_params
from vlrepro.features.store import StoredImage, write_shard
from vlrepro.nn.inputs import Images, Sizes
from vlrepro.pipeline import gpus
from vlrepro.plan import costs
from vlrepro.plan.dag import Plan
from vlrepro.report import acg_tables, ca_gen_tables, claims, vilbert_tables, vl_cmfnet_tables
from vlrepro.report.results import ALL_METRICS, Measured, by_experiment
from vlrepro.tasks.submission import export_vqa
from vlrepro.training.checkpoint import Card, build_model

PAPER = load_params(REPOSITORY / "params.yaml").model_copy(update={"scale": "paper"})


def with_everything():
    """As if the user had supplied all gated data, and had agreed to the crawl."""
    crawl = PAPER.paper.vilbert.crawl.model_copy(update={"consent": True})
    vilbert = PAPER.paper.vilbert.model_copy(update={"crawl": crawl})
    paper = PAPER.paper.model_copy(update={"vqa_cp": "folder", "vilbert": vilbert})
    sources = dict.fromkeys(("vcr", "vcr-images", "flickr30k-images"), Source(urls=["a.zip"]))
    return PAPER.model_copy(update={"paper": paper, "sources": sources})


def test_every_cell_of_the_papers_tables_has_a_run():
    plan, metrics = Plan(with_everything()), dict.fromkeys(ALL_METRICS, 1.0)
    assert plan.waiting == {}
    tags = {"train_examples": "1", "scored_examples": "1"}
    results = by_experiment([Measured(run, "", metrics, dict(tags)) for run in plan.runs])
    tables = [
        *vl_cmfnet_tables.all_tables(results),
        *ca_gen_tables.all_tables(results, ""),
        *acg_tables.all_tables(results),
        *acg_tables.papers_tables(results),
        *vilbert_tables.all_tables(results, []),
    ]
    stated = [claim for its in claims.by_paper(results).values() for claim in its]
    assert len(stated) == 28
    assert all(claim.better and claim.worse and claim.better != claim.worse for claim in stated)
    assert len(tables) == 13
    empty = {
        (row[0], heading.split()[0])
        for table in tables
        for row in table.rows
        for heading, cell in zip(table.header, row, strict=True)
        if cell == "not run"
    }
    # The paper has no such cells for one stream; and without pre-training there is no zero shot.
    single = {
        (m, t) for m in ("Single-stream", "Single-stream†") for t in ("Retrieval", "Zero-shot")
    }
    assert empty == single | {("ViLBERT†", "Zero-shot")}


def test_a_dry_run_names_each_run_or_what_it_waits_for(tmp_path):
    workspace = Workspace(vlrepro.init(tmp_path / "paper", "paper"))
    listing = workspace.snakemake("--dry-run")
    waiting = set(re.findall(r"[\w-]+", " ".join(re.findall(r"^Waiting.*", listing, re.MULTILINE))))
    unnamed = {
        run.experiment
        for run in Plan(with_everything()).runs
        if f"done/scores/{run.name}.done" not in listing and run.experiment not in waiting
    }
    assert unnamed == set()

    planned = json.loads(workspace.run("vlrepro", "plan", "--json"))
    assert {job["why"] for job in planned["jobs"]} == {"no result yet"}
    assert planned["gigabytes"] > 2 * (13.5 + 6.6 + 25)
    assert "Flickr terms" in planned["terms"]["coco-train"]
    assert "consent" in " ".join(planned["missing"])


def test_one_parameter_extracts_every_feature():
    def sources(params):
        return {id_.split("/")[2] for id_ in Plan(params).jobs if id_.startswith("raw/archives")}

    published = {"lxmert-train", "lxmert-val", "lxmert-test", "x-152"}
    assert (
        sources(PAPER) - sources(PAPER.model_copy(update={"published_features": False}))
        == published
    )


def test_dead_features_wait_while_the_rest_runs():
    features = dict(PAPER.paper.features)
    features["bottom-up"] = features["bottom-up"].model_copy(update={"release": "original"})
    paper = PAPER.paper.model_copy(update={"features": features})
    plan = Plan(PAPER.model_copy(update={"paper": paper}))
    assert re.search("mcan, .*trainval_36.zip as sources.bottom-up", plan.waiting["bottom-up"])
    assert "runs/vl-cmfnet/0" in plan.jobs
    assert "runs/mcan/0" not in plan.jobs


@pytest.mark.parametrize("name", ["mcan", "vl-cmfnet", "vilbert"])
def test_the_forecasts_arithmetic_is_near_torchs_count(name):
    experiment = PAPER.paper.experiments[name]
    features, rows = PAPER.paper.features[experiment.features], 64 if "cmf" in name else 36
    sizes = Sizes(9, 768 if name == "vilbert" else 300, 9, 2048, 8, 0, 0, 0, 12, 12, 3072, 512)
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        model = build_model(
            Card(task="", model=experiment.model, sizes=sizes, words=[], features={})
        )
        images = Images(
            torch.ones(1, rows, 2048), torch.ones(1, rows, 4), torch.ones(1, rows) > 0, None
        )
        model(torch.ones(1, experiment.model.max_words).long(), images)
    counted = counter.get_total_flops() / 2
    assert costs.forward(experiment.model, features) == pytest.approx(counted, rel=0.2)


def test_plan_says_why_each_job_would_run(finished):
    assert vlrepro.forecast(finished.root)["jobs"] == []
    finished.set({"demo.experiments.mcan.training.rate": 0.5})
    finished.edit("models/blind.py", "nn.GRU", "nn.LSTM")
    (finished.root / "results/demo/scores/vl-cmfnet/0/metrics.json").unlink()
    why = {job["job"]: job["why"] for job in vlrepro.forecast(finished.root)["jobs"]}
    assert why["runs/mcan/0"] == "settings changed: training.rate"
    assert why["runs/blind/0"] == "code changed"
    assert why["scores/mcan/0"] == "may follow runs/mcan/0"
    assert why["scores/vl-cmfnet/0"] == "its files are damaged"
    assert "6 job(s) would run" in finished.run("vlrepro", "plan")


def test_a_report_so_far_flags_a_missing_seed(finished):
    finished.set({"seeds": [0, 1]})
    finished.snakemake("blind")
    finished.run("vlrepro", "report")
    table = (finished.root / ".work/demo/report-so-far/tables/vqa-val.md").read_text()
    rows = {line.split()[1]: line for line in table.splitlines() if line.startswith("|")}
    assert "(1 of 2 seeds)" in rows["mcan"]
    assert "±" in rows["blind"]
    assert "seeds" not in rows["blind"]


def test_a_lab_shares_features_and_a_damaged_entry_is_an_error(finished, tmp_path):
    (cache := tmp_path / "lab").mkdir()
    finished.set({"feature_cache": str(cache), "demo.features.grid.seed": 1})
    shard = finished.root / "results/demo/features/grid/vqa-0/shard.h5"
    command = ("python", "-m", "vlrepro.pipeline", "run", "features/grid/vqa-0")
    assert jobs_in(finished.run(*command))
    made, (entry,) = shard.read_bytes(), cache.iterdir()

    def as_another_user(**options):
        subprocess.run(["rm", "-rf", shard.parent, finished.root / ".work"], check=True)
        return finished.run(*command, **options)

    before = [(path, path.stat().st_mtime_ns) for path in (cache, *cache.rglob("*"))]
    assert jobs_in(as_another_user()) == set()
    assert shard.read_bytes() == made
    assert [(path, path.stat().st_mtime_ns) for path in (cache, *cache.rglob("*"))] == before
    assert jobs_in(finished.run("vlrepro", "redo", command[-1])) == {command[-1]}
    (entry / "shard.h5").write_bytes(made[:-1])
    assert f"{entry}, the cached" in as_another_user(fails=True)


def test_training_on_val_cannot_be_scored_on_val():
    mcan = PAPER.paper.experiments["mcan"].model_dump()
    with pytest.raises(ValueError, match="task: vqa-test"):
        Experiment.model_validate(mcan | {"train_on": ["train", "val"]})


@pytest.mark.parametrize(
    ("ids", "message"),
    [([1, 2, 3], "lacks 1 question"), ([1, 2, 3, 4, 4], "repeats 1"), ([2], "lacks 3 question")],
)
def test_a_submission_must_have_each_test_question_once(tmp_path, ids, message):
    pd.DataFrame({"question_id": [1, 2, 3, 4]}).to_parquet(tmp_path / "test.parquet")
    (tmp_path / "given.json").write_text(
        json.dumps([{"question_id": n, "answer": "a"} for n in ids])
    )
    with pytest.raises(InputError, match=message):
        export_vqa(tmp_path, tmp_path / "given.json", tmp_path / "test.parquet")
    assert not (tmp_path / "submission.json").exists()


def test_no_two_jobs_take_one_gpu_unless_the_user_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "LOCKS", tmp_path / "locks")
    monkeypatch.setattr(gpus, "visible_gpus", lambda: ["4", "6", "7"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    taken = []

    def job(count):
        with gpus.taking_gpus(count):
            taken.append(os.environ["CUDA_VISIBLE_DEVICES"])

    with gpus.taking_gpus(2):
        job(1)
        (waiter := threading.Thread(target=job, args=(2,))).start()
        waiter.join(0.5)
        assert taken == ["7"]
    waiter.join()
    monkeypatch.setenv(gpus.SEATS, "2")
    with gpus.taking_gpus(3):
        job(1)
    assert taken == ["7", "4,6", "4"]


def rows_match(path):
    store = FeatureStore([path])
    return all((store.image(id_).features == id_).all() for id_ in range(50))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_read_one_store_at_once_and_take_no_lock(tmp_path, method):
    fcntl = pytest.importorskip("fcntl")
    images = (StoredImage(n, (1, 1), np.full((3, 8), n), np.zeros((3, 4))) for n in range(50))
    write_shard(path := tmp_path / "shard.h5", images, {})
    path.chmod(0o444)
    with path.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)  # which would stop any reader that locks
        assert rows_match(path)
        with ProcessPoolExecutor(
            4 if method == "fork" else 1, multiprocessing.get_context(method)
        ) as pool:
            assert all(pool.map(rows_match, 8 * [path]))


LIMITED = "import resource, sys; resource.setrlimit(resource.{}, 2 * [{}])\n"
RUN_JOB = "from vlrepro.pipeline.__main__ import *\nwith without_traceback(): main()"


@pytest.mark.parametrize("job", ["features/grid/vqa-0", "runs/mcan/0", "tables/vqa", "report"])
def test_a_full_disk_leaves_nothing_half_written(finished, job):
    folder = finished.root / ("reports/demo" if job == "report" else f"results/demo/{job}")
    subprocess.run(["rm", "-r", folder], check=True)
    limited = LIMITED.format("RLIMIT_FSIZE", 4000) + RUN_JOB
    output = finished.run("python", "-B", "-c", limited, "run", job, fails=True)
    assert "error: " in output
    assert "Traceback" not in output
    assert not folder.exists()
    assert jobs_in(finished.run("python", "-c", RUN_JOB, "run", job)) == {job}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on private memory")
def test_training_reads_a_store_larger_than_its_memory_limit(finished_once, tmp_path):
    results, limit, images = finished_once.root / "results/demo", 3 * 2**29, 40_000
    with h5py.File(tmp_path / "shard.h5", "w") as file:  # 6 GB, as a sparse file
        file.attrs.update(format=1, identity="{}")
        file["image_ids"], file["offsets"] = np.arange(images), 36 * np.arange(images + 1)
        file["sizes"] = np.ones((images, 2), np.int32)
        for name, width, kind in (("features", 2048, "float16"), ("boxes", 4, "float32")):
            file.create_dataset(name, (36 * images, width), kind)[-1] = 1
    assert (tmp_path / "shard.h5").stat().st_size > 3 * limit
    table = pd.read_parquet(results / "tables/vqa/train.parquet").sample(2000, replace=True)
    table.assign(image_id=20 * np.arange(2000)).to_parquet(tmp_path / "train.parquet")
    script = f"""
from vlrepro.tasks.vqa_run import *
from vlrepro.config.models import McanConfig
out, results = Path({str(tmp_path)!r}), Path({str(results)!r})
model, training = McanConfig(width=8, heads=2, ff_width=8, layers=1), Training(epochs=1, rate=0.01)
train(out, [out / "train.parquet"], results / "tables/vqa/val.parquet", results / "text/vqa",
      [out / "shard.h5"], [], "vqa", model, training, 0, "", Machine(threads=1, mem_mb=1))
"""
    output = finished_once.run("python", "-c", LIMITED.format("RLIMIT_DATA", limit) + script)
    assert "of it getting data" in output
    assert (tmp_path / "model.safetensors").exists()


def test_the_slurm_profile_asks_for_each_jobs_resources(fresh):
    fresh.set({"demo.resources.runs": {"mcan": {"processes": 2}}})
    listing = fresh.run("snakemake", "--profile", "profiles/slurm", "--dry-run")
    asked = dict(
        re.findall(r"output: \S+done/(\S+)\.done.*?resources: (.*?)\n", listing, re.DOTALL)
    )
    assert {"runtime=2880", "mem_mb=4000"} <= set(asked["runs/mcan/0"].split(", "))
    assert {"runtime=2880", "mem_mb=2000"} <= set(asked["runs/blind/0"].split(", "))
    assert "runtime=240" in asked["tables/vqa"]
