"""A parser's folder: Stanza's models and resources.json, and parser.json to say what they are."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import stanza
import torch

from vlrepro.files import read_json, sha256, write_json

FILE = "parser.json"
PROCESSORS = "tokenize,pos,lemma,depparse"  # Stanza adds mwt for a language that has one

logging.getLogger("stanza").setLevel(logging.ERROR)


def describe(folder: Path, name: str, language: str, package: str, **scores: float) -> None:
    weights = "".join(sha256(path) for path in sorted(folder.glob("[!.]*/*/*.pt")))
    digest = hashlib.sha256(weights.encode()).hexdigest()
    identity = {"name": name, "language": language, "package": package, "weights_sha256": digest}
    write_json(folder / FILE, identity | scores)


def load(folder: Path, device: torch.device, **options: Any) -> stanza.Pipeline:
    identity = read_json(folder / FILE, dict[str, Any])
    return stanza.Pipeline(
        identity["language"],
        str(folder),
        identity["package"],
        PROCESSORS,
        device=device,
        download_method=None,  # or it would ask the network for a newer list of models
        **options,
    )
