"""A small BERT with random weights, in Hugging Face's layout, which stands in for a trained one."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from vlrepro.files import write_json, write_text
from vlrepro.text.wordpiece import MARKS

WIDTH, LAYERS, HEADS, FF_WIDTH, POSITIONS = 48, 2, 4, 96, 128
SD = 0.1  # BERT's 0.02 suits a model that is 16 times as wide


def write_bert(out: Path, words: Collection[str], seed: int) -> None:
    pieces = [*MARKS, *sorted(words)]
    write_text(out / "vocab.txt", "".join(f"{piece}\n" for piece in pieces))
    shape = {"vocab_size": len(pieces), "hidden_size": WIDTH, "num_hidden_layers": LAYERS}
    shape |= {"num_attention_heads": HEADS, "intermediate_size": FF_WIDTH}
    shape |= {"max_position_embeddings": POSITIONS}
    write_json(out / "config.json", {"model_type": "bert", **shape})

    tables = {"word": len(pieces), "position": POSITIONS, "token_type": 2}
    dense = {"cls.predictions.transform.dense": (WIDTH, WIDTH)}
    norms = ["bert.embeddings", "cls.predictions.transform"]
    for layer in (f"bert.encoder.layer.{number}" for number in range(LAYERS)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            dense[f"{layer}.attention.{part}"] = (WIDTH, WIDTH)
        dense[f"{layer}.intermediate.dense"] = (FF_WIDTH, WIDTH)
        dense[f"{layer}.output.dense"] = (WIDTH, FF_WIDTH)
        norms += [f"{layer}.attention.output", f"{layer}.output"]

    random, weights = np.random.default_rng(seed), {"cls.predictions.bias": np.zeros(len(pieces))}
    for name, rows in tables.items():
        weights[f"bert.embeddings.{name}_embeddings.weight"] = random.normal(0, SD, (rows, WIDTH))
    for name, size in dense.items():
        weights |= {f"{name}.weight": random.normal(0, SD, size), f"{name}.bias": np.zeros(size[0])}
    for name in norms:
        weights[f"{name}.LayerNorm.weight"] = np.ones(WIDTH)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(WIDTH)
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, out / "model.safetensors")
