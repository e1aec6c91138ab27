"""The DAG, written once. Snakemake's rules and dvc.yaml both take it from here."""

from typing import Any

from vlrepro.config.experiments import Ensemble, Experiment
from vlrepro.config.models import CaGenConfig
from vlrepro.config.params import RESPLIT, Params
from vlrepro.config.runs import Run
from vlrepro.errors import InputError
from vlrepro.models import module_of
from vlrepro.pipeline.job import Job, Output
from vlrepro.pipeline.preparation import Preparation


class Plan:
    """The jobs that these parameters call for, each after those that it reads."""

    def __init__(self, params: Params) -> None:
        self.params, self.scale, self.data = params, params.resolved(), Preparation(params)
        self.jobs, self.add = self.data.jobs, self.data.add
        self.runs: list[Run] = []

        experiments = self.scale.experiments
        self.waiting = [
            n for n, e in experiments.items() if e.task == "vqa-cp" and not self.scale.vqa_cp
        ]
        inputs = {n: self._inputs(e) for n, e in experiments.items() if n not in self.waiting}
        if not inputs:
            raise InputError(self.waiting_note())
        self.data.images()
        # Whatever is wrong with the data then shows before any training has been paid for.
        implied = {id_ for job in self.jobs.values() for id_ in job.upstream}
        prepared = tuple(id_ for id_ in self.jobs if id_ not in implied)

        for name, given in inputs.items():
            for seed in params.seeds:
                self._train(self._run(name, seed, experiments[name]), given, prepared)
        for name, ensemble in self.scale.ensembles.items():
            for seed in params.seeds if ensemble.implicit in inputs else ():
                run = self._run(name, seed, experiments[ensemble.implicit], ensemble)
                self._combine(run, ensemble, inputs[ensemble.implicit])
        self._report()

    def matching(self, name: str) -> list[Job]:
        """The job with this id, or the jobs under it: `runs/mcan` covers every seed."""
        jobs = [job for job in self.jobs.values() if f"{job.id}/".startswith(f"{name.strip('/')}/")]
        if not jobs:
            raise InputError(f"there is no job {name}. The jobs are: {', '.join(self.jobs)}.")
        return jobs

    def waiting_note(self) -> str:
        return (
            f"Waiting for VQA-CP v2, whose official address is dead: {', '.join(self.waiting)}. "
            "Put its four files, vqacp_v2_{train,test}_{questions,annotations}.json, in a folder, "
            f"and name that as {self.params.scale}.vqa_cp in params.yaml."
        )

    def _inputs(self, experiment: Experiment) -> dict[str, Any]:
        data, parsed = self.data, isinstance(experiment.model, CaGenConfig)
        return {
            "questions": data.questions(experiment.task),
            "text": data.text(experiment.task, parsed),
            "shards": data.features(experiment.features) if experiment.features else [],
            "parses": data.parses() if parsed else [],
        }

    def _run(
        self, name: str, seed: int, experiment: Experiment, ensemble: Ensemble | None = None
    ) -> Run:
        scale = self.scale
        return Run(
            experiment=name,
            seed=seed,
            scale=self.params.scale,
            source=self.data.data_source(),
            task=experiment.task,
            resplit=experiment.task == "vqa-cp" and scale.vqa_cp == RESPLIT,
            data=scale.data,
            text=self.data.text_settings(experiment.task),
            parser=scale.parser if isinstance(experiment.model, CaGenConfig) else None,
            features=scale.features.get(experiment.features or ""),
            model=experiment.model,
            training=experiment.training,
            ensemble=ensemble,
        )

    def _train(self, run: Run, inputs: dict[str, Any], after: tuple[str, ...]) -> None:
        seed = run.seed
        if isinstance(run.model, CaGenConfig):  # at 0 layers, an ensemble's members differ by this
            seed = 2 * seed + (run.model.graph == "spatial")
        self.add(
            run.job,
            "tasks.vqa_run:train",
            inputs=inputs,
            settings={"task": run.task, "model": run.model, "training": run.training, "seed": seed},
            context={"label": run.name},
            also_uses=(module_of(run.model),),
            after=after,
            kind="train",
        )
        self._score(run, inputs["questions"])

    def _combine(self, run: Run, ensemble: Ensemble, inputs: dict[str, Any]) -> None:
        members = {
            role: Output(f"runs/{name}/{run.seed}") for role, name in ensemble.members.items()
        }
        self.add(
            run.job,
            "tasks.vqa_ensemble:combine",
            inputs={
                **members,
                "questions": inputs["questions"] / f"{run.split}.parquet",
                "shards": inputs["shards"],
                "parses": inputs["parses"],
            },
            settings={"weight": ensemble.weight},
            context={"batch_size": run.training.batch_size},
            also_uses=(module_of(run.model),),
            kind="train",
        )
        self._score(run, inputs["questions"])

    def _score(self, run: Run, questions: Output) -> None:
        self.runs.append(run)
        self.add(
            f"scores/{run.name}",
            "tasks.vqa_score:score_run",
            inputs={
                "predictions": Output(run.job, "predictions.json"),
                "questions": questions / f"{run.split}.parquet",
            },
        )

    def _report(self) -> None:
        self.add(
            "report",
            "report.build:write_report",
            inputs={
                "trained": [Output(run.job) for run in self.runs],
                "scored": [Output(f"scores/{run.name}") for run in self.runs],
                **self.data.images(),
            },
            settings={"runs": self.runs, "waiting": self.waiting_note() if self.waiting else ""},
            also_uses=("report/templates/index.html",),
        )
