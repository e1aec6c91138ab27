"""The jobs of experiments on VQA, on VQA-CP and for VQA's test server."""

from typing import Any

from vlrepro.config.experiments import SCORED_SPLIT, Ensemble, Experiment
from vlrepro.config.models import CaGenConfig
from vlrepro.config.own import OWN
from vlrepro.config.params import RESPLIT, Scale
from vlrepro.config.runs import Run, Stage
from vlrepro.models import module_of
from vlrepro.plan.job import Input, Output
from vlrepro.plan.preparation import Preparation, dataset_of
from vlrepro.tasks.submission import FOLDER, VQA


def datasets(_scale: Scale, experiment: Experiment) -> set[str]:
    return {dataset_of(experiment), *([] if experiment.dataset else ["vqa"])}


def splits(
    data: Preparation, task: str, train_on: list[str], features: str | None
) -> dict[str, Any]:
    """The tables to train on, the table to answer, and the features of both."""
    if task.startswith(OWN):
        first, curve, scored = data.tables(task)
        shards = data.features(features, task)
        return {"train": [first], "curve": curve, "scored": scored, "shards": shards}
    own = data.questions("vqa-cp" if task == "vqa-cp" else "vqa")
    train = [own / f"{split}.parquet" for split in train_on if split != "genome"]
    if "genome" in train_on:
        archives = {"questions": "genome-questions", "image_data": "genome-images"}
        genome = data.add(
            f"tables/{'-'.join(train_on)}",
            "datasets.vqa_test:tabulate_genome",
            inputs={key: data.archive(name) for key, name in archives.items()} | {"train": train},
        )
        train = [*train, genome / "train.parquet"]
    shards = data.features(features, "vqa")
    if task == "vqa-test":
        own, shards = data.tabulated(task), shards + data.features(features, task)
    # An import may serve both.
    scored, shards = own / f"{SCORED_SPLIT[task]}.parquet", list(dict.fromkeys(shards))
    return {"train": train, "scored": scored, "shards": shards}


def prepare(data: Preparation, _name: str, experiment: Experiment) -> dict[str, Any]:
    task = dataset_of(experiment) if experiment.dataset else experiment.task
    inputs = splits(data, task, list(experiment.train_on), experiment.features)
    parses, seen = list[Input](), list[Input]()
    if isinstance(experiment.model, CaGenConfig):
        seen = data.parses(inputs["train"])
        parses = list(dict.fromkeys(seen + data.parses([inputs["scored"]])))
    lists_of = "vqa" if task == "vqa-test" else task
    text = data.text(lists_of, experiment.train_on, inputs["train"], seen)
    return inputs | {"text": text, "parses": parses}


def train(data: Preparation, run: Run, experiment: Experiment, inputs: dict[str, Any]) -> list[Run]:
    seed, stages, stage = run.seed, list[Stage](), experiment
    if isinstance(run.model, CaGenConfig):  # at 0 layers, an ensemble's members differ by this
        seed = 2 * seed + (run.model.graph == "spatial")
    while name := stage.start_from:
        stage = data.scale.experiments[name]
        stages.insert(0, Stage(experiment=name, train_on=stage.train_on, training=stage.training))
    start = {"start": Output(f"runs/{stages[-1].experiment}/{run.seed}")} if stages else {}
    data.add_training(
        run.job,
        "tasks.vqa_run:train",
        inputs=inputs | start,
        settings={"task": run.task, "model": run.model, "training": run.training, "seed": seed},
        context={"label": run.name},
        also_uses=(module_of(run.model),),
        learns_from=inputs["train"],
    )
    return [score(data, run.model_copy(update={"earlier": stages}), inputs["scored"])]


def combine(data: Preparation, run: Run, ensemble: Ensemble, inputs: dict[str, Any]) -> Run:
    run = run.model_copy(update={"ensemble": ensemble})
    members = {role: Output(f"runs/{name}/{run.seed}") for role, name in ensemble.members.items()}
    data.add(
        run.job,
        "tasks.vqa_ensemble:combine",
        inputs={
            **members,
            "questions": inputs["scored"],
            "shards": inputs["shards"],
            "parses": inputs["parses"],
        },
        settings={"weight": ensemble.weight},
        context={"batch_size": run.training.batch_size},
        also_uses=(module_of(run.model),),
        kind="train",
    )
    return score(data, run, inputs["scored"])


def entries() -> dict[str, Input]:
    """The scores that the user has brought back from the test servers."""
    return {"entries": FOLDER} if FOLDER.is_dir() else {}


def score(data: Preparation, run: Run, questions: Output) -> Run:
    """The run comes back with the settings that only this task has."""
    function = "tasks.vqa_score:score_run"
    inputs: dict[str, Input] = {
        "predictions": Output(run.job, "predictions.json"),
        "questions": questions,
    }
    if run.task == "vqa-test":
        exported = data.add(f"predictions/{run.name}", "tasks.submission:export_vqa", inputs=inputs)
        function, inputs = (
            "tasks.submission:score_submission",
            {"submission": exported / VQA} | entries(),
        )
    data.add(f"scores/{run.name}", function, inputs=inputs, scored_on=[questions])
    own = {
        "resplit": run.task == "vqa-cp" and data.scale.vqa_cp == RESPLIT,
        "text": data.text_settings(run.dataset if run.on_own_data else run.task),
        "parser": data.scale.parser if isinstance(run.model, CaGenConfig) else None,
    }
    return run.model_copy(update=own)
