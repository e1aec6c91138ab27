"""Importing a checkpoint in the key layout of the authors' vilbert_beta."""

import pickle
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from vlrepro.config.models import VilbertConfig
from vlrepro.errors import InputError, some
from vlrepro.features.store import FeatureStore
from vlrepro.files import read_json
from vlrepro.models.vilbert import TASK_HEADS, Vilbert
from vlrepro.nn.inputs import Sizes
from vlrepro.training.checkpoint import Card, save_checkpoint
from vlrepro.vilbert.bert import BertShape, Layers, Size, read_bert
from vlrepro.vilbert.layout import modernised, renamed, their_names

CURE = "The folder must hold one checkpoint, .bin or .safetensors, and the .json it was made with."
SHAPE = ("streams", "depth", "width", "heads", "ff_width", "joint_width", "joint_heads")
# Never used by the authors' code; tied to the word embeddings; or a task's head, trained anew here.
UNUSED = re.compile(
    r".*\.q_dense[12]\..*|cls\.predictions\.decoder\.weight"
    r"|(vil_prediction|vil_logit|vision_logit|linguisic_logit)\..*"
)


class AuthorsShape(BertShape, kw_only=True):
    v_feature_size: Size
    v_target_size: Size
    v_hidden_size: Size
    v_num_hidden_layers: Layers
    v_num_attention_heads: Size
    v_intermediate_size: Size
    bi_hidden_size: Size
    bi_num_attention_heads: Size
    v_biattention_id: list[int]
    t_biattention_id: list[int]
    v_hidden_act: Literal["gelu"] = "gelu"
    pooling_method: Literal["mul"] = "mul"
    fusion_method: Literal["mul"] = "mul"


def load_authors(folder: Path) -> tuple[Vilbert, VilbertConfig, Sizes]:
    config, sizes = _read_shape(_only(folder, ".json"))
    file, model = _only(folder, ".bin", ".safetensors"), Vilbert(config, sizes)
    theirs = modernised(_read_weights(file))
    ours = {k: v for k, v in model.state_dict().items() if not k.startswith(TASK_HEADS)}
    model.load_state_dict(model.state_dict() | renamed(theirs, ours, file, CURE))
    known = {one for name in ours for one in their_names(name)}
    if extra := [name for name in theirs if name not in known and not UNUSED.fullmatch(name)]:
        raise InputError(f"{file} has weights that its configuration lacks: {some(extra)}. {CURE}")
    return model.eval(), config, sizes


def import_checkpoint(
    out: Path, folder: Path, bert: Path, shards: Sequence[Path], model: VilbertConfig
) -> None:
    """The job that turns it into one of our checkpoints, with BERT's word pieces."""
    torch.manual_seed(0)  # of the task heads, which are saved though never read
    network, config, sizes = load_authors(folder)
    store, (_, words) = FeatureStore(shards), read_bert(bert)
    if wrong := [f"{k}: {v}" for k in SHAPE if (v := getattr(config, k)) != getattr(model, k)]:
        raise InputError(
            f"{folder} holds another model than the experiment's. "
            f"In params.yaml, give that model {{{', '.join(wrong)}}}."
        )
    if (sizes.words, sizes.feature_width) != (len(words), store.width("features")):
        raise InputError(
            f"{folder} takes {sizes.words:,} word pieces and features of width "
            f"{sizes.feature_width:,}, not {len(words):,} and {store.width('features'):,}. "
            "Set `bert` and `features` in params.yaml to those that it was trained with."
        )
    card = Card(task="pretraining", model=model, sizes=sizes, words=words, features=store.identity)
    save_checkpoint(out, network, card)


def _only(folder: Path, *suffixes: str) -> Path:
    found = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
    if len(found) != 1:
        raise InputError(f"{folder} has {len(found)} {' or '.join(suffixes)} files. {CURE}")
    return found[0]


def _read_shape(file: Path) -> tuple[VilbertConfig, Sizes]:
    given = read_json(file, AuthorsShape, CURE)
    depth, layers = given.v_num_hidden_layers, list(range(given.num_hidden_layers))
    if (given.v_biattention_id, given.t_biattention_id) != (list(range(depth)), layers[-depth:]):
        raise InputError(
            f"{file}: co-attention must precede every vision layer, and as many of the last "
            "text layers, as in the paper. No other order can be imported."
        )
    try:
        config = VilbertConfig(
            depth=depth,
            width=given.v_hidden_size,
            heads=given.v_num_attention_heads,
            ff_width=given.v_intermediate_size,
            joint_width=given.bi_hidden_size,
            joint_heads=given.bi_num_attention_heads,
        )
    except ValidationError as error:
        raise InputError(f"{file}: {error.errors()[0]['msg']}. {CURE}") from None
    images = {"feature_width": given.v_feature_size, "classes": given.v_target_size}
    return config, given.sizes()._replace(**images)


def _read_weights(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix.lower() == ".safetensors":
            return load_file(file)
        weights = torch.load(file, "cpu", weights_only=True)  # which runs none of a pickle's code
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError):
        weights = None
    if not isinstance(weights, dict) or not all(isinstance(v, Tensor) for v in weights.values()):
        raise InputError(f"{file} is damaged, or holds more than named tensors. {CURE}")
    return weights
