"""A Hugging Face BERT's folder: config.json, vocab.txt and model.safetensors."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file

from vlrepro.config.models import VilbertConfig
from vlrepro.errors import InputError
from vlrepro.files import read_json, read_text, write_json
from vlrepro.nn.bert import Bert
from vlrepro.nn.inputs import Sizes
from vlrepro.text.wordpiece import MARKS
from vlrepro.vilbert.layout import modernised, renamed

CURE = "Set `bert` in params.yaml to a BERT with its masked-word head, in Hugging Face's layout."
MAX_VOCABULARY_BYTES = 2**26
Size = Annotated[int, msgspec.Meta(ge=1, le=2**20)]
Layers = Annotated[int, msgspec.Meta(ge=1, le=1000)]


class BertShape(msgspec.Struct, kw_only=True):
    vocab_size: Size
    hidden_size: Size
    num_hidden_layers: Layers
    num_attention_heads: Size
    intermediate_size: Size
    max_position_embeddings: Size
    # Any other value of these would load, and compute something else.
    model_type: Literal["bert"] = "bert"
    hidden_act: Literal["gelu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"

    def sizes(self) -> Sizes:
        return Sizes(
            self.vocab_size,
            self.hidden_size,
            text_layers=self.num_hidden_layers,
            text_heads=self.num_attention_heads,
            text_ff_width=self.intermediate_size,
            positions=self.max_position_embeddings,
        )


def read_bert(folder: Path) -> tuple[Sizes, list[str]]:
    """Its sizes and its word pieces."""
    sizes, file = read_json(folder / "config.json", BertShape, CURE).sizes(), folder / "vocab.txt"
    # Not `splitlines`, which also breaks at characters that some vocabularies list.
    lines = read_text(file, MAX_VOCABULARY_BYTES).rstrip("\r\n").split("\n")
    words = [line.removesuffix("\r") for line in lines]
    if len(words) != sizes.words or words[0] != MARKS[0] or not set(MARKS) <= set(words):
        raise InputError(
            f"{file} has {len(words):,} lines. It must have {sizes.words:,}, a word piece on each, "
            f"with {', '.join(MARKS)} among them and {MARKS[0]} first. {CURE}"
        )
    return sizes, words


def load_bert(bert: Bert, folder: Path) -> None:
    file = folder / "model.safetensors"
    try:
        theirs = modernised(load_file(file))
    except (SafetensorError, FileNotFoundError) as error:
        raise InputError(f"{file} cannot be read: {error}. {CURE}") from None
    weights = renamed(theirs, bert.state_dict(prefix="bert."), file, CURE)
    bert.load_state_dict({name.removeprefix("bert."): value for name, value in weights.items()})


def check(out: Path, bert: Path, model: VilbertConfig, longest: int) -> None:
    """The job that finds a BERT unfit for an experiment before anything is trained."""
    sizes, _ = read_bert(bert)
    load_bert(Bert(sizes, 0.0), bert)
    if model.streams == 2 and model.depth > sizes.text_layers:
        raise InputError(
            f"{bert} has {sizes.text_layers} layers, and each co-attention needs one after it. "
            f"Lower `depth` in params.yaml from {model.depth}, or choose a deeper `bert`."
        )
    if longest > sizes.positions:
        raise InputError(
            f"{bert} reads {sizes.positions} tokens at most. "
            f"Lower `max_words` in params.yaml from {longest}."
        )
    write_json(out / "sizes.json", sizes._asdict())
