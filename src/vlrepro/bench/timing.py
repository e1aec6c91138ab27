"""Timing each work twice: with a GPU's half precision, compiling and graphs, and without."""

import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from vlrepro.bench.inputs import AMOUNTS
from vlrepro.bench.works import WORKS, Setting, Work
from vlrepro.config.load import load_params
from vlrepro.config.machine import Machine
from vlrepro.devices import claim, describe
from vlrepro.errors import InputError
from vlrepro.memory import peak_memory_mb
from vlrepro.pipeline.gpus import gpus_to_use
from vlrepro.training.precision import has_bfloat16
from vlrepro.workspace import ORIGIN

REPEATS = 3


class Timing(NamedTuple):
    unit: str
    seconds: float  # for one unit
    warm_up: float  # seconds, compiling included
    waiting: float | None  # the share of the time spent getting batches
    peak_mb: int
    operations: float  # of one unit's matrix products; counted in a plain run alone


def benchmark(works: Sequence[str] = (), device: str = "auto") -> Iterator[dict[str, Any]]:
    """A row for each of these works, or for all. A GPU gets `paper` sizes, a CPU `sample`'s."""
    if unknown := [name for name in works if name not in WORKS]:
        raise InputError(f"there is no work {unknown[0]!r}. Use any of {', '.join(WORKS)}.")
    gpu = gpus_to_use(device) > 0
    name_of_device, peak = _apart(_device_peak, gpu)
    with tempfile.TemporaryDirectory() as folder:
        for name in works or WORKS:
            fast, plain = (_apart(_time, name, gpu, one, Path(folder)) for one in (True, False))
            yield {
                "work": name,
                "device": name_of_device,
                "unit": fast.unit,
                "ms": 1000 * fast.seconds,
                "plain_ms": 1000 * plain.seconds,
                "ratio": plain.seconds / fast.seconds,
                "peak_mb": fast.peak_mb,
                "plain_peak_mb": plain.peak_mb,
                "gflop": plain.operations / 1e9,
                "device_tflops": peak / 1e12,
                "share_of_peak": plain.operations / fast.seconds / peak,
                "share_waiting": fast.waiting,
                "warm_up_s": fast.warm_up,
            }


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, which has no other's memory or compiled code."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def prepare(name: str, gpu: bool, fast: bool, folder: Path) -> Work:
    size = "paper" if gpu else "sample"
    scale = getattr(load_params(ORIGIN / "params.yaml"), size)
    allowance = scale.resources.extract if name == "regions" else scale.resources.train
    device = claim(Machine(**allowance.model_dump(), gpu=gpu))
    torch.manual_seed(0)
    return WORKS[name](Setting(scale, AMOUNTS[size], device, fast, folder))


def _time(name: str, gpu: bool, fast: bool, folder: Path) -> Timing:
    """Every work ends by reading its result, so the clock does not stop before the device."""
    work, spent = prepare(name, gpu, fast, folder), []
    for _ in range(1 + REPEATS):
        started = time.perf_counter()
        waited = work.run(work.units)
        spent.append(time.perf_counter() - started)
    peak_mb = torch.cuda.max_memory_reserved() // 10**6 if gpu else peak_memory_mb()
    return Timing(
        work.unit,
        statistics.median(spent[1:]) / work.units,
        spent[0],
        waited and waited / spent[-1],
        peak_mb,
        0 if fast else _operations(work),
    )


def _operations(work: Work) -> float:
    with FlopCounterMode(display=False) as counter:
        work.run(4)
    return counter.get_total_flops() / 4


def _device_peak(gpu: bool) -> tuple[str, float]:
    """Operations a second in large matrix products: on one core, or in a GPU's fastest type."""
    device, side = claim(Machine(threads=1, mem_mb=1, gpu=gpu)), 8192 if gpu else 1024
    kind = torch.bfloat16 if has_bfloat16(device) else torch.float32
    matrix, spent = torch.randn(side, side, dtype=kind, device=device), []
    for _ in range(1 + REPEATS):
        started = time.perf_counter()
        [matrix @ matrix for _ in range(8)][-1][0, 0].item()
        spent.append((time.perf_counter() - started) / 8)
    return describe(device), 2 * side**3 / min(spent)
