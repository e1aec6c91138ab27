"""Where each number came from: its run, parameters, commit and data."""

from collections.abc import Sequence

from vlrepro.report.results import Measured, Result, traced
from vlrepro.report.table import Table, markdown_text
from vlrepro.report.tracking import flat


def runs_table(results: Sequence[Result]) -> Table:
    rows = [
        [
            traced(run.name, result),
            f"{int(tags['parameters']) / 1e6:.2f}",
            "{processes} × {device}, {threads} thread(s), {precision}".format_map(tags),
            f"{1000 * metrics['seconds_per_step']:.1f}" if "seconds_per_step" in metrics else "",
            run_id,
        ]
        for result in results
        for run, run_id, metrics, tags, *_ in result.seeds
    ]
    header = ["Run", "Parameters (M)", "Ran on", "ms per step", "MLflow run"]
    return Table("runs", "Runs", header, rows)


def origins(result: Result) -> dict[str, dict[str, str]]:
    """Under a heading for each seed, and then one for what they share."""
    settings = flat(result.run.model_dump(exclude={"seed"}, exclude_none=True))
    return {f"Seed {one.run.seed}": _origin(one) for one in result.seeds} | {"Parameters": settings}


def _origin(one: Measured) -> dict[str, str]:
    found = {"MLflow run": one.run_id, "folder": one.trained.as_posix()}
    found |= {
        name: one.tags[name] for name in ("commit", "code", "earlier_code") if name in one.tags
    }
    return found | {k: v for k, v in sorted(one.tags.items()) if k.startswith("data.")}


def runs_page(results: Sequence[Result]) -> str:
    parts = ["# Runs\n\n`code` and each `data` entry are sha256 digests, as in the run's stamp."]
    for result in results:
        parts.append(f"## {markdown_text(result.run.experiment)}")
        for heading, values in origins(result).items():
            lines = (f"    {k}: {' '.join(v.split())}" for k, v in values.items())
            parts += [heading, "\n".join(lines)]
    return "\n\n".join(parts) + "\n"
