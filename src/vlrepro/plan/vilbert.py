"""The jobs of a ViLBERT experiment: one pre-training, and a run for each task after it."""

from pathlib import Path
from typing import Any

from vlrepro.config.experiments import Experiment
from vlrepro.config.models import VilbertConfig
from vlrepro.config.params import Params, Scale
from vlrepro.config.runs import Run
from vlrepro.config.vilbert import FineTuning, Imported, Retrieval, Transfer, ZeroShot
from vlrepro.models import module_of
from vlrepro.plan import vqa
from vlrepro.plan.corpus import corpus, is_crawled
from vlrepro.plan.job import Input
from vlrepro.plan.preparation import Preparation
from vlrepro.sources.manifest import GATED

TRAINERS = {
    "vqa": "tasks.vilbert_vqa:train",
    "vcr": "tasks.vcr:train",
    "grounding": "tasks.grounding:train",
    "retrieval": "tasks.retrieval:train",
    "zero-shot": "tasks.retrieval:zero_shot",
}


def dataset_of(scale: Scale, stage: str) -> str:
    special = {"grounding": "refcoco", "retrieval": "flickr30k"}
    return scale.vilbert.zero_shot_on if stage == "zero-shot" else special.get(stage, stage)


def without_waiting(
    params: Params, name: str, experiment: Experiment
) -> tuple[Experiment | None, dict[str, list[str]]]:
    """What can run, and the runs that cannot, by what they wait for."""
    transfer, waiting = _transfer(experiment), dict[str, list[str]]()
    pretrains = transfer.start == "pretraining"
    if pretrains and is_crawled(params) and not params.section.vilbert.crawl.consent:
        return None, {"crawl": [name]}
    for stage in transfer.stages if params.scale != "demo" else ():
        dataset = dataset_of(params.section, stage)
        if not params.sources.keys() >= set(GATED.get(dataset, ())):
            waiting.setdefault(dataset, []).append(f"{name}-{stage}")
            transfer = transfer.model_copy(update={stage.replace("-", "_"): None})
    left = experiment.model_copy(update={"transfer": transfer})
    return left if pretrains or transfer.stages else None, waiting


def datasets(scale: Scale, experiment: Experiment) -> set[str]:
    transfer = _transfer(experiment)
    on_coco = transfer.start == "pretraining" and scale.vilbert.corpus == "coco"
    return {dataset_of(scale, stage) for stage in transfer.stages} | (
        {"karpathy"} if on_coco else set()
    )


def prepare(data: Preparation, name: str, experiment: Experiment) -> dict[str, Any]:
    """The inputs of each stage, and of what they all start from."""
    model, transfer, features = experiment.model, _transfer(experiment), str(experiment.features)
    assert isinstance(model, VilbertConfig)
    bert = data.weights(model.bert) if model.bert else data.demo()
    longest = max(one.max_words for one in (model, *transfer.stages.values()))
    data.add(
        f"text/bert-of-{name}",
        "vilbert.bert:check",
        inputs={"bert": bert},
        settings={"model": model, "longest": longest},
    )
    inputs: dict[str, Any] = {}
    for stage in transfer.stages:
        dataset = dataset_of(data.scale, stage)
        shards = data.features(features, dataset)
        inputs[stage] = {"bert": bert, "tables": data.tabulated(dataset), "shards": shards}
    if transfer.vqa:
        inputs["vqa"]["answers"] = data.text("vqa", parsed=False) / "answers.json"
    if isinstance(transfer.start, Imported):
        inputs["imported"] = data.add(
            f"runs/{name}/imported",
            "vilbert.authors:import_checkpoint",
            inputs={
                "folder": Path(transfer.start.folder).expanduser(),
                "bert": bert,
                "shards": next(iter(inputs.values()))["shards"],
            },
            settings={"model": model},
        )
    elif transfer.start == "pretraining":
        inputs["pretraining"] = {"bert": bert, **corpus(data, features)}
    return inputs


def train(data: Preparation, run: Run, experiment: Experiment, inputs: dict[str, Any]) -> list[Run]:
    transfer, runs = _transfer(experiment), []
    run = run.model_copy(update={"family": run.experiment, "start": transfer.start})
    start: Input | None = inputs.get("imported")
    if transfer.start == "pretraining":
        own = {"pretraining": run.training, "corpus": data.scale.vilbert.corpus}
        runs.append(run := run.model_copy(update=own))
        start = data.add_training(
            run.job,
            "tasks.pretraining:train",
            inputs=inputs["pretraining"],
            settings={"model": run.model, "training": run.training, "seed": run.seed},
            context={"label": run.name},
        )
        _score(data, run, "pretraining", measured=start / "held-out.json")
    for stage, config in transfer.stages.items():
        given = inputs[stage] | ({"start": start} if start else {})
        runs.append(_stage(data, run, stage, config, given))
    return runs


def _stage(
    data: Preparation, first: Run, stage: str, config: FineTuning | ZeroShot, inputs: dict[str, Any]
) -> Run:
    model = first.model.model_copy(update={"max_words": config.max_words})
    own = {
        "experiment": f"{first.experiment}-{stage}",
        "task": "zero-shot-retrieval" if stage == "zero-shot" else stage,
        "dataset": dataset_of(data.scale, stage),
        "model": model,
    }
    run, settings, context = first.model_copy(update=own), dict[str, Any](model=model), {}
    if isinstance(config, FineTuning):
        run, context = run.model_copy(update={"training": config.training}), {"label": run.name}
        settings |= {"training": config.training, "seed": run.seed}
    if isinstance(config, Retrieval):
        settings["neighbours"] = config.neighbours
        run = run.model_copy(update={"neighbours": config.neighbours})
    trained = data.add_training(
        run.job,
        TRAINERS[stage],
        inputs=inputs,
        settings=settings,
        context=context,
        also_uses=(module_of(model),),
    )
    predictions, tables = trained / "predictions.json", inputs["tables"]
    match stage:
        case "vqa":
            return vqa.score(data, run, tables)
        case "vcr":
            _score(data, run, stage, predictions=predictions, tables=tables)
        case "grounding":
            _score(
                data, run, stage, predictions=predictions, tables=tables, shards=inputs["shards"]
            )
        case _:
            _score(data, run, "retrieval", predictions=predictions)
    return run


def _score(data: Preparation, run: Run, task: str, **inputs: Any) -> None:
    data.add(f"scores/{run.name}", f"tasks.transfer_score:score_{task}", inputs=inputs)


def _transfer(experiment: Experiment) -> Transfer:
    return experiment.transfer or Transfer()
