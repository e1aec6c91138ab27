"""The job that trains a small Stanza parser on a treebank, and scores it on held-out sentences."""

import shutil
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from random import Random
from typing import Any

import torch
from stanza.models import lemmatizer, mwt_expander, parser, tagger, tokenizer

from vlrepro.config.machine import Machine
from vlrepro.config.parser import TrainedParser
from vlrepro.datasets.conllu import Sentence, read_treebank, serialise, text_of, words_of
from vlrepro.devices import claim
from vlrepro.errors import InputError
from vlrepro.files import write_json, write_text
from vlrepro.parsing.parser import describe, load

PACKAGE = "trained"
DEV_SHARE, DEV_MOST = 0.1, 300  # of train, on which Stanza picks its best step
SENTENCES_PER_PARAGRAPH = 3  # so that the tokeniser sees text go on after a sentence ends


def train_parser(out: Path, treebank: Path, config: TrainedParser, machine: Machine) -> None:
    device, scratch = claim(machine), out / ".scratch"
    train, dev, test = _splits(treebank, config)
    for name, sentences in (("train", train), ("dev", dev)):
        write_text(scratch / f"{name}.conllu", serialise(sentences))
        _write_tokeniser_data(scratch / name, sentences)
    write_json(scratch / "expansions.json", [])

    expands = any(len(token.words) > 1 for sentence in train for token in sentence)
    recipes = _recipes(config, scratch, expands)
    for processor, (module, options) in recipes.items():
        model = out / config.language / processor / f"{PACKAGE}.pt"
        if model.exists():  # from before an interruption
            continue
        print(f"training the parser's {processor} model on {len(train):,} sentences", flush=True)
        options |= {"shorthand": f"{config.language}_{PACKAGE}", "seed": config.seed}
        options |= {"device": device, "save_dir": scratch / processor, "save_name": "best.pt"}
        with redirect_stdout(StringIO()):
            module.main([f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items()])
        model.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(scratch / processor / "best.pt", model)

    listing: dict[str, Any] = {processor: {PACKAGE: {}} for processor in recipes}
    listing["packages"] = {"default": dict.fromkeys(recipes, PACKAGE)}
    write_json(out / "resources.json", {config.language: listing})
    name = f"Stanza, trained on {len(train):,} sentences of {treebank.name}"
    describe(out, name, config.language, "default")
    scores = attachment_scores(out, test, device)
    describe(out, name, config.language, "default", **scores)
    print(f"{name}: LAS {scores['las']}, UAS {scores['uas']} on {len(test):,} held-out sentences")


def _splits(treebank: Path, config: TrainedParser) -> tuple[list[Sentence], ...]:
    known = {text_of(sentence): sentence for sentence in read_treebank(treebank, config.train)}
    test = [s for s in read_treebank(treebank, config.test) if text_of(s) not in known]
    if len(known) < 2 or not test:
        raise InputError(
            f"{treebank} has {len(known):,} distinct training sentence(s), and {len(test):,} test "
            "sentence(s) that are not among them. The parser's `train` in params.yaml must name "
            "two or more, and its `test` others."
        )
    sentences = list(known.values())
    Random(config.seed).shuffle(sentences)
    cut = min(DEV_MOST, max(1, round(DEV_SHARE * len(sentences))))
    return sentences[cut:], sentences[:cut], test


def _write_tokeniser_data(stem: Path, sentences: Sequence[Sentence]) -> None:
    """The text, and Stanza's digit per character.

    A token's last character is 1, plus 1 if it ends a sentence, plus 2 if it has several words.
    """
    text, labels = [], []
    for number, sentence in enumerate(sentences, 1):
        for place, token in enumerate(sentence, 1):
            last = place == len(sentence)
            space = " " if token.space_after and not last else ""
            ending = 1 + last + 2 * (len(token.words) > 1)
            text.append(token.form + space)
            labels.append("0" * (len(token.form) - 1) + str(ending) + "0" * len(space))
        closes = number % SENTENCES_PER_PARAGRAPH == 0 or number == len(sentences)
        text.append("\n\n" if closes else " ")
        labels.append("\n\n" if closes else "0")
    write_text(stem.with_suffix(".txt"), "".join(text))
    write_text(stem.with_suffix(".labels"), "".join(labels))


def _recipes(
    config: TrainedParser, data: Path, expands: bool
) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each processor's training script and its options. None needs pretrained vectors."""
    width, steps, between_checks = config.width, config.steps, max(1, config.steps // 4)
    files = {"train_file": data / "train.conllu", "eval_file": data / "dev.conllu"}
    network = files | {
        **{"no_pretrain": True, "word_cutoff": 2, "word_dropout": 0.1, "dropout": 0.2},
        **{"hidden_dim": width, "num_layers": 1, "deep_biaff_hidden_dim": width},
        **{"max_steps": steps, "eval_interval": between_checks, "no_second_optim": True},
    }
    tokenise = {
        **{"txt_file": data / "train.txt", "label_file": data / "train.labels"},
        **{"dev_txt_file": data / "dev.txt", "dev_label_file": data / "dev.labels"},
        **{"mwt_json_file": data / "expansions.json", "hidden_dim": width, "lr0": 0.01},
        **{"steps": steps, "eval_steps": between_checks, "lang": config.language},
    }
    tag = network | {
        **{"char_hidden_dim": width // 2, "char_emb_dim": 16, "transformed_dim": width // 2},
        **{"composite_deep_biaff_hidden_dim": 8, "batch_size": 32, "lr": 0.01},
    }
    attach = network | {
        **{"no_char": True, "no_xpos": True, "no_ufeats": True, "no_checkpoint": True},
        **{"optim": "adam", "lr": 0.005, "batch_size": 400},
    }
    # A dictionary is scored on what it was made from: dev may have no such token at all.
    expand = dict.fromkeys(["train_file", "eval_file", "gold_file"], data / "train.conllu")
    return {
        "tokenize": (tokenizer, tokenise),
        **({"mwt": (mwt_expander, expand | {"dict_only": True})} if expands else {}),
        "pos": (tagger, tag),
        "lemma": (lemmatizer, files | {"dict_only": True}),
        "depparse": (parser, attach),
    }


def attachment_scores(
    folder: Path, sentences: Sequence[Sentence], device: torch.device
) -> dict[str, float]:
    """The share of words with the right head (UAS) and label too (LAS), given the true words."""
    gold = [words_of(sentence) for sentence in sentences]
    pipeline = load(folder, device, tokenize_pretokenized=True)
    found = pipeline([[word.form for word in words] for words in gold]).iter_words()
    pairs = list(zip((word for words in gold for word in words), found, strict=True))
    attached = [(true, word) for true, word in pairs if true.head == word.head]
    labelled = sum(true.label == word.deprel for true, word in attached)
    return {
        "uas": round(100 * len(attached) / len(pairs), 2),
        "las": round(100 * labelled / len(pairs), 2),
        "held_out_sentences": len(sentences),
    }
