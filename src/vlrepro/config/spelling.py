"""Values that can mean only one thing, though YAML reads them as other text: "2", Adam, yes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from vlrepro.config.params import Params

TRUTHS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


def known_keys() -> set[str]:
    return set(_kinds())


def respelt(node: Any, key: object = None, done: set[int] | None = None) -> Any:
    """In place. `scale` stays, for DVC reads that too; so do the settings of a user's model."""
    done = set() if done is None else done
    if isinstance(node, list | dict) and id(node) not in done:  # aliases may repeat it, or loop
        done.add(id(node))
        if isinstance(node, list):
            node[:] = [respelt(one, key, done) for one in node]
        elif "file" not in node:
            node.update({name: respelt(one, name, done) for name, one in node.items()})
    kinds = _kinds().get(str(key), [])
    if not isinstance(node, str) or key == "scale" or {"type": "string"} in kinds:
        return node
    choices = [choice for kind in kinds for choice in kind.get("enum", ())]
    if (word := node.strip().lower()) in choices:
        return word
    if word in TRUTHS and ({"type": "boolean"} in kinds or "auto" in choices):
        return TRUTHS[word]
    for name, number in (("integer", int), ("number", float)):
        if any(kind.get("type") == name for kind in kinds):
            with suppress(ValueError):
                return number(word)
    return node


@cache
def _kinds() -> dict[str, list[dict[str, Any]]]:
    """What each key may hold, in whichever section."""
    schema, found = Params.model_json_schema(), defaultdict[str, list[Any]](list)
    for part in (schema, *schema["$defs"].values()):
        for key, one in part["properties"].items():
            found[key] += _leaves(one)
    return dict(found)


def _leaves(schema: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for inner in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _leaves(inner)
    schema = schema | ({"enum": [schema["const"]]} if "const" in schema else {})
    yield {name: schema[name] for name in ("type", "enum") if name in schema}
