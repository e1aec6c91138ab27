"""The job that writes the demo as the official archives of each dataset."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from vlrepro.config.data import SPLITS, ImageCounts
from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.demo import servers, vilbert
from vlrepro.datasets.demo.bert import write_bert
from vlrepro.datasets.demo.captions import describe
from vlrepro.datasets.demo.questions import Asked, ask
from vlrepro.datasets.demo.scenes import SHAPES, SIDE, THING_PIXELS, Scenes, Thing, draw, make_scene
from vlrepro.datasets.demo.treebank import treebank_files

ANNOTATORS = 10
KARPATHY_TURNS = ("val", "test", "restval", "test")  # the split of val2014's images, by id
GLOVE_WIDTHS = (50, 100, 200, 300)


def generate(out: Path, images: ImageCounts, seed: int) -> None:
    scenes = _distinct_scenes(Random(f"scenes {seed}"))

    def take(count: int) -> Scenes:
        return dict(next(scenes) for _ in range(count))

    on_coco: Scenes = {}
    instances, texts, captioned = [], set(), []
    for split in SPLITS:
        folder = f"{split}2014"
        on_coco |= (chosen := take(getattr(images, split)))
        write_archive(
            out / f"{folder}.zip",
            ((f"{folder}/{_file_name(folder, id_)}", draw(scene)) for id_, scene in chosen.items()),
        )
        instances.append(_json(f"annotations/instances_{folder}.json", _instances(folder, chosen)))
        if split == "train":  # as all of the real one's images are
            vilbert.write_refcoco(out / "refcoco+.zip", chosen, _instances(folder, chosen), seed)
        captioned += [_captioned(folder, id_, scene, seed) for id_, scene in chosen.items()]

        questions, annotations = [], []
        for image_id, scene in chosen.items():
            for number, asked in enumerate(ask(scene, Random(f"questions {seed} {image_id}"))):
                ids = {"image_id": image_id, "question_id": 1000 * image_id + number}
                questions.append(ids | {"question": asked.question})
                annotations.append(ids | _annotation(asked))
                texts.add(asked.question)
        write_archive(
            out / f"v2_Questions_{split.title()}_mscoco.zip",
            [_json(f"v2_OpenEnded_mscoco_{folder}_questions.json", {"questions": questions})],
        )
        write_archive(
            out / f"v2_Annotations_{split.title()}_mscoco.zip",
            [_json(f"v2_mscoco_{folder}_annotations.json", {"annotations": annotations})],
        )
    write_archive(out / "annotations_trainval2014.zip", instances)

    few, gallery = max(2, images.train // 3), max(2, images.val // 5)
    splits = {"train": take(few), "val": take(gallery), "test": take(gallery)}
    flickr = vilbert.write_flickr30k(out / "flickr30k-images.zip", splits, seed)
    karpathy = [
        _json("dataset_coco.json", {"images": captioned}),
        _json("dataset_flickr30k.json", flickr),
    ]
    write_archive(out / "caption_datasets.zip", karpathy)
    splits = {"train": take(few), "val": take(gallery), "test": take(gallery)}
    vilbert.write_vcr(out / "vcr1annots.zip", out / "vcr1images.zip", splits, seed)
    vilbert.write_corpus(out / "GCC-training.tsv", out / "corpus.zip", take(images.train), seed)
    servers.write_test(out, take(gallery), seed)
    servers.write_genome(out, on_coco, seed)

    write_archive(out / "ud-english.zip", treebank_files(texts, seed))
    words = set(re.findall(r"\w+|\?", " ".join(texts).lower()))
    write_archive(out / "glove.6B.zip", (_vectors(words, width, seed) for width in GLOVE_WIDTHS))
    said = {word for image in captioned for one in image["sentences"] for word in one["tokens"]}
    write_bert(out, words | said, seed)


def _distinct_scenes(random: Random) -> Iterator[tuple[int, list[Thing]]]:
    """Numbered scenes. No layout comes twice, so val's are truly unseen."""
    seen = set()
    while True:
        scene = make_scene(random)
        layout = frozenset((thing.colour, thing.shape, thing.row, thing.column) for thing in scene)
        if layout not in seen:
            seen.add(layout)
            yield len(seen), scene


def _file_name(folder: str, image_id: int) -> str:
    return f"COCO_{folder}_{image_id:012}.jpg"


def _json(member: str, content: dict[str, Any]) -> tuple[str, bytes]:
    return member, json.dumps(content).encode()


def _instances(folder: str, scenes: Scenes) -> dict[str, Any]:
    return {
        "images": [
            {"id": id_, "file_name": _file_name(folder, id_), "width": SIDE, "height": SIDE}
            for id_ in scenes
        ],
        "annotations": [
            {
                "id": 1000 * image_id + number,
                "image_id": image_id,
                "category_id": SHAPES.index(thing.shape) + 1,
                "bbox": [thing.x, thing.y, THING_PIXELS, THING_PIXELS],
                "iscrowd": 0,
            }
            for image_id, scene in scenes.items()
            for number, thing in enumerate(scene)
        ],
        "categories": [{"id": id_, "name": name} for id_, name in enumerate(SHAPES, 1)],
    }


def _captioned(folder: str, image_id: int, scene: list[Thing], seed: int) -> dict[str, Any]:
    captions = describe(scene, Random(f"captions {seed} {image_id}"))
    return {
        "filepath": folder,
        "filename": _file_name(folder, image_id),
        "cocoid": image_id,
        "split": "train"
        if folder == "train2014"
        else KARPATHY_TURNS[image_id % len(KARPATHY_TURNS)],
        "sentences": [{"raw": caption, "tokens": caption.split()} for caption in captions],
    }


def _annotation(asked: Asked) -> dict[str, Any]:
    return {
        "question_type": asked.question_type,
        "answer_type": asked.answer_type,
        "multiple_choice_answer": asked.answer,
        "answers": [
            {"answer": asked.answer, "answer_confidence": "yes", "answer_id": number + 1}
            for number in range(ANNOTATORS)
        ],
    }


def _vectors(words: set[str], width: int, seed: int) -> tuple[str, bytes]:
    lines = []
    for word in sorted(words):
        random = Random(f"vector {seed} {word}")
        lines.append(" ".join([word, *(f"{random.uniform(-1, 1):.5f}" for _ in range(width))]))
    return f"glove.6B.{width}d.txt", "\n".join(lines).encode()
