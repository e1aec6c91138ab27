"""The images that figures show."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from PIL import Image

from vlrepro.datasets.images import Photographs, decode


class Album:
    def __init__(self, lists: Sequence[Path], archives: Sequence[Path]) -> None:
        self.members: dict[int, str] = {}
        for images in map(pd.read_parquet, lists):
            self.members.update(zip(images.image_id, images.member, strict=True))
        self.photographs = Photographs(archives)

    def image(self, image_id: int) -> Image.Image:
        return decode(self.photographs.read(self.members[image_id]))
