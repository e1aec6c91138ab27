"""Runs in MLflow. Logging is repeatable: each call adds only what the tracker lacks."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.entities import Run as Tracked
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from vlrepro.config.runs import Run
from vlrepro.errors import InputError
from vlrepro.files import read_json, replacing
from vlrepro.report.figures import curves_figure
from vlrepro.report.published import RECONSTRUCTED
from vlrepro.stamps import read_stamp
from vlrepro.training.record import RunRecord, read_record

DATABASE = Path("mlflow.db")
LOCK = Path(".work/mlflow.lock")
AT = "_at_"  # MLflow refuses an @ in a metric's name


class Tracker:
    def __init__(self, scale: str) -> None:
        logging.getLogger("mlflow").setLevel(logging.ERROR)
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # 7 takes minutes to fail
        with self._turn():
            self.client = MlflowClient(os.environ.get("MLFLOW_TRACKING_URI") or _local_database())
            name = f"vlrepro-{scale}"
            if not (experiment := self.client.get_experiment_by_name(name)):
                experiment = self.client.get_experiment(self.client.create_experiment(name))
            self.experiment_id = experiment.experiment_id
            if experiment.lifecycle_stage == "deleted":  # MLflow keeps the name taken
                self.client.restore_experiment(self.experiment_id)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """One writer at a time, or two could each create the same run."""
        try:
            with FileLock(LOCK):
                yield
        except (MlflowException, SQLAlchemyError) as error:
            raise InputError(
                f"MLflow cannot be reached or written: {str(error).splitlines()[0][:300]}\n"
                f"Check MLFLOW_TRACKING_URI, or move a damaged {DATABASE} away. Training is not "
                "affected, and the next run or `vlrepro sync` logs everything."
            ) from None

    def log(
        self, run: Run, folder: Path, scored: Path | None = None, reported_as: str | None = None
    ) -> str:
        """Log the run in `folder`, finished or not, and return its MLflow id."""
        record, stamp = read_record(folder), read_stamp(folder)
        tags = {
            "paper": run.paper,
            "task": run.task,
            "experiment": run.experiment,
            "uid": record.uid,
        }
        tags |= {name: str(value) for name, value in record.facts.items()}
        if run.paper in RECONSTRUCTED:
            tags["reconstruction"] = RECONSTRUCTED[run.paper]
        if stamp:
            tags |= {"code": stamp.recipe.code, "commit": stamp.commit or "none"}
            tags |= {f"data.{name}": content for name, content in stamp.recipe.inputs.items()}
            if stamp.earlier_code:
                tags["earlier_code"] = " ".join(stamp.earlier_code)
        finals = {"seconds_per_step": record.seconds / record.step} if stamp and record.step else {}
        if scored:
            metrics = read_json(scored / "metrics.json", dict[str, float])
            finals |= {name.replace("@", AT): value for name, value in metrics.items()}

        with self._turn():
            tracked = self._find(run, record)
            run_id, known = tracked.info.run_id, tracked.data
            if reported_as not in (None, run_id):
                tags["run_id_in_report"] = reported_as
            settings = flat(run.model_dump())
            params = [Param(k, v) for k, v in settings.items() if k not in known.params]
            new_tags = [RunTag(k, v) for k, v in tags.items() if known.tags.get(k) != v]
            self.client.log_batch(run_id, self._news(tracked, record, finals), params, new_tags)
            status = "FINISHED" if stamp else "RUNNING"
            if tracked.info.status != status:
                if stamp and record.curve:
                    figure = curves_figure({run.name: record.curve}, run.metric)
                    self.client.log_figure(run_id, figure, "curves.png")
                if stamp:
                    self.client.set_terminated(run_id, end_time=int(1000 * record.written))
                else:
                    self.client.update_run(run_id, status)
        return str(run_id)

    def fetch(self, run_id: str) -> tuple[dict[str, float], dict[str, str]]:
        """The run's metrics and tags."""
        with self._turn():
            held = self.client.get_run(run_id).data
        return {name.replace(AT, "@"): value for name, value in held.metrics.items()}, held.tags

    def mark_stopped(self, run_id: str) -> None:
        with self._turn():
            self.client.set_terminated(run_id, "KILLED")

    def _find(self, run: Run, record: RunRecord) -> Tracked:
        uid, started = f"{int(record.uid, 16):032x}", int(1000 * record.started)  # safe in a query
        # The same weights under another beam or scorer give other numbers, so they get a new run.
        scoring = run.model_dump_json(include={"captions"})
        evaluation = hashlib.sha256(scoring.encode()).hexdigest()[:16]
        query = f"tags.uid = '{uid}' and tags.evaluation = '{evaluation}'"
        found = self.client.search_runs([self.experiment_id], query)
        if found:
            return found[0]
        tags = {"uid": uid, "evaluation": evaluation}
        return self.client.create_run(self.experiment_id, started, tags, run.name)

    def _news(self, tracked: Tracked, record: RunRecord, finals: dict[str, float]) -> list[Metric]:
        """Steps that a resumed run takes again are logged once."""
        logged = self.client.get_metric_history(tracked.info.run_id, "loss")
        steps, now = {metric.step for metric in logged}, int(1000 * time.time())
        news = [
            Metric(name, value, now, int(point["step"]))
            for point in record.curve
            if point["step"] not in steps
            for name, value in point.items()
            if name != "step"
        ]
        changed = {k: v for k, v in finals.items() if tracked.data.metrics.get(k) != v}
        return news + [Metric(name, value, now, record.step) for name, value in changed.items()]


def _local_database() -> str:
    if not DATABASE.exists():
        # A kill in the middle of MLflow's migrations would leave a database that never opens.
        with replacing(DATABASE.absolute()) as partial:
            MlflowClient(_uri(partial)).search_experiments()
    return _uri(DATABASE)


def _uri(path: Path) -> str:
    return f"sqlite:///{os.path.relpath(path)}"  # an absolute path could hold a ? or a %


def flat(settings: dict[str, Any], prefix: str = "") -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            found |= flat(value, f"{prefix}{name}.")
        else:
            found[prefix + name] = value if isinstance(value, str) else json.dumps(value)
    return found
