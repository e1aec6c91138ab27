"""Questions about a scene. Each kind needs the image; one that would be ambiguous is not asked."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from vlrepro.datasets.demo.scenes import COLOURS, SHAPES, Thing

# How far a thing lies in each direction.
DIRECTIONS: dict[str, Callable[[Thing], int]] = {
    "left": lambda thing: -thing.column,
    "right": lambda thing: thing.column,
    "top": lambda thing: -thing.row,
    "bottom": lambda thing: thing.row,
}
RELATIONS = {"left": "left of", "right": "right of", "top": "above", "bottom": "below"}


class Asked(NamedTuple):
    question: str
    answer: str
    question_type: str
    answer_type: str


def _only(scene: list[Thing], attribute: str) -> list[Thing]:
    """The things that this attribute alone picks out."""
    values = [getattr(thing, attribute) for thing in scene]
    return [thing for thing, value in zip(scene, values, strict=True) if values.count(value) == 1]


def colour(scene: list[Thing], random: Random) -> Asked | None:
    if not (things := _only(scene, "shape")):
        return None
    thing = random.choice(things)
    return Asked(f"What color is the {thing.shape}?", thing.colour, "what color is the", "other")


def shape(scene: list[Thing], random: Random) -> Asked | None:
    if not (things := _only(scene, "colour")):
        return None
    thing = random.choice(things)
    return Asked(f"What shape is the {thing.colour} object?", thing.shape, "what shape", "other")


def count(scene: list[Thing], random: Random) -> Asked:
    if random.random() < 0.5:
        wanted = random.choice(SHAPES)
        noun = f"{wanted}s"
    else:
        wanted = random.choice(list(COLOURS))
        noun = f"{wanted} objects"
    number = sum(wanted in (thing.shape, thing.colour) for thing in scene)
    return Asked(f"How many {noun} are there?", str(number), "how many", "number")


def presence(scene: list[Thing], random: Random) -> Asked:
    present = sorted({(thing.colour, thing.shape) for thing in scene})
    absent = [(tint, form) for tint in COLOURS for form in SHAPES if (tint, form) not in present]
    answer, choices = random.choice([("yes", present), ("no", absent)])
    tint, form = random.choice(choices)
    return Asked(f"Is there a {tint} {form}?", answer, "is there a", "yes/no")


def extreme(scene: list[Thing], random: Random) -> Asked | None:
    direction, reach = random.choice(list(DIRECTIONS.items()))
    *_, second, first = sorted(scene, key=reach)
    if reach(first) == reach(second):
        return None
    question = f"Which color is nearest the {direction}?"
    return Asked(question, first.colour, "which color is nearest", "other")


def relation(scene: list[Thing], random: Random) -> Asked | None:
    if len(things := _only(scene, "colour")) < 2:
        return None
    one, other = random.sample(things, 2)
    direction, reach = random.choice(list(DIRECTIONS.items()))
    if reach(one) == reach(other):
        return None
    question = f"Is the {one.colour} object {RELATIONS[direction]} the {other.colour} object?"
    return Asked(question, "yes" if reach(one) > reach(other) else "no", "is the", "yes/no")


def ask(scene: list[Thing], random: Random) -> list[Asked]:
    kinds = (colour, shape, count, presence, extreme, relation)
    return [asked for kind in kinds if (asked := kind(scene, random))]
