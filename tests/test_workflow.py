"""What a user meets in a workspace, beyond the promises of the two tools."""

import hashlib
import json
import re
import shutil
import socket
import zipfile

import psutil
import pytest
from ruamel.yaml import YAML
from servers import serve
from workspaces import EXPERIMENTS, REPOSITORY, Workspace, jobs_in, training_of

import vlrepro
from vlrepro.config.load import load_params
from vlrepro.pipeline import dvc
from vlrepro.sources.manifest import MANIFEST
from vlrepro.stamps import read_stamp
from vlrepro.training.record import read_record

SEEDED = {"grid": {"extractor": "seeded-grid"}, "regions": {"extractor": "seeded-regions"}}


def test_the_committed_dvc_yaml_is_what_the_plan_gives():
    committed = YAML(typ="safe").load(REPOSITORY / "dvc.yaml")["stages"]
    assert committed == dvc.stages(load_params(REPOSITORY / "params.yaml"))


def test_sync_updates_our_stages_and_keeps_the_users(finished):
    path = finished.root / "dvc.yaml"
    path.write_text(path.read_text() + "  mine:\n    cmd: echo hello\n")
    finished.edit("metrics/vqa.py", "import re\n", "import re\nimport vlrepro.parallel\n")
    finished.run("vlrepro", "sync")
    stages = YAML(typ="safe").load(path)["stages"]
    assert stages["mine"] == {"cmd": "echo hello"}
    assert "src/vlrepro/parallel.py" in stages["scores"]["deps"]


def test_the_report_holds_the_official_scores_and_mlflows_runs(finished_once):
    rows, results = finished_once.results(), finished_once.root / "results/demo"
    columns = "paper experiment task split metric seed value published scale run_id"
    assert list(rows[0]) == columns.split()
    assert {row["paper"] for row in rows} == {"vl-cmfnet", "mcan", "blind"}
    for row in (row for row in rows if row["metric"] == "accuracy"):
        official = vlrepro.score_vqa(
            results / "runs" / row["experiment"] / "0/predictions.json",
            results / "raw/demo/v2_Annotations_Val_mscoco.zip",
        )
        tracked = finished_once.mlflow().get_run(row["run_id"]).data
        assert float(row["value"]) == official["overall"] == tracked.metrics["accuracy"]
        assert tracked.metrics["val/accuracy"] == official["overall"]
        assert tracked.params["training.rate"] == "0.001"
        assert {"code", "commit", "data.text", "data.scored"} <= set(tracked.tags)
        info = finished_once.mlflow().get_run(row["run_id"]).info
        record = read_record(results / "runs" / row["experiment"] / "0")
        assert (info.start_time // 1000, info.end_time // 1000) == (
            int(record.started),
            int(record.written),
        )
        figures = finished_once.mlflow().list_artifacts(row["run_id"])
        assert [figure.path for figure in figures] == ["curves.png"]


def test_jobs_keep_to_their_declared_memory_and_threads(finished_once):
    logs = list(finished_once.root.glob("logs/**/*.log"))
    assert len(logs) == 15
    for log in logs:
        peak, declared = re.search(r"peak (\d+) of (\d+) MB", log.read_text()).groups()
        assert int(peak) <= int(declared), log
    assert {run.data.tags["threads"] for run in finished_once.tracked()} == {"1"}


@pytest.mark.long
def test_jobs_that_together_exceed_the_memory_take_turns(finished):
    most = psutil.virtual_memory().total // 10**6 * 3 // 4
    finished.set({"demo.resources.train.mem_mb": most})
    finished.set({f"demo.experiments.{name}.training.rate": 0.02 for name in ("mcan", "blind")})
    events = re.findall(r"localrule train|runs/\S+ done", finished.snakemake())
    assert [event == "localrule train" for event in events] == [True, False, True, False]


def test_ablations_fill_the_papers_tables(finished):
    variants = YAML(typ="safe").load(REPOSITORY / "params.yaml")["variants"]
    kept = ("no_dsa", "no_gates", "no_aggregation", "as_printed", "depth_2", "depth_4")
    finished.set({"ablations": True, "variants": {name: variants[name] for name in kept}})
    trained = {job.split("/")[1] for job in jobs_in(finished.snakemake()) if "runs/" in job}
    assert trained == set(kept) - {"depth_2"}  # which is the headline experiment itself
    tables = finished.root / "reports/demo/tables"
    for name in ("dsa", "gates", "aggregation"):
        assert "not run" not in (tables / f"vl-cmfnet-{name}.md").read_text()
    assert (tables / "vl-cmfnet-depth.csv").read_text().count("not run") == 4
    assert (tables.parent / "figures/vl-cmfnet-depth.png").stat().st_size > 1000


def test_keep_carries_a_result_through_a_refactoring(finished):
    folder = finished.root / "results/demo/runs/mcan/0"
    before = read_stamp(folder)
    finished.edit("models/mcan.py", "Residual", "AddAndNorm")
    finished.run("vlrepro", "keep", "runs/mcan")
    finished.assert_both_idle()
    after = read_stamp(folder)
    assert after.earlier_code == [before.recipe.code] != [after.recipe.code]
    assert before.recipe.code in {run.data.tags.get("earlier_code") for run in finished.tracked()}

    finished.set({"demo.experiments.mcan.training.rate": 0.5})
    assert "other settings" in finished.run("vlrepro", "keep", "runs/mcan", fails=True)
    assert "runs/mcan/0" in finished.run("vlrepro", "keep", "runs/macn", fails=True)


@pytest.mark.long
def test_redo_really_trains_again(finished):
    assert jobs_in(finished.run("vlrepro", "redo", "runs/blind")) == {"runs/blind/0"}
    assert jobs_in(finished.snakemake()) == {"report"}
    assert len(finished.tracked()) == 4


def test_the_same_job_started_twice_trains_once(finished):
    finished.set({"demo.experiments.blind.training.epochs": 20})
    command = ("python", "-m", "vlrepro.pipeline", "run", "runs/blind/0")
    both = [finished.start(*command, PYTHONPATH="src") for _ in range(2)]
    outputs = sorted((process.communicate()[0] for process in both), key=len)
    assert "is up to date" in outputs[0]
    assert jobs_in(outputs[1]) == {"runs/blind/0"}


@pytest.mark.long
def test_a_tracker_that_is_down_costs_no_training(finished):
    finished.set({"demo.experiments.blind.training.rate": 0.5})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        uri = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        output = finished.snakemake(
            fails=True, MLFLOW_TRACKING_URI=uri, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0"
        )
    assert "MLflow cannot be reached" in output
    assert "runs/blind/0" in jobs_in(output)
    assert jobs_in(finished.snakemake()) == {"report"}


@pytest.mark.long
def test_a_gpu_that_cannot_be_used_is_an_error(finished):
    finished.set({"device": "auto", "demo.experiments.blind.training.rate": 0.5})
    output = finished.snakemake(fails=True, CUDA_VISIBLE_DEVICES="99")
    assert "cannot use the GPU" in output
    finished.set({"device": "cpu"})
    assert jobs_in(finished.snakemake(CUDA_VISIBLE_DEVICES="99")) == training_of("blind")


@pytest.mark.parametrize("tool", [("snakemake",), ("dvc", "repro")])
def test_a_wrong_parameter_stops_before_anything_runs(fresh, tool):
    fresh.set({"demo.experiments.mcan.training.epoch": 3})
    output = fresh.run(*tool, fails=True)
    assert re.search(
        r"params.yaml, line \d+: demo.experiments.mcan.training.epoch: .*epochs", output
    )
    assert "Traceback" not in output
    assert not jobs_in(output)


def make_mirror(archives, folder):
    for entry in MANIFEST.values():
        if entry.core or entry.path.startswith("ud/"):
            (folder / entry.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(archives / entry.path.split("/")[1], folder / entry.path)
    list_checksums(folder)
    return folder


def list_checksums(folder):
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(folder)}\n"
        for path in folder.glob("*/*.zip")
    ]
    (folder / "SHA256SUMS").write_text("".join(lines))


def small_sample(root, mirror=None):
    workspace = Workspace(vlrepro.init(root, "sample", mirror))
    experiments = {name: EXPERIMENTS[name] for name in ("mcan", "blind")}
    workspace.set({"device": "cpu", "sample.features": SEEDED, "sample.experiments": experiments})
    workspace.set({"sample.ensembles": {}, "variants": {}})
    return workspace


@pytest.mark.slow
def test_bad_data_in_a_mirror_is_named_before_any_training(demo_archives, tmp_path):
    mirror = make_mirror(demo_archives, tmp_path / "the mirror")
    workspace = small_sample(tmp_path / "work", mirror)
    archive, whole = mirror / "coco/val2014.zip", (demo_archives / "val2014.zip").read_bytes()

    archive.write_bytes(whole[:-100])
    output = workspace.snakemake("--keep-going", fails=True)
    assert output.splitlines()[-3].startswith("error: no good copy of val2014.zip")
    assert {"tables/vqa", "text/vqa"} <= jobs_in(output)

    with (
        zipfile.ZipFile(demo_archives / "val2014.zip") as old,
        zipfile.ZipFile(archive, "w") as new,
    ):
        lost, *others = old.namelist()
        for name in others:
            new.writestr(name, old.read(name))
    list_checksums(mirror)
    output += workspace.snakemake("--keep-going", fails=True)
    assert re.search(rf"error: 1 image.*{lost}.*missing", output)
    assert "localrule train" not in output
    assert "Traceback" not in output

    archive.write_bytes(whole)
    list_checksums(mirror)
    workspace.run("vlrepro", "redo", "raw/archives/coco-val")
    assert not any(job.startswith(("raw", "tables")) for job in jobs_in(workspace.snakemake()))
    assert "real data from a mirror" in (workspace.root / "reports/sample/README.md").read_text()
    workspace.assert_both_idle()


@pytest.mark.long
def test_the_sample_fetches_only_its_own_images(demo_archives, tmp_path):
    files = {f"/{path.name}": path.read_bytes() for path in demo_archives.glob("*.zip")}
    for split in ("train", "val"):
        with zipfile.ZipFile(demo_archives / f"{split}2014.zip") as archive:
            files |= {f"/{name}": archive.read(name) for name in archive.namelist()}
    workspace = small_sample(tmp_path / "work")
    with serve(files) as server:
        sources = {"coco-photographs": {"urls": [server.url]}}
        for name, entry in MANIFEST.items():
            if entry.core and name not in ("coco-train", "coco-val"):
                path = "/" + entry.path.split("/")[1]
                digest = hashlib.sha256(files[path]).hexdigest()
                sources[name] = {"urls": [server.url + path], "sha256": digest}
        workspace.set({"sources": sources, "sample.data.images": {"train": 10, "val": 3}})
        workspace.snakemake("raw", "images")
        assert sum(path.endswith(".jpg") for path, _ in server.requests) == 13
        assert not {"/train2014.zip", "/val2014.zip"} & {path for path, _ in server.requests}

        server.requests.clear()
        workspace.set({"sample.data.images": {"train": 12, "val": 3}})
        workspace.snakemake("raw", "images")
        assert len(server.requests) == 2
    workspace.snakemake()  # with the server gone
    predictions = workspace.root / "results/sample/runs/mcan/0/predictions.json"
    assert len({item["question_id"] // 1000 for item in json.loads(predictions.read_text())}) == 3


@pytest.mark.parametrize("scale", ["sample", "paper"])
def test_init_trains_the_parser_on_a_mirrors_treebank_if_it_has_one(demo_archives, tmp_path, scale):
    mirror = make_mirror(demo_archives, tmp_path / "mirror")
    params = load_params(vlrepro.init(tmp_path / "with", scale, mirror) / "params.yaml")
    assert params.section.parser.kind == "trained"
    assert {params.sample.parser.kind, params.paper.parser.kind} == {"trained", "pretrained"}
    (mirror / "ud/ud-english.zip").unlink()
    list_checksums(mirror)
    params = load_params(vlrepro.init(tmp_path / "without", scale, mirror) / "params.yaml")
    assert params.section.parser.kind == "pretrained"


def test_init_refuses_what_would_lose_files_or_fail_later(demo_archives, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes.txt").write_text("mine")
    mirror = make_mirror(demo_archives, tmp_path / "mirror")
    (mirror / "glove/glove.6B.zip").unlink()
    list_checksums(mirror)
    for arguments, message in [
        ((tmp_path / "taken",), "not an empty folder"),
        ((tmp_path / "new", "huge"), "demo, sample, paper"),
        ((tmp_path / "new", "demo", mirror), "--scale sample"),
        ((tmp_path / "new", "sample", tmp_path / "nowhere"), "SHA256SUMS"),
        ((tmp_path / "new", "sample", mirror), "glove/glove.6B.zip"),
    ]:
        with pytest.raises(vlrepro.InputError, match=message):
            vlrepro.init(*arguments)
    assert not (tmp_path / "new").exists()
