"""What every section of params.yaml has in common."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

ScaleName = Literal["demo", "sample", "paper"]
SCALES: tuple[ScaleName, ...] = get_args(ScaleName)
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
# A name becomes a folder, a Snakemake wildcard and an MLflow tag.
Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$", max_length=64)]


class Section(BaseModel):
    """Unknown keys and near-miss types are refused, so a typo never becomes a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
