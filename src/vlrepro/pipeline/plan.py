"""The DAG, written once. Snakemake's rules and dvc.yaml both take it from here."""

from pathlib import Path
from typing import Any

from vlrepro.config.data import SPLITS, Source
from vlrepro.config.features import BackboneGrid, DetectedRegions, Features, SeededRegions
from vlrepro.config.params import Params
from vlrepro.config.runs import Run
from vlrepro.errors import InputError
from vlrepro.models import module_of
from vlrepro.pipeline.job import Input, Job, Output
from vlrepro.sources.manifest import MANIFEST

DOWNLOADS = {"downloads": Path("downloads")}


class Plan:
    """The jobs that these parameters call for, each after those that it reads."""

    def __init__(self, params: Params) -> None:
        if unknown := params.sources.keys() - MANIFEST.keys():
            raise InputError(
                f"params.yaml: sources.{min(unknown)} is not a source. "
                f"Use one of {', '.join(MANIFEST)}."
            )
        self.params, self.scale = params, params.chosen
        self.jobs: dict[str, Job] = {}
        self.runs: list[Run] = []

        questions, coco = self._tables()
        images = self._images(questions, coco)
        text = self._add(
            "text/vqa",
            "text.prepare:prepare",
            inputs={"questions": questions, "glove": self._archive("glove")},
            settings={"text": self.scale.text},
        )
        experiments = params.experiments()
        shards = {
            name: self._features(name, config, images, coco)
            for name, config in self.scale.features.items()
            if any(experiment.features == name for experiment in experiments.values())
        }
        # Whatever is wrong with the data then shows before any training has been paid for.
        implied = {id_ for job in self.jobs.values() for id_ in job.upstream}
        prepared = tuple(id_ for id_ in self.jobs if id_ not in implied)
        for name, experiment in experiments.items():
            for seed in params.seeds:
                run = Run(
                    experiment=name,
                    seed=seed,
                    scale=params.scale,
                    source=self._data_source(),
                    data=self.scale.data,
                    text=self.scale.text,
                    features=self.scale.features.get(experiment.features or ""),
                    model=experiment.model,
                    training=experiment.training,
                )
                self._run(run, questions, text, shards.get(experiment.features or "", []), prepared)
        self._add(
            "report",
            "report.build:write_report",
            inputs={
                "trained": [Output(f"runs/{run.name}") for run in self.runs],
                "scored": [Output(f"scores/{run.name}") for run in self.runs],
            },
            settings={"runs": self.runs},
            also_uses=("report/templates/index.html",),
        )

    def matching(self, name: str) -> list[Job]:
        """The job with this id, or the jobs under it: `runs/mcan` covers every seed."""
        jobs = [job for job in self.jobs.values() if f"{job.id}/".startswith(f"{name.strip('/')}/")]
        if not jobs:
            raise InputError(f"there is no job {name}. The jobs are: {', '.join(self.jobs)}.")
        return jobs

    def _add(self, id_: str, function: str, **parts: Any) -> Output:
        self.jobs[id_] = Job(id_, f"vlrepro.{function}", **parts)
        return Output(id_)

    def _source(self, name: str) -> Source:
        """A replaced address must still serve the official bytes, unless it brings a checksum."""
        official = MANIFEST[name].source
        given = self.params.sources.get(name, official)
        return Source(urls=given.urls, sha256=given.sha256 or official.sha256)

    def _data_source(self) -> str:
        if self.params.scale == "demo":
            return "generated scenes"
        origin = "from a mirror" if self.params.mirror else "from the official addresses"
        replaced = ", ".join(self.params.sources)
        return f"VQA v2 {origin}" + (f" (replaced: {replaced})" if replaced else "")

    def _archive(self, name: str) -> Output:
        path, mirror = MANIFEST[name].path, self.params.mirror
        if self.params.scale == "demo":
            settings = {"images": self.scale.data.images, "seed": self.scale.data.seed}
            job = self._add("raw/demo", "datasets.demo.archives:generate", settings=settings)
        elif mirror and name not in self.params.sources:
            job = self._add(
                f"raw/archives/{name}",
                "sources.download:from_mirror",
                settings={"path": path, "mirror": mirror.rstrip("/")},
                context=DOWNLOADS,
            )
        else:
            job = self._add(
                f"raw/archives/{name}",
                "sources.download:from_source",
                settings={"name": name, "path": path, "source": self._source(name)},
                context=DOWNLOADS,
            )
        return file(job, Path(path).name)

    def _tables(self) -> tuple[Output, Output]:
        archives = {
            f"{split}_{part}": self._archive(f"vqa-{split}-{part}")
            for split in SPLITS
            for part in ("questions", "annotations")
        }
        questions = self._add(
            "tables/vqa",
            "datasets.vqa:tabulate",
            inputs=archives,
            settings={"data": self.scale.data},
        )
        annotations = {"annotations": self._archive("coco-annotations")}
        return questions, self._add("tables/coco", "datasets.coco:tabulate", inputs=annotations)

    def _images(self, questions: Output, coco: Output) -> dict[str, Input]:
        """The checked list of images, and the two archives that hold them."""
        params, tables = self.params, {"questions": questions, "coco": file(coco, "images.parquet")}
        archives: dict[str, Output]
        has_archives = params.mirror or params.sources.keys() & {"coco-train", "coco-val"}
        if params.scale == "sample" and not has_archives:
            fetched = self._add(
                "images/fetch",
                "sources.photographs:fetch_photographs",
                inputs=tables,
                settings={"source": self._source("coco-photographs")},
                context=DOWNLOADS,
            )
            archives = {split: file(fetched, f"{split}2014.zip") for split in SPLITS}
        else:
            archives = {split: self._archive(f"coco-{split}") for split in SPLITS}
        checked = self._add("images/check", "datasets.images:check", inputs=tables | archives)
        return {"images": file(checked, "images.parquet"), **archives}

    def _weights(self, features: str, model: str) -> Input:
        if model.startswith(("/", ".", "~")):
            return Path(model).expanduser()
        return self._add(
            f"raw/weights/{features}", "sources.weights:download_weights", settings={"model": model}
        )

    def _features(
        self, name: str, config: Features, images: dict[str, Input], coco: Output
    ) -> list[Input]:
        inputs, function = dict(images), "seeded:extract_seeded"
        match config:
            case DetectedRegions():
                inputs["weights"] = self._weights(name, config.model)
                function = "regions:extract_regions"
            case BackboneGrid():
                inputs["weights"] = self._weights(name, config.model)
                function = "grids:extract_grids"
            case SeededRegions():
                inputs["objects"] = file(coco, "objects.parquet")
        shards = (
            self._add(
                f"features/{name}/{shard}",
                f"features.{function}",
                inputs=inputs,
                settings={"config": config, "shard": shard, "shards": config.shards},
                kind="extract",
            )
            for shard in range(config.shards)
        )
        return [file(shard, "shard.h5") for shard in shards]

    def _run(
        self, run: Run, questions: Output, text: Output, shards: list[Input], after: tuple[str, ...]
    ) -> None:
        self.runs.append(run)
        trained = self._add(
            f"runs/{run.name}",
            "tasks.vqa_run:train",
            inputs={"questions": questions, "text": text, "shards": shards},
            settings={"model": run.model, "training": run.training, "seed": run.seed},
            context={"label": run.name},
            also_uses=(module_of(run.model),),
            after=after,
            kind="train",
        )
        self._add(
            f"scores/{run.name}",
            "tasks.vqa_score:score_run",
            inputs={
                "predictions": file(trained, "predictions.json"),
                "questions": file(questions, "val.parquet"),
            },
        )


def file(folder: Output, name: str) -> Output:
    return folder._replace(file=name)
