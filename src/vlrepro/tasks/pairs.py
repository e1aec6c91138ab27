"""What ViLBERT's tasks share: rows that each hold word pieces and name an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from vlrepro.features.bank import FeatureBank
from vlrepro.text.wordpiece import encode
from vlrepro.training.checkpoint import Card


class Pairs:
    """One split, encoded once so that a batch is a few gathers."""

    def __init__(
        self,
        table: pd.DataFrame,
        texts: Sequence[str] | Sequence[tuple[str, str]],
        card: Card,
        bank: FeatureBank,
    ) -> None:
        card.check_features(bank.store)
        self.table, self.bank, self.home = table, bank, bank.home
        self.tokens = self.held(encode(texts, card.words, card.model.max_words))
        self.images = self.held(bank.store.locate(table.image_id))

    def __len__(self) -> int:
        return len(self.table)

    def held(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self.home)


class Captioned(Pairs):
    """A row per caption."""

    def __init__(self, table: pd.DataFrame, card: Card, bank: FeatureBank) -> None:
        table = table.sort_values("image_id", kind="stable", ignore_index=True)
        super().__init__(table, table.caption.tolist(), card, bank)
        self.gallery, self.firsts, self.owners, self.counts = np.unique(
            table.image_id, return_index=True, return_inverse=True, return_counts=True
        )

    def strangers(self, random: np.random.Generator) -> Tensor:
        """For each row, a random row of another image: one of its own would be no negative."""
        images = len(self.gallery)
        others = (self.owners + random.integers(1, images, len(self))) % images
        return self.held(self.firsts[others] + random.integers(self.counts[others]))
