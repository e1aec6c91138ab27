"""The demo's RefCOCO+, VCR, Flickr30k and pre-training corpus, in their official formats."""

import json
import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path
from random import Random
from typing import Any

from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.demo.captions import describe
from vlrepro.datasets.demo.scenes import COLOURS, SHAPES, SIDE, THING_PIXELS, Scenes, Thing, draw

REFCOCO_TURNS = ("val", "testA", "testB", *["train"] * 13)  # the split of an image, by its id
CHOICES = 4


def write_refcoco(path: Path, scenes: Scenes, instances: Mapping[str, Any], seed: int) -> None:
    """An expression is made for each thing that its colour and shape pick out."""
    refs = []
    for image_id, scene in scenes.items():
        random = Random(f"expressions {seed} {image_id}")
        for number, thing in enumerate(scene):
            if sum(other[:2] == thing[:2] for other in scene) == 1:
                said = random.choice(["{} {}", "the {} {}"]).format(thing.colour, thing.shape)
                id_ = 1000 * image_id + number
                sentence = {"sent_id": id_, "raw": said, "sent": said, "tokens": said.split()}
                split = REFCOCO_TURNS[image_id % len(REFCOCO_TURNS)]
                ids = {"ref_id": id_, "ann_id": id_, "image_id": image_id}
                refs.append(ids | {"split": split, "sentences": [sentence]})
    members = {
        "refcoco+/instances.json": json.dumps(instances).encode(),
        "refcoco+/refs(unc).p": pickle.dumps(refs, protocol=2),
    }
    write_archive(path, members.items())


def write_flickr30k(path: Path, splits: Mapping[str, Scenes], seed: int) -> dict[str, Any]:
    """Write the photographs, and return Karpathy's file."""
    scenes = {id_: scene for part in splits.values() for id_, scene in part.items()}
    write_archive(path, ((f"flickr30k-images/{id_}.jpg", draw(s)) for id_, s in scenes.items()))
    images = [
        {
            "imgid": id_,
            "filename": f"{id_}.jpg",
            "split": split,
            "sentences": [
                {"raw": one, "tokens": one.split()} for one in _captions(id_, scene, seed)
            ],
        }
        for split, part in splits.items()
        for id_, scene in part.items()
    ]
    return {"dataset": "flickr30k", "images": images}


def write_corpus(captions: Path, images: Path, scenes: Scenes, seed: int) -> None:
    """Conceptual Captions' TSV, with files in place of addresses."""
    write_archive(images, ((f"{id_}.jpg", draw(scene)) for id_, scene in scenes.items()))
    lines = (f"{one}\t{id_}.jpg\n" for id_, s in scenes.items() for one in _captions(id_, s, seed))
    captions.write_text("".join(lines), "utf-8", newline="\n")


def write_vcr(annotations: Path, images: Path, splits: Mapping[str, Scenes], seed: int) -> None:
    lines = {
        f"{split}.jsonl": "".join(
            json.dumps({k: v for k, v in question.items() if split != "test" or "label" not in k})
            + "\n"
            for id_, scene in scenes.items()
            for question in _reasoning(id_, scene, Random(f"reasoning {seed} {id_}"))
        ).encode()
        for split, scenes in splits.items()
    }
    write_archive(annotations, lines.items())

    def members() -> Iterator[tuple[str, bytes]]:
        for id_, scene in (item for scenes in splits.values() for item in scenes.items()):
            boxes = [[t.x, t.y, t.x + THING_PIXELS, t.y + THING_PIXELS, 1.0] for t in scene]
            metadata = {"boxes": boxes, "width": SIDE, "height": SIDE}
            yield f"vcr1images/scenes/{id_}.jpg", draw(scene)
            yield f"vcr1images/scenes/{id_}.json", json.dumps(metadata).encode()

    write_archive(images, members())


def _captions(image_id: int, scene: list[Thing], seed: int) -> list[str]:
    return describe(scene, Random(f"captions {seed} {image_id}"))


def _reasoning(image_id: int, scene: list[Thing], random: Random) -> Iterator[dict[str, Any]]:
    """Wrong choices are drawn as the right one is, so that the words alone give little away."""
    present = {thing[:2] for thing in scene}
    for number, thing in enumerate(scene):
        colours = [colour for colour in COLOURS if (colour, thing.shape) not in present]
        beside = random.choice([other for other in scene if other is not thing])
        absent = [(c, s) for c in COLOURS for s in SHAPES if (c, s) not in present]
        if len(colours) < CHOICES - 1 or beside[:2] == thing[:2]:
            continue
        answers, answer = _shuffled_in(thing.colour, random.sample(colours, CHOICES - 1), random)
        reasons, reason = _shuffled_in(beside[:2], random.sample(absent, CHOICES - 1), random)
        yield {
            "annot_id": f"{image_id}-{number}",
            "img_fn": f"scenes/{image_id}.jpg",
            "metadata_fn": f"scenes/{image_id}.json",
            "objects": [one.shape for one in scene],
            "question": ["What", "color", "?"],
            "answer_choices": [["a", colour, [number]] for colour in answers],
            "answer_label": answer,
            "rationale_choices": [["beside", "a", *pair] for pair in reasons],
            "rationale_label": reason,
        }


def _shuffled_in(right: Any, wrong: list[Any], random: Random) -> tuple[list[Any], int]:
    place = random.randrange(CHOICES)
    return [*wrong[:place], right, *wrong[place:]], place
