"""VCR's three accuracies. The rationale is chosen given the true answer."""

from typing import Any

import pandas as pd

LABELS = ["answer_label", "rationale_label"]
CHOICES = 4
CHANCE = {"q_ar": 100 / CHOICES**2, "q_a": 100 / CHOICES, "qa_r": 100 / CHOICES}


def right(predictions: pd.DataFrame, truth: pd.DataFrame) -> dict[str, Any]:
    """By metric, whether each row of `truth` is."""
    given = predictions.set_index("annot_id").loc[truth.annot_id, LABELS]
    answer, rationale = (given.to_numpy() == truth[LABELS].to_numpy()).T
    return {"q_ar": answer & rationale, "q_a": answer, "qa_r": rationale}


def accuracies(predictions: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    return {name: 100 * float(each.mean()) for name, each in right(predictions, truth).items()}
