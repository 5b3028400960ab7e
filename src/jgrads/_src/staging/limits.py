"""What a program may ask for. A few bytes of a graph can claim a vast tensor or an endless loop."""

import math
from typing import Any

import jax

MOST_CONSTANT_ELEMENTS = 2**31
"""Of a tensor that is computed from constants and shapes alone."""

MOST_ELEMENTS = 2**40
"""Of any tensor. XLA would not store one that it only sums, and so would run for hours."""

MOST_STEPS = 10_000_000
"""Of a loop that constants alone decide. A list has at most as many elements."""

MOST_BOUNDED_STEPS = 100_000
"""A loop that data can end early is a `scan` up to its bound, if that is below this."""

MOST_UNROLLED_STEPS = 10_000
"""Of a loop that cannot be a `scan`, under `jit`."""


class PastLimit(ValueError):
    """No other way to run the node would help."""


def check_size(results: Any, most: int) -> None:
    for y in jax.tree.leaves(results):
        shape = getattr(y, "shape", ())
        if math.prod(n for n in shape if isinstance(n, int)) > most:
            raise PastLimit(f"its result of shape {shape} is past the limit of {most:,} elements")
