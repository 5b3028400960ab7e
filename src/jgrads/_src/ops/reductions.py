"""Reductions over static axes."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src import checks, shapes
from jgrads._src.checks import Ints, op
from jgrads._src.dtypes import INTEGER, NUMBER, DTypes, Tensor, operands, widen
from jgrads._src.kernels.integer_mean import integer_mean
from jgrads._src.op import transparent

Axes = tuple[int, ...]


def reduce(
    core: Callable[..., jax.Array], dtypes: DTypes, input: Tensor, axis: Ints, keep_dims: bool
) -> jax.Array:
    """Parses a reduction's arguments, and runs `core(x, axes=...)`, which drops those axes."""
    (x,) = operands(dtypes, input=input)
    axes = shapes.axes("axis", axis, x.ndim)
    y = core(x, axes=axes)
    return lax.expand_dims(y, axes) if checks.flag("keep_dims", keep_dims) else y


@op
def Sum(input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None) -> jax.Array:
    """The sum over `axis`, in the input's dtype. Half precision accumulates in float32.

    An empty `axis` sums nothing, and returns the input.
    """
    return reduce(_sum, NUMBER, input, axis, keep_dims)


@transparent
def _sum(x: jax.Array, *, axes: Axes) -> jax.Array:
    return widen(x).sum(axes, promote_integers=False).astype(x.dtype)


@_sum.gradient
def _sum_gradient(g: jax.Array, _y: Any, _x: Any, *, axes: Axes) -> tuple[jax.Array]:
    return (jnp.broadcast_to(lax.expand_dims(widen(g), axes), _x.shape),)


@op
def Mean(input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None) -> jax.Array:
    """The mean over `axis`. An integer mean rounds toward zero, and does not overflow.

    The mean of no elements is NaN, or 0 for integers.
    """
    return reduce(_mean, NUMBER, input, axis, keep_dims)


@transparent
def _mean(x: jax.Array, *, axes: Axes) -> jax.Array:
    if INTEGER.allows(x.dtype):
        return integer_mean(x, axes)
    return (widen(x).sum(axes) / math.prod(x.shape[a] for a in axes)).astype(x.dtype)


@_mean.gradient
def _mean_gradient(g: jax.Array, _y: Any, _x: Any, *, axes: Axes) -> tuple[jax.Array]:
    count = max(math.prod(_x.shape[a] for a in axes), 1)
    return _sum_gradient(widen(g) / count, _y, _x, axes=axes)
