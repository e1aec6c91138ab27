"""A model from a file of the user's."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType

from torch import nn

from vlrepro.config.own import OwnModel
from vlrepro.errors import InputError
from vlrepro.files import read_text
from vlrepro.nn.inputs import Sizes

MAX_BYTES = 2**20


def source_of(config: object) -> str | None:
    return read_text(Path(config.file), MAX_BYTES) if isinstance(config, OwnModel) else None


def build(config: OwnModel, source: str, sizes: Sizes) -> nn.Module:
    module = ModuleType(f"own_model_{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    sys.modules[module.__name__] = module  # dataclasses and torch.compile look it up there
    exec(compile(source, config.file, "exec"), module.__dict__)
    if not hasattr(module, "MODEL"):
        raise InputError(f"{config.file} has no MODEL. End it with a line such as MODEL = MyModel.")
    return module.MODEL(sizes, **(config.model_extra or {}))
