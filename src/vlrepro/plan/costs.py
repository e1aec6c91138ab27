"""Rough hours and gigabytes of each job, from the sizes in params.yaml. No data need be there."""

import math
from pathlib import Path
from typing import NamedTuple

from vlrepro.config import features, models
from vlrepro.config.own import OWN, OwnModel
from vlrepro.config.params import Scale
from vlrepro.config.runs import Run
from vlrepro.plan.dag import Plan
from vlrepro.plan.job import Job
from vlrepro.sources.manifest import MANIFEST


class Speed(NamedTuple):
    training: float  # multiply-adds a second
    extraction: float  # in float32
    step: float  # seconds that even the smallest step takes


CPU = Speed(2e10, 3e10, 0.02)  # one core
GPU = Speed(2.5e13, 5e12, 0.03)  # assumed, and not measured
STARTING = 3  # seconds, for any job
PER_PIXEL = 1e5  # multiply-adds of a ResNet-50 and its like
REGIONS, FEATURE_WIDTH, WORDS = 36, 2048, 10_000
IMAGES = {  # to extract, in full; Karpathy's and RefCOCO+'s are among VQA's
    "vqa": 123_287,
    "vqa-test": 81_434,
    "flickr30k": 31_014,
    "vcr": 90_000,
    "vcr-test": 10_000,
    "corpus": 3_318_333,
}
TRAINING = {  # images, and examples for each
    "vqa": (82_783, 5.4),
    "vqa-cp": (82_783, 5.3),
    "vqa-test": (123_287, 5.4),
    "captioning": (113_287, 1),
    "pretraining": (3_318_333, 1),
    "vcr": (80_000, 2.7),
    "grounding": (16_992, 7.1),
    "retrieval": (29_000, 5),
}
PAIRS = {"vcr": 8, "retrieval": 4}  # of a text and an image, in one example
CRAWLED_BYTES = 100_000  # an image


class Cost(NamedTuple):
    hours: float
    gigabytes: float


def estimate(plan: Plan, gpu: bool) -> dict[str, Cost]:
    speed, runs, costs = GPU if gpu else CPU, {run.job: run for run in plan.runs}, {}
    own = {
        OWN + name: sum(path.is_file() for path in Path(one.images).expanduser().rglob("*"))
        for name, one in plan.params.datasets.items()
    }
    for id_, job in plan.jobs.items():
        seconds, size = 0.0, 0.0
        if id_.startswith("runs/") and id_ in runs:
            seconds = _training(runs[id_], plan.scale, speed, own.get(runs[id_].dataset))
        elif id_.startswith("raw/archives/"):
            size = MANIFEST[id_.rpartition("/")[2]].size or 0
        elif id_.startswith("images/crawl/"):
            size = IMAGES["corpus"] * CRAWLED_BYTES / job.settings["shards"]
        elif job.stage in ("features", "commonsense"):
            dataset = id_.rpartition("/")[2].rpartition("-")[0]
            work, size = _extraction(job, plan.scale, own.get(dataset))
            seconds = work / speed.extraction
        costs[id_] = Cost((seconds + (0 if gpu else STARTING)) / 3600, size / 1e9)
    return costs


def _images(scale: Scale, dataset: str, full: int) -> int:
    counts = {"captioning": scale.captions.images, "vqa": scale.data.images}
    kept = counts.get(dataset) or scale.data.images
    if dataset in ("vcr", "grounding", "retrieval", "flickr30k"):
        kept = scale.vilbert.images or kept
    return min(full, kept.train) if kept else full


def _extraction(job: Job, scale: Scale, own: int | None) -> tuple[float, float]:
    """Multiply-adds, and bytes. `own` counts the images, if they are the user's."""
    config, shards = job.settings.get("config"), job.settings.get("shards", 1)
    if job.stage == "commonsense":
        assert scale.commonsense
        side, trains = scale.commonsense.backbone.short_side, job.id == "commonsense/model"
        images = (own or _images(scale, "captioning", IMAGES["vqa"])) / shards
        each = 1 if scale.commonsense.model.frozen else 3
        passes = each * scale.commonsense.training.epochs if trains else 1
        stored = 2 * REGIONS * scale.commonsense.model.width if "shard" in job.settings else 0
        return images * passes * PER_PIXEL * side**2 * 4 / 3, images * stored
    part = job.id.rpartition("/")[2]
    if isinstance(config, features.Published):
        rows = config.cells**2 if isinstance(config, features.Grid) else REGIONS
        return 0, IMAGES["vqa-test" if part == "test" else "vqa"] * rows * 2 * FEATURE_WIDTH
    if not isinstance(config, features.Pretrained):
        return 0, 0
    dataset = part.rpartition("-")[0]
    if dataset == "corpus":
        shards = max(shards, scale.vilbert.crawl.shards)
    shared = dataset not in IMAGES and not scale.data.images  # subsets overlap only in part
    images = 0 if shared else _images(scale, dataset, IMAGES.get(dataset, IMAGES["vqa"])) / shards
    images = own / shards if own else images
    if isinstance(config, features.DetectedRegions):
        pixels, rows = config.short_side**2 * 4 / 3, config.regions
    else:
        pixels, rows = config.side**2, config.cells**2
    return images * pixels * PER_PIXEL, images * rows * 2 * FEATURE_WIDTH


def _training(run: Run, scale: Scale, speed: Speed, own: int | None) -> float:
    """Seconds. A step costs three forward passes, and SCST's sampling as much again."""
    work, seconds = forward(run.model, run.features), 0.0
    if run.task.endswith("retrieval"):  # ranking, without the layers that see only the text
        gallery = _images(scale, "retrieval", 1000) if scale.data.images else 1000
        seconds = 5 * min(gallery, 1000) ** 2 * work / 2 / speed.extraction
    if run.task not in TRAINING:
        return seconds
    training = run.self_critical.training if run.self_critical else run.training
    images, each = TRAINING[run.task]
    if run.task == "pretraining" and scale.data.images:
        each = 5
    images = own or _images(scale, run.task, images)
    steps = training.epochs * math.ceil(images * each / training.batch_size)
    work *= 3 * training.batch_size * PAIRS.get(run.task, 1) * (2 if run.self_critical else 1)
    return seconds + steps * max(work / speed.training, speed.step)


def forward(model: models.ModelConfig, seen: features.Features | None) -> float:
    """The multiply-adds of one example's matrix products, with its text at full length."""
    if isinstance(model, OwnModel):  # only its steps are counted
        return 0
    words, d = model.max_words, model.width
    rows = seen.cells**2 if isinstance(seen, features.Grid) else REGIONS
    both, first = words + rows, rows * getattr(seen, "width", FEATURE_WIDTH) * d if seen else 0
    layer = 4 * d * d + 2 * d * getattr(model, "ff_width", 0)
    match model:
        case models.McanConfig():
            return first + model.layers * both * (layer + 2 * d * d)
        case models.VlCmfNetConfig():
            mlp, routed = 2 * d * model.mlp_width, model.vision_layers + model.fusion_layers
            alone = (words * model.language_layers + rows * model.vision_layers) * (layer + mlp)
            fused = model.fusion_layers * (2 * layer + mlp) + model.aggregation_layers * layer
            return first + alone + both * fused + routed * rows * d * d
        case models.CaGenConfig():
            return first + both * d * d * (4 + 8 * model.layers)
        case models.Captioner():
            encoder = first * 1.5 + rows * 8 * d * d * getattr(model, "encoder_layers", 0)
            return encoder + 5 * words * (model.decoder_layers * (layer + 2 * d * d) + d * WORDS)
        case models.VilbertConfig():
            # BERT's own sizes come with its download: base beside a wide model, else tiny.
            t, layers, j = (*((768, 12) if d >= 768 else (d, 2)), model.joint_width)
            if model.streams == 1:
                return first + both * layers * 12 * t * t
            exchange = words * (4 * t * j + 8 * t * t) + rows * (4 * d * j + layer - 4 * d * d)
            return first + words * layers * 12 * t * t + model.depth * (exchange + rows * layer)
    return words * 8 * d * d
