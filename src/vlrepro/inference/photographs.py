"""The user's photographs, through the jobs that made a run's features."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image
from pydantic import TypeAdapter

from vlrepro.config.commonsense import Commonsense
from vlrepro.config.features import Features, Published
from vlrepro.config.machine import Machine
from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.folders import files_in, read_photograph
from vlrepro.datasets.images import undecodable
from vlrepro.errors import InputError
from vlrepro.features.store import FeatureStore, write_shard
from vlrepro.inference.trained import Made
from vlrepro.pipeline.execute import function_of
from vlrepro.pipeline.ledger import WORK, digest
from vlrepro.plan.job import Job

Where = str | os.PathLike[str]
PHONES = {".heic", ".heif"}  # photographs, though Pillow cannot read them: named, not skipped
AT_ONCE = 64  # each is a file that stays open
EXTRACTED_AT_ONCE = 2048  # each time, the extractor is loaded again


def listed(given: Where | Iterable[Where]) -> dict[str, Path]:
    """A folder's photographs by their paths inside it; those of several places, by whole paths."""
    places = [given] if isinstance(given, str | os.PathLike) else list(given)
    found: dict[str, Path] = {}
    suffixes = PHONES | {k for k, v in Image.registered_extensions().items() if v in Image.OPEN}
    for place in (Path(one).expanduser() for one in places):
        if not place.exists():
            raise InputError(f"{place}: there is no such file or folder. Check the path.")
        files = files_in(place) if place.is_dir() else {place.name: place}
        for name, path in files.items():
            if path == place or path.suffix.lower() in suffixes:
                found[str(path) if places[1:] else name] = path
    if not found:
        raise InputError(
            f"{' and '.join(map(str, places))}: no photograph is there. Check the path."
        )
    return found


class Extractor:
    """Keeps each photograph's features under its content, so that none is stale or made twice."""

    def __init__(self, made: Made, machine: Machine, boxes_of: "Extractor | None" = None) -> None:
        self.made, self.machine, self.boxes_of = made, machine, boxes_of
        recipe = made.stamp.recipe
        self.config: Any = TypeAdapter(Commonsense if boxes_of else Features).validate_python(
            recipe.settings["config"]
        )
        if isinstance(self.config, Published):
            raise InputError(
                f"the run was trained on the published {self.config.extractor} features, whose "
                "extractor is not here. Train it with `published_features: false` in params.yaml."
            )
        made.check_code()
        models = [recipe.inputs.get(name) for name in ("weights", "trained")]
        key = digest([recipe.settings["config"], recipe.code, models, boxes_of and boxes_of.key])
        self.key: str = key[:20]
        self.kept = made.workspace / WORK / "photographs" / self.key

    def has(self, image_id: int) -> bool:
        return (self.kept / f"{image_id}.h5").exists()

    def store(self, image_ids: Iterable[int]) -> FeatureStore:
        return FeatureStore([self.kept / f"{id_}.h5" for id_ in dict.fromkeys(image_ids)])

    def extract(self, files: dict[int, Path]) -> None:
        self.kept.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.kept) as name:
            out, members = Path(name), list(map(str, files))
            write_archive(out / "images.zip", ((str(k), v.read_bytes()) for k, v in files.items()))
            pd.DataFrame({"image_id": list(files), "member": members}).to_parquet(out / "images")
            share = {"images": out / "images", "archives": [out / "images.zip"], "shard": 0}
            function = function_of(Job("", self.made.stamp.recipe.function))
            inputs = self._inputs(out, list(files))
            function(out, config=self.config, machine=self.machine, shards=1, **share, **inputs)
            store = FeatureStore([out / "shard.h5"])
            for id_ in files:
                write_shard(self.kept / f"{id_}.h5", [store.image(id_)], store.identity)

    def _inputs(self, scratch: Path, image_ids: Sequence[int]) -> dict[str, Any]:
        if not (regions := self.boxes_of):
            return self.made.weights(getattr(self.config, "model", None))
        found = (regions.store([id_]).image(id_) for id_ in image_ids)
        write_shard(scratch / "regions.h5", found, regions.store(image_ids[:1]).identity)
        return {
            "trained": self.made.maker_of("trained").folder / "vc-rcnn.safetensors",
            "regions": [scratch / "regions.h5"],
            **self.made.weights(self.config.backbone.model),
        }


def see(
    files: dict[str, Path], extractors: Sequence[Extractor]
) -> tuple[dict[str, int], dict[str, str]]:
    """Extract what is new. Return each readable file's id, and what is wrong with the others."""
    ids, problems = dict[str, int](), dict[str, str]()
    for name, path in files.items():
        try:
            id_, data = read_photograph(path)
        except (InputError, OSError) as error:
            problems[name] = str(error)
            continue
        if not (extractors and extractors[0].has(id_)) and (problem := undecodable(data)):
            problems[name] = f"{path} cannot be read ({problem}). Save it again as JPEG or PNG."
        else:
            ids[name] = id_
    for extractor in extractors:
        new = [(id_, files[name]) for name, id_ in ids.items() if not extractor.has(id_)]
        for start in range(0, len(new), EXTRACTED_AT_ONCE):
            extractor.extract(dict(new[start : start + EXTRACTED_AT_ONCE]))
    return ids, problems
