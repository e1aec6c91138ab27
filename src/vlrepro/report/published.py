"""Published figures, and the recipes that gave them. Only figures read in a source are here."""

from typing import NamedTuple

from vlrepro.config.features import Grid
from vlrepro.config.models import McanConfig, ModelConfig, VlCmfNetConfig
from vlrepro.config.training import Training
from vlrepro.report.results import Result

VQA_QUESTIONS = (443_757, 214_354)  # train, val


class Publication(NamedTuple):
    model: ModelConfig
    training: Training
    extractor: str
    on_grid: bool
    val: dict[str, float]  # trained on train alone


PUBLICATIONS = {
    "mcan": Publication(  # MCAN-small, in the model zoo of MILVLG/openvqa
        McanConfig(),
        Training(epochs=13, rate=1e-4, warmup=[0.25, 0.5, 0.75], decay=[0.2, 0.2, 0.04]),
        extractor="bottom-up",
        on_grid=False,
        val={
            "accuracy": 67.17,
            "accuracy_yes_no": 84.82,
            "accuracy_number": 49.31,
            "accuracy_other": 58.48,
        },
    ),
    "vl-cmfnet": Publication(  # its val scores survive only as the gains below
        VlCmfNetConfig(),
        Training(epochs=16, rate=5e-5, warmup=[0.5, 1.0, 1.5], shrink=0.25),
        extractor="x-152",
        on_grid=True,
        val={},
    ),
}

# VL-CMFNet's comparison table: test-dev, test-std. None is a figure that could not be verified.
TEST_SERVER = {
    "BAN": (70.04, 70.35),
    "DFAF": (None, 70.34),
    "ReGAT": (None, None),
    "MCAN": (70.63, 70.90),
    "MMnasNet": (71.24, None),
    "VL-CMFNet": (71.73, 71.94),
}

# What each part of VL-CMFNet adds on val, by the paper's text.
GAINS = {
    "dsa": {
        "accuracy": 0.32,
        "accuracy_yes_no": 0.47,
        "accuracy_number": 0.47,
        "accuracy_other": 0.16,
    },
    "gates": {"accuracy": 0.16, "accuracy_number": 0.54},
    "aggregation": {"accuracy": 0.38, "accuracy_number": 1.63},
}
DEPTHS = (2, 4, 6, 8, 10, 12)
BEST_DEPTH = 10


def publication_of(result: Result) -> Publication | None:
    """None for the blind baseline, and for a model on a kind of features that its paper lacks."""
    found = PUBLICATIONS.get(result.run.paper)
    return found if found and found.on_grid == isinstance(result.run.features, Grid) else None


def published_value(result: Result, metric: str) -> float | None:
    found = publication_of(result)
    return found.val.get(metric) if found else None


def differences(result: Result, published: Publication) -> list[str]:
    run = result.run
    same = {
        "data": result.examples == VQA_QUESTIONS,
        "features": run.features and run.features.extractor == published.extractor,
        "model": run.model == published.model,
        "schedule": run.training == published.training,
    }
    return [aspect for aspect, matches in same.items() if not matches]
