"""The job that logs every run to MLflow, and writes the report from what MLflow then holds."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from vlrepro.config.machine import Machine
from vlrepro.config.runs import Run
from vlrepro.devices import claim
from vlrepro.errors import some
from vlrepro.files import read_json, write_json, write_text
from vlrepro.report import table
from vlrepro.report.album import Album
from vlrepro.report.pages import Pages
from vlrepro.report.published import published_value
from vlrepro.report.results import ALL_METRICS, SERVER_METRICS, Measured, Result, by_experiment
from vlrepro.report.scorecard import scorecard
from vlrepro.report.sections import Contents
from vlrepro.report.tracking import Tracker
from vlrepro.training.record import read_record

COLUMNS = "paper experiment task split metric seed value published scale run_id"


def write_report(
    out: Path,
    runs: Sequence[Run],
    trained: Sequence[Path],
    scored: Sequence[Path],
    waiting: Mapping[str, str],
    missing: Sequence[str],
    seeds: int,
    bases: Mapping[str, str],
    machine: Machine,
    **exhibits: Any,
) -> None:
    claim(machine)
    tracker, measured = Tracker(runs[0].scale), []
    for run, folder, scores in zip(runs, trained, scored, strict=True):
        run_id = tracker.log(run, folder, scores)
        metrics, tags = tracker.fetch(run_id)
        # MLflow cannot forget a server's score that the user has taken back.
        withdrawn = SERVER_METRICS.keys() - read_json(scores / "metrics.json", dict[str, float])
        metrics = {name: value for name, value in metrics.items() if name not in withdrawn}
        measured.append(Measured(run, run_id, metrics, tags, folder, scores))
    results = by_experiment(measured, seeds)

    write_text(out / "results.csv", table.csv_text([COLUMNS.split(), *_rows(results)]))
    _write_for_dvc(out, results)
    sections = Contents(results, Album(exhibits), waiting, bases).sections()
    unfinished = [f"These runs have not finished: {some(missing, 100)}."] if missing else []
    Pages(out, results, scorecard(results), sections, [*unfinished, *waiting.values()]).write()


def _rows(results: Sequence[Result]) -> Iterator[list[object]]:
    guessed = set()  # the runs of one task share its chance
    for result in results:
        for run, run_id, metrics, *_ in result.seeds:
            for name in filter(metrics.__contains__, ALL_METRICS):
                split, _, metric = name.rpartition("/")
                what, where = (
                    [run.task.removesuffix("-test"), split or run.split, metric, run.seed],
                    [run.scale, run_id],
                )
                numbers = [metrics[name], published_value(result, name)]
                yield [run.paper, run.experiment, *what, *numbers, *where]
                chance = metrics.get(f"chance/{name}")
                if chance is not None and (key := (*what, chance)) not in guessed:
                    guessed.add(key)
                    yield ["blind", f"chance-{run.task}", *what, chance, None, *where]


def _write_for_dvc(out: Path, results: Sequence[Result]) -> None:
    """What `dvc metrics` and `dvc plots` read."""
    means = {
        result.run.experiment: {
            m: round(v, 4) for m in ALL_METRICS if (v := result.mean(m)) is not None
        }
        for result in results
        if result.run.task != "pretraining"
    }
    write_json(out / "metrics.json", means)
    for seed in (seed for result in results for seed in result.seeds):
        key, curve = f"val/{seed.run.metric}", read_record(seed.trained).curve
        if rows := [(point["step"], point[key]) for point in curve if key in point]:
            path = out / "curves" / f"{seed.run.name}.csv"
            write_text(path, table.csv_text([("step", "score"), *rows]))
