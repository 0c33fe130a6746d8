"""The block path: a compiled loop learns the ordinary rows of a block, and Python all others.

    rows -> Block -> Loop <-> a learner's ShortCut
                      |
                  handed over, one row at a time

The loop holds no rule. It compares rows with the bounds that the rule has set, and stops at the
first that is outside. It does the models' arithmetic in their order, so it does not matter to any
result which rows it took. Nothing here imports numba until a `Loop` runs.
"""

from online_curriculum._fast._block import BLOCK_ROWS, Block
from online_curriculum._fast._choice import (
    FEWEST_ROWS,
    WORTH_ROWS,
    obstacle,
    pays,
)
from online_curriculum._fast._details import Details
from online_curriculum._fast._loop import Loop

__all__ = [
    "BLOCK_ROWS",
    "FEWEST_ROWS",
    "WORTH_ROWS",
    "Block",
    "Details",
    "Loop",
    "obstacle",
    "pays",
]
