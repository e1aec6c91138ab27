"""docs/extending.md from start to end, with captions that would break a careless report."""

import csv
import json
import statistics
import zipfile

import pandas as pd
import pytest
from manual import examples, run_commands, settings
from readers_of_reports import in_chromium, through_latex
from workspaces import TRAINING, Workspace, jobs_in

import vlrepro

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("own")]  # one process runs the workflow

HOSTILE = "=1+1 <script>alert(1)</script> 50% & $x_"
SMALL = {"width": 8, "heads": 2, "ff_width": 8, "decoder_layers": 1}
CAPTIONER = {"task": "captioning", "training": TRAINING}


@pytest.fixture(scope="module")
def done(tmp_path_factory, demo_archives):
    workspace = Workspace.toy(tmp_path_factory.mktemp("own") / "my work")
    root, (data, shallow, direct) = workspace.root, settings("extending.md")
    (root / "photos").mkdir()
    with zipfile.ZipFile(demo_archives / "train2014.zip") as scenes:
        names = ["rex.jpg", *(f"{number}.jpg" for number in range(23))]
        for name, member in zip(names, scenes.namelist(), strict=True):
            (root / "photos" / name).write_bytes(scenes.read(member))
    more = "".join(f"{name},{HOSTILE} {name}\n" for name in names)
    (root / "captions.csv").write_text(examples("extending.md", "csv")[0] + more)
    asked = (
        {"image": name, "question": question, "answer": answer}
        for number, name in enumerate(names)
        for question, answer in ((HOSTILE, HOSTILE), ("猫 é?", number % 2))
    )
    (root / "questions.jsonl").write_text("\n".join(map(json.dumps, asked)))
    for name, source in zip(("shallow", "direct"), examples("extending.md", "python"), strict=True):
        (root / f"{name}.py").write_text(source)

    experiments = {
        "ted": CAPTIONER
        | {"features": "regions", "model": {"name": "acg", "fusion": "none"} | SMALL},
        "blind-captioner": CAPTIONER | {"model": {"name": "blind-captioner"} | SMALL},
    }
    for name, experiment in (experiments | shallow | direct).items():
        workspace.set({f"demo.experiments.{name}": experiment | {"training": dict(TRAINING)}})
    quiz = {"images": "photos", "questions": "questions.jsonl", "experiments": ["shallow", "blind"]}
    workspace.set(data)
    workspace.printed = run_commands(workspace, "extending.md")
    workspace.set({"datasets.quiz": quiz, "only": ["quiz-*", "pets-direct"], "seeds": [0, 1]})
    workspace.snakemake()
    return workspace


def test_the_manuals_command_captions_every_photograph(done):
    assert "\nrex.jpg\t" in done.printed
    assert not any("coco" in job or "karpathy" in job for job in jobs_in(done.printed))


def test_the_scores_are_those_of_the_predictions_over_both_seeds(done):
    truth = pd.read_parquet(done.root / "results/demo/tables/own-quiz/test.parquet")
    right = {
        (q, a) for q, given in zip(truth.question_id, truth.answers, strict=True) for a in given
    }
    scores = []
    for seed in (0, 1):
        file = done.root / f"results/demo/runs/quiz-shallow/{seed}/predictions.json"
        said = json.loads(file.read_text())
        scores.append(100 * statistics.fmean(tuple(one.values()) in right for one in said))
    rows = [r for r in done.results() if (r["paper"], r["metric"]) == ("shallow", "accuracy")]
    assert [(float(r["value"]), r["split"], r["published"]) for r in rows] == [
        (one, "test", "") for one in scores
    ]
    row = done.table("own-quiz")[0]
    assert row["Overall"] == f"{statistics.fmean(scores):.2f} ± {statistics.stdev(scores):.2f}"
    assert (row["n"], row["Data"]) == ("2", "own data, quiz")
    assert {r["run_id"] for r in done.results()} <= {run.info.run_id for run in done.tracked()}
    done.assert_both_idle()


def test_users_text_stays_text(done, tmp_path):
    report = done.root / "reports/demo"
    shown = in_chromium(report / "index.html", tmp_path)
    assert f"Reference: {HOSTILE}" in shown
    assert f"Truth: {HOSTILE}" in shown
    assert "[U+732B]" in through_latex(report / "report.tex", tmp_path)
    for file in report.rglob("*.csv"):
        assert not any(cell.startswith("=") for row in csv.reader(file.open()) for cell in row)
    command = ["ask", "quiz-shallow", "photos/rex.jpg", HOSTILE, "--pictures", tmp_path, "--json"]
    output = done.run("vlrepro", *command)
    (record,) = json.loads(output[output.index("[\n") :])
    assert (record["question"], HOSTILE in record["scores"]) == (HOSTILE, True)
    assert (tmp_path / "rex.jpg.png").exists()


def test_a_checkpoint_holds_its_model_and_runs_it_only_if_told_to(done):
    folder = done.root / "results/demo/runs/pets-direct/0"
    with pytest.raises(vlrepro.InputError, match="holds code"):
        vlrepro.load_checkpoint(folder)
    assert type(vlrepro.load_checkpoint(folder, run_code=True)[0]).__name__ == "Direct"


def test_an_edited_caption_and_a_replaced_photograph_are_noticed(done):
    def due_after(file, data):
        before = file.read_bytes()
        file.write_bytes(data)
        due = {job["job"] for job in vlrepro.forecast(done.root)["jobs"]}
        file.write_bytes(before)
        return {job for job in due if job.startswith("tables")}

    captions, photos = done.root / "captions.csv", done.root / "photos"
    assert due_after(captions, captions.read_bytes() + b"rex.jpg,more\n") == {"tables/own-pets"}
    assert due_after(photos / "rex.jpg", b"other") == {"tables/own-pets", "tables/own-quiz"}
