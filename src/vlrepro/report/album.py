"""The files that examples are drawn from: the photographs, and what each model read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from vlrepro.config.runs import Run
from vlrepro.datasets.images import Photographs, decode


class Album:
    def __init__(self, exhibits: Mapping[str, Any]) -> None:
        """Its keys are those of `Plan.report`."""
        self.exhibits = exhibits
        self.opened: dict[tuple[Path, ...], Photographs] = {}

    def read_by(self, run: Run, what: str) -> Any:
        return self.exhibits[f"{what} of {run.experiment}"]

    def image(self, run: Run, image_id: int) -> Image.Image:
        listed, archives = (self.exhibits[f"{k} of {run.dataset}"] for k in ("images", "archives"))
        if (key := tuple(archives)) not in self.opened:
            self.opened[key] = Photographs(archives)
        found = pd.read_parquet(listed, columns=["member"], filters=[("image_id", "=", image_id)])
        return decode(self.opened[key].read(found.member.iloc[0]))
