"""One DAG, two tools: the eight promises of docs/pipeline.md, against the real tools."""

import os
import signal
import time

import pytest
from safetensors.numpy import load_file
from workspaces import Workspace, jobs_in, training_of

TOOLS = {"snakemake": ("snakemake", "--cores", "2"), "dvc": ("dvc", "repro")}
RATE = "demo.experiments.mcan.training.rate"


def test_1_after_snakemake_nothing_is_left(finished):
    finished.assert_both_idle()
    assert "Running stage" not in finished.run("dvc", "repro")
    assert "Nothing to be done" in finished.snakemake()
    assert not finished.run("git", "status", "--porcelain")


@pytest.mark.long
def test_1_after_dvc_nothing_is_left(fresh):
    assert {"raw/demo", "runs/vl-cmfnet/0", "report"} <= jobs_in(fresh.run("dvc", "repro"))
    fresh.assert_both_idle()
    assert sorted(run.info.status for run in fresh.tracked()) == ["FINISHED"] * 3


@pytest.mark.slow
def test_2_a_new_rate_reruns_one_experiment_and_going_back_trains_nothing(finished):
    before = finished.results()
    finished.set({RATE: 0.5})
    assert jobs_in(finished.snakemake()) == training_of("mcan")
    finished.assert_both_idle()

    finished.set({RATE: 0.001})
    assert not jobs_in(finished.snakemake())
    assert finished.results() == before
    finished.assert_both_idle()


@pytest.mark.long
def test_2_a_new_seed_trains_only_its_runs_and_a_removed_one_leaves_the_report(finished):
    finished.set({"seeds": [0, 7]})
    expected = set().union(*(training_of(name, 7) for name in ("vl-cmfnet", "mcan", "blind")))
    assert jobs_in(finished.snakemake()) == expected
    assert {row["seed"] for row in finished.results()} == {"0", "7"}

    finished.set({"seeds": [7]})
    assert jobs_in(finished.run("dvc", "repro")) == {"report"}
    assert {row["seed"] for row in finished.results()} == {"7"}
    assert len(finished.tracked()) == 6


@pytest.mark.long
def test_2_editing_a_table_reruns_the_report_alone(finished):
    finished.edit("report/vqa_tables.py", "VQA accuracy on val", "Our own title")
    assert list(finished.ask_dvc("status")) == ["report"]
    assert jobs_in(finished.snakemake()) == {"report"}
    assert "Our own title" in (finished.root / "reports/demo/index.html").read_text()
    assert len(finished.tracked()) == 3


@pytest.mark.slow
def test_3_a_change_to_one_model_retrains_that_model(finished):
    finished.edit("models/mcan.py", "nn.ReLU", "nn.Tanh")
    assert jobs_in(finished.run("dvc", "repro")) - {"scores/mcan/0"} == {"runs/mcan/0", "report"}
    finished.assert_both_idle()


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.long
def test_3_comments_docstrings_and_touched_files_recompute_nothing(finished, tool):
    finished.edit("files.py", '"""Reading and writing', '# A comment.\n"""Some other words on')
    for path in [*finished.root.glob("results/**/*"), *finished.root.glob("src/**/*.py")]:
        os.utime(path)
    assert not jobs_in(finished.run(*TOOLS[tool]))
    finished.assert_both_idle()


@pytest.mark.slow
def test_4_a_clone_pulls_everything_and_runs_nothing(finished, tmp_path):
    finished.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "remote")
    finished.run("dvc", "push")
    finished.commit()
    finished.run("git", "clone", "--quiet", ".", tmp_path / "clone")

    clone = Workspace(tmp_path / "clone")
    clone.run("dvc", "pull")
    clone.assert_both_idle()
    clone.run("vlrepro", "sync")
    clone.run("vlrepro", "sync")
    tracked = {run.data.tags["run_id_in_report"]: run.data.metrics for run in clone.tracked()}
    assert len(clone.tracked()) == 3
    for row in clone.results():
        assert tracked[row["run_id"]][row["metric"]] == float(row["value"])
    assert not clone.run("git", "status", "--porcelain")


@pytest.mark.long
def test_5_dvc_experiments_diffs_and_plots(finished):
    key = "demo.experiments.vl-cmfnet.training.rate"
    before = finished.accuracy()["vl-cmfnet"]
    ran = jobs_in(finished.run("dvc", "exp", "run", "-S", f"{key}=5e-2"))
    assert ran == training_of("vl-cmfnet")
    finished.assert_both_idle()

    params = finished.ask_dvc("params", "diff")["params.yaml"]
    assert (params[key]["old"], params[key]["new"]) == (0.001, 0.05)
    metrics = finished.ask_dvc("metrics", "diff", "--all")
    change = metrics["reports/demo/metrics.json"]["vl-cmfnet.accuracy"]
    assert (change["old"], change["new"]) == (before, finished.accuracy()["vl-cmfnet"])
    finished.run("dvc", "plots", "show")
    assert "vl-cmfnet/0.csv" in (finished.root / "dvc_plots/index.html").read_text()


def start_long_training(workspace, tool, epochs=200):
    """Returns once the blind model has saved a few of its many epochs."""
    workspace.set({"demo.experiments.blind.training.epochs": epochs})
    process = workspace.start(*TOOLS[tool])
    for line in process.stdout:
        if "blind/0" in line and "epoch 3 of" in line:
            return process
    pytest.fail("training never started")


def kill(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


@pytest.mark.parametrize(("killed", "resumed"), [("snakemake", "dvc"), ("dvc", "snakemake")])
@pytest.mark.long
def test_6_a_killed_job_resumes_under_the_other_tool(finished, killed, resumed):
    kill(start_long_training(finished, killed))
    assert "Nothing to be done" not in finished.snakemake("--dry-run")  # promise 7
    assert "runs" in finished.ask_dvc("status")

    output = finished.run(*TOOLS[resumed])
    assert "resuming" in output
    assert "epoch 1 of" not in output
    finished.assert_both_idle()
    (run,) = [r for r in finished.tracked() if r.data.params["training.epochs"] == "200"]
    history = finished.mlflow().get_metric_history(run.info.run_id, "loss")
    assert sorted(point.step for point in history) == list(range(2, 401, 2))

    weights = finished.root / "results/demo/runs/blind/0/model.safetensors"
    after_a_kill = load_file(weights)
    assert "epoch 1 of" in finished.run("vlrepro", "redo", "runs/blind/0")
    assert all((value == after_a_kill[name]).all() for name, value in load_file(weights).items())


@pytest.mark.slow
def test_6_other_settings_never_resume_an_old_state(finished):
    kill(start_long_training(finished, "snakemake"))
    finished.set({"demo.experiments.blind.training.epochs": 5})
    output = finished.snakemake()
    assert "resuming" not in output
    assert "epoch 1 of 5" in output


@pytest.mark.long
def test_7_a_failed_run_is_not_marked_current_and_finished_work_is_kept(finished):
    finished.set({RATE: 1e30, "demo.experiments.blind.training.rate": 0.02})
    output = finished.snakemake("--keep-going", fails=True)
    assert "Lower this experiment's training.rate" in output
    assert "runs/blind/0" in jobs_in(output)
    assert {"runs", "report"} <= set(finished.ask_dvc("status"))
    assert "0.02" in {run.data.params["training.rate"] for run in finished.tracked()}
    finished.run("dvc", "repro", fails=True)

    finished.set({RATE: 0.001})
    assert jobs_in(finished.run("dvc", "repro")) == {"report"}
    finished.assert_both_idle()


@pytest.mark.long
def test_7_a_partial_target_leaves_the_rest_to_do(finished):
    finished.set({RATE: 0.5, "demo.experiments.blind.training.rate": 0.02})
    assert jobs_in(finished.snakemake("blind")) - {"scores/blind/0"} == {"runs/blind/0"}
    assert jobs_in(finished.run("dvc", "repro")) - {"scores/mcan/0"} == {"runs/mcan/0", "report"}


@pytest.mark.slow
def test_7_a_damaged_or_deleted_result_is_made_again_and_nothing_after_it(finished):
    (finished.root / "results/demo/raw/demo/glove.6B.zip").unlink()
    (finished.root / "results/demo/scores/mcan/0/scores.json").write_text('{"overall": 99}')
    (finished.root / "results/demo/scores/mcan/0/my-notes.txt").write_text("mine")
    assert jobs_in(finished.snakemake()) == {"raw/demo", "scores/mcan/0"}
    assert (finished.root / "results/demo/scores/mcan/0/my-notes.txt").read_text() == "mine"
    finished.assert_both_idle()


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["--config", "scale=sample"], "dvc exp run -S"),
        (["--configfile", "params.yaml"], "dvc exp run -S"),
        (["--directory", "elsewhere"], "without --directory"),
        (["--forceall"], "vlrepro redo"),
        (["--forcerun", "train"], "vlrepro redo"),
        (["--touch"], "vlrepro keep"),
    ],
)
def test_8_an_override_that_dvc_would_not_see_is_refused(finished, arguments, cure):
    finished.set({RATE: 0.5})
    output = finished.snakemake(*arguments, fails=True)
    assert cure in output
    assert "Traceback" not in output
    assert not jobs_in(output)


@pytest.mark.long
def test_8_overrides_of_threads_and_memory_are_honoured(finished):
    finished.set({RATE: 0.5})
    output = finished.snakemake("--set-threads", "train=2", "--set-resources", "train:mem_mb=2345")
    assert "on 2 thread(s)" in output
    assert "of 2345 MB" in output
    finished.assert_both_idle()


@pytest.mark.long
def test_a_running_curve_can_be_watched_and_a_killed_run_is_marked(finished):
    finished.edit("pipeline/mlflow.py", "SECONDS_BETWEEN_LOOKS = 15", "SECONDS_BETWEEN_LOOKS = 1")
    process = start_long_training(finished, "snakemake", epochs=100_000)

    def wait_for(status):
        for _ in range(300):
            for run in finished.tracked():
                if run.info.status == status and "val/accuracy" in run.data.metrics:
                    return run.info.run_id
            time.sleep(0.2)
        pytest.fail(f"no run became {status}")

    try:
        running = wait_for("RUNNING")
    finally:
        kill(process)
    assert wait_for("KILLED") == running
