"""Blocks that models share.

Shapes are written with these letters, here and in `vlrepro.models`:

    B  examples          D  model width         H  attention heads
    T  words             F  feature width       E  width of one head
    R  regions or cells  A  answers             S  attention spans
    N  query positions   M  key positions       W  words in the vocabulary
    K  captions, beams or choices per image      C  classes of regions

A mask is boolean, and true where a position holds something.
"""
