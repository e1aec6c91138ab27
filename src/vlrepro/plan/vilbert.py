"""The jobs of a ViLBERT experiment: one pre-training, and a run for each task after it."""

from pathlib import Path
from typing import Any

from vlrepro.config.experiments import Experiment
from vlrepro.config.models import VilbertConfig
from vlrepro.config.params import Params, Scale
from vlrepro.config.runs import Run
from vlrepro.config.vilbert import FineTuning, Imported, Retrieval, Transfer, Vcr, ZeroShot
from vlrepro.models import module_of
from vlrepro.plan import vqa
from vlrepro.plan.corpus import corpus, is_crawled
from vlrepro.plan.job import Input, Output
from vlrepro.plan.preparation import Preparation
from vlrepro.sources.manifest import GATED
from vlrepro.tasks.submission import VCR

TRAINERS = {
    "vqa": "tasks.vilbert_vqa:train",
    "vqa-test": "tasks.vilbert_vqa:train",
    "vcr": "tasks.vcr:train",
    "grounding": "tasks.grounding:train",
    "retrieval": "tasks.retrieval:train",
    "zero-shot": "tasks.retrieval:zero_shot",
}
VQA_SPLITS = {"vqa": ["train"], "vqa-test": ["train", "val"]}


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
        return None, {"crawl": [name, *(name + ending for ending in experiment.later_runs)]}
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
    submits = transfer.vcr and transfer.vcr.submission
    further = {"karpathy": on_coco, "vqa": transfer.vqa_test, "vcr-test": submits}
    own = {dataset_of(scale, stage) for stage in transfer.stages}
    return own | {dataset for dataset, wanted in further.items() if wanted}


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
        if stage in VQA_SPLITS:
            own = vqa.splits(data, stage, VQA_SPLITS[stage], features)
            own["answers"] = data.text("vqa") / "answers.json"
        else:
            dataset = dataset_of(data.scale, stage)
            own = {"tables": data.tabulated(dataset), "shards": data.features(features, dataset)}
        inputs[stage] = {"bert": bert, **own}
    if transfer.vcr and transfer.vcr.submission:
        data.features(features, "vcr-test")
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
            learns_from=[inputs["pretraining"]["corpus"] / "train.parquet"],
        )
        _score(data, run, "pretraining", [], measured=start / "held-out.json")
    for stage, config in transfer.stages.items():
        given = inputs[stage] | ({"start": start} if start else {})
        runs.append(_stage(data, run, stage, config, given, str(experiment.features)))
    return runs


def _stage(
    data: Preparation,
    first: Run,
    stage: str,
    config: FineTuning | ZeroShot,
    inputs: dict[str, Any],
    features: str,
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
    if stage in VQA_SPLITS:
        settings["task"], learned = stage, inputs["train"]
        run = run.model_copy(update={"train_on": VQA_SPLITS[stage]})
    else:
        learned = [inputs["tables"] / "train.parquet"] if isinstance(config, FineTuning) else []
    trained = data.add_training(
        run.job,
        TRAINERS[stage],
        inputs=inputs,
        settings=settings,
        context=context,
        also_uses=(module_of(model),),
        learns_from=learned,
    )
    if stage in VQA_SPLITS:
        return vqa.score(data, run, inputs["scored"])
    given: dict[str, Any] = {"predictions": trained / "predictions.json"}
    scored = data.scored_tables(run.dataset)
    if stage in ("vcr", "grounding"):
        given["tables"] = inputs["tables"]
    if stage == "grounding":
        given["shards"] = inputs["shards"]
    if isinstance(config, Vcr) and config.submission:
        (test,) = data.tables("vcr-test")
        exported = data.add(
            f"predictions/{run.name}",
            "tasks.vcr_submission:export",
            inputs={
                "run": trained,
                "questions": test,
                "shards": data.features(features, "vcr-test"),
            },
            context={"batch_size": config.training.batch_size},
            kind="train",
        )
        given, scored = given | {"submission": exported / VCR} | vqa.entries(), [*scored, test]
    _score(data, run, "retrieval" if stage == "zero-shot" else stage, scored, **given)
    return run


def _score(data: Preparation, run: Run, task: str, scored_on: list[Output], **inputs: Any) -> None:
    function = f"tasks.transfer_score:score_{task}"
    data.add(f"scores/{run.name}", function, inputs=inputs, scored_on=scored_on)


def _transfer(experiment: Experiment) -> Transfer:
    return experiment.transfer or Transfer()
