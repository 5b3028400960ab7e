"""Means and counts by id, all of which are unsorted segment sums."""

from contextlib import nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.math.arithmetic import as_inexact
from jgrads._src.arguments import checks, dtypes, errors, ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, INEXACT, NUMBER, Tensor, operands, widen
from jgrads._src.arguments.public import public
from jgrads._src.arguments.shapes import in_range
from jgrads._src.jaxprs.now import computing_now
from jgrads._src.kernels import rows, segments
from jgrads._src.ops.casts import Cast
from jgrads._src.ops.division import RealDiv
from jgrads._src.ops.segments import UnsortedSegmentSum

Array = jax.Array


def _sums_and_sizes(x: Array, segment_ids: Tensor, num_segments: Ints) -> tuple[Array, Array]:
    """Each segment's sum and its number of rows, which is at least 1, both widened."""
    sums = UnsortedSegmentSum(widen(x), segment_ids, num_segments)
    flat = ids.flatten(ids.read("segment_ids", segment_ids), sums.shape[0])
    sizes = jnp.maximum(segments.sizes(flat, sums.shape[0]), 1)
    return sums, rows.per_row(sizes, sums).astype(sums.dtype)


@public
def unsorted_segment_mean(
    data: Tensor, segment_ids: Tensor, num_segments: Ints, name: str | None = None
) -> Array:
    """`unsorted_segment_sum` / n, for a segment of n rows. An empty segment gives 0.

    Integers become floats, as in `divide`.

    >>> from jgrads import math
    >>> math.unsorted_segment_mean([1.0, 5.0, 2.0], [0, 2, 0], 3).tolist()
    [1.5, 0.0, 5.0]
    """
    x = as_inexact(*operands(NUMBER, data=data))
    return RealDiv(*_sums_and_sizes(x, segment_ids, num_segments)).astype(x.dtype)


@public
def unsorted_segment_sqrt_n(
    data: Tensor, segment_ids: Tensor, num_segments: Ints, name: str | None = None
) -> Array:
    """`unsorted_segment_sum` / √n, for a segment of n rows. An empty segment gives 0."""
    (x,) = operands(INEXACT, data=data)
    sums, sizes = _sums_and_sizes(x, segment_ids, num_segments)
    return (sums / jnp.sqrt(sizes)).astype(x.dtype)


def _bins(argument: str, value: Tensor) -> Any:
    """`value` as ids that are not negative. Floats round toward zero."""
    try:
        bins = ids.read(argument, value)
    except TypeError:
        with nullcontext() if checks.is_traced(value) else computing_now():
            bins = ids.read(argument, operands(ANY, **{argument: value})[0].astype(np.int32))
    checks.data(argument, bins, lambda v: v >= 0, "be at least 0")
    return bins


def _table(row: Any, column: Any, shape: tuple[int, int], weights: Array | None) -> Array:
    """The sum of `weights`, or the count, in each cell. A pair that lies outside is dropped."""
    row, column = ids.flatten(row, shape[0]), ids.flatten(column, shape[1])
    cells = jnp.where(
        in_range(row, shape[0]) & in_range(column, shape[1]), row * shape[1] + column, -1
    )
    if weights is None:
        return segments.sizes(cells, shape[0] * shape[1]).reshape(shape)
    return UnsortedSegmentSum(weights.ravel(), cells, shape[0] * shape[1]).reshape(shape)


def _length(bins: Any, minlength: Ints | None, maxlength: Ints | None) -> int:
    least = 0 if minlength is None else checks.integer("minlength", minlength, least=0)
    most = None if maxlength is None else checks.integer("maxlength", maxlength, least=least)
    if most == least:
        return least
    if checks.is_traced(bins):
        need = "equal `minlength` when `arr` is traced, since the two decide the output's shape"
        raise errors.not_static("maxlength", need, most)
    length = max(least, ids.row_count("maxlength", None, "arr", bins))
    return length if most is None else min(length, most)


@public
def bincount(
    arr: Tensor,
    weights: Tensor | None = None,
    minlength: Ints | None = None,
    maxlength: Ints | None = None,
    dtype: DTypeLike = np.int32,
    name: str | None = None,
    axis: int | None = None,
    binary_output: bool = False,
) -> Array:
    """How often each of 0, 1, 2, … occurs in `arr`, or the sum of its `weights`.

    The length is the largest value plus one, brought within `minlength` and `maxlength`; values
    beyond it are dropped. If `arr` is traced, those two must be equal. An `axis` of −1 counts each
    row of a matrix apart. `binary_output` counts up to 1. `weights` get a gradient, and their dtype
    replaces `dtype`.
    """
    bins = _bins("arr", arr)
    length = _length(bins, minlength, maxlength)
    binary = checks.flag("binary_output", binary_output)
    axis = 0 if axis is None else checks.integer("axis", axis)
    if axis not in (0, -1):
        raise errors.value_error("axis", "be None, 0 or -1", axis)
    if axis == -1:
        checks.rank("arr", bins, 1, 2)
    if weights is not None and bins.size and not operands(NUMBER, weights=weights)[0].size:
        weights = None  # as in TensorFlow
    if weights is not None:
        if binary:
            raise errors.value_error("binary_output", "be False when `weights` are given", True)
        (weights,) = operands(NUMBER, weights=weights)
        checks.shape("weights", weights, bins.shape, "that of `arr`")
    by_row = axis == -1 and bins.ndim == 2
    height = bins.shape[0] if by_row else 1
    row = jax.lax.broadcasted_iota(np.int32, (height, bins.size // max(height, 1)), 0)
    table = _table(row, bins, (height, length), weights)
    if weights is None:
        table = (table > 0 if binary else table).astype(dtypes.attribute("dtype", dtype, NUMBER))
    return table if by_row else table[0]


@public
def confusion_matrix(
    labels: Tensor,
    predictions: Tensor,
    num_classes: Ints | None = None,
    weights: Tensor | None = None,
    dtype: DTypeLike = np.int32,
    name: str | None = None,
) -> Array:
    """The matrix whose entry (i, j) counts the samples with label i and prediction j.

    With `weights` it sums those, cast to `dtype`. `num_classes` is static: by default the largest
    class plus one, which needs concrete inputs.
    """
    true, guess = _bins("labels", labels), _bins("predictions", predictions)
    true, guess = (v[:, 0] if v.shape[1:] == (1,) else v for v in (true, guess))
    checks.rank("labels", true, 1)
    checks.shape("predictions", guess, true.shape, "that of `labels`")
    traced = "labels" if checks.is_traced(true) else "predictions"
    count = ids.row_count("num_classes", num_classes, traced, true, guess)
    ids.check_range("labels", true, count)
    ids.check_range("predictions", guess, count)
    dtype = dtypes.attribute("dtype", dtype, NUMBER)
    if weights is not None:
        weights = Cast(operands(ANY, weights=weights)[0], dtype)
        checks.shape("weights", weights, true.shape, "that of `labels`")
    return _table(true, guess, (count, count), weights).astype(dtype)
