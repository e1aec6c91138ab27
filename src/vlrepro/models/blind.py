"""The question-only baseline: what can be guessed without looking at the image."""

from torch import Tensor, nn

from vlrepro.config.models import BlindConfig
from vlrepro.nn.blocks import AttentionPool, QuestionEncoder
from vlrepro.nn.inputs import Sizes


class Blind(nn.Module):
    def __init__(self, config: BlindConfig, sizes: Sizes) -> None:
        super().__init__()
        self.question = QuestionEncoder(sizes, config.width, nn.GRU)
        self.pool = AttentionPool(config.width, 2 * config.width, config.dropout)
        self.norm = nn.LayerNorm(2 * config.width)
        self.classify = nn.Linear(2 * config.width, sizes.answers)

    def forward(self, words: Tensor, images: None = None) -> Tensor:
        t, t_mask = self.question(words)  # (B, T, D)
        return self.classify(self.norm(self.pool(t, t_mask)))  # (B, A)


MODEL = Blind
