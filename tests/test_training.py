import json
import math
import shutil
from itertools import islice

import pandas as pd
import pytest
import torch
from safetensors.torch import load_file, save_file
from waits import Waits
from workspaces import EXPERIMENTS

from vlrepro import FeatureStore, InputError, load_checkpoint
from vlrepro.config.experiments import Experiment
from vlrepro.config.machine import Machine
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.tasks import vqa_run
from vlrepro.tasks.vqa import Questions, VqaTask, logits, predict
from vlrepro.training import loop, resume
from vlrepro.training.loop import Trainer
from vlrepro.training.record import read_record

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def results(finished_once):
    return finished_once.root / "results/demo"


def store_of(results, name):
    features = EXPERIMENTS[name].get("features")
    return FeatureStore([results / f"features/{features}/vqa-0/shard.h5"]) if features else None


def trained(results, name, device="cpu", resident=None):
    """The toy run's model, and its task."""
    model, card = load_checkpoint(results / f"runs/{name}/0")
    store = store_of(results, name)
    bank = store and FeatureBank(store, torch.device(device), resident)
    tables = (
        pd.read_parquet(results / f"tables/vqa/{split}.parquet") for split in ("train", "val")
    )
    return model.to(device), VqaTask(*(Questions(table, card, bank) for table in tables), 16)


def train(results, out, seed=0, **settings):
    vqa_run.train(
        out,
        [results / "tables/vqa/train.parquet"],
        results / "tables/vqa/val.parquet",
        results / "text/vqa",
        [results / "features/regions/vqa-0/shard.h5"],
        [],
        "vqa",
        Experiment.model_validate(EXPERIMENTS["mcan"]).model,  # with dropout
        Training(**{"epochs": 3, "batch_size": 16, "rate": 0.01, "decay": [0.5]} | settings),
        seed,
        "test",
        Machine(threads=1, mem_mb=1),
    )
    return (out / "model.safetensors").read_bytes()


def test_a_seed_decides_the_weights(results, tmp_path):
    first, again, other = (train(results, tmp_path / f"{n}", s) for n, s in enumerate([0, 0, 1]))
    assert first == again != other


@pytest.mark.parametrize("optimiser", ["adam", "adamw", "adamax"])
def test_a_run_killed_at_every_save_ends_as_an_unbroken_one(
    results, tmp_path, monkeypatch, optimiser
):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    settings = {"optimiser": optimiser, "weight_decay": 0.1, "clip_norm": 5}
    unbroken, saves = train(results, tmp_path / "unbroken", **settings), []

    def die_in_every_second_save(tensors, path, metadata):
        saves.append(path)
        if len(saves) % 2 == 0:
            path.write_bytes(b"half a file")
            raise Killed
        save_file(tensors, path, metadata)

    monkeypatch.setattr(resume, "save_file", die_in_every_second_save)
    for _ in range(read_record(tmp_path / "unbroken").step + 1):  # the last, in the checkpoint
        with pytest.raises(Killed):
            train(results, tmp_path / "broken", **settings)
    assert train(results, tmp_path / "broken", **settings) == unbroken
    assert read_record(tmp_path / "broken").curve == read_record(tmp_path / "unbroken").curve

    monkeypatch.undo()
    (tmp_path / "broken/predictions.json").unlink()  # as if killed after the last epoch
    assert train(results, tmp_path / "broken", **settings) == unbroken
    assert (
        len({(tmp_path / f"{n}/predictions.json").read_text() for n in ("broken", "unbroken")}) == 1
    )


def test_the_loop_is_plain_adam_on_every_example_once_per_epoch(results, tmp_path):
    config = Training(epochs=2, batch_size=32, rate=0.01, warmup=[0.5], epsilon=1e-3)
    (ours, task), (plain, _) = trained(results, "blind"), trained(results, "blind")
    drawn, gather = [], task.train.batch
    task.train.batch = lambda rows: drawn.append(rows) or gather(rows)
    torch.manual_seed(1)
    Trainer(ours, task, config, 0, tmp_path / "state").fit("test", lambda _: None)
    epochs = torch.cat(drawn).view(2, -1)
    assert epochs.sort().values.tolist() == [list(range(len(task.train)))] * 2
    assert not epochs[0].equal(epochs[1])

    torch.manual_seed(1)
    adam = torch.optim.Adam(plain.train().parameters(), betas=(0.9, 0.98), eps=1e-3)
    for step, rows in enumerate(drawn):
        adam.param_groups[0]["lr"] = 0.005 if step < len(drawn) / 2 else 0.01
        adam.zero_grad()
        task.loss(plain, gather(rows)).backward()
        adam.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-4)


def test_the_loss_is_cross_entropy_summed_over_answers_and_questions(results):
    model, task = trained(results, "mcan")
    batch, expected = task.train.batch(torch.arange(5)), 0
    for row, given in zip(
        logits(model, batch).sigmoid().tolist(), task.train.table.answers[:5], strict=True
    ):
        for answer, chance in zip(task.train.answer_list, row, strict=True):
            expected -= math.log(chance if answer == given[0] else 1 - chance)  # all ten agree
    assert task.loss(model, batch).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_stretch_of_steps_reads_one_number_from_the_device(results, tmp_path, name):
    model, task = trained(results, name, resident=True)
    config = Training(epochs=1, batch_size=16, rate=0.01, clip_norm=1, precision="bfloat16")
    if task.train.bank:
        task.train.bank.device = torch.device("cuda")  # for a CPU, it would drop the padding
    trainer = Trainer(model.train(), task, config, 0, tmp_path / "state")
    with Waits() as waits:
        trainer.stretch(islice(trainer.shares(0), 5))
    assert waits.found == ["aten._local_scalar_dense.default"]
    assert "aten._fused_adam_.tensor_lr" in waits.names


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("resident", [True, False])
def test_bfloat16_training_learns(results, tmp_path, device, resident):
    model, task = trained(results, "vl-cmfnet", device, resident)
    config = Training(epochs=3, batch_size=16, rate=0.02, precision="bfloat16")
    curve = Trainer(model, task, config, 0, tmp_path / "state").fit("test", lambda _: None).curve
    assert curve[-1]["loss"] < 0.6 * curve[0]["loss"]


def test_a_loss_that_is_not_finite_stops_training_and_leaves_no_model(results, tmp_path):
    with pytest.raises(InputError, match=r"loss became nan by step \d+.*training\.rate"):
        train(results, tmp_path, rate=1e30)
    assert not (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_checkpoint_alone_gives_the_runs_predictions_at_any_batch_size(results, name):
    model, task = trained(results, name)
    written = json.loads((results / f"runs/{name}/0/predictions.json").read_text())
    for size in (1, 7, 1000):
        assert predict(model, task.val, size) == {p["question_id"]: p["answer"] for p in written}


def test_a_checkpoint_refuses_another_extractors_features_of_the_same_width(results):
    _, card = load_checkpoint(results / "runs/mcan/0")
    bank = FeatureBank(store_of(results, "vl-cmfnet"), torch.device("cpu"))
    assert bank.store.width("features") == card.sizes.feature_width
    with pytest.raises(InputError, match=r"seeded-regions.*not from.*seeded-grid"):
        Questions(pd.read_parquet(results / "tables/vqa/val.parquet"), card, bank)


def test_case_17_a_checkpoint_that_is_not_whole_never_loads(results, tmp_path):
    folder = shutil.copytree(results / "runs/mcan/0", tmp_path / "copy")
    card, weights = folder / "model.json", folder / "model.safetensors"
    original = card.read_text()

    swapped = json.loads(original)
    swapped["words"][2:4] = swapped["words"][3:1:-1]
    for content, message in [(swapped, "not trained with"), ({"format": 2}, "format version 2")]:
        card.write_text(json.dumps(content))
        with pytest.raises(InputError, match=message):
            load_checkpoint(folder)

    card.write_text(original)
    with resume.safe_open(weights, "pt") as file:
        metadata = file.metadata()
    tensors = {k: v.clone() for k, v in load_file(weights).items() if k != "project.bias"}
    save_file(tensors, weights, metadata)
    with pytest.raises(InputError, match=r"project\.bias"):
        load_checkpoint(folder)
    with pytest.raises(InputError, match="mistyped"):
        load_checkpoint(str(tmp_path / "mistyped"))
