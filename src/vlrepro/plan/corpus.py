"""The jobs that make ViLBERT's pre-training corpus, whichever of its three kinds it is."""

from pathlib import Path
from typing import Any

from vlrepro.config.data import DATASET_SPLITS
from vlrepro.config.params import Params
from vlrepro.config.vilbert import COCO, CONCEPTUAL
from vlrepro.plan.job import Input, Output
from vlrepro.plan.preparation import ON_COCO, Preparation


def is_crawled(params: Params) -> bool:
    return params.section.vilbert.corpus == CONCEPTUAL and params.scale != "demo"


def corpus(data: Preparation, features: str) -> dict[str, Any]:
    """The captions, and the features of their images."""
    same_ids: list[Output] = []
    if data.scale.vilbert.corpus == COCO:
        captions, parts = data.captions() / "train.parquet", [data.images("karpathy")]
        shards = data.features(features, "karpathy")
        # Whether or not the task is on, so that switching it on never calls for a new pre-training.
        same_ids = [table for dataset in ON_COCO for table in data.scored_tables(dataset)]
    else:
        captions, gathered = _gathered(data)
        parts = [
            {"images": one / "images.parquet", "archives": [one / "images.zip"]} for one in gathered
        ]
        # A crawl's shard is extracted as it is; one packed folder is shared out.
        each = 1 if is_crawled(data.params) else data.scale.features[features].shards
        shards = [
            data.extract(features, f"corpus-{number * each + shard}", part, shard, each)
            for number, part in enumerate(parts)
            for shard in range(each)
        ]
    scored = [
        (table, data.images(dataset))
        for dataset in DATASET_SPLITS
        if dataset in data.datasets
        for table in data.scored_tables(dataset)
    ]
    crawls = [part["images"] / "yield.json" for part in parts if is_crawled(data.params)]
    selected = data.add(
        "text/corpus",
        "datasets.corpus:select",
        inputs={
            "captions": captions,
            "images": [part["images"] for part in parts],
            "archives": [archive for part in parts for archive in part["archives"]],
            "yields": crawls,
            "same_ids": same_ids,
            "scored": [table for table, _ in scored],
            "scored_images": [its["images"] for _, its in scored],
            "scored_archives": list({a: 0 for _, its in scored for a in its["archives"]}),
        },
        settings={"seed": data.scale.data.seed},
    )
    return {"corpus": selected, "shards": shards}


def _gathered(data: Preparation) -> tuple[Output, list[Output]]:
    """The table of captions, and the jobs that each write an archive of images."""
    config = data.scale.vilbert
    listing: Input = Path(config.corpus).expanduser()
    folder = listing
    if config.corpus == CONCEPTUAL:
        listing = data.archive("conceptual-captions")
        folder = listing / "corpus.zip"  # which only the demo has
    tabulated = data.add(
        "tables/corpus", "datasets.conceptual:tabulate", inputs={"captions": listing}
    )
    captions = tabulated / "captions.parquet"
    if not is_crawled(data.params):
        inputs = {"captions": captions, "folder": folder}
        return captions, [data.add("images/pack", "datasets.corpus:pack", inputs=inputs)]
    return captions, [
        data.add(
            f"images/crawl/{shard}",
            "sources.crawl:crawl",
            inputs={"captions": captions},
            settings={
                "shard": shard,
                "shards": config.crawl.shards,
                "private_addresses": config.crawl.private_addresses,
            },
            context={"manners": config.crawl},
        )
        for shard in range(config.crawl.shards)
    ]
