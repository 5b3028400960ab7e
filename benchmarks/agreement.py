"""Checks that two libraries agree on a whole model's gradient, with no room for kinks.

At its usual weights, rounding takes a few of a model's millions of activations across the kink of a
ReLU, and two right gradients then differ by a few percent. A wrong rule could hide in that room. So
they are compared at weights that keep each activation far from a kink.
"""

import sys
from typing import Any

import jax
import numpy as np

MODEL_TOLERANCE = 1e-4


def off_the_kinks(name: str, value: Any) -> Any:
    """A weight that makes a norm give 3 ± 0.25 in even channels, and −3 ± 0.25 in odd ones."""
    if name.endswith(("scale", "gamma")):
        return np.full_like(value, 0.25)
    if name.endswith(("offset", "beta")):
        return np.resize(np.array([3, -3], value.dtype), value.shape)
    return value


def require_agreement(what: str, got: Any, expected: Any, tolerance: float) -> float:
    """The relative error of the arrays in `got`. The benchmark stops if that is too large."""
    a, b = (np.concatenate([np.ravel(x) for x in jax.tree.leaves(v)]) for v in (got, expected))
    error = np.linalg.norm(a.astype(float) - b) / np.linalg.norm(b.astype(float))
    if not error <= tolerance:
        sys.exit(f"{what} differs by {error:.1e}")
    return float(error)
