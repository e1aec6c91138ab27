"""The whole DAG: preparation, each task's experiments, and the report."""

from vlrepro.config.params import Params
from vlrepro.config.runs import Run
from vlrepro.errors import InputError
from vlrepro.plan import captioning, vqa
from vlrepro.plan.job import Job, Output
from vlrepro.plan.preparation import Preparation

TASKS = {"vqa": vqa, "vqa-cp": vqa, "captioning": captioning}


class Plan:
    """The jobs that these parameters call for, each after those that it reads."""

    def __init__(self, params: Params) -> None:
        self.params, self.scale = params, params.resolved()
        experiments = self.scale.experiments
        self.waiting = [
            n for n, e in experiments.items() if e.task == "vqa-cp" and not self.scale.vqa_cp
        ]
        if not (ready := {n: e for n, e in experiments.items() if n not in self.waiting}):
            raise InputError(self.waiting_note())

        data = Preparation(params, {TASKS[one.task].DATASET for one in ready.values()})
        self.jobs = data.jobs
        inputs = {name: TASKS[one.task].prepare(data, one) for name, one in ready.items()}
        pictures = [data.images(dataset) for dataset in sorted(data.datasets)]
        data.close()

        self.runs: list[Run] = []
        for name, experiment in ready.items():
            for seed in params.seeds:
                run = data.run(name, seed, experiment)
                self.runs += TASKS[experiment.task].train(data, run, experiment, inputs[name])
        for name, ensemble in self.scale.ensembles.items():
            for seed in params.seeds if ensemble.implicit in ready else ():
                run = data.run(name, seed, ready[ensemble.implicit])
                self.runs.append(vqa.combine(data, run, ensemble, inputs[ensemble.implicit]))

        captioned = [run for run in self.runs if run.task == "captioning"]
        data.add(
            "report",
            "report.build:write_report",
            inputs={
                "trained": [Output(run.job) for run in self.runs],
                "scored": [Output(f"scores/{run.name}") for run in self.runs],
                "captioned": [captioning.predictions_of(run) for run in captioned],
                **({"references": data.captions() / "test.parquet"} if captioned else {}),
                "images": [one["images"] for one in pictures],
                "archives": list(dict.fromkeys(a for one in pictures for a in one["archives"])),
            },
            settings={"runs": self.runs, "waiting": self.waiting_note() if self.waiting else ""},
            also_uses=("report/templates/index.html",),
        )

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
