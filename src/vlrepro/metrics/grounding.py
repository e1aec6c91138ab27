"""RefCOCO+'s accuracy, as MAttNet defines it: the chosen box has an IoU of 0.5 or more."""

from typing import Any

import pandas as pd

CORNERS = ["x1", "y1", "x2", "y2"]
ENOUGH = 0.5 - 1e-6  # a box is stored in float32, which may put an exact half just below


def overlap(one: Any, other: Any) -> Any:
    """The IoU of corners (…, 4), as arrays or as tensors. Stretching an axis does not alter it."""
    low, high = one[..., :2].clip(min=other[..., :2]), one[..., 2:].clip(max=other[..., 2:])
    shared = (high - low).clip(min=0).prod(-1)
    areas = sum((box[..., 2:] - box[..., :2]).prod(-1) for box in (one, other))
    return shared / (areas - shared).clip(min=1e-12)


def chosen(predictions: pd.DataFrame, truth: pd.DataFrame) -> tuple[Any, Any]:
    """For each row of `truth`, the predicted box and whether it is right."""
    given = predictions.set_index("sent_id").loc[truth.sent_id, CORNERS].to_numpy("float64")
    return given, overlap(given, truth[CORNERS].to_numpy()) >= ENOUGH


def accuracy(predictions: pd.DataFrame, truth: pd.DataFrame) -> float:
    return 100 * float(chosen(predictions, truth)[1].mean())
