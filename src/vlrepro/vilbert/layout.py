"""The authors' names for ViLBERT's weights. The text stream's are Hugging Face BERT's too."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from vlrepro.errors import InputError, some

# Ours, and theirs. Keys and values are one matrix here, and two there.
LAYER = {
    "attend.project.query": "attention.self.query",
    "attend.project.key_value": "attention.self.key attention.self.value",
    "attend.merge": "attention.output.dense",
    "attend_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "ff_norm": "output.LayerNorm",
}
CO_ATTENTION = {
    "attend.project.query": "biattention.query{n}",
    "attend.project.key_value": "biattention.key{n} biattention.value{n}",
    "attend.merge": "biOutput.dense{n}",
    "attend_norm": "biOutput.LayerNorm{n}",
    "widen": "{side}_intermediate.dense",
    "narrow": "{side}_output.dense",
    "ff_norm": "{side}_output.LayerNorm",
}
STACKS = {  # their stack, its table, and what fills that in
    "bert.layers.{}": ("layer", LAYER, {}),
    "vision.{}": ("v_layer", LAYER, {}),
    "co_attention.{}.image": ("c_layer", CO_ATTENTION, {"n": "1", "side": "v"}),
    "co_attention.{}.text": ("c_layer", CO_ATTENTION, {"n": "2", "side": "t"}),
}
OTHERS = {
    "bert.embeddings.words": "bert.embeddings.word_embeddings",
    "bert.embeddings.positions": "bert.embeddings.position_embeddings",
    "bert.embeddings.segments": "bert.embeddings.token_type_embeddings",
    "bert.embeddings.norm": "bert.embeddings.LayerNorm",
    "bert.transform.dense": "cls.predictions.transform.dense",
    "bert.transform.norm": "cls.predictions.transform.LayerNorm",
    "regions.features": "bert.v_embeddings.image_embeddings",
    "regions.locations": "bert.v_embeddings.image_location_embeddings",
    "regions.norm": "bert.v_embeddings.LayerNorm",
    "pool_text": "bert.t_pooler.dense",
    "pool_image": "bert.v_pooler.dense",
    "alignment": "cls.bi_seq_relationship",
    "classify.0.dense": "cls.imagePredictions.transform.dense",
    "classify.0.norm": "cls.imagePredictions.transform.LayerNorm",
    "classify.1": "cls.imagePredictions.decoder",
}


def their_names(ours: str) -> list[str]:
    if ours == "bert.word_bias":
        return ["cls.predictions.bias"]
    module, kind = ours.rsplit(".", 1)
    if module in OTHERS:
        return [f"{OTHERS[module]}.{kind}"]
    number = re.findall(r"\d+", module)[0]
    (stack,) = (stack for stack in STACKS if module.startswith(stack.format(number)))
    theirs, table, filling = STACKS[stack]
    parts = table[module.removeprefix(f"{stack.format(number)}.")].format(**filling)
    return [f"bert.encoder.{theirs}.{number}.{part}.{kind}" for part in parts.split()]


def modernised(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Without DataParallel's prefix, and TensorFlow's names for a norm's two vectors."""
    return {
        name.removeprefix("module.").replace(".gamma", ".weight").replace(".beta", ".bias"): value
        for name, value in weights.items()
    }


def renamed(
    theirs: Mapping[str, Tensor], ours: Mapping[str, Tensor], file: object, cure: str
) -> dict[str, Tensor]:
    """Their value for each of our weights. None may be missing, so that none stays random."""
    sources = {name: their_names(name) for name in ours}
    if missing := [one for names in sources.values() for one in names if one not in theirs]:
        raise InputError(f"{file} lacks {len(missing):,} weight(s): {some(missing)}. {cure}")
    for name, names in sources.items():
        shape = (len(ours[name]) // len(names), *ours[name].shape[1:])
        for one in names:
            if theirs[one].shape != shape:
                raise InputError(
                    f"{file}: {one} has the shape {tuple(theirs[one].shape)}, and its "
                    f"configuration calls for {shape}. {cure}"
                )
    return {name: torch.cat([theirs[one] for one in names]) for name, names in sources.items()}
