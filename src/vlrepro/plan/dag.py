"""The whole DAG: preparation, each task's experiments, and the report."""

from vlrepro.config.own import OwnModel
from vlrepro.config.params import Params
from vlrepro.config.runs import Run
from vlrepro.errors import InputError
from vlrepro.plan import captioning, leakage, vilbert, vqa
from vlrepro.plan.job import Input, Job, Output
from vlrepro.plan.preparation import LEAKAGE, Preparation
from vlrepro.plan.waiting import sort_out

TASKS = {
    "vqa": vqa,
    "vqa-cp": vqa,
    "vqa-test": vqa,
    "captioning": captioning,
    "pretraining": vilbert,
}
TEMPLATES = ("report/templates/index.html", "report/templates/style.css")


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
        for name, one in ready.items():
            if isinstance(one.model, OwnModel):
                data.try_model(name, one)
        inputs = {name: TASKS[one.task].prepare(data, name, one) for name, one in ready.items()}
        # Published features need no photographs, but the report shows some.
        shown = sorted(one for one in data.datasets if one not in ("vqa-test", "vcr-test"))
        self.albums = {dataset: data.images(dataset) for dataset in shown}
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
        """Of these runs. Whatever else the plan has is reported as missing."""
        exhibits: dict[str, Input | list[Input]] = {}
        for dataset, album in self.albums.items():
            exhibits |= {f"{key} of {dataset}": given for key, given in album.items()}
        for run in (run for run in runs if run.task == "vqa" and not run.ensemble):
            its = self.jobs[run.job].inputs  # for its attention
            for key in ("scored", "shards", "parses"):
                exhibits[f"{key} of {run.experiment}"] = its.get(key, [])
        return Job(
            "report",
            "vlrepro.report.build:write_report",
            inputs={
                "trained": [Output(run.job) for run in runs],
                "scored": [Output(f"scores/{run.name}") for run in runs],
                **exhibits,
            },
            settings={
                "runs": runs,
                "waiting": self.waiting,
                "missing": sorted({run.name for run in self.runs} - {run.name for run in runs}),
                "seeds": len(self.params.seeds),
                "bases": self._bases(),
            },
            also_uses=TEMPLATES,
            after=(LEAKAGE,),
        )

    def _bases(self) -> dict[str, str]:
        """For each variant's runs, the names of those that it changes."""
        bases = {}
        for name, variant in self.params.active_variants().items():
            experiment = self.scale.experiments.get(name)
            for ending in ("", *(experiment.later_runs if experiment else ())):
                bases[name + ending] = variant.base + ending
        return bases

    def matching(self, name: str) -> list[Job]:
        """The job with this id, or the jobs under it: `runs/mcan` covers every seed."""
        jobs = [job for job in self.jobs.values() if f"{job.id}/".startswith(f"{name.strip('/')}/")]
        if not jobs:
            raise InputError(f"there is no job {name}. The jobs are: {', '.join(self.jobs)}.")
        return jobs
