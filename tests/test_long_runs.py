"""Every kind of training: killed, spread over processes, and at the papers' sizes."""

import json
import os
import shutil
import signal

import numpy as np
import pandas as pd
import psutil
import pytest
import timm
import torch
from safetensors.torch import load_file
from test_paper_scale import RUN_JOB, with_everything
from workspaces import EXPERIMENTS, Workspace, jobs_in

from vlrepro.config.machine import Machine
from vlrepro.features.store import FeatureStore, StoredImage, write_shard
from vlrepro.pipeline.execute import function_of
from vlrepro.pipeline.ledger import Ledger
from vlrepro.pipeline.mlflow import Mirror
from vlrepro.plan.dag import Plan
from vlrepro.training import loop
from vlrepro.training.step import Stepper

pytestmark = pytest.mark.xdist_group("long")

# Batches do not divide evenly, and under SGD the weights' changes are the gradients themselves.
SGD = {"epochs": 2, "batch_size": 3, "rate": 0.01, "optimiser": "sgd"}
WIDER = SGD | {"batch_size": 21}
SMALL = {"width": 8, "heads": 2, "ff_width": 8, "dropout": 0.0}
NO_DROPOUT = {"dropout": 0.0, "classifier_dropout": 0.0}
KINDS = {
    "mcan": EXPERIMENTS["mcan"] | {"training": WIDER | {"optimiser": "adam"}},
    "vl-cmfnet": EXPERIMENTS["vl-cmfnet"]
    | {"training": WIDER, "model": EXPERIMENTS["vl-cmfnet"]["model"] | SMALL},
    "ca-gen": {
        "features": "regions",
        "model": {"name": "ca-gen", "graph": "spatial", "width": 8, "heads": 2, "gru_width": 4}
        | {"fusion_width": 8, "fusion_rank": 2},
        "training": WIDER | {"optimiser": "adamax"},
    },
    "acg": {
        "task": "captioning",
        "features": "regions",
        "model": {"name": "acg", "max_words": 8, "feature_dropout": 0.0, **SMALL},
        "training": SGD,
        "self_critical": {"training": SGD},
    },
    "vilbert": {
        "task": "pretraining",
        "features": "regions",
        "model": {"name": "vilbert", "bert": None, "depth": 1, "joint_width": 8, "initial_sd": 0.5}
        | SMALL
        | NO_DROPOUT,
        "training": WIDER,
        "transfer": {
            stage: {"max_words": 20, "training": WIDER if stage == "vqa" else SGD}
            for stage in ("vqa", "vcr", "grounding", "retrieval")
        },
    },
}
VILBERT = [f"runs/vilbert{end}/0" for end in ("", "-vqa", "-vcr", "-grounding", "-retrieval")]
UNRANDOM = ["runs/vl-cmfnet/0", "runs/acg/0", "commonsense/model", *VILBERT]
JOBS = ["runs/mcan/0", "runs/ca-gen/0", "runs/acg-scst/0", *UNRANDOM[1:]]

SAVING_EACH_STEP = """
import itertools, os, signal
from vlrepro.training import loop, resume, step
loop.SECONDS_BETWEEN_SAVES = 0
def on_call(owner, name, number, act):
    calls, real = itertools.count(1), getattr(owner, name)
    def instead(*given):
        if next(calls) == number:
            act(*given)
        return real(*given)
    setattr(owner, name, instead)
def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)
"""
MID_EPOCH = "on_call(step.Stepper, 'step', 2, die)\n"
MID_SAVE = "on_call(resume, 'save_file', 2, lambda _, path, __: die(path.write_bytes(b'torn')))\n"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    workspace = Workspace.toy(tmp_path_factory.mktemp("long") / "work")
    workspace.set({"demo.experiments": json.loads(json.dumps(KINDS)), "demo.parser.steps": 20})
    workspace.set({"demo.commonsense.training": dict(SGD)})
    workspace.snakemake("runs")
    return workspace


@pytest.fixture
def copy(done, tmp_path):
    return Workspace(shutil.copytree(done.root, tmp_path / "work", symlinks=True))


def result(workspace, job):
    folder = workspace.root / "results/demo" / job
    (weights,) = folder.glob("*.safetensors")
    predictions = [json.loads(file.read_text()) for file in folder.glob("predictions.json")]
    return {name: value.clone() for name, value in load_file(weights).items()}, predictions


def forget(workspace, job):
    shutil.rmtree(workspace.root / "results/demo" / job)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.long
def test_killed_in_mid_epoch_and_in_mid_save_a_run_ends_as_if_unbroken(copy, job, monkeypatch):
    weights, predictions = result(copy, job)
    forget(copy, job)
    monkeypatch.chdir(copy.root)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{copy.root / 'mlflow.db'}")
    mirror = Mirror(Ledger().plan)
    runs = [run for run in mirror.plan.runs if run.job == job]
    earlier = {run.info.run_id for run in copy.tracked()}
    for kill in (MID_EPOCH, MID_SAVE):
        copy.run("python", "-c", SAVING_EACH_STEP + kill + RUN_JOB, "run", job, fails=True)
        mirror.copy_running(runs)
    assert "2/" in copy.run("python", "-c", RUN_JOB, "run", job).partition("resuming")[0]
    torch.testing.assert_close(result(copy, job)[0], weights, atol=0, rtol=0)
    assert result(copy, job)[1] == predictions

    mirror.copy_finished(runs)
    new = [run.info.run_id for run in copy.tracked() if run.info.run_id not in earlier]
    assert len(new) == len(runs)
    for run_id in new:
        steps = [point.step for point in copy.mlflow().get_metric_history(run_id, "loss")]
        assert len(set(steps)) == len(steps) > 2


@pytest.mark.long
def test_a_killed_parser_trains_again_to_the_same_weights(copy):
    def weights():
        files = sorted((copy.root / "results/demo/parses/parser").rglob("*.pt"))
        return [torch.load(file, weights_only=True).get("model") for file in files]

    unbroken = weights()
    forget(copy, "parses/parser")
    process = copy.start("python", "-u", "-c", RUN_JOB, "run", "parses/parser")
    next(line for line in process.stdout if "depparse" in line)
    process.kill()
    process.communicate()
    copy.run("python", "-c", RUN_JOB, "run", "parses/parser")
    assert len(unbroken) >= 3
    torch.testing.assert_close(weights(), unbroken, atol=0, rtol=0)


@pytest.mark.parametrize("job", UNRANDOM)
@pytest.mark.long
def test_two_processes_give_the_gradients_and_predictions_of_one(copy, job):
    weights, predictions = result(copy, job)
    forget(copy, job)
    at_once = 4 if job == UNRANDOM[0] else None
    copy.set({"demo.resources.runs": {"*": {"processes": 2, "at_once": at_once}}})
    output = copy.run("python", "-c", RUN_JOB, "run", job)
    assert output.count("epoch 2 of 2") == 1
    record = json.loads((copy.root / "results/demo" / job / "run.json").read_text())
    assert record["facts"]["processes"] == 2
    torch.testing.assert_close(result(copy, job)[0], weights, atol=2e-5, rtol=1e-4)
    assert result(copy, job)[1] == predictions


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.long
def test_sigterm_saves_at_once_and_sigkill_leaves_no_process_behind(finished, processes):
    job, command = "runs/mcan/0", ("python", "-u", "-c", RUN_JOB, "run", "runs/mcan/0")
    finished.set({"demo.resources.runs": {"mcan": {"processes": processes}}})
    finished.set({"demo.experiments.mcan.training": {"epochs": 6, "batch_size": 2, "rate": 0.001}})
    finished.run(*command)
    unbroken = result(finished, job)[0]
    forget(finished, job)

    def stopped_by(number):
        process = finished.start(*command)
        next(line for line in process.stdout if " of 6" in line)
        children = psutil.Process(process.pid).children(recursive=True)
        os.kill(process.pid, number)
        output = process.communicate()[0]  # which waits for every process that has the pipe
        assert process.returncode != 0
        assert len(children) >= 2 * (processes - 1)
        return output

    assert "stopped by SIGTERM after step" in stopped_by(signal.SIGTERM)
    assert "epoch 6 of 6" not in stopped_by(signal.SIGKILL)
    assert "resuming" in finished.run(*command)
    torch.testing.assert_close(result(finished, job)[0], unbroken, atol=0, rtol=0)


@pytest.mark.long
def test_eight_seeds_start_at_once_on_an_empty_tracker(finished):
    (finished.root / "mlflow.db").unlink()
    finished.set({"seeds": list(range(1, 9)), "demo.experiments": {"blind": EXPERIMENTS["blind"]}})
    output = finished.run("snakemake", "--cores", "8", "--resources", "mem_mb=16000")
    assert sum(job.startswith("runs") for job in jobs_in(output)) == len(finished.tracked()) == 8


class Enough(Exception):
    pass


def paper_sizes():
    """One run of each model at the papers' sizes, with the toy job that has its kind of inputs."""
    chosen = {}
    for run in Plan(with_everything()).runs:
        if run.ensemble or run.task in ("vqa-test", "vqa-cp", "zero-shot-retrieval"):
            continue
        if run.family and run.family != "vilbert" and run.task != "pretraining":
            continue
        toy = {"blind": "mcan", "blind-captioner": "acg"}.get(run.model.name, run.model.name)
        if not run.self_critical:
            ending = run.experiment.removeprefix(run.family) if run.family else ""
            chosen.setdefault(
                (run.model.model_dump_json(), run.task), (run, f"runs/{toy}{ending}/0")
            )
    return [pytest.param(*pair, id=pair[0].experiment) for pair in chosen.values()]


@pytest.fixture(scope="module")
def wide(done, tmp_path_factory):
    """Random features of the papers' shapes, for every image, and a random BERT-base."""
    from transformers import BertConfig, BertForMaskedLM  # noqa: PLC0415 (seconds)

    folder, random = tmp_path_factory.mktemp("wide"), np.random.default_rng(0)
    for name, rows, width in (("regions", 36, 2048), ("grid", 64, 2048), ("vc", 36, 1024)):
        boxes = np.sort(random.random((rows, 2, 2)), 1).reshape(rows, 4)
        parts = (random.random((rows, width)), boxes, random.dirichlet(np.ones(92), rows))
        images = (StoredImage(id_, (640, 480), *parts) for id_ in range(120))
        write_shard(folder / f"{name}.h5", images, {"cells": 8} if name == "grid" else {})
    BertForMaskedLM(BertConfig()).save_pretrained(folder)
    words = (done.root / "results/demo/raw/demo/vocab.txt").read_text().split()
    words += [f"word{number}" for number in range(len(words), 30_522)]
    (folder / "vocab.txt").write_text("\n".join(words))
    return folder


def take_two_steps(job, arguments, out, monkeypatch, gpu):
    moved, real = [], Stepper.step

    def step(self, share, _rate):
        before = [weight.detach().flatten()[:99].clone() for weight in self.model.parameters()]
        loss = real(self, share, 1e-4)
        after = (weight.detach().flatten()[:99] for weight in self.model.parameters())
        assert loss.isfinite()
        moved.append(sum(not one.equal(other) for one, other in zip(before, after, strict=True)))
        if len(moved) == 2:
            raise Enough

    monkeypatch.setattr(Stepper, "step", lambda *given: step(*given) or torch.zeros(()))
    monkeypatch.setattr(loop, "save_state", lambda *_: None)  # gigabytes
    with pytest.raises(Enough):
        function_of(job)(out, **arguments, machine=Machine(threads=1, mem_mb=1, gpu=gpu))
    assert min(moved) >= 3


@pytest.mark.parametrize(("run", "toy"), paper_sizes())
@pytest.mark.long
def test_each_model_takes_real_steps_at_the_papers_size(
    done, wide, tmp_path, monkeypatch, run, toy
):
    monkeypatch.chdir(done.root)
    job = (ledger := Ledger()).plan.jobs[toy]
    arguments = ledger.arguments(job) | {"model": run.model}
    arguments["training"] = run.training.model_copy(update={"batch_size": 2})
    arguments["shards"] = [wide / f"{'grid' if hasattr(run.features, 'cells') else 'regions'}.h5"]
    if run.family:
        arguments |= {"bert": wide, "start": None}
    if run.task == "vcr":  # whose ids are not the demo's
        store, listed = FeatureStore(arguments["shards"]), arguments["tables"] / "images.parquet"
        images = (store.image(0)._replace(image_id=n) for n in pd.read_parquet(listed).image_id)
        write_shard(tmp_path / "vcr.h5", images, {})
        arguments["shards"] = [tmp_path / "vcr.h5"]
    if run.task == "captioning":
        arguments["commonsense"] = [wide / "vc.h5"] if run.commonsense else []
    if not run.features:
        arguments["shards"] = []
    take_two_steps(job, arguments, tmp_path, monkeypatch, torch.cuda.is_available())


@pytest.mark.long
def test_vc_rcnn_takes_real_steps_at_the_papers_size(done, tmp_path, monkeypatch):
    monkeypatch.chdir(done.root)
    job, config = (
        (ledger := Ledger()).plan.jobs["commonsense/model"],
        with_everything().paper.commonsense,
    )
    timm.models.save_for_hf(timm.create_model("resnet101"), tmp_path, safe_serialization=True)
    config = config.model_copy(
        update={"training": config.training.model_copy(update={"batch_size": 1})}
    )
    arguments = ledger.arguments(job) | {"config": config, "weights": tmp_path}
    take_two_steps(job, arguments, tmp_path, monkeypatch, torch.cuda.is_available())
