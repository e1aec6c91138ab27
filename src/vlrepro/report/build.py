"""The job that logs every run to MLflow, and writes the report from what MLflow then holds."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from vlrepro.config.runs import Run
from vlrepro.files import read_json, write_json, write_text
from vlrepro.report import (
    acg_tables,
    ca_gen_tables,
    server_tables,
    table,
    transfer_tables,
    vilbert_tables,
    vl_cmfnet_tables,
    vqa_tables,
)
from vlrepro.report.album import Album
from vlrepro.report.attention import attention_figure
from vlrepro.report.examples import captions_figure
from vlrepro.report.figures import Curve, curves_figure, depth_figure
from vlrepro.report.published import published_value
from vlrepro.report.results import ALL_METRICS, SERVER_METRICS, Measured, Result, by_experiment
from vlrepro.report.table import Setting, Table
from vlrepro.report.tracking import Tracker
from vlrepro.training.record import read_record

COLUMNS = "paper experiment task split metric seed value published scale run_id"


def write_report(
    out: Path,
    runs: Sequence[Run],
    trained: Sequence[Path],
    scored: Sequence[Path],
    waiting: Mapping[str, str],
    seeds: int,
    images: Sequence[Path],
    archives: Sequence[Path],
    captioned: Sequence[Path],
    references: Path | None = None,
) -> None:
    setting = Setting(runs[0].scale, runs[0].source)
    tracker, measured = Tracker(setting.scale), []
    for run, folder, scores in zip(runs, trained, scored, strict=True):
        run_id = tracker.log(run, folder, scores)
        metrics, tags = tracker.fetch(run_id)
        # MLflow cannot forget a server's score that the user has taken back.
        withdrawn = SERVER_METRICS.keys() - read_json(scores / "metrics.json", dict[str, float])
        metrics = {name: value for name, value in metrics.items() if name not in withdrawn}
        measured.append(Measured(run, run_id, metrics, tags))
    results = by_experiment(measured, seeds)
    curves = {
        run.name: read_record(folder).curve for run, folder in zip(runs, trained, strict=True)
    }

    write_text(out / "results.csv", table.csv_text([COLUMNS.split(), *_rows(results)]))
    _write_for_dvc(out, results, curves)
    tables = [
        *vqa_tables.all_tables(results),
        *server_tables.all_tables(results),
        *vl_cmfnet_tables.all_tables(results),
        *ca_gen_tables.all_tables(results, waiting.get("vqa-cp", "")),
        *acg_tables.all_tables(results),
        *transfer_tables.all_tables(results),
        *vilbert_tables.all_tables(
            results, [v for k, v in waiting.items() if k in ("crawl", "vcr", "flickr30k")]
        ),
        _runs_table(measured),
    ]
    for one in tables:
        write_text(out / "tables" / f"{one.name}.md", table.markdown(one, setting))
        write_text(out / "tables" / f"{one.name}.csv", table.table_csv(one, setting))
        write_text(out / "tables" / f"{one.name}.tex", table.latex(one, setting))
    figures, album = _figures(setting, results, curves), Album(images, archives)
    if shown := ca_gen_tables.attention_runs(results):
        folders = {label: trained[runs.index(result.run)] for label, result in shown.items()}
        drawn = attention_figure(folders, album, str(setting))
        figures["ca-gen-attention"] = "What CA-GEN attends to", drawn
    if references and (shown := acg_tables.example_runs(results)):
        captioners = [run for run in runs if run.task == "captioning"]
        files = {label: captioned[captioners.index(result.run)] for label, result in shown.items()}
        drawn = captions_figure(files, references, album, str(setting))
        figures["acg-examples"] = "Example captions", drawn
    _write_pages(out, setting, tables, _write_figures(out, figures))


def _rows(results: Sequence[Result]) -> Iterator[list[object]]:
    guessed = set()  # the runs of one task share its chance
    for result in results:
        for run, run_id, metrics, _ in result.seeds:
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


def _runs_table(measured: Sequence[Measured]) -> Table:
    rows = [
        [
            run.name,
            f"{int(tags['parameters']) / 1e6:.2f}",
            "{processes} × {device}, {threads} thread(s), {precision}".format_map(tags),
            f"{1000 * metrics['seconds_per_step']:.1f}" if "seconds_per_step" in metrics else "",
            run_id,
        ]
        for run, run_id, metrics, tags in measured
    ]
    header = ["Run", "Parameters (M)", "Ran on", "ms per step", "MLflow run"]
    return Table("runs", "Runs", header, rows)


def _write_for_dvc(out: Path, results: Sequence[Result], curves: Mapping[str, Curve]) -> None:
    """What `dvc metrics` and `dvc plots` read."""
    means = {
        result.run.experiment: {
            m: round(v, 4) for m in ALL_METRICS if (v := result.mean(m)) is not None
        }
        for result in results
        if result.run.task != "pretraining"
    }
    write_json(out / "metrics.json", means)
    for run in (seed.run for result in results for seed in result.seeds):
        key = f"val/{run.metric}"
        if rows := [(point["step"], point[key]) for point in curves[run.name] if key in point]:
            write_text(
                out / "curves" / f"{run.name}.csv", table.csv_text([("step", "score"), *rows])
            )


def _figures(
    setting: Setting, results: Sequence[Result], curves: Mapping[str, Curve]
) -> dict[str, tuple[str, Figure]]:
    """By name, with their titles."""
    drawn = {}
    if base := vl_cmfnet_tables.headline_result(results, "vl-cmfnet"):
        sweep = vl_cmfnet_tables.depth_sweep(results, base)
        if any(sweep.values()):
            drawn["vl-cmfnet-depth"] = "Accuracy by depth", depth_figure(sweep, str(setting))
    first_seeds = [result.run for result in results if curves[result.run.name]]
    for task, metric in {run.task: run.metric for run in first_seeds}.items():
        on_task = {run.name: curves[run.name] for run in first_seeds if run.task == task}
        drawn[f"curves-{task}"] = f"Training curves: {task}", curves_figure(on_task, metric)
    return drawn


def _write_figures(out: Path, drawn: Mapping[str, tuple[str, Figure]]) -> dict[str, Path]:
    """Each figure's title and file."""
    (out / "figures").mkdir(exist_ok=True)
    for name, (_, figure) in drawn.items():
        figure.savefig(out / "figures" / f"{name}.png", dpi=130, metadata={"Software": None})
    return {title: Path("figures", f"{name}.png") for name, (title, _) in drawn.items()}


def _write_pages(
    out: Path, setting: Setting, tables: list[Table], figures: dict[str, Path]
) -> None:
    sections = [
        f"# Results at {setting.scale} scale\n\nEvery number is in [results.csv](results.csv).\n",
        *(table.markdown(one, setting) for one in tables),
        *(f"## {title}\n\n![{title}]({path.as_posix()})\n" for title, path in figures.items()),
    ]
    write_text(out / "README.md", "\n".join(sections))

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("vlrepro.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    inline = {
        k: base64.b64encode((out / path).read_bytes()).decode() for k, path in figures.items()
    }
    page = pages.get_template("index.html").render(setting=setting, tables=tables, figures=inline)
    write_text(out / "index.html", page)
