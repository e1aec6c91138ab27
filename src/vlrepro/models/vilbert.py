"""ViLBERT: Lu et al., "Pretraining Task-Agnostic Visiolinguistic Representations for
Vision-and-Language Tasks", NeurIPS 2019, as in the authors' vilbert_beta.

`read` and `see` do all that needs only the text or only the image, and `join` does the rest. So a
text that meets many images is read once. docs/vilbert.md lists the differences from the paper.
"""

from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from vlrepro.config.models import VilbertConfig
from vlrepro.nn.bert import EPSILON, Bert, Layer, Text, Transform, as_text
from vlrepro.nn.inputs import Images, Sizes
from vlrepro.nn.speed import Block, Dropout, widened

ALIGNED, SWAPPED = 0, 1  # the classes of the alignment head
TASK_HEADS = ("answer", "choose", "locate")  # which pre-training does not touch


class Regions(NamedTuple):
    """Position 0 stands for the whole image."""

    features: Tensor  # (B, 1 + R, F)
    locations: Tensor  # (B, 1 + R, 5) corners and area, as shares of the image's
    mask: Tensor  # (B, 1 + R)


def as_regions(images: Images) -> Regions:
    features, boxes, mask = widened(images.features), images.boxes, images.mask
    mean = (mask / mask.sum(1, keepdim=True))[:, None] @ features  # (B, 1, F)
    whole = torch.cat([torch.zeros_like(boxes[:, :1, :2]), torch.ones_like(boxes[:, :1, 2:])], -1)
    boxes = torch.cat([whole, boxes], 1)
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(-1, keepdim=True)
    return Regions(
        torch.cat([mean, features], 1),
        torch.cat([boxes, areas], -1),
        torch.cat([torch.ones_like(mask[:, :1]), mask], 1),
    )


class Stream(NamedTuple):
    """Texts or images, just before they meet."""

    states: Tensor  # (B, N, D)
    mask: Tensor  # (B, N)
    projected: tuple[Tensor, ...] = ()  # the first co-attention's Q, K and V, each (B, H, N, E)

    def take(self, rows: Tensor) -> "Stream":
        states, mask, *projected = (
            part.index_select(0, rows) for part in (self.states, self.mask, *self.projected)
        )
        return Stream(states, mask, tuple(projected))


class RegionEmbeddings(nn.Module):
    def __init__(self, feature_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.features = nn.Linear(feature_width, width)
        self.locations = nn.Linear(5, width)
        self.norm = nn.LayerNorm(width, EPSILON)
        self.dropout = Dropout(dropout)

    def forward(self, regions: Regions) -> Tensor:
        v = self.features(regions.features) + self.locations(regions.locations)
        return self.dropout(self.norm(v))  # (B, 1 + R, D)


class CoAttention(Block):
    """Figure 2b: two Transformer layers that exchange their keys and values."""

    def __init__(self, config: VilbertConfig, sizes: Sizes) -> None:
        super().__init__()
        heads, inner, dropout = config.joint_heads, config.joint_width, config.dropout
        self.text = Layer(sizes.word_width, heads, sizes.text_ff_width, dropout, inner)
        self.image = Layer(config.width, heads, config.ff_width, dropout, inner)

    def forward(self, t: Stream, v: Stream) -> tuple[Tensor, Tensor]:
        t_query, t_key, t_value = t.projected or self.text.attend.project(t.states, t.states)
        v_query, v_key, v_value = v.projected or self.image.attend.project(v.states, v.states)
        return (
            self.text.update(t.states, t_query, v_key, v_value, v.mask),
            self.image.update(v.states, v_query, t_key, t_value, t.mask),
        )


def normalised(width: int, out: int) -> nn.Module:
    """A linear map whose whole matrix has one learned norm."""
    return weight_norm(nn.Linear(width, out), dim=None)  # type: ignore[arg-type]


class Vilbert(nn.Module):
    """With one stream it is the paper's baseline: BERT's layers over words and regions alike."""

    def __init__(self, config: VilbertConfig, sizes: Sizes) -> None:
        super().__init__()
        two, joint, dropout = config.streams == 2, config.joint_width, config.dropout
        depth, width = (config.depth, config.width) if two else (0, sizes.word_width)
        self.blind, self.text_only_layers = config.blind, sizes.text_layers - depth if two else 0
        self.bert = Bert(sizes, dropout)
        self.regions = RegionEmbeddings(sizes.feature_width, width, dropout)
        self.co_attention = nn.ModuleList(CoAttention(config, sizes) for _ in range(depth))
        self.vision = nn.ModuleList(
            Layer(width, config.heads, config.ff_width, dropout) for _ in range(depth)
        )
        self.pool_text = nn.Linear(sizes.word_width, joint)
        self.pool_image = nn.Linear(width, joint)
        self.dropout = Dropout(dropout)

        self.alignment = nn.Linear(joint, 2)
        self.choose = nn.Linear(joint, 1)
        self.locate = nn.Linear(width, 1)
        if sizes.classes:
            self.classify = nn.Sequential(Transform(width), nn.Linear(width, sizes.classes))
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=config.initial_sd)
                nn.init.zeros_(module.bias)
        if sizes.answers:
            self.answer = nn.Sequential(
                normalised(joint, 2 * joint),
                nn.ReLU(),
                Dropout(config.classifier_dropout),
                normalised(2 * joint, sizes.answers),
            )

    def read(self, text: Text) -> Stream:
        t = self.bert.embeddings(text)  # (B, T, D)
        for layer in self.bert.layers[: self.text_only_layers]:
            t = layer(t, text.mask)
        return self._stream(t, text.mask, "text")

    def see(self, regions: Regions) -> Stream:
        if self.blind:  # not even the number of regions is left
            features, locations, mask = (part[:, :1] for part in regions)
            regions = Regions(torch.zeros_like(features), locations, mask)
        return self._stream(self.regions(regions), regions.mask, "image")

    def _stream(self, x: Tensor, mask: Tensor, side: str) -> Stream:
        if not self.co_attention:
            return Stream(x, mask)
        return Stream(x, mask, self.co_attention.get_submodule(f"0.{side}.attend.project")(x, x))

    def join(self, t: Stream, v: Stream, first_only: bool = False) -> tuple[Tensor, Tensor]:
        """The last states, (B, T, D) and (B, 1 + R, D). With `first_only`, position 0 suffices."""
        layers = self.bert.layers[self.text_only_layers :]
        if not self.co_attention:
            x, mask = torch.cat([t.states, v.states], 1), torch.cat([t.mask, v.mask], 1)
            for layer in layers:
                x = layer(x, mask)
            return x[:, : t.mask.shape[1]], x[:, t.mask.shape[1] :]
        blocks = zip(self.co_attention, cast(Iterable[Layer], layers), self.vision, strict=True)
        for number, (exchange, text_layer, vision_layer) in enumerate(blocks, 1):
            words, regions = exchange(t, v)
            brief = first_only and number == len(self.vision)
            t = Stream(text_layer(words, t.mask, brief), t.mask)
            v = Stream(vision_layer(regions, v.mask, brief), v.mask)
        return t.states, v.states

    def pool(self, t: Tensor, v: Tensor) -> Tensor:
        """h_CLS ⊙ h_IMG."""
        return self.dropout(self.pool_text(t[:, 0]).relu() * self.pool_image(v[:, 0]).relu())

    def joint(self, t: Stream, v: Stream) -> Tensor:
        return self.pool(*self.join(t, v, first_only=True))  # (B, D)

    def match(self, t: Stream, v: Stream) -> Tensor:
        """(B): the log-odds of being aligned, which, unlike the probability, never saturate."""
        logits = self.alignment(self.joint(t, v)).float()
        return logits[:, ALIGNED] - logits[:, SWAPPED]

    def forward(self, words: Tensor, images: Images) -> Tensor:
        """Answer logits (B, A), as every VQA model gives."""
        return self.answer(self.joint(self.read(as_text(words)), self.see(as_regions(images))))


MODEL = Vilbert
