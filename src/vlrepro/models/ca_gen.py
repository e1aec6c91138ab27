"""CA-GEN: "Constraint-Aware Graph Encoding Network", a thesis.

Its formulas are lost. These are a reconstruction from its prose, whose section numbers are given,
and from the works that it follows; see docs/ca-gen.md. Throughout, v is the objects (B, R, D) and
t the words (B, T, W), where W is twice the GRU's width.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vlrepro.config.models import CaGenConfig
from vlrepro.nn.attention import Projections
from vlrepro.nn.blocks import feed_forward
from vlrepro.nn.inputs import PADDING, Images, Sizes, Trees
from vlrepro.nn.recurrent import BidirectionalGru
from vlrepro.nn.spatial import LABELS, NO_EDGE, edges_of, spatial_labels
from vlrepro.nn.speed import Block, Dropout

BOX = 5  # corners and area
SMALLEST_WEIGHT = 1e-6
NEVER = -1e30  # a logit; -inf would give NaN in a product with zeros


class Scene(NamedTuple):
    """What the graphs know of an image beside its objects."""

    mask: Tensor  # (B, R)
    boxes: Tensor  # (B, R, 5)
    edges: Tensor | None  # of the spatial graph, as `edges_of` gives them


def masked_softmax(logits: Tensor, mask: Tensor, dim: int) -> Tensor:
    return logits.masked_fill(~mask, -torch.inf).softmax(dim)


class Node(Block):
    """§3.1.1: W [q; f / ‖f‖; box] + b. Part by part, q is mapped once, and f has no gradient."""

    def __init__(self, text_width: int, feature_width: int, width: int) -> None:
        super().__init__()
        self.widths = [text_width, feature_width, BOX]
        self.map = nn.Linear(sum(self.widths), width)
        # A feature has length 1, where torch's starting weights expect that of each of its numbers.
        self.map.weight.data[:, text_width:-BOX] *= feature_width**0.5

    def forward(self, q: Tensor, features: Tensor, boxes: Tensor) -> Tensor:
        of_q, of_feature, of_box = (w.contiguous() for w in self.map.weight.split(self.widths, 1))
        lengths = features.norm(dim=-1, keepdim=True).clamp(min=1e-12)
        v = F.linear(features, of_feature) / lengths + F.linear(boxes, of_box)
        return v + F.linear(q, of_q, self.map.bias)[:, None]  # (B, R, D)


class ImplicitGraph(Block):
    """§3.1.2.1: all pairs, with αᵢⱼ ∝ bᵢⱼ exp(sᵢⱼ), bᵢⱼ = ReLU(w · bilinear(boxᵢ, boxⱼ))."""

    def __init__(self, config: CaGenConfig) -> None:
        super().__init__()
        self.dropout = Dropout(config.dropout)
        self.project = Projections(config.width, config.heads)
        # w · bilinear(x, y), biases and all, is one matrix per head between [x; 1] and [y; 1].
        geometry = torch.randn(config.heads, BOX + 1, BOX + 1) / (BOX + 1)
        geometry[:, -1, -1] = 1  # an edge that starts cut by the ReLU gets no gradient
        self.geometry = nn.Parameter(geometry)

    def forward(self, v: Tensor, scene: Scene) -> Tensor:
        dropped = self.dropout(v)
        query, key, value = self.project(dropped, dropped)  # (B, H, R, E)
        boxes = F.pad(scene.boxes, (0, 1), value=1)[:, None]  # (B, 1, R, 6)
        b = (boxes @ self.geometry @ boxes.mT).clamp(min=SMALLEST_WEIGHT)  # (B, H, R, R)
        bias = b.log().masked_fill(~scene.mask[:, None, None], -torch.inf).to(query.dtype)
        heads = F.scaled_dot_product_attention(query, key, value, bias)
        return v + heads.transpose(1, 2).flatten(2).relu()


class SpatialGraph(Block):
    """§3.1.2.2: one softmax over an object's edges: those out, those in, and its own loop.

    An edge's logit is (U vᵢ) · (V_dir vⱼ) / √E + c_label, and its message W_dir vⱼ + b_label.
    """

    def __init__(self, config: CaGenConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.dropout = Dropout(config.dropout)
        self.query = nn.Linear(config.width, config.width)
        self.key_value = nn.Linear(config.width, 2 * 3 * config.width, bias=False)
        self.label_logit = nn.Parameter(torch.zeros(LABELS, config.heads))
        self.label_message = nn.Parameter(torch.zeros(LABELS, config.width))

    def forward(self, v: Tensor, scene: Scene) -> Tensor:
        assert scene.edges is not None
        edges, dropped = scene.edges.to(v.dtype), self.dropout(v)
        query = self.query(dropped).unflatten(-1, (self.heads, -1)).transpose(1, 2)  # (B, H, R, E)
        by_direction = self.key_value(dropped).unflatten(-1, (2, 3, self.heads, -1))
        key, value = by_direction.permute(2, 0, 4, 3, 1, 5).flatten(3, 4)  # (B, H, 3R, E)

        no_edge = torch.arange(LABELS, device=v.device) == NO_EDGE
        c = self.label_logit.T.masked_fill(no_edge, NEVER)  # (H, LABELS)
        logits = (query * query.shape[-1] ** -0.5 @ key.mT).transpose(1, 2)
        alpha = (c.expand(*v.shape[:2], -1, -1) @ edges + logits).softmax(-1)  # (B, R, H, 3R)

        by_label = alpha @ edges.mT  # (B, R, H, LABELS), so no message is made per edge
        biases = self.label_message.unflatten(-1, (self.heads, -1))
        heads = (alpha.transpose(1, 2) @ value).transpose(1, 2)
        heads = heads + torch.einsum("bihl,lhe->bihe", by_label, biases)
        return v + heads.flatten(2).relu()


class ConstraintGcn(Block):
    """§3.2.2: h′ᵢ = hᵢ + ReLU(Σⱼ W_dir(i,j) hⱼ + b_label(i,j)), over the dependency tree."""

    def __init__(self, width: int, labels: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.along = nn.Linear(width, width, bias=False)  # from a head to its dependent
        self.against = nn.Linear(width, width, bias=False)
        self.loop = nn.Linear(width, width)  # its bias is the vector of the label "self"
        self.label = nn.Embedding.from_pretrained(torch.zeros(labels, width), freeze=False)

    def forward(self, t: Tensor, mask: Tensor, trees: Trees) -> Tensor:
        places = torch.arange(t.shape[1], device=t.device)
        arcs = (trees.heads[..., None] == places).to(t.dtype)  # (B, T, T): j is the head of i
        h, label = self.dropout(t), self.label(trees.labels)  # a word has the label of its own arc
        from_head = arcs @ self.along(h) + arcs.sum(-1, keepdim=True) * label
        from_dependents = arcs.mT @ (self.against(h) + label)
        return t + (from_head + from_dependents + self.loop(h)).relu()


class SequenceInstead(nn.Module):
    """§4.3's ablation: a GRU where the GCN was."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.gru = BidirectionalGru(width, width // 2)

    def forward(self, t: Tensor, mask: Tensor, trees: Trees) -> Tensor:
        return t + self.gru(self.dropout(t), mask)[0]


class CrossModal(Block):
    """§3.3: A = V W Qᵀ. Each side is joined with what it attends to, and an MLP is added back."""

    def __init__(self, width: int, text_width: int, dropout: float) -> None:
        super().__init__()
        self.affinity = nn.Linear(width, text_width, bias=False)
        self.to_objects = feed_forward(width + text_width, width, width, nn.ReLU, dropout)
        self.to_words = feed_forward(text_width + width, text_width, text_width, nn.ReLU, dropout)

    def forward(
        self, v: Tensor, v_mask: Tensor, t: Tensor, t_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        scale = t.shape[-1] ** -0.5  # which W could absorb
        affinity = self.affinity(v) @ t.mT * scale  # (B, R, T)
        words = masked_softmax(affinity, t_mask[:, None], 2) @ t  # (B, R, W)
        objects = masked_softmax(affinity, v_mask[..., None], 1).mT @ v  # (B, T, D)
        v = v + self.to_objects(torch.cat([v, words], -1))
        return v, t + self.to_words(torch.cat([t, objects], -1))


class Layer(nn.Module):
    def __init__(self, config: CaGenConfig, sizes: Sizes) -> None:
        super().__init__()
        text_width = 2 * config.gru_width
        self.objects = ImplicitGraph(config) if config.graph == "implicit" else SpatialGraph(config)
        self.words = (
            ConstraintGcn(text_width, sizes.labels, config.dropout)
            if config.question_encoder == "gcn"
            else SequenceInstead(text_width, config.dropout)
        )
        self.exchange = CrossModal(config.width, text_width, config.dropout)

    def forward(
        self, v: Tensor, scene: Scene, t: Tensor, t_mask: Tensor, trees: Trees
    ) -> tuple[Tensor, Tensor]:
        return self.exchange(
            self.objects(v, scene), scene.mask, self.words(t, t_mask, trees), t_mask
        )


class Mutan(Block):
    """§3.4.2: Tucker fusion with a core of limited rank, Σᵣ (Aᵣ Wq q) ⊙ (Bᵣ Wv v)."""

    def __init__(self, text_width: int, image_width: int, width: int, rank: int, dropout: float):
        super().__init__()
        self.rank = rank
        self.text, self.image = (
            nn.Sequential(nn.Linear(given, width), Dropout(dropout), nn.Linear(width, rank * width))
            for given in (text_width, image_width)
        )

    def forward(self, q: Tensor, v: Tensor) -> Tensor:
        return (self.text(q) * self.image(v)).unflatten(-1, (self.rank, -1)).sum(1)


class Question(nn.Module):
    """§3.2.1."""

    def __init__(self, config: CaGenConfig, sizes: Sizes) -> None:
        super().__init__()
        self.embedding = nn.Embedding(sizes.words, sizes.word_width, padding_idx=PADDING)
        self.gru = BidirectionalGru(sizes.word_width, config.gru_width)

    def forward(self, words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return self.gru(self.embedding(words), mask)


class CaGen(nn.Module):
    def __init__(self, config: CaGenConfig, sizes: Sizes) -> None:
        super().__init__()
        width, text_width, dropout = config.width, 2 * config.gru_width, config.dropout
        self.spatial = config.graph == "spatial" and config.layers > 0
        self.question = Question(config, sizes)
        self.node = Node(text_width, sizes.feature_width, width)
        self.exchange = CrossModal(width, text_width, dropout)
        self.layers = nn.ModuleList(Layer(config, sizes) for _ in range(config.layers))
        self.score_word = feed_forward(text_width, text_width, 1, nn.ReLU, dropout)
        self.score_object = feed_forward(text_width + width, width, 1, nn.ReLU, dropout)
        self.fuse = Mutan(text_width, width, config.fusion_width, config.fusion_rank, dropout)
        self.classify = feed_forward(
            config.fusion_width, 2 * width, sizes.answers, nn.ReLU, config.classifier_dropout
        )

    def forward(self, words: Tensor, images: Images, trees: Trees) -> Tensor:
        t_mask, scene = words != PADDING, self._scene(images)
        t, q = self.question(words, t_mask)
        v = self.node(q, images.features, scene.boxes)
        v, t = self.exchange(v, scene.mask, t, t_mask)  # objects and words
        for layer in self.layers:
            v, t = layer(v, scene, t, t_mask, trees)  # relations and phrases

        on_words = masked_softmax(self.score_word(t), t_mask[..., None], 1)  # §3.4.1
        q = (on_words * t).sum(1)
        on_objects = masked_softmax(self.score_object(_beside(q, v)), scene.mask[..., None], 1)
        return self.classify(self.fuse(q, (on_objects * v).sum(1)))  # (B, A)

    def _scene(self, images: Images) -> Scene:
        corners, sizes, edges = images.boxes, images.sizes, None
        area = (corners[..., 2:] - corners[..., :2]).prod(-1, keepdim=True)
        if self.spatial:
            # To 1/256 of a pixel, which undoes the rounding of corners that are stored as shares.
            pixels = (corners * sizes.repeat(1, 2)[:, None] * 256).round() / 256
            edges = edges_of(spatial_labels(pixels, sizes), images.mask)
        return Scene(images.mask, torch.cat([corners, area], -1), edges)


def _beside(q: Tensor, v: Tensor) -> Tensor:
    """[q; vᵢ] for every object."""
    return torch.cat([q[:, None].expand(-1, v.shape[1], -1), v], -1)


MODEL = CaGen
