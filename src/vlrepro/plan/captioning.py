"""The jobs of captioning experiments, and of the VC R-CNN that feeds them."""

from typing import Any

from vlrepro.config.commonsense import Commonsense
from vlrepro.config.experiments import SCST, Experiment
from vlrepro.config.params import Scale
from vlrepro.config.runs import Run
from vlrepro.models import module_of
from vlrepro.plan.job import Input, Output
from vlrepro.plan.preparation import Preparation, dataset_of

DATASET = "karpathy"  # of VC R-CNN, whatever it then describes


def datasets(_scale: Scale, experiment: Experiment) -> set[str]:
    return {dataset_of(experiment), *([DATASET] if experiment.reads_commonsense else [])}


def prepare(data: Preparation, _name: str, experiment: Experiment) -> dict[str, Any]:
    scoring = {"scoring": data.scale.captions.scoring}
    data.add("raw/scorer", "tasks.caption_score:check_scorer", settings=scoring)
    data.caption_words(dataset := dataset_of(experiment))
    if experiment.reads_commonsense and data.scale.commonsense:
        data.images(DATASET)
        _backbone(data, data.scale.commonsense)
    shards = data.features(experiment.features, dataset)
    return {"captions": data.tabulated(dataset), "shards": shards}


def train(data: Preparation, run: Run, experiment: Experiment, inputs: dict[str, Any]) -> list[Run]:
    config = data.scale.commonsense if experiment.reads_commonsense else None
    features = _commonsense(data, config, str(experiment.features), run.dataset) if config else []
    inputs, uses = inputs | {"commonsense": features}, (module_of(run.model),)
    sampling = experiment.scheduled_sampling
    own = {"captions": data.scale.captions, "commonsense": config, "scheduled_sampling": sampling}
    runs = [run.model_copy(update=own)]
    first_stage = data.add_training(
        run.job,
        "tasks.caption_run:train",
        inputs=inputs | {"words": data.caption_words(run.dataset)},
        settings={
            "model": run.model,
            "training": run.training,
            "sampling": sampling,
            "seed": run.seed,
        },
        context={"label": run.name},
        learns_from=[inputs["captions"] / "train.parquet"],
        also_uses=uses,
    )
    if experiment.self_critical:
        second = {"experiment": run.experiment + SCST, "self_critical": experiment.self_critical}
        runs.append(runs[0].model_copy(update=second))
        data.add_training(
            runs[1].job,
            "tasks.caption_run:train_self_critically",
            inputs=inputs | {"start": first_stage},
            settings={"config": experiment.self_critical, "seed": run.seed},
            context={"label": runs[1].name},
            also_uses=uses,
        )
    for stage in runs:
        predicted = data.add(
            f"predictions/{stage.name}",
            "tasks.caption_run:caption_test",
            inputs=inputs | {"run": Output(stage.job)},
            settings={"beam": data.scale.captions.beam},
            also_uses=uses,
            kind="train",
        )
        data.add(
            f"scores/{stage.name}",
            "tasks.caption_score:score_run",
            inputs={
                "predictions": predicted / "predictions.json",
                "captions": inputs["captions"] / "test.parquet",
            },
            settings={"scoring": data.scale.captions.scoring},
            scored_on=[inputs["captions"] / "test.parquet"],
        )
    return runs


def _backbone(data: Preparation, config: Commonsense) -> dict[str, Input]:
    return {"weights": data.weights(config.backbone.model)} if config.backbone.model else {}


def _commonsense(
    data: Preparation, config: Commonsense, features: str, dataset: str
) -> list[Input]:
    backbone = _backbone(data, config)
    objects = {
        **data.images(DATASET),
        **backbone,
        "captions": data.captions() / "train.parquet",  # which keeps val and test out
        "objects": data.coco() / "objects.parquet",
    }
    confounders = data.add_training(
        "commonsense/confounders",
        "commonsense.confounders:make_confounders",
        inputs=objects,
        settings={"backbone": config.backbone},
    )
    trained = data.add_training(
        "commonsense/model",
        "commonsense.training:train",
        inputs=objects | {"confounders": confounders / "confounders.safetensors"},
        settings={"config": config},
        learns_from=[objects["captions"]],
    )
    regions, count = data.features(features, dataset), data.scale.features[features].shards
    images, prefix = data.images(dataset) | backbone, "" if dataset == DATASET else f"{dataset}-"
    shards = (
        data.add(
            f"commonsense/features/{features}/{prefix}{number}",
            "commonsense.extraction:extract_commonsense",
            inputs=images | {"trained": trained / "vc-rcnn.safetensors", "regions": regions},
            settings={"config": config, "shard": number, "shards": count},
            kind="extract",
        )
        for number in range(count)
    )
    return [shard / "shard.h5" for shard in shards]
