"""The demo's stand-ins for VQA's test set and for Visual Genome's questions."""

import json
from pathlib import Path
from random import Random

from vlrepro.datasets.archives import write_archive
from vlrepro.datasets.demo.questions import ask
from vlrepro.datasets.demo.scenes import SIDE, Scenes, draw


def write_test(out: Path, scenes: Scenes, seed: int) -> None:
    names = {id_: f"COCO_test2015_{id_:012}.jpg" for id_ in scenes}
    write_archive(out / "test2015.zip", ((f"test2015/{names[n]}", draw(scenes[n])) for n in scenes))
    images = [{"id": n, "file_name": names[n], "width": SIDE, "height": SIDE} for n in scenes]
    _write(
        out / "image_info_test2015.zip", "annotations/image_info_test2015.json", {"images": images}
    )
    questions = [
        {"image_id": id_, "question_id": 1000 * id_ + number, "question": asked.question}
        for id_, scene in scenes.items()
        for number, asked in enumerate(ask(scene, Random(f"questions {seed} {id_}")))
    ]
    member = "v2_OpenEnded_mscoco_test2015_questions.json"
    _write(out / "v2_Questions_Test_mscoco.zip", member, {"questions": questions})


def write_genome(out: Path, scenes: Scenes, seed: int) -> None:
    """Its ids are not COCO's, and its answers are written as sentences."""
    ids = {2 * coco_id + 1: coco_id for coco_id in scenes}
    listed = [{"image_id": id_, "coco_id": coco_id} for id_, coco_id in {0: None, **ids}.items()]
    _write(out / "image_data.json.zip", "image_data.json", listed)
    pairs = [
        {
            "id": id_,
            "qas": [
                {"question": asked.question, "answer": f"{asked.answer.title()}."}
                for asked in ask(scenes[coco_id], Random(f"genome {seed} {coco_id}"))[:2]
            ],
        }
        for id_, coco_id in ids.items()
    ]
    _write(out / "question_answers.json.zip", "question_answers.json", pairs)


def _write(path: Path, member: str, content: object) -> None:
    write_archive(path, [(member, json.dumps(content).encode())])
