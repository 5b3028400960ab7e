"""Reductions: over static axes."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, errors, shapes
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import (
    BOOL,
    INTEGER,
    NUMBER,
    REAL,
    DTypes,
    Tensor,
    attribute,
    operands,
    widen,
)
from jgrads._src.arguments.registry import op
from jgrads._src.arguments.shapes import Axes
from jgrads._src.autodiff.chain import times
from jgrads._src.autodiff.once import comparing
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels import norm, product, select
from jgrads._src.kernels.integer_mean import integer_mean
from jgrads._src.kernels.sweep import Sweep
from jgrads._src.ops import product_derivatives

_ORDERED = DTypes("an integer, floating-point or bool dtype", REAL.kinds + BOOL.kinds)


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

    Gradient: g, broadcast over `axis`.
    """
    return reduce(_sum, NUMBER, input, axis, keep_dims)


@differentiable
def _sum(x: jax.Array, *, axes: Axes) -> jax.Array:
    return widen(x).sum(axes, promote_integers=False).astype(x.dtype)


@_sum.gradient
def _sum_gradient(g: jax.Array, _y: Unsaved, x: Unsaved, *, axes: Axes) -> tuple[jax.Array]:
    return (jnp.broadcast_to(lax.expand_dims(widen(g), axes), x.shape),)


@op
def Mean(input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None) -> jax.Array:
    """The mean over `axis`. An integer mean rounds toward zero, and does not overflow.

    The mean of no elements is NaN, or 0 for integers.

    Gradient: g / n, broadcast over `axis`, for a mean of n elements.
    """
    return reduce(_mean, NUMBER, input, axis, keep_dims)


@differentiable
def _mean(x: jax.Array, *, axes: Axes) -> jax.Array:
    if INTEGER.allows(x.dtype):
        return integer_mean(x, axes)
    return (widen(x).sum(axes) / math.prod(x.shape[a] for a in axes)).astype(x.dtype)


@_mean.gradient
def _mean_gradient(g: jax.Array, y: Unsaved, x: Unsaved, *, axes: Axes) -> tuple[jax.Array]:
    count = max(math.prod(x.shape[a] for a in axes), 1)
    return _sum_gradient(widen(g) / count, y, x, axes=axes)


@op
def Max(input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None) -> jax.Array:
    """The maximum over `axis`. NaN propagates.

    The maximum of no elements is −inf, or the least integer.

    Gradient: g goes to the maximum.

    Ties: They share the gradient evenly.
    """
    return reduce(comparing(_max), REAL, input, axis, keep_dims)


@op
def Min(input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None) -> jax.Array:
    """The minimum over `axis`. NaN propagates.

    The minimum of no elements is +inf, or the greatest integer.

    Gradient: g goes to the minimum.

    Ties: They share the gradient evenly.
    """
    return reduce(comparing(_min), REAL, input, axis, keep_dims)


_max = differentiable(select.maximum)
_min = differentiable(select.minimum)


@_max.gradient
@_min.gradient
def _extreme_gradient(g: jax.Array, y: jax.Array, x: jax.Array, *, axes: Axes) -> tuple[jax.Array]:
    return (split_among_ties(lax.expand_dims(g, axes), lax.expand_dims(y, axes), x, axes),)


def split_among_ties(g: jax.Array, y: jax.Array, x: jax.Array, axes: Axes) -> jax.Array:
    """Shares `g` among the elements of `x` that equal `y`. Both keep `axes`, with size 1.

    Where `y` is NaN, so is the gradient of every element, unless `g` is zero.
    """
    tied = x == y
    count = jnp.maximum(tied.sum(axes, keepdims=True), 1).astype(widen(y).dtype)
    share = times(g, jnp.where(jnp.isnan(y), np.nan, 1 / count))
    return jnp.where(tied | jnp.isnan(y), share, 0)


@op
def Prod(input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None) -> jax.Array:
    """The product over `axis`. That of no elements is 1.

    A value, or a first or second derivative, overflows or underflows only if it is itself out of
    range.

    Gradient: g times the product of the other elements, exact with any number of zeros.
    """
    return reduce(_prod, NUMBER, input, axis, keep_dims)


def _prod(x: jax.Array, *, axes: Axes) -> jax.Array:
    if INTEGER.allows(x.dtype) or x.size == 0:
        return x.prod(axes, promote_integers=False)
    kept = x.ndim - len(axes)
    moved = jnp.moveaxis(widen(x), axes, range(kept, x.ndim))
    return _row_products(moved.reshape(*moved.shape[:kept], -1))[..., 0].astype(x.dtype)


_row_products = differentiable(product.prod)


@_row_products.gradient
def _prod_gradient(g: jax.Array, _y: Unsaved, x: jax.Array) -> tuple[jax.Array]:
    sweep = Sweep(x.ndim - 1)
    return (product_derivatives.gradient(x, g, kernel=product.prod_gradient, sweep=sweep),)


@op
def EuclideanNorm(
    input: Tensor, axis: Ints, keep_dims: bool = False, name: str | None = None
) -> jax.Array:
    """√Σ |input|² over `axis`, in the input's dtype. The squares never overflow or underflow.

    An integer norm rounds down.

    Gradient: g·conj(input) / norm.

    Kinks: At the origin, derivatives of every order are 0.
    """
    return reduce(_euclidean_norm, NUMBER, input, axis, keep_dims)


def _euclidean_norm(x: jax.Array, *, axes: Axes) -> jax.Array:
    if jnp.iscomplexobj(x):
        return _norm(jnp.stack([x.real, x.imag], -1), axes=(*axes, x.ndim)).astype(x.dtype)
    return _norm(widen(x), axes=axes).astype(x.dtype)


@differentiable
def _norm(x: jax.Array, *, axes: Axes) -> jax.Array:
    kernel = norm.integer_norm if INTEGER.allows(x.dtype) else norm.norm
    return kernel(x, axes).squeeze(axes)


@_norm.gradient
def _norm_gradient(g: jax.Array, _y: Unsaved, x: jax.Array, *, axes: Axes) -> tuple[jax.Array]:
    return (times(lax.expand_dims(g, axes), _direction(x, axes=axes)),)


@differentiable
def _direction(x: jax.Array, *, axes: Axes) -> jax.Array:
    return norm.direction(x, axes)


@_direction.gradient
def _direction_gradient(
    g: jax.Array, u: jax.Array, x: jax.Array, *, axes: Axes
) -> tuple[jax.Array]:
    """The part of `g` across `u`, over the norm.

    The part along `u` is taken out twice. Where one element dominates, the second time recovers
    the small terms that the first one lost.
    """
    size = lax.expand_dims(_norm(x, axes=axes), axes)
    flat = (size == 0) | ~jnp.isfinite(size)
    u = jnp.where(flat, 0, u)
    for _ in range(2):
        g = g - u * (u * g).sum(axes, keepdims=True)
    return (jnp.where(flat, 0, g / jnp.where(flat, 1, size)),)


def index_dtype(argument: str, value: DTypeLike, size: int) -> np.dtype:
    """A dtype attribute that must hold every index into an axis of `size`."""
    dtype = attribute(argument, value, INTEGER)
    if not checks.is_symbolic(size) and size - 1 > jnp.iinfo(dtype).max:
        raise errors.value_error(argument, f"hold indices up to {size - 1}", dtype)
    return dtype


def _locate(
    search: Callable[..., jax.Array], input: Tensor, dimension: Ints, output_type: DTypeLike
) -> jax.Array:
    (x,) = operands(_ORDERED, input=input)
    (axis,) = shapes.axes("dimension", checks.integer("dimension", dimension), x.ndim)
    if x.shape[axis] == 0:
        raise errors.value_error("input", f"have elements along axis {axis}", f"shape {x.shape}")
    dtype = index_dtype("output_type", output_type, x.shape[axis])
    return search(lax.stop_gradient(x), axis).astype(dtype)


@op
def ArgMax(
    input: Tensor, dimension: Ints, output_type: DTypeLike = np.int64, name: str | None = None
) -> jax.Array:
    """The index of the maximum along `dimension`, or of the first NaN if there is one.

    Gradient: None.

    Ties: The first wins.
    """
    return _locate(jnp.argmax, input, dimension, output_type)


@op
def ArgMin(
    input: Tensor, dimension: Ints, output_type: DTypeLike = np.int64, name: str | None = None
) -> jax.Array:
    """The index of the minimum along `dimension`, or of the first NaN if there is one.

    Gradient: None.

    Ties: The first wins.
    """
    return _locate(jnp.argmin, input, dimension, output_type)
