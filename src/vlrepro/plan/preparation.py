"""The first half of the DAG: the jobs that make what training reads.

Each method adds the jobs behind its result, so only what some experiment asks for is made.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from vlrepro.config.data import DATASET_SPLITS, SPLITS, THREE_SPLITS, Source, Text
from vlrepro.config.experiments import Experiment
from vlrepro.config.features import BottomUp, DetectedRegions, Pretrained, Published
from vlrepro.config.own import OWN
from vlrepro.config.params import RESPLIT, Params, Scale
from vlrepro.config.parser import PretrainedParser
from vlrepro.config.runs import Run
from vlrepro.errors import InputError
from vlrepro.models import module_of
from vlrepro.plan.job import Input, Job, Output
from vlrepro.sources.manifest import MANIFEST

ON_COCO = ("vqa", "karpathy", "refcoco")
# The other datasets' sources: that of their annotations, and that of their images.
SOURCES = {
    "flickr30k": ("karpathy", "flickr30k-images"),
    "vcr": ("vcr", "vcr-images"),
    "vcr-test": ("vcr", "vcr-images"),
    "vqa-test": ("vqa-test-questions", "coco-test"),
}
# The sources of published features: for COCO's train and val, and for its test.
IMPORTS = {
    "lxmert": (["lxmert-train", "lxmert-val"], ["lxmert-test"]),
    "original": (["bottom-up"], ["bottom-up-test"]),
    "x-152": (["x-152"], []),  # one archive has both
}
LEAKAGE = "text/leakage"
USUAL_WIDTH = 2048  # of features
DOWNLOADS = {"downloads": Path("downloads")}


def dataset_of(experiment: Experiment) -> str:
    """That whose images it is scored on."""
    if experiment.dataset:
        return OWN + experiment.dataset
    special = {"captioning": "karpathy", "vqa-test": "vqa-test", "pretraining": "corpus"}
    return special.get(experiment.task, "vqa")


class Preparation:
    def __init__(self, params: Params, scale: Scale, datasets: Collection[str]) -> None:
        if unknown := params.sources.keys() - MANIFEST.keys():
            raise InputError(
                f"params.yaml: sources.{min(unknown)} is not a source. "
                f"Use one of {', '.join(MANIFEST)}."
            )
        self.params, self.scale, self.datasets = params, scale, datasets
        self.jobs: dict[str, Job] = {}  # each after those that it reads

    def add(self, id_: str, function: str, **parts: Any) -> Output:
        self.jobs[id_] = Job(id_, f"vlrepro.{function}", **parts)
        return Output(id_)

    def close(self) -> None:
        """Training waits for every job so far, so bad data shows before any is paid for."""
        implied = {id_ for job in self.jobs.values() for id_ in job.upstream}
        self.prepared = (*(id_ for id_ in self.jobs if id_ not in implied), LEAKAGE)

    def add_training(self, id_: str, function: str, **parts: Any) -> Output:
        return self.add(id_, function, after=self.prepared, kind="train", **parts)

    def run(self, name: str, seed: int, experiment: Experiment) -> Run:
        return Run(
            experiment=name,
            seed=seed,
            scale=self.params.scale,
            source=f"own data, {experiment.dataset}" if experiment.dataset else self.data_source(),
            task=experiment.task,
            dataset=dataset_of(experiment),
            headline=name in self.params.section.headlines,
            data=self.scale.data,
            features=self.scale.features.get(experiment.features or ""),
            model=experiment.model,
            training=experiment.training,
            train_on=experiment.train_on,
        )

    def data_source(self) -> str:
        if self.params.scale == "demo":
            return "generated scenes"
        origin = "from a mirror" if self.params.mirror else "from the official addresses"
        replaced = ", ".join(name for name in self.params.sources if MANIFEST[name].source)
        return f"real data {origin}" + (f" (replaced: {replaced})" if replaced else "")

    def source(self, name: str) -> Source:
        """A replaced address must still serve the official bytes, unless it brings a checksum."""
        official = MANIFEST[name].source
        if not (given := self.params.sources.get(name, official)):
            raise InputError(
                f"params.yaml: the {name} has no official address. Give it as a folder, "
                f"as sources.{name}, or in a mirror."
            )
        return Source(
            urls=given.urls, sha256=given.sha256 or (official.sha256 if official else None)
        )

    def demo(self) -> Output:
        """The folder of generated archives, which is also the demo's BERT."""
        if self.params.scale != "demo":
            raise InputError("params.yaml: only the demo may leave `bert` null. Name a BERT.")
        settings = {"images": self.scale.data.images, "seed": self.scale.data.seed}
        return self.add("raw/demo", "datasets.demo.archives:generate", settings=settings)

    def archive(self, name: str) -> Output:
        path, mirror = MANIFEST[name].path, self.params.mirror
        if self.params.scale == "demo":
            job = self.demo()
        elif mirror and name not in self.params.sources:
            job = self.add(
                f"raw/archives/{name}",
                "sources.download:from_mirror",
                settings={"path": path, "mirror": mirror.rstrip("/")},
                context=DOWNLOADS,
            )
        else:
            job = self.add(
                f"raw/archives/{name}",
                "sources.download:from_source",
                settings={"name": name, "path": path, "source": self.source(name)},
                context=DOWNLOADS | {"entry": MANIFEST[name]},
            )
        return job / Path(path).name

    def questions(self, task: str = "vqa") -> Output:
        if task.startswith(OWN):
            return self.own(task)
        archives = {
            f"{split}_{part}": self.archive(f"vqa-{split}-{part}")
            for split in SPLITS
            for part in ("questions", "annotations")
        }
        data = self.scale.data
        vqa = self.add(
            "tables/vqa", "datasets.vqa:tabulate", inputs=archives, settings={"data": data}
        )
        if task == "vqa":
            return vqa
        folder: Input = Path(self.scale.vqa_cp or "").expanduser()
        if self.scale.vqa_cp == RESPLIT:
            folder = self.add(
                "tables/resplit",
                "datasets.vqa_cp:resplit",
                inputs={"vqa": vqa},
                settings={"seed": data.seed},
            )
        return self.add(
            "tables/vqa-cp",
            "datasets.vqa_cp:tabulate",
            inputs={"folder": folder, "vqa": vqa},
            settings={"data": data},
        )

    def captions(self) -> Output:
        return self.add(
            "tables/karpathy",
            "datasets.karpathy:tabulate",
            inputs={"archive": self.archive("karpathy")},
            settings={"images": self.scale.captions.images, "seed": self.scale.data.seed},
        )

    def own(self, dataset: str) -> Output:
        config = self.params.datasets[dataset.removeprefix(OWN)]
        paths = {"folder": config.images, "file": str(config.captions or config.questions)}
        return self.add(
            f"tables/{dataset}",
            "datasets.own:tabulate",
            inputs={name: Path(path).expanduser() for name, path in paths.items()},
            settings={
                "task": config.task,
                "held_out": config.held_out,
                "seed": self.scale.data.seed,
            },
        )

    def caption_words(self, dataset: str) -> Output:
        listed = self.add(
            f"text/{dataset}" if dataset.startswith(OWN) else "text/captioning",
            "text.captions:prepare",
            inputs={"train": self.tabulated(dataset) / "train.parquet"},
            settings={"min_word_count": self.scale.captions.min_word_count},
        )
        return listed / "words.json"

    def coco(self) -> Output:
        annotations = {"annotations": self.archive("coco-annotations")}
        return self.add("tables/coco", "datasets.coco:tabulate", inputs=annotations)

    def tabulated(self, dataset: str) -> Output:
        if dataset.startswith(OWN):
            return self.own(dataset)
        if dataset == "vqa":
            return self.questions()
        if dataset == "karpathy":
            return self.captions()
        listing, photographs = SOURCES.get(dataset, (dataset, None))
        if dataset == "vqa-test":
            given = {
                "questions": self.archive(listing),
                "image_info": self.archive("coco-test-info"),
            }
            return self.add("tables/vqa-test", "datasets.vqa_test:tabulate", inputs=given)
        inputs = {"archive": self.archive(listing)}
        if photographs:
            inputs["photographs"] = self.archive(photographs)
        settings: dict[str, Any] = {
            "images": self.scale.vilbert.images,
            "seed": self.scale.data.seed,
        }
        if dataset == "vcr-test":  # a submission has every question
            settings |= {"images": None, "splits": DATASET_SPLITS[dataset]}
        reader = f"datasets.{dataset.removesuffix('-test')}:tabulate"
        return self.add(f"tables/{dataset}", reader, inputs=inputs, settings=settings)

    def tables(self, dataset: str) -> list[Output]:
        splits = DATASET_SPLITS.get(dataset, THREE_SPLITS)
        return [self.tabulated(dataset) / f"{split}.parquet" for split in splits]

    def scored_tables(self, dataset: str) -> list[Output]:
        return [table for table in self.tables(dataset) if table.file != "train.parquet"]

    def sharing(self, dataset: str) -> list[str]:
        """The datasets whose features this one reads: it extracts only what the others lack."""
        if dataset not in ON_COCO:
            return [dataset]
        return [one for one in ON_COCO[: ON_COCO.index(dataset) + 1] if one in self.datasets]

    def images(self, dataset: str, which: str = "images") -> dict[str, Any]:
        """The checked list of a dataset's images, or of its `new` ones, and their archives."""
        params = self.params
        if dataset.startswith(OWN):  # they are checked as they are packed
            packed = self.own(dataset)
            return {"images": packed / "images.parquet", "archives": [packed / "images.zip"]}
        listing = self.coco() if dataset in ON_COCO else self.tabulated(dataset)
        tables = {"tables": self.tables(dataset), "listed": listing / "images.parquet"}
        has_archives = params.mirror or params.sources.keys() & {"coco-train", "coco-val"}
        if dataset not in ON_COCO:
            archives = [self.archive(SOURCES[dataset][1])]
        elif params.scale == "sample" and not has_archives:
            fetched = self.add(
                f"images/fetch/{dataset}",
                "sources.photographs:fetch_photographs",
                inputs=tables,
                settings={"source": self.source("coco-photographs")},
                context=DOWNLOADS,
            )
            archives = [fetched / f"{split}2014.zip" for split in SPLITS]
        else:
            archives = [self.archive(f"coco-{split}") for split in SPLITS]
        earlier = [self.images(other)["images"] for other in self.sharing(dataset)[:-1]]
        checked = self.add(
            f"images/check/{dataset}",
            "datasets.images:check",
            inputs=tables | {"archives": archives, "earlier": earlier},
        )
        return {"images": checked / f"{which}.parquet", "archives": archives}

    def parser(self) -> Output:
        config = self.scale.parser
        if isinstance(config, PretrainedParser):
            return self.add(
                "raw/parser", "parsing.download:download_parser", settings={"config": config}
            )
        treebank = (
            Path(config.treebank).expanduser() if config.treebank else self.archive("treebank")
        )
        return self.add(
            "parses/parser",
            "parsing.train:train_parser",
            inputs={"treebank": treebank},
            settings={"config": config},
            kind="train",
        )

    def parses(self, tables: Sequence[Output]) -> list[Input]:
        """Of these tables' questions. VQA's train and val go together, and serve VQA-CP too."""
        config, sets = self.scale.parser, dict[str, list[Output]]()
        for table in tables:
            name = table.job.removeprefix("tables/")
            whole = self.tables(name) if name.startswith(OWN) else [table]
            sets |= {"": self.tables("vqa")} if name in ("vqa", "vqa-cp") else {f"{name}-": whole}
        return [
            self.add(
                f"parses/shards/{prefix}{shard}",
                "parsing.questions:parse_questions",
                inputs={"tables": list(its), "parser": self.parser()},
                settings={"shard": shard, "shards": config.shards},
                context={"batch_size": config.batch_size},
                kind="extract",
            )
            for prefix, its in sets.items()
            for shard in range(config.shards)
        ]

    def text_settings(self, task: str) -> Text:
        """Only VQA's own val may lend its answers, as is the custom."""
        text, strict = self.scale.text, task == "vqa-cp" or task.startswith(OWN)
        return text.model_copy(update={"answers_from": "train"}) if strict else text

    def text(
        self,
        task: str,
        train_on: Sequence[str] = ("train",),
        tables: Sequence[Output] = (),
        parses: Sequence[Input] = (),
    ) -> Output:
        """`task` may be a dataset of the user's. `tables` are those of `train_on`."""
        return self.add(
            "text/" + "-".join([task, *train_on[1:], *(["parsed"] if parses else [])]),
            "text.prepare:prepare",
            inputs={
                "questions": self.questions(task),
                "glove": self.archive("glove"),
                "parses": list(parses),
                "more": list(tables[1:]),
            },
            settings={"text": self.text_settings(task)},
        )

    def try_model(self, name: str, experiment: Experiment) -> None:
        features = self.scale.features[str(experiment.features)]
        self.add(
            f"text/trial-of-{name}",
            "training.trial:check",
            settings={
                "model": experiment.model,
                "task": experiment.task,
                "word_width": self.scale.text.glove_width,
                "width": getattr(features, "width", USUAL_WIDTH),
                "side": getattr(features, "cells", 0),
            },
            also_uses=(module_of(experiment.model),),
        )

    def weights(self, model: str) -> Input:
        if model.startswith(("/", ".", "~")):
            return Path(model).expanduser()
        name = re.sub(r"[^\w.-]", "--", model)
        return self.add(
            f"raw/weights/{name}", "sources.weights:download_weights", settings={"model": model}
        )

    def features(self, name: str | None, dataset: str) -> list[Input]:
        if name is None:
            return []
        if isinstance(config := self.scale.features[name], Published):
            return [self.imported(name, config, dataset)]
        shards = config.shards
        return [
            self.extract(name, f"{part}-{shard}", self.images(part, "new"), shard, shards)
            for part in self.sharing(dataset)
            for shard in range(shards)
        ]

    def imported(self, name: str, config: Published, dataset: str) -> Input:
        if dataset not in (*ON_COCO, "vqa-test"):
            raise InputError(
                f"params.yaml: the features {name} are published for COCO alone, and not for "
                f"{dataset}. Give that experiment features that are extracted."
            )
        trainval, test = IMPORTS[config.release if isinstance(config, BottomUp) else "x-152"]
        part, sources = ("test", test) if dataset == "vqa-test" and test else ("trainval", trainval)
        imported = self.add(
            f"features/{name}/{part}",
            "features.importers:import_features",
            inputs={"archives": list(map(self.archive, sources))},
            settings={"config": config},
        )
        self.add(
            f"features/{name}/covers-{dataset}",
            "features.importers:check_coverage",
            inputs={"imported": imported, "tables": self.tables(dataset)},
        )
        return imported / "shard.h5"

    def extract(
        self, name: str, label: str, images: dict[str, Any], shard: int, shards: int
    ) -> Input:
        config, function = self.scale.features[name], "seeded:extract_seeded"
        if isinstance(config, Pretrained):
            images = {"weights": self.weights(config.model)} | images
            detects = isinstance(config, DetectedRegions)
            function = "regions:extract_regions" if detects else "grids:extract_grids"
        extracted = self.add(
            f"features/{name}/{label}",
            f"features.{function}",
            inputs=images,
            settings={"config": config, "shard": shard, "shards": shards},
            kind="extract",
        )
        return extracted / "shard.h5"
