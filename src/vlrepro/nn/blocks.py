"""The small parts of the VQA models."""

import torch
from torch import Tensor, nn

from vlrepro.nn.inputs import PADDING, Sizes
from vlrepro.nn.speed import Block, Dropout


def feed_forward(
    width: int, hidden: int, out: int, activation: type[nn.Module], dropout: float
) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, hidden), activation(), Dropout(dropout), nn.Linear(hidden, out)
    )


def in_float32(recurrence: nn.Module, x: Tensor) -> Tensor:
    """CUDA's autocast would run a recurrence in float16, which needs loss scaling."""
    with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False):
        return recurrence(x.float())[0]


class QuestionEncoder(nn.Module):
    """Word vectors through a recurrent layer. Padding comes last, so it alters no word's state."""

    def __init__(self, sizes: Sizes, width: int, kind: type[nn.GRU | nn.LSTM]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(sizes.words, sizes.word_width, padding_idx=PADDING)
        self.recurrence = kind(sizes.word_width, width, batch_first=True)

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor]:
        states = in_float32(self.recurrence, self.embedding(words))
        return states, words != PADDING  # (B, T, D), (B, T)


class AttentionPool(nn.Module):
    """MCAN's attentional reduction: a learned weighted mean over positions, then a linear map."""

    def __init__(self, width: int, out: int, dropout: float) -> None:
        super().__init__()
        self.score = feed_forward(width, width, 1, nn.ReLU, dropout)
        self.merge = nn.Linear(width, out)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        weights = self.score(x).masked_fill(~mask[..., None], -torch.inf).softmax(1)  # (B, N, 1)
        return self.merge((weights * x).sum(1))  # (B, out)


class AnswerHead(Block):
    """MCAN's classifier: pool each modality, add the two, and score every answer."""

    def __init__(self, width: int, answers: int, dropout: float) -> None:
        super().__init__()
        self.pool_text = AttentionPool(width, 2 * width, dropout)
        self.pool_image = AttentionPool(width, 2 * width, dropout)
        self.norm = nn.LayerNorm(2 * width)
        self.classify = nn.Linear(2 * width, answers)

    def forward(self, t: Tensor, t_mask: Tensor, v: Tensor, v_mask: Tensor) -> Tensor:
        joint = self.pool_text(t, t_mask) + self.pool_image(v, v_mask)  # (B, 2D)
        return self.classify(self.norm(joint))  # (B, A)
