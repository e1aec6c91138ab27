"""Vision-language papers, from raw downloads to result tables. docs/commands.md has the API."""

import importlib
import os
from typing import Any

# Each library reads these when it is imported, which is always after this package.
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")

# Imported on first use, so that no command waits for a library that it does not need.
_API = {
    "InputError": "errors",
    "init": "workspace",
    "sync": "workspace",
    "forecast": "workspace",
    "report_so_far": "workspace",
    "enter_scores": "tasks.submission",
    "redo": "workspace",
    "keep": "workspace",
    "score_vqa": "tasks.vqa_score",
    "score_captions": "tasks.caption_score",
    **dict.fromkeys(("ask", "caption", "ground", "search"), "inference.commands"),
    "benchmark": "bench.timing",
    "load_checkpoint": "training.checkpoint",
    "FeatureStore": "features.store",
}
__all__ = list(_API)


def __getattr__(name: str) -> Any:
    if name not in _API:
        raise AttributeError(f"module 'vlrepro' has no attribute '{name}'")
    return getattr(importlib.import_module(f"vlrepro.{_API[name]}"), name)
