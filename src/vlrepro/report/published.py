"""Published figures, and the recipes that gave them. Only figures read in a source are here."""

from typing import Any, NamedTuple

from vlrepro.config.captions import ScheduledSampling, SelfCritical
from vlrepro.config.features import Grid
from vlrepro.config.models import (
    AcgConfig,
    CaGenConfig,
    McanConfig,
    ModelConfig,
    VilbertConfig,
    VlCmfNetConfig,
)
from vlrepro.config.runs import Run
from vlrepro.config.training import Training
from vlrepro.config.vilbert import CONCEPTUAL
from vlrepro.report.results import Result

# The examples trained on, and those scored.
EXAMPLES = {
    "vqa": (443_757, 214_354),
    "vqa-cp": (438_183, 219_928),
    "captioning": (113_287, 5_000),
    "vcr": (212_923, 26_534),
    "grounding": (120_191, 21_373),
    "retrieval": (145_000, 5_000),
    "zero-shot-retrieval": (0, 5_000),
}
TEST_QUESTIONS = 447_793
TEST_TRAIN_ON = {paper: ["train", "val", "genome"] for paper in ("mcan", "vl-cmfnet")}
TITLES = {
    "vl-cmfnet": "VL-CMFNet",
    "mcan": "MCAN",
    "ca-gen": "CA-GEN",
    "acg": "ACG",
    "vilbert": "ViLBERT",
}
RECONSTRUCTED = {
    "vl-cmfnet": "VL-CMFNet is rebuilt from its paper's text.",
    "ca-gen": "CA-GEN is a reconstruction: its paper's formulas are lost.",
    "acg": "ACG's gate is a reconstruction: its paper's equations are lost.",
}


class Publication(NamedTuple):
    model: ModelConfig
    training: Training
    extractor: str
    on_grid: bool
    scores: dict[str, float]  # trained on train alone
    further: tuple[tuple[str, object], ...] = ()  # other parts of the schedule, by a run's names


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


# ACG's table 2: BLEU-1, BLEU-4, METEOR, ROUGE-L, CIDEr and SPICE.
KARPATHY_TEST = {
    "SCST": (None, 34.2, 26.7, 55.7, 114.0, None),
    "Up-Down": (79.8, 36.3, 27.7, 56.9, 120.1, 21.4),
    "RFNet": (79.1, 36.5, 27.7, 57.3, 121.9, 21.2),
    "HAN": (None,) * 6,
    "SGAE": (80.8, 38.4, 28.4, 58.6, 127.8, 22.1),
    "ORT": (80.5, 38.6, 28.7, 58.4, 128.3, 22.6),
    "POS-SCAN": (None,) * 6,
    "SRT": (None, None, None, None, 129.1, 22.4),
    "ACG": (None, 39.2, None, None, 129.6, None),
}
ACG_TRAINING = Training(epochs=15, batch_size=10, rate=3e-4, betas=[0.9, 0.999], epsilon=1e-6)
ACG = Publication(
    AcgConfig(),
    ACG_TRAINING,
    extractor="bottom-up",
    on_grid=False,
    scores={"bleu_4": 39.2, "cider": 129.6},
    further=(
        ("scheduled_sampling", ScheduledSampling()),
        ("self_critical", SelfCritical(training=ACG_TRAINING.model_copy(update={"rate": 1e-5}))),
    ),
)


# ViLBERT's row for six layers, as Table 3 of the UNITER paper repeats it. That has no VCR val.
VILBERT_DEPTH = 6
VILBERT = {
    "vqa-test": {"test-dev/accuracy": 70.55, "test-std/accuracy": 70.92},
    "vcr": {"test/q_a": 73.3, "test/qa_r": 74.6, "test/q_ar": 54.8},
    "grounding": {"accuracy": 72.34, "testA/accuracy": 78.52, "testB/accuracy": 62.61},
    "retrieval": {"r@1": 58.20, "r@5": 84.90, "r@10": 91.52},
    "zero-shot-retrieval": {"r@1": 31.86, "r@5": 61.12, "r@10": 72.80},
}
BERT_ADAM: dict[str, Any] = {
    "optimiser": "adamw",
    "betas": [0.9, 0.999],
    "epsilon": 1e-6,
    "weight_decay": 0.01,
    "clip_norm": 1.0,
    "ramp_share": 0.1,
}
VILBERT_PRETRAINING = Training(
    epochs=10, batch_size=512, rate=1e-4, ramp_down=True, rate_factors={"bert": 0.1}, **BERT_ADAM
)
# Tokens, batch size and rate.
VILBERT_TASKS = {
    "vqa-test": (16, 256, 4e-5),
    "vcr": (80, 64, 2e-5),
    "grounding": (20, 256, 4e-5),
    "retrieval": (30, 64, 2e-5),
}


def _on_the_server(run: Run, on_val: Publication) -> Publication:
    """The same recipe's test scores."""
    figures: tuple[float | None, ...] = ()
    if (
        run.paper == "ca-gen"
        and run.ensemble
        and on_val.scores["accuracy"] == CA_GEN["vqa", 2, "gcn"][2]
    ):
        figures = CA_GEN_TEST_SERVER["CA-GEN"][-2:]
    figures = {name.lower(): row for name, row in TEST_SERVER.items()}.get(run.paper, figures)
    names = ("test-dev/accuracy", "test-std/accuracy")
    return on_val._replace(scores={k: v for k, v in zip(names, figures, strict=False) if v})


def _vilbert(run: Run, model: VilbertConfig) -> Publication | None:
    """The headline model's figures, which no ablation of the paper's may stand beside."""
    ablation = model.streams == 1 or run.start == "bert" or model.depth in (2, 4, 8)
    if ablation or run.task not in VILBERT:
        return None
    tokens, training = 30, VILBERT_PRETRAINING  # zero-shot retrieval trains no further
    if run.task in VILBERT_TASKS:
        tokens, batch_size, rate = VILBERT_TASKS[run.task]
        decay = [*4 * [0.1], *4 * [0.01]]
        training = Training(
            epochs=20,
            batch_size=batch_size,
            rate=rate,
            decay=decay,
            rate_factors={"answer": 2.5} if run.task == "vqa-test" else {},
            **BERT_ADAM,
        )
    further = (("pretraining", VILBERT_PRETRAINING),)
    theirs = VilbertConfig(max_words=tokens)
    return Publication(theirs, training, "bottom-up", False, VILBERT[run.task], further)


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
    if run.is_own:
        return None
    task = run.task.removesuffix("-test")
    if isinstance(run.model, CaGenConfig):
        found = _ca_gen(task, run.model, "both" if run.ensemble else run.model.graph)
    elif isinstance(run.model, AcgConfig):
        found = ACG if run.model.fusion == "gate" and run.self_critical else None
    elif isinstance(run.model, VilbertConfig):
        found = _vilbert(run, run.model)
    else:
        found = PUBLICATIONS.get(run.paper) if task == "vqa" else None
    if found and run.task == "vqa-test" and not run.family:
        found = _on_the_server(run, found)
    return found if found and found.on_grid == isinstance(result.run.features, Grid) else None


def published_value(result: Result, metric: str) -> float | None:
    found = publication_of(result)
    return found.scores.get(metric) if found else None


def differences(result: Result, published: Publication) -> list[str]:
    run = result.run
    if run.task == "vqa-test":
        whole = result.examples[1] == TEST_QUESTIONS and not run.data.images
        data = whole and run.train_on == TEST_TRAIN_ON.get(run.paper, ["train", "val"])
    else:
        data = result.examples == EXAMPLES[run.task] and not run.resplit
    same = {
        "data": data,
        "corpus": not run.family or (run.corpus, run.scale) == (CONCEPTUAL, "paper"),
        "features": run.features and run.features.extractor == published.extractor,
        "model": run.model == published.model,
        "schedule": run.training == published.training
        and not run.earlier
        and all(getattr(run, k) == v for k, v in published.further),
        "scoring": not run.captions
        or (run.captions.beam, run.captions.scoring.tokenizer) == (3, "ptb"),
        "weight": not run.ensemble or run.ensemble.weight == CA_GEN_WEIGHT,
    }
    return [aspect for aspect, matches in same.items() if not matches]
