"""What the four commands share: a run's models, and the photographs' features, in batches."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch

from vlrepro.config.machine import Machine
from vlrepro.datasets.images import decode
from vlrepro.devices import claim
from vlrepro.errors import InputError
from vlrepro.features.bank import FeatureBank
from vlrepro.files import replacing
from vlrepro.inference.attention import Attended
from vlrepro.inference.photographs import AT_ONCE, Extractor, Where, listed, see
from vlrepro.inference.trained import find_run
from vlrepro.models import module_of
from vlrepro.pipeline.gpus import gpus_to_use
from vlrepro.training.checkpoint import load_checkpoint

Record = dict[str, Any]
MAX_CHARACTERS = 5000
COMMAND_OF = {
    **dict.fromkeys(("vqa", "vqa-cp", "vqa-test"), "ask"),
    **dict.fromkeys(("retrieval", "pretraining"), "search"),
    "captioning": "caption",
    "grounding": "ground",
}


class Some(NamedTuple):
    """A few of the photographs."""

    table: pd.DataFrame  # each one's file and image_id
    banks: list[FeatureBank | None]  # of regions, and of commonsense


class Session:
    def __init__(self, command: str, run: Where, device: str, workspace: Where) -> None:
        gpu = gpus_to_use(device) > 0
        self.machine = Machine(threads=torch.get_num_threads(), mem_mb=1, gpu=gpu)
        self.device = claim(self.machine)
        self.run = find_run(run, Path(workspace).expanduser().absolute())
        inputs = self.run.stamp.recipe.inputs
        # A zero-shot run has no weights but those that it starts from.
        roles = ["start"] if self.run.stamp.recipe.function.endswith("zero_shot") else []
        roles += [role for role in ("implicit", "spatial") if role in inputs]
        self.members = [self.run.maker_of(role) for role in roles] or [self.run]
        loaded = [load_checkpoint(member.folder, run_code=True) for member in self.members]
        self.models = [model.to(self.device) for model, _ in loaded]
        self.cards = [card for _, card in loaded]
        self.model, self.card = self.models[0], self.cards[0]
        if (its := COMMAND_OF.get(self.card.task)) != command:
            cure = f"use `vlrepro {its}`, or another run" if its else "use another run"
            raise InputError(f"{self.run.id} was trained for {self.card.task}; {cure}.")
        for member, card in zip(self.members, self.cards, strict=True):
            if member.folder.name != "imported":  # whose job has no model's code
                member.check_code(module_of(card.model))

    def over(
        self, photographs: Where | Iterable[Where], work: Callable[[Some], Iterable[Record]]
    ) -> list[Record]:
        """The records of the readable photographs, and then an `error` for each other."""
        self.files, extractors = listed(photographs), list[Extractor]()
        for name in ("shards.0", "commonsense.0"):
            if name in self.members[0].stamp.recipe.inputs:
                made = self.members[0].maker_of(name)
                extractors.append(Extractor(made, self.machine, *extractors))
        with redirect_stdout(sys.stderr):  # their progress
            ids, problems = see(self.files, extractors)
        table = pd.DataFrame({"file": list(ids), "image_id": list(ids.values())})
        records: list[Record] = []
        for start in range(0, len(table), AT_ONCE):
            part = table.iloc[start : start + AT_ONCE].reset_index(drop=True)
            banks = [FeatureBank(one.store(part.image_id), self.device) for one in extractors]
            with torch.no_grad():
                records += work(Some(part, [*banks, None, None][:2]))
        return records + [{"file": name, "error": error} for name, error in problems.items()]

    def draw(self, folder: Where, name: str, file: str, seen: Attended, **lines: str) -> str:
        from vlrepro.pictures import Example, box_weights, lit, sheet  # noqa: PLC0415 (a second)

        picture = lit(decode(self.files[file].read_bytes()), seen.boxes, seen.on_boxes)
        texts = [*((k.title(), v) for k, v in lines.items()), box_weights(seen.on_boxes)]
        inside = (part for part in Path(name).parts if part not in ("/", ".."))
        with replacing(path := Path(folder, f"{Path(*inside)}.png").expanduser()) as partial:
            figure = sheet([Example([picture], texts, seen.words)], 1, self.run.id)
            figure.savefig(partial, format="png", dpi=170)
        return str(path)

    def need_attention(self, has: object) -> None:
        if not has:
            raise InputError(f"{self.run.id} has no attention on the image. Ask for no pictures.")


def checked(texts: str | Sequence[str], kind: str) -> list[str]:
    given = [texts] if isinstance(texts, str) else list(texts)
    if not given or not all(0 < len(one.strip()) <= MAX_CHARACTERS for one in given):
        raise InputError(f"give each {kind} from 1 to {MAX_CHARACTERS:,} characters.")
    return given
