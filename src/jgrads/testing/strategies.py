"""Hypothesis strategies for the inputs on which gradients go wrong. Needs `jgrads[strategies]`."""

from jgrads._src.arguments.public import claim as _claim
from jgrads._src.testing.strategies import (
    Segments,
    arrays,
    broadcastable_shapes,
    segment_ids,
    shapes,
    windows,
)
from jgrads._src.testing.windows import Window

__all__ = [
    "Segments",
    "Window",
    "arrays",
    "broadcastable_shapes",
    "segment_ids",
    "shapes",
    "windows",
]
_claim(__name__)
