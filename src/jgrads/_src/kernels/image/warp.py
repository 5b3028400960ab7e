"""The positions at which boxes and projective transforms sample an image, in pixels.

All of this is plain JAX whose own derivative is right.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.kernels.image.rounding import product, quotient

Array = jax.Array


def spaced(start: Array, stop: Array, count: int, length: int) -> Array:
    """A row of `count` positions for each pair of columns `start` and `stop`, given in [0, 1]."""
    last = jnp.asarray(length - 1).astype(start.dtype)
    if count == 1:
        return product((start + stop) / 2, last)
    steps = jnp.asarray(count - 1).astype(start.dtype)
    i = lax.broadcasted_iota(start.dtype, (1, count), 1)
    p = product(start, last) + product(i, quotient(product(stop - start, last), steps))
    # Rounding can put a sample that is on the edge outside: 27 steps of 55 / 27 pass 55. This
    # weighted sum has no such error, so it decides which samples are moved back.
    weighted = product(start, steps - i) + product(stop, i)
    is_inside = (weighted >= 0) & (weighted <= steps)
    return p + lax.stop_gradient(jnp.where(is_inside, _clip(p, 0, last) - p, 0))


def project(transform: Array, size: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The row and the column that each output pixel reads, and whether they are defined."""
    rows, columns = (lax.broadcasted_iota(transform.dtype, size, axis) for axis in (0, 1))
    a, b, c, d, e, f, g, h = jnp.unstack(transform)

    def affine(per_column: Array, per_row: Array, constant: Any) -> Array:
        return product(per_column, columns) + product(per_row, rows) + constant

    depth = affine(g, h, 1)
    divisor = jnp.where(depth == 0, 1, depth)
    return quotient(affine(d, e, f), divisor), quotient(affine(a, b, c), divisor), depth != 0


def fold(p: Array, length: int, mode: str) -> Array:
    """The position within the image that stands for `p`, unless `mode` is "CONSTANT"."""
    n = jnp.asarray(length).astype(p.dtype)
    if mode == "CONSTANT":
        return _clip(p, -2, n + 1)  # anything farther out is alike, and may not fit an integer
    if mode == "REFLECT":
        r = lax.rem(p, 2 * n)
        before = jnp.where(r < -n, r + 2 * n, -r - 1)
        p = jnp.where(p < 0, before, jnp.where(r < n, r, 2 * n - r - 1))
    elif mode == "WRAP":
        # TensorFlow counts the turns in lengths of n − 1, and then moves by n for each.
        turns = jnp.trunc(quotient(abs(p), jnp.maximum(n - 1, 1)))
        p = jnp.where(p < 0, p + n * (turns + 1), jnp.where(p > n - 1, p - n * turns, p))
    return _clip(p, 0, n - 1)


def _clip(p: Array, low: Any, high: Any) -> Array:
    """`jnp.clip` would halve the slope at a bound."""
    return jnp.where(p < low, low, jnp.where(p > high, high, p))


def nearest(p: Array) -> Array:
    return lax.round(p, lax.RoundingMethod.AWAY_FROM_ZERO).astype(jnp.int32)


def neighbours(p: Array, length: int, *, inward: bool) -> tuple[tuple[Array, Array], Array]:
    """The pixel at or before `p` and the next one, and the weight of the second.

    With `inward`, the last pixel is paired with the one before it. That has no weight, but gives
    the slope there.
    """
    floor = jnp.floor(p)
    first, fraction = floor.astype(jnp.int32), p - floor
    if not inward:
        return (first, first + 1), fraction
    is_last = first >= length - 1
    second = jnp.where(is_last, jnp.maximum(first - 1, 0), first + 1)
    return (first, second), jnp.where(is_last, -fraction, fraction)
