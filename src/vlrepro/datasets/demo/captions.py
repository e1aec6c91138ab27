"""Captions of a scene, in plain words. Like people's, they agree on much but not on all."""

from random import Random

from vlrepro.datasets.demo.scenes import Thing

CAPTIONS = 5
NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}


def describe(scene: list[Thing], random: Random) -> list[str]:
    top, *_, bottom = sorted(scene, key=lambda thing: (thing.row, thing.column))
    left, *_, right = sorted(scene, key=lambda thing: (thing.column, thing.row))
    down = "above" if top.row < bottom.row else "beside"
    across = "left of" if left.column < right.column else "over"
    number = NUMBERS[len(scene)]
    choices = [
        f"{_named(top)} {down} {_named(bottom)}",
        f"{_named(left)} {across} {_named(right)}",
        f"{number} shapes with {_named(top)} {down} {_named(bottom)}",
        f"there is {_named(top)} and {_named(bottom)}",
        f"a picture of {number} shapes with {_named(random.choice(scene))}",
        " and ".join(map(_named, random.sample(scene, 2))),
    ]
    return random.sample(choices, CAPTIONS)


def _named(thing: Thing) -> str:
    return f"a {thing.colour} {thing.shape}"
