"""The fast paths compute what the plain ones do. Nothing here is timed."""

import copy
import json
from itertools import islice
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from typer.testing import CliRunner

import vlrepro
from vlrepro import InputError
from vlrepro.bench import inputs, works
from vlrepro.cli import app
from vlrepro.config.load import load_params
from vlrepro.config.machine import Spread
from vlrepro.nn import attention
from vlrepro.nn.speed import dropout
from vlrepro.training import compiling
from vlrepro.training.loop import Trainer
from vlrepro.training.precision import InBfloat16

on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
TRAININGS = [name for name in works.WORKS if name not in ("beam", "regions")]
AMOUNTS = inputs.Amounts(50, 20, 50, inputs.bert(64, 2)._replace(words=200), images=20)
PLAIN, GRAPHS, FASTEST = Spread(), Spread(graphs=True), Spread(compile=True, graphs=True)


@pytest.fixture
def trainer(tmp_path, monkeypatch):
    """Of one of the benchmark's works, at `sample` size, with the same weights every time."""
    monkeypatch.setattr(works, "_steps", lambda _, *parts: parts)
    monkeypatch.setattr(works, "MOST_STEPS", 10)
    scale = load_params(Path(__file__).parents[1] / "params.yaml").sample

    def made(name, device, spread, precision="float32", drops=False, state="none"):
        torch.manual_seed(0)
        setting = works.Setting(scale, AMOUNTS, torch.device(device), True, tmp_path)
        model, task, training = works.WORKS[name](setting)
        for module in () if drops else model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0
            if isinstance(module, attention.Attention):
                module.dropout = 0.0
        training = training.model_copy(update={"precision": precision})
        one = Trainer(model.to(device), task, training, 0, tmp_path / state, spread)
        one.stepper.begin(0)
        return one

    return made


def losses(trainer, steps):
    return [trainer.stretch(iter([share])) for share in islice(trainer.shares(0), steps)]


def gradient(trainer):
    loss = trainer.stepper.gradient(next(trainer.shares(0)))
    found = [one.grad.flatten() for one in trainer.model.parameters() if one.grad is not None]
    return loss.item(), torch.cat(found)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_of_independent_units_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(99_999, 5), rate)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], rel=1e-3)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 5, abs=0.006)
    assert (dropped.T.corrcoef() - torch.eye(5)).abs().max() < 0.015


@pytest.mark.parametrize("causal", [False, True])
def test_attention_spelt_out_is_torchs(causal):
    query, key, value = torch.randn(3, 2, 4, 5, 8, generator=torch.Generator().manual_seed(0))
    mask = None if causal else (torch.arange(5) < torch.tensor([[2], [5]]))[:, None, None]
    given = query, key, value, mask, 0.0, causal
    torch.testing.assert_close(attention._spelt_out(*given), F.scaled_dot_product_attention(*given))


def test_weights_cast_at_once_get_the_gradients_of_torchs_autocast():
    torch.manual_seed(0)
    ours = nn.ModuleList([nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 2), nn.Linear(2, 2)])
    theirs, x = copy.deepcopy(ours), torch.randn(3, 4)
    InBfloat16(ours).run(lambda: ours[2](ours[1](ours[0](x).float()))).sum().backward()
    with torch.autocast("cpu", torch.bfloat16):
        theirs[2](theirs[1](theirs[0](x).float())).sum().backward()
    torch.testing.assert_close(*([one.grad for one in m[:3].parameters()] for m in (ours, theirs)))
    assert ours[3].weight.grad is None


@pytest.mark.parametrize("name", TRAININGS)
def test_every_block_is_traced_whole_and_gives_the_plain_gradient(trainer, monkeypatch, name):
    """Without generating code, which takes minutes on a CPU."""
    real, traced = torch.compile, []
    options = {"backend": lambda graph, _: traced.append(graph) or graph}
    monkeypatch.setattr(torch, "compile", lambda *given, **more: real(*given, **more, **options))
    monkeypatch.setattr(compiling, "obstacle", lambda _: None)
    torch.compiler.reset()
    ours = gradient(trainer(name, "cpu", Spread(compile=True)))
    torch.testing.assert_close(ours, gradient(trainer(name, "cpu", PLAIN)))
    assert traced


def test_asking_to_compile_without_a_compiler_is_an_error(trainer, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(InputError, match="nothing can be compiled"):
        trainer("mcan", "cpu", Spread(compile=True))


@on_gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", TRAININGS)
def test_a_graph_takes_the_plain_steps_with_new_data_rates_and_dropout(trainer, name, precision):
    ours = losses(graphed := trainer(name, "cuda", GRAPHS, precision, True), 7)
    assert graphed.stepper.graph.captured
    plain = losses(trainer(name, "cuda", PLAIN, precision, True), 7)
    assert ours == pytest.approx(plain, rel=1e-4 if precision == "float32" else 5e-3)


@on_gpu
@pytest.mark.parametrize("name", [name for name in TRAININGS if name != "scst"])  # which draws
def test_the_fastest_path_has_the_plain_loss_and_gradient_within_rounding(trainer, name):
    loss, ours = gradient(trainer(name, "cuda", FASTEST, "bfloat16"))
    plain_loss, plain = gradient(trainer(name, "cuda", PLAIN))
    assert loss == pytest.approx(plain_loss, rel=2e-3)
    assert torch.cosine_similarity(ours, plain, 0) > 0.995
    fast = losses(trainer(name, "cuda", FASTEST, "bfloat16"), 6)
    assert fast == pytest.approx(losses(trainer(name, "cuda", PLAIN), 6), rel=2e-2)


@on_gpu
@pytest.mark.parametrize("name", TRAININGS)
def test_a_graphed_run_resumes(trainer, name):
    whole = losses(trainer(name, "cuda", GRAPHS, drops=True), 9)
    first = losses(broken := trainer(name, "cuda", GRAPHS, drops=True, state="s"), 4)
    broken._save()
    rest = losses(trainer(name, "cuda", GRAPHS, drops=True, state="s"), 5)
    assert first + rest == pytest.approx(whole, rel=1e-4)


@pytest.mark.slow
def test_bench_reports_a_work_both_ways():
    said = CliRunner().invoke(app, ["bench", "ca-gen-spatial", "--device", "cpu", "--json"])
    row = json.loads(said.stdout)
    assert (row["work"], row["unit"]) == ("ca-gen-spatial", "step of 16")
    assert row["ratio"] == pytest.approx(row["plain_ms"] / row["ms"])
    assert row["gflop"] > 2 * 2 * 16 * 36 * 2048 * 64 / 1e9  # its first layer, and its gradient


def test_bench_names_the_works_that_it_has():
    with pytest.raises(InputError, match=r"no work 'mcam'\. Use any of mcan, "):
        next(vlrepro.benchmark(["mcam"]))
