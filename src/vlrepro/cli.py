"""The `vlrepro` command. Each subcommand is one call of the Python API."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import vlrepro
from vlrepro.errors import InputError, without_traceback

app = typer.Typer(
    help="Vision-language papers, from raw downloads to result tables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
score = typer.Typer(help="Score any results file with the official metric.", no_args_is_help=True)
app.add_typer(score, name="score")

Jobs = Annotated[
    list[str], typer.Argument(help="A job such as runs/mcan/0, or a group such as runs/mcan.")
]


@app.command()
def init(
    directory: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    scale: Annotated[str, typer.Option(help="demo, sample or paper.")] = "demo",
    mirror: Annotated[
        str | None, typer.Option(help="A folder or URL with the archives and their SHA256SUMS.")
    ] = None,
) -> None:
    """Make a ready workspace."""
    workspace = vlrepro.init(directory, scale, mirror)
    print(f"Made a {scale} workspace. In {workspace}, run: snakemake --cores all")


Run = Annotated[str, typer.Argument(help="Such as mcan or mcan/1, or a run's folder.")]
Photographs = Annotated[Path, typer.Argument(help="A file, or a folder.")]
Texts = Annotated[list[str], typer.Argument(help="One or more, each in quotes.")]
Pictures = Annotated[Path | None, typer.Option(help="Draw the attention into this folder.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON list, with scores.")]


@app.command()
def ask(
    run: Run,
    photographs: Photographs,
    questions: Texts,
    pictures: Pictures = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Answer questions about your photographs."""
    records = _api("ask", run)(photographs, questions, pictures=pictures, device=device)
    if unknown := {word for record in records for word in record.get("unknown_words", ())}:
        print(f"The model does not know: {', '.join(sorted(unknown))}", file=sys.stderr)
    _show(records, as_json, "file", *(["question"] if questions[1:] else []), "answer")


@app.command()
def caption(
    run: Run,
    photographs: Photographs,
    beam: Annotated[int | None, typer.Option(help="By default, that of its scores.")] = None,
    pictures: Pictures = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Describe your photographs."""
    records = _api("caption", run)(photographs, beam=beam, pictures=pictures, device=device)
    _show(records, as_json, "file", "caption")


@app.command()
def ground(
    run: Run,
    photographs: Photographs,
    expressions: Texts,
    pictures: Pictures = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Find the box that an expression refers to, as x1, y1, x2, y2 in pixels."""
    records = _api("ground", run)(photographs, expressions, pictures=pictures, device=device)
    _show(records, as_json, "file", *(["expression"] if expressions[1:] else []), "box")


@app.command()
def search(
    run: Run,
    photographs: Photographs,
    queries: Texts,
    top: Annotated[int, typer.Option(help="How many to list for each query.")] = 10,
    pictures: Pictures = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Rank your photographs by how well a sentence describes them."""
    records = _api("search", run)(photographs, queries, top=top, pictures=pictures, device=device)
    _show(records, as_json, *(["query"] if queries[1:] else []), "rank", "file")


def _api(name: str, run: str) -> Callable[..., list[dict[str, Any]]]:
    from vlrepro.workspace import adopt_code  # noqa: PLC0415 (`--help` does without it)

    adopt_code(run)
    return partial(getattr(vlrepro, name), run)


def _show(records: list[dict[str, Any]], as_json: bool, *columns: str) -> None:
    """A file that cannot be read costs none of the others' results, but is an error."""
    if as_json:
        print(json.dumps(records, indent=1))
    for record in () if as_json else (one for one in records if "error" not in one):
        fields = (str(record[column]) for column in columns)
        print(*(one if one.isprintable() else ascii(one) for one in fields), sep="\t")
    if problems := [record["error"] for record in records if "error" in record]:
        raise InputError("\n".join(problems))


@score.command()
def vqa(
    predictions: Annotated[Path, typer.Option(help="A JSON list of question_id and answer.")],
    annotations: Annotated[Path, typer.Option(help="VQA's annotation file, as JSON or zip.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every score as JSON.")] = False,
) -> None:
    """VQA accuracy, as the official script of March 2021 computes it."""
    scores = vlrepro.score_vqa(predictions, annotations)
    if as_json:
        print(json.dumps(scores, indent=1))
        return
    print(f"{'overall':<10}{scores['overall']:>7.2f}  ({len(scores['perQuestion']):,} questions)")
    for kind, value in sorted(scores["perAnswerType"].items()):
        print(f"{kind:<10}{value:>7.2f}")


@score.command()
def captions(
    predictions: Annotated[Path, typer.Option(help="A JSON list of image_id and caption.")],
    references: Annotated[Path, typer.Option(help="Captions in COCO's JSON format.")],
    subset: Annotated[bool, typer.Option("--subset", help="Allow uncaptioned images.")] = False,
    tokenizer: Annotated[str, typer.Option(help="ptb, which needs Java, or whitespace.")] = "ptb",
    meteor: Annotated[bool, typer.Option(help="METEOR needs Java.")] = True,
    spice_jars: Annotated[
        Path | None, typer.Option(help="Add SPICE, with this folder of CoreNLP 3.6.0.")
    ] = None,
    spice_java: Annotated[str, typer.Option(help="The Java 8 program for SPICE.")] = "java",
    as_json: Annotated[bool, typer.Option("--json", help="Print unscaled scores as JSON.")] = False,
) -> None:
    """BLEU, METEOR, ROUGE-L, CIDEr and SPICE, as pycocoevalcap computes them."""
    scores = vlrepro.score_captions(
        predictions,
        references,
        subset=subset,
        tokenizer=tokenizer,
        meteor=meteor,
        spice_jars=spice_jars,
        spice_java=spice_java,
    )
    if as_json:
        print(json.dumps(scores, indent=1))
        return
    print(f"{'images':<13}{scores.pop('n'):>7,}")
    bleu = {f"bleu_{order}": value for order, value in enumerate(scores.pop("bleu"), 1)}
    for name, value in (bleu | scores).items():
        print(f"{name:<13}{'not computed' if value is None else format(100 * value, '7.2f')}")


@app.command()
def plan(
    as_json: Annotated[bool, typer.Option("--json", help="Print every job as JSON.")] = False,
) -> None:
    """What would run and why, what is missing, and roughly what it would cost."""
    found = vlrepro.forecast()
    print(json.dumps(found, indent=1) if as_json else _forecast_text(found))


def _forecast_text(found: dict[str, Any]) -> str:
    """Shards and seeds that are due for one reason share a line."""
    groups = defaultdict(list)
    for job in found["jobs"]:
        parts = job["job"].split("/")
        groups[
            "/".join(parts[: 1 if parts[0] in ("scores", "predictions") else 2]), job["why"]
        ].append(job)
    lines = [f"{'':<44}{'jobs':>5}{'hours':>10}{'GB':>9}  why"] if groups else []
    for (name, why), jobs in groups.items():
        hours, gigabytes = (sum(job[key] for job in jobs) for key in ("hours", "gigabytes"))
        lines.append(f"{name:<44}{len(jobs):>5}{hours:>10,.2f}{gigabytes:>9,.1f}  {why}")
    lines += [f"Terms of {name}: {terms}" for name, terms in found["terms"].items()]
    lines.append(
        f"At {found['scale']} scale, {len(found['jobs']):,} job(s) would run and "
        f"{found['up_to_date']:,} are up to date. Roughly {found['hours']:,.1f} {found['device']} "
        f"hours, and {found['gigabytes']:,.1f} GB with DVC's copy; docs/cluster.md says how rough."
    )
    return "\n".join([*lines, *(f"Missing. {note}" for note in found["missing"])])


@app.command()
def report() -> None:
    """Write the tables of the runs that have finished, while others have not."""
    vlrepro.report_so_far()


@app.command()
def enter(
    uploaded: Annotated[Path, typer.Argument(help="The submission that the server scored.")],
    scores: Annotated[list[str], typer.Argument(help="Such as accuracy=70.63.")],
    split: Annotated[str, typer.Option(help="test-dev or test-std; for VCR, test.")],
) -> None:
    """Record a test server's scores, for the very file that it was given."""
    try:
        given = {name: float(value) for name, value in (one.split("=") for one in scores)}
    except ValueError:
        raise InputError(f"{' '.join(scores)}: write each score as in accuracy=70.63.") from None
    print(f"Recorded for {vlrepro.enter_scores(uploaded, split, given)}. Run the workflow again.")


@app.command()
def sync() -> None:
    """Bring DVC and MLflow up to date with the files, as after `dvc pull`."""
    vlrepro.sync()
    print("DVC and MLflow are up to date.")


@app.command()
def redo(jobs: Jobs) -> None:
    """Really run a job again. The next run of the workflow updates what depends on it."""
    vlrepro.redo(*jobs)


@app.command()
def keep(jobs: Jobs) -> None:
    """Keep a job's result through a refactoring, recording both versions of the code."""
    vlrepro.keep(*jobs)


@app.command()
def bench(
    works: Annotated[list[str] | None, typer.Argument(help="Such as mcan or beam.")] = None,
    device: Device = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON each.")] = False,
) -> None:
    """Time training, decoding and extraction here, with and without the speed-ups."""
    for number, row in enumerate(vlrepro.benchmark(works or (), device)):
        if not (number or as_json):
            print(f"{row['device']}, with a measured peak of {row['device_tflops']:.3g} TFLOP/s")
            print(f"{'':<30}{'ms':>9}{'plain':>9}  ratio  peak MB  of peak  data wait  warm-up")
        print(json.dumps(row) if as_json else _bench_text(row), flush=True)


def _bench_text(row: dict[str, Any]) -> str:
    waiting = "" if row["share_waiting"] is None else f"{row['share_waiting']:.1%}"
    return (
        f"{row['work'] + ', ' + row['unit']:<30}{row['ms']:>9.2f}{row['plain_ms']:>9.2f}"
        f"{row['ratio']:>6.1f}×{row['peak_mb']:>9,}{row['share_of_peak']:>9.1%}"
        f"{waiting:>11}{row['warm_up_s']:>7.0f} s"
    )


def main() -> None:
    with without_traceback():
        app()
