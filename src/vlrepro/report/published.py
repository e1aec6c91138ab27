"""Published figures, and the recipes that gave them. Only figures read in a source are here."""

from typing import NamedTuple

from vlrepro.config.features import Grid
from vlrepro.config.models import CaGenConfig, McanConfig, ModelConfig, VlCmfNetConfig
from vlrepro.config.training import Training
from vlrepro.report.results import Result

# The questions trained on, and those scored.
QUESTIONS = {"vqa": (443_757, 214_354), "vqa-cp": (438_183, 219_928)}
RECONSTRUCTED = {
    "vl-cmfnet": "VL-CMFNet is rebuilt from its paper's text.",
    "ca-gen": "CA-GEN is a reconstruction: its paper's formulas are lost.",
}


class Publication(NamedTuple):
    model: ModelConfig
    training: Training
    extractor: str
    on_grid: bool
    scores: dict[str, float]  # trained on train alone


PUBLICATIONS = {
    "mcan": Publication(  # MCAN-small, in the model zoo of MILVLG/openvqa
        McanConfig(),
        Training(epochs=13, rate=1e-4, warmup=[0.25, 0.5, 0.75], decay=[0.2, 0.2, 0.04]),
        extractor="bottom-up",
        on_grid=False,
        scores={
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
        scores={},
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


CA_GEN_TRAINING = Training(
    epochs=15,
    batch_size=128,
    rate=7e-4,
    decay=[0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.0625, 0.0625],
    optimiser="adamax",
    betas=[0.9, 0.999],
    epsilon=1e-8,
)
CA_GEN_WEIGHT = 0.5
CA_GEN_COLUMNS = ("implicit", "spatial", "both")
# Its tables 1 and 3, by task, layers and question encoder.
CA_GEN = {
    ("vqa", 0, "gcn"): (63.05, 63.09, 64.01),
    ("vqa", 1, "gcn"): (63.44, 63.60, 64.43),
    ("vqa", 2, "gcn"): (64.23, 64.15, 65.11),
    ("vqa", 2, "gru"): (63.54, 63.87, 64.83),
    ("vqa-cp", 2, "gcn"): (39.89, 39.69, 40.34),
}
MUREL_ON_VQA_CP = 39.54
# Its table 2: test-dev yes/no, number, other and overall, then test-std.
CA_GEN_TEST_SERVER = {
    "Bottom-up": (81.82, 44.21, 56.05, 65.32, 65.67),
    "DCN": (83.50, 46.60, 57.30, 66.90, 67.00),
    "Multi-grained": (83.60, 47.02, 58.24, 67.41, 67.73),
    "BLOCK": (83.60, 47.33, 58.51, 67.58, 67.92),
    "CA-GEN": (84.07, 50.40, 58.11, 67.93, 68.26),
}


def _ca_gen(task: str, model: CaGenConfig, column: str) -> Publication | None:
    if not (row := CA_GEN.get((task, model.layers, model.question_encoder))):
        return None
    theirs = CaGenConfig(
        graph=model.graph, layers=model.layers, question_encoder=model.question_encoder
    )
    scores = {"accuracy": row[CA_GEN_COLUMNS.index(column)]}
    return Publication(theirs, CA_GEN_TRAINING, "bottom-up", on_grid=False, scores=scores)


def publication_of(result: Result) -> Publication | None:
    """None for the blind baseline, and for a model on a kind of features that its paper lacks."""
    run = result.run
    if isinstance(run.model, CaGenConfig):
        found = _ca_gen(run.task, run.model, "both" if run.ensemble else run.model.graph)
    else:
        found = PUBLICATIONS.get(run.paper) if run.task == "vqa" else None
    return found if found and found.on_grid == isinstance(result.run.features, Grid) else None


def published_value(result: Result, metric: str) -> float | None:
    found = publication_of(result)
    return found.scores.get(metric) if found else None


def differences(result: Result, published: Publication) -> list[str]:
    run = result.run
    same = {
        "data": result.examples == QUESTIONS[run.task] and not run.resplit,
        "features": run.features and run.features.extractor == published.extractor,
        "model": run.model == published.model,
        "schedule": run.training == published.training,
        "weight": not run.ensemble or run.ensemble.weight == CA_GEN_WEIGHT,
    }
    return [aspect for aspect, matches in same.items() if not matches]
