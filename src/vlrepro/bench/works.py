"""Each piece of work that is timed, put together from the parts that the jobs use."""

from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from vlrepro.bench import inputs
from vlrepro.config.experiments import Experiment
from vlrepro.config.features import DetectedRegions, Grid
from vlrepro.config.machine import Spread
from vlrepro.config.models import CaGenConfig
from vlrepro.config.params import Scale
from vlrepro.config.training import Training
from vlrepro.features.bank import FeatureBank
from vlrepro.features.extraction import extract
from vlrepro.nn.inputs import CAPTION_MARKS, Sizes
from vlrepro.tasks import caption_run, captioning, pretraining, vqa
from vlrepro.text.wordpiece import MARKS
from vlrepro.text.words import SPECIAL
from vlrepro.training.checkpoint import Card, build_model
from vlrepro.training.loop import Trainer
from vlrepro.training.task import Task

MOST_STEPS = 200  # that one work is asked for in all
PRETRAINING_BATCH = 64  # one GPU's share of the paper's 512


class Setting(NamedTuple):
    scale: Scale
    amounts: inputs.Amounts
    device: torch.device
    fast: bool
    folder: Path

    @property
    def gpu(self) -> bool:
        return self.device.type == "cuda"

    def bank(self, rows: int = 36, width: int = 2048, with_classes: bool = False) -> FeatureBank:
        store = inputs.store(self.folder, self.amounts.images, rows, width)
        return FeatureBank(store, self.device, with_classes=with_classes)


class Work(NamedTuple):
    run: Callable[[int], float | None]  # does so many units; returns any seconds of getting data
    units: int  # to time at once
    unit: str


def _steps(setting: Setting, model: nn.Module, task: Task[Any], training: Training) -> Work:
    spread = Spread(compile=setting.fast and setting.gpu, graphs=setting.fast)
    if not setting.fast:
        training = training.model_copy(update={"precision": "float32"})
    trainer = Trainer(model.to(setting.device), task, training, 0, setting.folder / "none", spread)
    trainer.stepper.begin(0)
    shares = trainer.shares(0)

    def run(count: int) -> float:
        trainer.history.seconds_waiting = 0
        trainer.stretch(islice(shares, count))
        return trainer.history.seconds_waiting

    return Work(run, 20, f"step of {training.batch_size}")


def answering(name: str, setting: Setting) -> Work:
    experiment, amounts = setting.scale.experiments[name], setting.amounts
    seen = setting.scale.features[str(experiment.features)]
    side = seen.cells if isinstance(seen, Grid) else 0
    bank, words = setting.bank(side**2 or 36), SPECIAL + inputs.word_list(amounts.question_words)
    widths = setting.scale.text.glove_width, amounts.answers, bank.store.width("features")
    card = Card(
        task="vqa",
        model=experiment.model,
        sizes=Sizes(len(words), *widths, side, len(inputs.LABELS)),
        words=words,
        answers=inputs.word_list(amounts.answers),
        labels=inputs.LABELS,
        features=bank.store.identity,
        parser={"kind": "none"} if isinstance(experiment.model, CaGenConfig) else None,
    )
    size = experiment.training.batch_size
    questions = vqa.Questions(inputs.questions(MOST_STEPS * size, amounts), card, bank)
    task = vqa.VqaTask(questions, None, size)
    return _steps(setting, build_model(card), task, experiment.training)


def pretraining_steps(setting: Setting) -> Work:
    experiment, bert = setting.scale.experiments["vilbert"], setting.amounts.bert
    bank = setting.bank(with_classes=True)
    card = Card(
        task="pretraining",
        model=experiment.model,
        sizes=bert._replace(feature_width=bank.store.width("features"), classes=inputs.CLASSES),
        words=[*MARKS, *inputs.word_list(bert.words - len(MARKS))],
        features=bank.store.identity,
    )
    table = inputs.captions(MOST_STEPS * PRETRAINING_BATCH // 5, setting.amounts).explode("tokens")
    corpus = pretraining.Corpus(table.assign(caption=table.tokens.map(" ".join)), card, bank)
    task = pretraining.Pretraining(corpus, corpus, 0, PRETRAINING_BATCH)
    training = experiment.training.model_copy(update={"batch_size": PRETRAINING_BATCH})
    return _steps(setting, build_model(card), task, training)


def _captioner(
    setting: Setting,
) -> tuple[Experiment, nn.Module, Callable[[int], captioning.CaptionedImages]]:
    experiment, banks = (
        setting.scale.experiments["ted-acg"],
        [setting.bank(), setting.bank(36, 1024)],
    )
    words = [*CAPTION_MARKS, *inputs.word_list(setting.amounts.caption_words)]
    card = caption_run.make_card(experiment.model, words, [bank.store for bank in banks])

    @cache
    def split(images: int) -> captioning.CaptionedImages:
        return captioning.CaptionedImages(inputs.captions(images, setting.amounts), card, *banks)

    return experiment, build_model(card).to(setting.device), split


def cross_entropy(setting: Setting) -> Work:
    experiment, model, split = _captioner(setting)
    train = split(MOST_STEPS * experiment.training.batch_size)
    task = captioning.CrossEntropy(train, split(2), setting.device, experiment.scheduled_sampling)
    return _steps(setting, model, task, experiment.training)


def self_criticism(setting: Setting) -> Work:
    experiment, model, split = _captioner(setting)
    config = experiment.self_critical
    assert config
    train = split(MOST_STEPS * config.training.batch_size)
    task = captioning.SelfCriticism(train, split(2), setting.device, config)
    return _steps(setting, model, task, config.training)


def beam_search(setting: Setting) -> Work:
    _, model, split = _captioner(setting)

    def run(count: int) -> None:
        captioning.predict(model.eval(), split(count), setting.scale.captions.beam)

    return Work(run, setting.amounts.images, "image")


def random_detr(folder: Path) -> Path:
    """Of the architecture of facebook/detr-resnet-50."""
    import transformers  # noqa: PLC0415 (seconds, which the other works need not wait)

    if not (weights := folder / "detr").exists():
        transformers.utils.logging.disable_progress_bar()
        config = transformers.DetrConfig(
            backbone_config=transformers.ResNetConfig(),
            id2label={number: str(number) for number in range(inputs.CLASSES - 1)},
        )
        model = transformers.DetrForObjectDetection(config)
        for name, buffer in model.named_buffers():
            if name.endswith("running_var"):  # or a random ResNet's maps outgrow half precision
                buffer.fill_(2)
        model.save_pretrained(weights)
        transformers.DetrImageProcessor().save_pretrained(weights)
    return weights


def regions(setting: Setting) -> Work:
    from vlrepro.features.regions import Detector  # noqa: PLC0415 (as above)

    config = setting.scale.features["regions"]
    assert isinstance(config, DetectedRegions)
    if setting.fast and setting.gpu:
        config = config.model_copy(update={"precision": "float16"})
    detector = Detector(config, random_detr(setting.folder), setting.device)
    share, threads = cache(partial(inputs.photographs, setting.folder)), torch.get_num_threads()

    def run(count: int) -> None:
        extract(setting.folder, detector, share(count), config.batch_size, setting.device, threads)

    return Work(run, 512 if setting.gpu else 8, "image")


WORKS: dict[str, Callable[[Setting], Work]] = {
    "mcan": partial(answering, "mcan"),
    "vl-cmfnet": partial(answering, "vl-cmfnet"),
    "ca-gen-implicit": partial(answering, "ca-gen-implicit"),
    "ca-gen-spatial": partial(answering, "ca-gen-spatial"),
    "vilbert": pretraining_steps,
    "captioning": cross_entropy,
    "scst": self_criticism,
    "beam": beam_search,
    "regions": regions,
}
