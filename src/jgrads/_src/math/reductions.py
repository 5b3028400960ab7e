"""Reductions and scans. An `axis` of None reduces every axis."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads import raw_ops
from jgrads._src import checks, dtypes, shapes
from jgrads._src.checks import Ints, op
from jgrads._src.dtypes import ANY, BOOL, NUMBER, REAL, DTypes, Tensor, operands
from jgrads._src.naming import renaming

Array = jax.Array
Axes = tuple[int, ...]


def reduced_axes(argument: str, axis: Ints | None, rank: int) -> Axes:
    return tuple(range(rank)) if axis is None else shapes.axes(argument, axis, rank)


def reduce(
    core: Callable[[Array, Axes], Array],
    allowed: DTypes,
    input_tensor: Tensor,
    axis: Ints | None,
    keepdims: bool,
) -> Array:
    """Parses a reduction's arguments, and runs `core(x, axes)`, which drops those axes."""
    (x,) = operands(allowed, input_tensor=input_tensor)
    axes = reduced_axes("axis", axis, x.ndim)
    y = core(x, axes)
    return lax.expand_dims(y, axes) if checks.flag("keepdims", keepdims) else y


@op
def reduce_sum(
    input_tensor: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str | None = None
) -> Array:
    """The sum over `axis`, in the input's dtype. Half precision accumulates in float32.

    >>> from jgrads import math
    >>> math.reduce_sum([[1, 2], [3, 4]], axis=1).tolist()
    [3, 7]
    """
    return reduce(raw_ops.Sum, NUMBER, input_tensor, axis, keepdims)


@op
def reduce_mean(
    input_tensor: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str | None = None
) -> Array:
    """The mean over `axis`. An integer mean rounds toward zero.

    >>> from jgrads import math
    >>> math.reduce_mean([1.0, 2.0]).item(), math.reduce_mean([1, 2]).item()
    (1.5, 1)
    """
    return reduce(raw_ops.Mean, NUMBER, input_tensor, axis, keepdims)


@op
def reduce_prod(
    input_tensor: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str | None = None
) -> Array:
    """The product over `axis`. Derivatives are exact with any number of zeros."""
    return reduce(raw_ops.Prod, NUMBER, input_tensor, axis, keepdims)


@op
def reduce_max(
    input_tensor: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str | None = None
) -> Array:
    """The maximum over `axis`. Ties share the gradient evenly, and NaN propagates.

    >>> import jax, jax.numpy as jnp
    >>> from jgrads import math
    >>> jax.grad(math.reduce_max)(jnp.array([3.0, 1.0, 3.0])).tolist()
    [0.5, 0.0, 0.5]
    """
    return reduce(raw_ops.Max, REAL, input_tensor, axis, keepdims)


@op
def reduce_min(
    input_tensor: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str | None = None
) -> Array:
    """The minimum over `axis`. Ties share the gradient evenly, and NaN propagates."""
    return reduce(raw_ops.Min, REAL, input_tensor, axis, keepdims)


@op
def reduce_euclidean_norm(
    input_tensor: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str | None = None
) -> Array:
    """√Σ |x|² over `axis`, with no overflow in the squares. The gradient at the origin is 0."""
    return reduce(raw_ops.EuclideanNorm, NUMBER, input_tensor, axis, keepdims)


@op
def reduce_all(
    input_tensor: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str | None = None
) -> Array:
    """Whether every element along `axis` is True."""
    return reduce(lambda x, axes: x.all(axes), BOOL, input_tensor, axis, keepdims)


@op
def reduce_any(
    input_tensor: Tensor, axis: Ints | None = None, keepdims: bool = False, name: str | None = None
) -> Array:
    """Whether some element along `axis` is True."""
    return reduce(lambda x, axes: x.any(axes), BOOL, input_tensor, axis, keepdims)


def _nonzero(x: Array, axes: Any = None) -> Array:
    return x.astype(bool).sum(axes, int)


@op
@renaming(input_tensor="input")
def count_nonzero(
    input: Tensor,
    axis: Ints | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = np.int64,
    name: str | None = None,
) -> Array:
    """How many elements along `axis` are not 0, as `dtype`. NaN counts."""
    counts = reduce(_nonzero, ANY, input, axis, False if keepdims is None else keepdims)
    return counts.astype(dtypes.attribute("dtype", dtype, ANY))


@op
def zero_fraction(value: Tensor, name: str | None = None) -> Array:
    """The share of the elements that are 0, as a float32. It is NaN if there are none."""
    (x,) = operands(ANY, value=value)
    return raw_ops.RealDiv((x.size - _nonzero(x)).astype(np.float32), float(x.size))


@op
def cumsum(
    x: Tensor,
    axis: Ints = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Array:
    """Running sums along `axis`: [a, a + b, a + b + c], or [0, a, a + b] if `exclusive`."""
    return raw_ops.Cumsum(x, axis, exclusive, reverse)


@op
def cumprod(
    x: Tensor,
    axis: Ints = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Array:
    """Running products along `axis`. Derivatives are exact with any number of zeros."""
    return raw_ops.Cumprod(x, axis, exclusive, reverse)


@op
def cumulative_logsumexp(
    x: Tensor,
    axis: Ints = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Array:
    """log(cumsum(exp(x))), accurate for inputs of any size. An input of −inf gets no gradient."""
    return raw_ops.CumulativeLogsumexp(x, axis, exclusive, reverse)
