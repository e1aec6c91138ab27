"""A trained model that stands alone: model.safetensors, and model.json to say what it means."""

import hashlib
import importlib
import json
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import nn

from vlrepro.config.models import ModelConfig
from vlrepro.config.own import OwnModel
from vlrepro.errors import InputError
from vlrepro.features.store import FeatureStore
from vlrepro.files import check_format, read_json, write_json
from vlrepro.models import module_of
from vlrepro.nn.inputs import Sizes
from vlrepro.training import own_model
from vlrepro.training.resume import save_tensors

FORMAT = 1
CURE = "Restore both files of the checkpoint from the run that wrote them."


class Card(BaseModel):
    format: int = FORMAT
    task: str
    model: ModelConfig
    sizes: Sizes
    words: list[str]
    answers: list[str] = []
    features: dict[str, Any] | None  # the extractor's identity
    labels: list[str] = []
    parser: dict[str, Any] | None = None  # its identity, if the model reads trees
    commonsense: dict[str, Any] | None = None  # VC R-CNN's identity, if the model reads it
    source: str | None = None  # the code of a user's model

    def check_features(self, *stores: FeatureStore | None) -> None:
        """Features of the right width from another extractor would give nonsense, and no error."""
        for wanted, store in zip((self.features, self.commonsense), stores, strict=False):
            if (offered := store and store.identity) != wanted:
                raise InputError(
                    f"the model takes features from {wanted}, not from {offered}. "
                    "Extract them with the model's own extractor."
                )


def build_model(card: Card) -> nn.Module:
    if isinstance(card.model, OwnModel):
        return own_model.build(card.model, str(card.source), card.sizes)
    model: nn.Module = importlib.import_module(module_of(card.model)).MODEL(card.model, card.sizes)
    return model


def save_checkpoint(folder: Path, model: nn.Module, card: Card) -> None:
    content = card.model_dump() | {"sizes": card.sizes._asdict()}
    write_json(folder / "model.json", content)
    # The weights name their card: two swapped words would fit every shape and yet be wrong.
    save_tensors(
        folder / "model.safetensors", model.state_dict(), {"card_sha256": _digest(content)}
    )


def load_checkpoint(folder: str | PathLike[str], run_code: bool = False) -> tuple[nn.Module, Card]:
    """The model, on the CPU and ready to predict, and its card.

    The checkpoint of a user's model holds its code, which runs only with `run_code`.
    """
    description, weights = Path(folder, "model.json"), Path(folder, "model.safetensors")
    content = read_json(description, dict[str, Any], CURE)
    check_format(description, content.get("format"), FORMAT)
    try:
        card = Card.model_validate(content)
        with safe_open(weights, "pt") as file:
            if (file.metadata() or {}).get("card_sha256") != _digest(content):
                raise InputError(f"{weights} was not trained with {description}. {CURE}")
        if isinstance(card.model, OwnModel) and not run_code:
            raise InputError(f"{description} holds code. If you trust it, pass run_code=True.")
        model = build_model(card)
        model.load_state_dict(load_file(weights))
    except (ValidationError, SafetensorError, FileNotFoundError, RuntimeError) as error:
        raise InputError(f"{folder} is not a whole checkpoint: {error}\n{CURE}") from None
    return model.eval(), card


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
