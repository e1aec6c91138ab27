"""What a model attends to, read from outside so that no model has to keep it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from vlrepro.models.ca_gen import CaGen
from vlrepro.models.vilbert import Vilbert
from vlrepro.nn.blocks import AnswerHead
from vlrepro.nn.decoder import shifted
from vlrepro.nn.inputs import PADDING, Images
from vlrepro.nn.routing import Router
from vlrepro.tasks.captioning import CaptionBatch, look
from vlrepro.tasks.vqa import VqaBatch, logits


class Attended(NamedTuple):
    """Of one example, without padding. Each list of weights adds up to 1."""

    boxes: list[list[float]]
    on_boxes: list[float]
    words: list[tuple[str, float]]


def on_question(model: nn.Module, batch: VqaBatch, vocabulary: Sequence[str]) -> list[Attended]:
    """The weights with which the answer pools boxes and words; none, if it has no such pooling."""
    assert batch.images
    if isinstance(model, Vilbert):
        return on_pair(model, lambda: logits(model, batch), batch.words, batch.images, vocabulary)
    heads = [part for part in model.modules() if isinstance(part, AnswerHead)]
    if isinstance(model, CaGen):
        scorers = [model.score_object, model.score_word]
    elif heads:
        scorers = [heads[-1].pool_image.score, heads[-1].pool_text.score]
    else:
        return []
    with _outputs(scorers) as seen:
        logits(model, batch)
    on_boxes, on_words = (seen[one].squeeze(-1).softmax(-1) for one in scorers)
    return _unpadded(batch.images, on_boxes, batch.words, on_words, vocabulary)


def on_pair(
    model: Vilbert, work: Callable[[], object], words: Tensor, images: Images, pieces: Sequence[str]
) -> list[Attended]:
    """In the last exchange: from [CLS] to the boxes, and from the whole image to the words."""
    if model.co_attention:
        last = [model.co_attention[-1].get_submodule(f"{s}.attend") for s in ("text", "image")]
    else:
        last = [model.bert.layers[-1].get_submodule("attend")]
    with _weights(last) as seen:
        work()
    on_boxes, on_words = seen[last[0]][:, 0, -images.mask.shape[1] :], seen[last[-1]][:, 0]
    return _unpadded(images, on_boxes, words, on_words, pieces)


def on_caption(model: nn.Module, batch: CaptionBatch, written: Tensor) -> list[Attended]:
    """From the decoder's last layer to the boxes, averaged over the caption's words."""
    assert batch.images
    decoder, memory = look(model, batch)
    with _weights([last := decoder.layers[-1].get_submodule("on_image")]) as seen:
        decoder(shifted(written[:, None]), memory)
    on_boxes = (seen[last] * (written != PADDING)[..., None]).sum(1)
    return _unpadded(batch.images, on_boxes, written[:, :0], written[:, :0], ())


def routing(model: nn.Module, batch: VqaBatch) -> dict[str, Tensor]:
    """Each router's weights (B, S), by its layer."""
    routers = {name: one for name, one in model.named_modules() if isinstance(one, Router)}
    with _outputs(list(routers.values())) as seen:
        logits(model, batch)
    layers = ((name.split("."), one) for name, one in routers.items())
    return {f"{stack} {int(number) + 1}": seen[one] for (stack, number, *_), one in layers}


def _unpadded(
    images: Images, on_boxes: Tensor, words: Tensor, on_words: Tensor, vocabulary: Sequence[str]
) -> list[Attended]:
    def shares(weights: Tensor) -> list[float]:
        return (weights / weights.sum()).tolist()

    found = []
    for row, mask in enumerate(images.mask):
        said = [vocabulary[word] for word in words[row].tolist() if word != PADDING]
        weighed = list(zip(said, shares(on_words[row, : len(said)]), strict=True))
        boxes = images.boxes[row, mask].tolist()
        found.append(Attended(boxes, shares(on_boxes[row, mask]), weighed))
    return found


@contextmanager
def _outputs(modules: Sequence[nn.Module]) -> Iterator[dict[nn.Module, Tensor]]:
    seen: dict[nn.Module, Tensor] = {}
    hooks = [
        one.register_forward_hook(lambda module, _, out: seen.update({module: out.double()}))
        for one in modules
    ]
    try:
        with torch.no_grad():
            yield seen
    finally:
        for hook in hooks:
            hook.remove()


@contextmanager
def _weights(attentions: Sequence[Any]) -> Iterator[dict[nn.Module, Tensor]]:
    """Each one's (B, N, M), averaged over its heads. The fused kernel does not give them."""
    seen: dict[nn.Module, Tensor] = {}

    def watch(attention: Any) -> None:
        def mix(query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> Tensor:
            scores = (query @ key.mT * query.shape[-1] ** -0.5).double()
            scores = scores.masked_fill(~mask[:, None, None], -torch.inf)
            seen[attention] = scores.softmax(-1).mean(1)
            return type(attention).mix(attention, query, key, value, mask)

        attention.mix = mix

    for one in attentions:
        watch(one)
    try:
        with torch.no_grad():
            yield seen
    finally:
        for one in attentions:
            del one.mix
