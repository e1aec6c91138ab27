"""A job: one call of one function, which fills one folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple


class Output(NamedTuple):
    job: str
    file: str = ""  # the job's whole folder, if empty

    def __truediv__(self, file: str) -> "Output":
        return self._replace(file=file)


Input = Output | Path  # a path is a folder of the user's


@dataclass(frozen=True)
class Job:
    """Runs as `function(folder, **inputs, **settings, **context)`, with inputs as paths."""

    id: str  # starts with the name of its stage
    function: str  # module:name
    inputs: dict[str, Input | list[Input]] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)  # cannot alter the result
    also_uses: tuple[str, ...] = ()  # modules and templates that no import statement names
    after: tuple[str, ...] = ()  # jobs to wait for, though their output is not read
    learns_from: Sequence[Output] = ()  # tables, for the leakage check
    scored_on: Sequence[Output] = ()
    kind: Literal["prepare", "extract", "train"] = "prepare"

    @property
    def stage(self) -> str:
        return self.id.partition("/")[0]

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]

    def each_input(self) -> Iterator[tuple[str, Input]]:
        for name, given in self.inputs.items():
            if isinstance(given, list):
                yield from ((f"{name}.{number}", one) for number, one in enumerate(given))
            else:
                yield name, given

    @property
    def upstream(self) -> list[str]:
        jobs = (given.job for _, given in self.each_input() if isinstance(given, Output))
        return list(dict.fromkeys(jobs))
