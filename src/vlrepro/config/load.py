"""Reading params.yaml, with errors that point at the line."""

import difflib
import reprlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from vlrepro.config.params import Params, Scale
from vlrepro.config.spelling import known_keys, respelt
from vlrepro.errors import InputError
from vlrepro.files import read_text

MAX_BYTES = 2**20
MAX_DEPTH = 32
PROBLEMS_SHOWN = 10

Problem = tuple[Sequence[str | int], str]


def load_params(path: Path) -> Params:
    text = read_text(path, MAX_BYTES)
    if isinstance(found := _validated(given := _parse(text, path, "safe")), list):
        found = _validated(respelt(given))  # only now, for the schema takes time to make
    if isinstance(found, list):
        tree = _parse(text, path, "rt")  # slower, but it knows line numbers
        lines = [f"{path}{_place(tree, keys)}: {message}" for keys, message in found]
        raise InputError("\n".join(lines[:PROBLEMS_SHOWN]))
    return found


def _validated(given: Any) -> Params | list[Problem]:
    try:
        return _variant_problems(params := Params.model_validate(given)) or params
    except ValidationError as error:
        return [_problem(details) for details in error.errors()]


def _parse(text: str, path: Path, kind: str) -> Any:
    yaml = YAML(typ=kind, pure=True)  # YAML 1.2, in which 1e-4 is a number, as it is for DVC
    yaml.max_depth = MAX_DEPTH
    try:
        return yaml.load(text)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = str(getattr(error, "problem", None) or error)[:200]
        raise InputError(f"{path}{line}: {problem}. Correct the YAML there.") from None


def _variant_problems(params: Params) -> list[Problem]:
    scale = params.section
    for name, variant in params.active_variants().items():
        place = (
            ["variants", name] if name in params.variants else ["datasets", str(variant.dataset)]
        )
        try:
            scale = scale.with_variant(name, variant)
        except ValidationError as error:
            return [_problem(details, *place) for details in error.errors()]
        except ValueError as error:
            return [(place, str(error) if "variants" in place else f"{variant.base}: {error}")]
    if not params.published_features:
        scale.extracting_all()  # its errors are reported as those of the file are
    try:
        scale.only(params.only or [])
    except ValueError as error:
        return [(["only"], str(error))]
    return _dataset_problems(params, scale)


def _dataset_problems(params: Params, scale: Scale) -> list[Problem]:
    for name, one in scale.experiments.items():
        if not one.dataset:
            continue
        if not (dataset := params.datasets.get(one.dataset)):
            return [(["datasets"], f"add {one.dataset}, which the experiment {name} names")]
        if dataset.task != one.task:
            problem = f"it is for {dataset.task}, but {name} is for {one.task}; choose another"
            return [(["datasets", one.dataset], problem)]
    return []


def _problem(details: ErrorDetails, *within: str) -> Problem:
    keys = [*within, *details["loc"]]
    match details["type"]:
        case "extra_forbidden":
            close = difflib.get_close_matches(str(keys[-1]).lower(), known_keys(), n=1)
            hint = f"did you mean {close[0]}?" if close and close[0] != keys[-1] else "remove it"
            return keys, f"not a setting of this section; {hint}"
        case "missing":
            return keys, f"add the setting `{keys[-1]}`"
        case "union_tag_invalid":
            context = details["ctx"]
            key, given = context["discriminator"].strip("'"), reprlib.repr(context["tag"])
            return [*keys, key], f"must be one of {context['expected_tags']}, not {given}"
        case "union_tag_not_found":
            return keys, f"add the setting {details['ctx']['discriminator']}"
        case "value_error":
            return keys, str(details["ctx"]["error"])
        case "model_type":
            return keys, f"must hold `key: value` settings, not {reprlib.repr(details['input'])}"
        case _:
            return keys, f"{details['msg']}, not {reprlib.repr(details['input'])}"


def _place(node: Any, keys: Sequence[str | int]) -> str:
    """The line and dotted name of the deepest of these keys that the file has."""
    line, names = None, []
    for key in keys:  # pydantic's path also holds the tags of unions, which are not keys
        if isinstance(node, CommentedMap) and key in node:
            if key in (node.lc.data or {}):  # a key merged in from an anchor has no line here
                line = node.lc.key(key)[0] + 1
            names.append(str(key))
            node = node[key]
    return f", line {line}: {'.'.join(names)}" if line else ""
