"""The jobs of VQA and VQA-CP experiments."""

from typing import Any

from vlrepro.config.experiments import Ensemble, Experiment
from vlrepro.config.models import CaGenConfig
from vlrepro.config.params import RESPLIT, Scale
from vlrepro.config.runs import Run
from vlrepro.models import module_of
from vlrepro.plan.job import Output
from vlrepro.plan.preparation import Preparation

DATASET = "vqa"


def datasets(_scale: Scale, _experiment: Experiment) -> set[str]:
    return {DATASET}


def prepare(data: Preparation, _name: str, experiment: Experiment) -> dict[str, Any]:
    parsed = isinstance(experiment.model, CaGenConfig)
    return {
        "questions": data.questions(experiment.task),
        "text": data.text(experiment.task, parsed),
        "shards": data.features(experiment.features, DATASET),
        "parses": data.parses() if parsed else [],
    }


def train(data: Preparation, run: Run, experiment: Experiment, inputs: dict[str, Any]) -> list[Run]:
    seed = run.seed
    if isinstance(run.model, CaGenConfig):  # at 0 layers, an ensemble's members differ by this
        seed = 2 * seed + (run.model.graph == "spatial")
    data.add_training(
        run.job,
        "tasks.vqa_run:train",
        inputs=inputs,
        settings={"task": run.task, "model": run.model, "training": run.training, "seed": seed},
        context={"label": run.name},
        also_uses=(module_of(run.model),),
    )
    return [score(data, run, inputs["questions"])]


def combine(data: Preparation, run: Run, ensemble: Ensemble, inputs: dict[str, Any]) -> Run:
    run = run.model_copy(update={"ensemble": ensemble})
    members = {role: Output(f"runs/{name}/{run.seed}") for role, name in ensemble.members.items()}
    data.add(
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
    return score(data, run, inputs["questions"])


def score(data: Preparation, run: Run, questions: Output) -> Run:
    """The run comes back with the settings that only this task has."""
    data.add(
        f"scores/{run.name}",
        "tasks.vqa_score:score_run",
        inputs={
            "predictions": Output(run.job, "predictions.json"),
            "questions": questions / f"{run.split}.parquet",
        },
    )
    own = {
        "resplit": run.task == "vqa-cp" and data.scale.vqa_cp == RESPLIT,
        "text": data.text_settings(run.task),
        "parser": data.scale.parser if isinstance(run.model, CaGenConfig) else None,
    }
    return run.model_copy(update=own)
