"""Order statistics and isotonic regression."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, errors, shapes
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import (
    FLOAT,
    REAL,
    DTypes,
    Tensor,
    accumulator,
    attribute,
    operands,
)
from jgrads._src.arguments.registry import op
from jgrads._src.autodiff.once import computed_once
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.autodiff.unchecked import unchecked
from jgrads._src.kernels import isotonic, select
from jgrads._src.ops.reductions import index_dtype, split_among_ties

Array = jax.Array


class Top(NamedTuple):
    values: Array
    indices: Array


class Isotonic(NamedTuple):
    output: Array
    segments: Array


def _rows(dtypes: DTypes, input: Tensor) -> Array:
    (x,) = operands(dtypes, input=input)
    checks.min_rank("input", x, 1)
    return x


def _count(k: Ints, x: Array, axis: int) -> int:
    k = checks.integer("k", k, least=0)
    if k > x.shape[axis]:
        need = f"be at most {x.shape[axis]}, the size of axis {axis} of `input` of shape {x.shape}"
        raise errors.value_error("k", need, k)
    return k


@op
def TopK(input: Tensor, k: Ints, sorted: bool = True, name: str | None = None) -> Top:
    """`TopKV2` with int32 indices.

    Gradient: That of `TopKV2`.

    Ties: The lower index wins, and takes the whole gradient.
    """
    return TopKV2(input, k, sorted)


@op
def TopKV2(
    input: Tensor,
    k: Ints,
    sorted: bool = True,
    index_type: DTypeLike = np.int32,
    name: str | None = None,
) -> Top:
    """The `k` largest `values` along the last axis, and their `indices`.

    They come in descending order, whatever `sorted` is. NaN ranks above every number.

    Gradient: g goes to the elements that `indices` name.

    Ties: The lower index wins, and takes the whole gradient.
    """
    x = _rows(REAL, input)
    checks.flag("sorted", sorted)
    dtype = index_dtype("index_type", index_type, x.shape[-1])
    indices = select.top_indices(lax.stop_gradient(x), _count(k, x, -1))
    return Top(take_along(x, indices, axis=-1), indices.astype(dtype))


@op
def ApproxTopK(
    input: Tensor,
    k: Ints,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
    name: str | None = None,
) -> Top:
    """The `k` largest `values` along an axis, or the smallest, by `lax.approx_max_k`.

    A TPU finds about `recall_target` of them, and other platforms find all. NaN ranks with the
    best. Without `aggregate_to_topk`, there may be more than `k` results, in any order.

    Gradient: g goes to the elements that `indices` name.

    Ties: Which of several equals they name is not specified.
    """
    x = _rows(FLOAT, input)
    dimension = checks.integer("reduction_dimension", reduction_dimension)
    (axis,) = shapes.axes("reduction_dimension", dimension, x.ndim)
    k = _count(k, x, axis)
    recall = checks.number("recall_target", recall_target)
    if not 0 < recall <= 1:
        raise errors.value_error("recall_target", "lie in (0, 1]", recall)
    size = checks.integer("reduction_input_size_override", reduction_input_size_override)
    if 0 <= size < x.shape[axis]:
        need = f"be −1, or at least {x.shape[axis]}, the size of the reduced axis"
        raise errors.value_error("reduction_input_size_override", need, size)
    aggregate = checks.flag("aggregate_to_topk", aggregate_to_topk)
    largest = checks.flag("is_max_k", is_max_k)
    search, best = (lax.approx_max_k, np.inf) if largest else (lax.approx_min_k, -np.inf)
    if k == 0 or x.size == 0:
        indices = jnp.zeros_like(lax.slice_in_dim(x, 0, k, axis=axis), np.int32)
    else:
        keys = jnp.where(jnp.isnan(x), best, lax.stop_gradient(x))
        indices = search(keys, k, axis, recall, size, aggregate)[1]
    return Top(take_along(x, indices, axis=axis), indices)


@differentiable
def take_along(x: Array, indices: Array, *, axis: int) -> Array:
    """The elements of `x` that `indices` name along `axis`. They are distinct, and in range."""
    return jnp.take_along_axis(x, indices, axis, mode="clip")


@take_along.gradient
def _take_along_gradient(
    g: Array, _y: Unsaved, x: Unsaved, indices: Array, *, axis: int
) -> tuple[Array, None]:
    @unchecked
    @functools.partial(jnp.vectorize, signature="(k),(k)->(n)")
    def scatter(g: Array, indices: Array) -> Array:
        return jnp.zeros(x.shape[axis], g.dtype).at[indices].add(g, mode="clip")

    rows = scatter(jnp.moveaxis(g, axis, -1), jnp.moveaxis(indices, axis, -1))
    return jnp.moveaxis(rows, -1, axis), None


@op
def NthElement(input: Tensor, n: Ints, reverse: bool = False, name: str | None = None) -> Array:
    """The `n`-th smallest along the last axis, counting from 0, or with `reverse` the largest.

    NaN ranks above every number.

    Gradient: g goes to the chosen element.

    Ties: The elements equal to it share the gradient evenly.
    """
    x = _rows(REAL, input)
    n, size = checks.integer("n", n, least=0), x.shape[-1]
    if n >= size:
        need = f"be less than {size}, the size of the last axis of `input` of shape {x.shape}"
        raise errors.value_error("n", need, n)
    return _nth(computed_once(x), n=size - 1 - n if checks.flag("reverse", reverse) else n)[..., 0]


_nth = differentiable(select.nth)


@_nth.gradient
def _nth_gradient(g: Array, y: Array, x: Array, *, n: int) -> tuple[Array]:
    return (split_among_ties(g, y, x, (-1,)),)


@op
def IsotonicRegression(
    input: Tensor, output_dtype: DTypeLike = np.float32, name: str | None = None
) -> Isotonic:
    """The non-increasing sequence nearest to each row of the last axis, in least squares.

    `output` is the mean of `input` over each of the blocks that `segments` numbers from 0. NaN is a
    block of its own. Time and memory are linear in the length of a row.

    Gradient: g, averaged over the same blocks.

    Ties: Neighbours that are already equal are not pooled.
    """
    x = _rows(REAL, input)
    dtype = attribute("output_dtype", output_dtype, FLOAT)
    if x.size == 0:
        return Isotonic(x.astype(dtype), jnp.zeros(x.shape, np.int32))
    wide = accumulator(x.dtype) if FLOAT.allows(x.dtype) else np.float32
    rows = x.reshape(-1, x.shape[-1]).astype(np.promote_types(wide, accumulator(dtype)))
    means, segments = isotonic.fit(lax.stop_gradient(rows))
    output = _pooled(rows, means, segments).astype(dtype)
    return Isotonic(output.reshape(x.shape), segments.reshape(x.shape))


@differentiable
def _pooled(_x: Array, means: Array, _segments: Array) -> Array:
    """The `means` of the input over its blocks, which its rule ties to that input."""
    return means


@_pooled.gradient
def _pooled_gradient(
    g: Array, _y: Unsaved, _x: Unsaved, _means: Unsaved, segments: Array
) -> tuple[Any, ...]:
    return _block_means(g, segments), None, None


_block_means = differentiable(isotonic.block_means)


@_block_means.gradient
def _block_means_gradient(
    h: Array, _y: Unsaved, _g: Unsaved, segments: Array
) -> tuple[Array, None]:
    return _block_means(h, segments), None
