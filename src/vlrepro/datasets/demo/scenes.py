"""Scenes of a few coloured shapes, each in its own cell of a 4×4 board."""

import io
from random import Random
from typing import NamedTuple

from PIL import Image, ImageDraw

CELLS = 4
CELL_PIXELS = 16
SIDE = CELLS * CELL_PIXELS
THING_PIXELS = 13
BACKGROUND = (24, 24, 24)
SHAPES = ("circle", "square", "triangle")
COLOURS = {
    "red": (230, 40, 40),
    "green": (40, 200, 60),
    "blue": (60, 90, 250),
    "yellow": (240, 225, 50),
    "purple": (190, 60, 220),
    "white": (240, 240, 240),
}


class Thing(NamedTuple):
    colour: str
    shape: str
    row: int
    column: int
    x: int  # of the top left corner, in pixels
    y: int


Scenes = dict[int, list[Thing]]  # by image id


def make_scene(random: Random) -> list[Thing]:
    things = []
    for cell in random.sample(range(CELLS**2), random.randint(2, 5)):
        row, column = divmod(cell, CELLS)
        x, y = (
            place * CELL_PIXELS + random.randint(0, CELL_PIXELS - THING_PIXELS)
            for place in (column, row)
        )
        things.append(Thing(random.choice(list(COLOURS)), random.choice(SHAPES), row, column, x, y))
    return things


def draw(scene: list[Thing]) -> bytes:
    image = Image.new("RGB", (SIDE, SIDE), BACKGROUND)
    pen = ImageDraw.Draw(image)
    for thing in scene:
        left, top, fill = thing.x, thing.y, COLOURS[thing.colour]
        right, bottom = left + THING_PIXELS - 1, top + THING_PIXELS - 1
        match thing.shape:
            case "circle":
                pen.ellipse((left, top, right, bottom), fill)
            case "square":
                pen.rectangle((left, top, right, bottom), fill)
            case "triangle":
                pen.polygon([(left, bottom), ((left + right) // 2, top), (right, bottom)], fill)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()
