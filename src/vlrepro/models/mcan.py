"""MCAN: Yu et al., "Deep Modular Co-Attention Networks for Visual Question Answering", CVPR 2019.

The encoder-decoder form, which is VL-CMFNet's baseline. Differences from the authors' code are
listed in docs/vl-cmfnet.md.
"""

from torch import Tensor, nn

from vlrepro.config.models import McanConfig
from vlrepro.nn.attention import Attention
from vlrepro.nn.blocks import AnswerHead, QuestionEncoder, feed_forward
from vlrepro.nn.inputs import Images, Sizes
from vlrepro.nn.speed import Block, Dropout


class Residual(nn.Module):
    """LN(x + dropout(sublayer(x, …)))."""

    def __init__(self, config: McanConfig, sublayer: nn.Module) -> None:
        super().__init__()
        self.sublayer = sublayer
        self.dropout = Dropout(config.dropout)
        self.norm = nn.LayerNorm(config.width)

    def forward(self, x: Tensor, *others: Tensor) -> Tensor:
        return self.norm(x + self.dropout(self.sublayer(x, *others)))


def attention(config: McanConfig) -> Residual:
    return Residual(config, Attention(config.width, config.heads, config.dropout))


def ffn(config: McanConfig) -> Residual:
    width = config.width
    return Residual(config, feed_forward(width, config.ff_width, width, nn.ReLU, config.dropout))


class SelfAttentionLayer(Block):
    """SA: words attend to words."""

    def __init__(self, config: McanConfig) -> None:
        super().__init__()
        self.attend = attention(config)
        self.ffn = ffn(config)

    def forward(self, t: Tensor, t_mask: Tensor) -> Tensor:
        return self.ffn(self.attend(t, t, t_mask))


class GuidedAttentionLayer(Block):
    """SGA: regions attend to regions, then to words."""

    def __init__(self, config: McanConfig) -> None:
        super().__init__()
        self.attend = attention(config)
        self.guide = attention(config)
        self.ffn = ffn(config)

    def forward(self, v: Tensor, v_mask: Tensor, t: Tensor, t_mask: Tensor) -> Tensor:
        return self.ffn(self.guide(self.attend(v, v, v_mask), t, t_mask))


class Mcan(nn.Module):
    def __init__(self, config: McanConfig, sizes: Sizes) -> None:
        super().__init__()
        self.question = QuestionEncoder(sizes, config.width, nn.LSTM)
        self.project = nn.Linear(sizes.feature_width, config.width)
        self.encoder = nn.ModuleList(SelfAttentionLayer(config) for _ in range(config.layers))
        self.decoder = nn.ModuleList(GuidedAttentionLayer(config) for _ in range(config.layers))
        self.head = AnswerHead(config.width, sizes.answers, config.dropout)

    def forward(self, words: Tensor, images: Images) -> Tensor:
        t, t_mask = self.question(words)  # (B, T, D)
        v, v_mask = self.project(images.features), images.mask  # (B, R, D)
        for layer in self.encoder:
            t = layer(t, t_mask)
        for layer in self.decoder:  # every one is guided by the last text layer
            v = layer(v, v_mask, t, t_mask)
        return self.head(t, t_mask, v, v_mask)  # (B, A)


MODEL = Mcan
