"""The whole DAG: preparation, each task's experiments, and the report."""

from vlrepro.config.params import Params
from vlrepro.config.runs import Run
from vlrepro.errors import InputError
from vlrepro.plan import captioning, leakage, vilbert, vqa
from vlrepro.plan.job import Job, Output
from vlrepro.plan.preparation import LEAKAGE, ON_COCO, Preparation
from vlrepro.plan.waiting import sort_out

TASKS = {
    "vqa": vqa,
    "vqa-cp": vqa,
    "vqa-test": vqa,
    "captioning": captioning,
    "pretraining": vilbert,
}


class Plan:
    """The jobs that these parameters call for, each after those that it reads."""

    def __init__(self, params: Params) -> None:
        self.params, self.scale = params, params.resolved()
        ready, self.waiting = sort_out(params, self.scale)
        if not ready:
            raise InputError("\n".join(self.waiting.values()))

        used = (TASKS[one.task].datasets(self.scale, one) for one in ready.values())
        data = Preparation(params, self.scale, set().union(*used))
        self.jobs = data.jobs
        inputs = {name: TASKS[one.task].prepare(data, name, one) for name, one in ready.items()}
        self.pictures = [data.images(dataset) for dataset in ON_COCO if dataset in data.datasets]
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

        leakage.add_check(data)
        self.jobs["report"] = self.report(self.runs)

    def report(self, runs: list[Run]) -> Job:
        captioned = [run for run in runs if run.task == "captioning"]
        references = {"references": Output("tables/karpathy", "test.parquet")} if captioned else {}
        return Job(
            "report",
            "vlrepro.report.build:write_report",
            inputs={
                "trained": [Output(run.job) for run in runs],
                "scored": [Output(f"scores/{run.name}") for run in runs],
                "captioned": [captioning.predictions_of(run) for run in captioned],
                **references,
                "images": [one["images"] for one in self.pictures],
                "archives": list(
                    dict.fromkeys(a for one in self.pictures for a in one["archives"])
                ),
            },
            settings={"runs": runs, "waiting": self.waiting, "seeds": len(self.params.seeds)},
            also_uses=("report/templates/index.html",),
            after=(LEAKAGE,),
        )

    def matching(self, name: str) -> list[Job]:
        """The job with this id, or the jobs under it: `runs/mcan` covers every seed."""
        jobs = [job for job in self.jobs.values() if f"{job.id}/".startswith(f"{name.strip('/')}/")]
        if not jobs:
            raise InputError(f"there is no job {name}. The jobs are: {', '.join(self.jobs)}.")
        return jobs
