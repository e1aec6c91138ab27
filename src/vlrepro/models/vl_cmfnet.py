"""VL-CMFNet: Liu, Chen and Zeng, "Cross-modal Fusion Visual Question Answering Method Based on
Visual-language Feature Encoding", 2024.

Equation numbers are the paper's. No code was published; what the text leaves open is settled in
docs/vl-cmfnet.md. Throughout, t is the text (B, T, D) and v the grid (B, R, D).
"""

import torch
from torch import Tensor, nn

from vlrepro.config.models import VlCmfNetConfig
from vlrepro.nn.attention import Attention
from vlrepro.nn.blocks import AnswerHead, QuestionEncoder, feed_forward
from vlrepro.nn.inputs import Images, Sizes
from vlrepro.nn.routing import RoutedAttention, span_masks
from vlrepro.nn.speed import Block, Dropout


def mlp(config: VlCmfNetConfig, hidden: int) -> nn.Module:
    return feed_forward(config.width, hidden, config.width, nn.GELU, config.dropout)


class Unit(nn.Module):
    """SA(x) and DSA(x) are Unit(x, x), without and with spans; GA(x, y) is Unit(x, y).

    Equations 4, 11, 14 and 15.
    """

    def __init__(self, config: VlCmfNetConfig, spans: Tensor | None = None) -> None:
        super().__init__()
        width, heads, mix_masks = config.width, config.heads, config.routing == "mix-masks"
        self.attend = (
            Attention(width, heads)
            if spans is None
            else RoutedAttention(width, heads, spans, config.dropout, mix_masks)
        )
        self.ff = mlp(config, config.ff_width)
        self.attend_norm, self.ff_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, y: Tensor, y_mask: Tensor) -> Tensor:
        x = self.attend_norm(x + self.attend(x, y, y_mask))
        return self.ff_norm(x + self.ff(x))


class EncoderLayer(Block):
    """A language layer (equation 5) or, with spans, a vision layer (equation 12)."""

    def __init__(self, config: VlCmfNetConfig, spans: Tensor | None = None) -> None:
        super().__init__()
        self.unit = Unit(config, spans)
        self.dropout = Dropout(config.dropout)
        self.mlp = mlp(config, config.mlp_width)
        self.unit_norm, self.mlp_norm = nn.LayerNorm(config.width), nn.LayerNorm(config.width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.unit_norm(x + self.dropout(self.unit(x, x, mask)))
        return self.mlp_norm(x + self.mlp(x))


class FusionBranch(Block):
    """One modality takes in the other through a gate: equation 16 or, with spans, 17."""

    def __init__(self, config: VlCmfNetConfig, gate: float, spans: Tensor | None = None) -> None:
        super().__init__()
        self.gate = nn.Parameter(torch.tensor(gate)) if config.gates else 1.0
        self.guided = Unit(config)
        self.unit = Unit(config, spans)
        self.mlp = mlp(config, config.mlp_width)

    def forward(self, x: Tensor, x_mask: Tensor, y: Tensor, y_mask: Tensor) -> Tensor:
        x = x + self.gate * self.guided(x, y, y_mask)
        x = x + self.unit(x, x, x_mask)
        return x + self.mlp(x)


class Aggregation(Block):
    """Equation 18: cells and words attend to one another as one sequence."""

    def __init__(self, config: VlCmfNetConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.width)
        self.attend = Attention(config.width, config.heads)
        self.vision_ffn = nn.Sequential(nn.LayerNorm(config.width), mlp(config, config.ff_width))
        self.text_ffn = nn.Sequential(nn.LayerNorm(config.width), mlp(config, config.ff_width))

    def forward(
        self, t: Tensor, t_mask: Tensor, v: Tensor, v_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        joint = torch.cat([v, t], 1)  # (B, R + T, D)
        normed = self.norm(joint)
        joint = joint + self.attend(normed, normed, torch.cat([v_mask, t_mask], 1))
        v, t = joint.split([v.shape[1], t.shape[1]], 1)
        return t + self.text_ffn(t), v + self.vision_ffn(v)


class FusionLayer(nn.Module):
    def __init__(self, config: VlCmfNetConfig, spans: Tensor, aggregates: bool) -> None:
        super().__init__()
        self.text = FusionBranch(config, gate=0.0)  # α
        self.vision = FusionBranch(config, gate=1.0, spans=spans)  # β
        self.aggregate = Aggregation(config) if aggregates else None

    def forward(
        self, t: Tensor, t_mask: Tensor, v: Tensor, v_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        t, v = self.text(t, t_mask, v, v_mask), self.vision(v, v_mask, t, t_mask)
        return self.aggregate(t, t_mask, v, v_mask) if self.aggregate else (t, v)


class VlCmfNet(nn.Module):
    def __init__(self, config: VlCmfNetConfig, sizes: Sizes) -> None:
        super().__init__()
        spans = span_masks(sizes.grid_side, config.windows)
        self.question = QuestionEncoder(sizes, config.width, nn.GRU)
        self.project = nn.Linear(sizes.feature_width, config.width)
        self.language = nn.ModuleList(EncoderLayer(config) for _ in range(config.language_layers))
        self.vision = nn.ModuleList(
            EncoderLayer(config, spans if config.dsa else None) for _ in range(config.vision_layers)
        )
        self.fusion = nn.ModuleList(
            FusionLayer(config, spans, aggregates=remaining <= config.aggregation_layers)
            for remaining in range(config.fusion_layers, 0, -1)
        )
        self.head = AnswerHead(config.width, sizes.answers, config.dropout)
        if config.share_across_layers:  # the sentence under equation 8, taken at its word
            first, *others = (part for part in self.modules() if isinstance(part, RoutedAttention))
            for routed in others:
                routed.project = first.project

    def forward(self, words: Tensor, images: Images) -> Tensor:
        t, t_mask = self.question(words)
        v, v_mask = self.project(images.features), images.mask
        for layer in self.language:
            t = layer(t, t_mask)
        for layer in self.vision:
            v = layer(v, v_mask)
        for layer in self.fusion:
            t, v = layer(t, t_mask, v, v_mask)
        return self.head(t, t_mask, v, v_mask)  # (B, A)


MODEL = VlCmfNet
