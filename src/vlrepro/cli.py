"""The `vlrepro` command. Each subcommand is one call of the Python API."""

import json
from pathlib import Path
from typing import Annotated

import typer

import vlrepro
from vlrepro.errors import without_traceback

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


def main() -> None:
    with without_traceback():
        app()
