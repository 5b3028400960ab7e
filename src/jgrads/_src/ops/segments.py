"""Segments: reductions over the rows that share an id, sorted, unsorted or sparse.

One core serves the sorted and the unsorted form of a reduction, and relies on no order.
"""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments import ids as row_ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import (
    FLOAT,
    INTEGER,
    NUMBER,
    REAL,
    DTypes,
    Tensor,
    operands,
    widen,
)
from jgrads._src.arguments.registry import op
from jgrads._src.arguments.shapes import in_range
from jgrads._src.autodiff.chain import times
from jgrads._src.autodiff.once import comparing
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels import rows, segment_product
from jgrads._src.kernels import segments as kernel
from jgrads._src.ops.gather import gather_rows

Array = jax.Array
Core = Callable[..., Array]
Divisor = Literal["1", "n", "sqrt(n)"]
Extreme = Literal["max", "min"]


def _sorted_ids(
    segment_ids: Tensor, num_segments: Ints | None, length: int, why: str
) -> tuple[Array, int]:
    ids = row_ids.read("segment_ids", segment_ids)
    if ids.shape != (length,):
        raise errors.value_error("segment_ids", f"have shape {(length,)} ({why})", ids.shape)
    count = row_ids.row_count("num_segments", num_segments, "segment_ids", ids)
    row_ids.check_sorted("segment_ids", ids)
    row_ids.check_range("segment_ids", ids, count)
    return row_ids.flatten(ids, count), count


def _sorted(
    core: Core,
    dtypes: DTypes,
    data: Tensor,
    segment_ids: Tensor,
    num_segments: Ints | None,
    **static: Any,
) -> Array:
    (x,) = operands(dtypes, data=data)
    checks.min_rank("data", x, 1)
    ids, count = _sorted_ids(segment_ids, num_segments, x.shape[0], "one for each row of `data`")
    return core(x, ids, count=count, **static)


def _unsorted(
    core: Core, dtypes: DTypes, data: Tensor, segment_ids: Tensor, num_segments: Ints, **static: Any
) -> Array:
    (x,) = operands(dtypes, data=data)
    ids = row_ids.read("segment_ids", segment_ids)
    x = row_ids.as_rows("data", x, "segment_ids", ids)
    count = checks.integer("num_segments", num_segments, least=0)
    need = f"lie in [0, {count}), or be negative to drop a row"
    checks.data("segment_ids", ids, lambda v: in_range(v, count) | (v < 0), need)
    return core(x, row_ids.flatten(ids, count), count=count, **static)


def _sparse(
    divisor: Divisor,
    data: Tensor,
    indices: Tensor,
    segment_ids: Tensor,
    num_segments: Ints | None,
    sparse_gradient: bool,
) -> Array:
    (x,) = operands(REAL if divisor == "1" else FLOAT, data=data)
    checks.min_rank("data", x, 1)
    checks.flag("sparse_gradient", sparse_gradient)
    picked = row_ids.read("indices", indices)
    if picked.ndim != 1:
        raise errors.value_error("indices", "have rank 1", f"shape {picked.shape}")
    ids, count = _sorted_ids(
        segment_ids, num_segments, picked.shape[0], "one for each of `indices`"
    )
    row_ids.check_range("indices", picked, x.shape[0])
    return _sparse_sum(x, row_ids.flatten(picked, x.shape[0]), ids, count=count, divisor=divisor)


@op
def SegmentSum(
    data: Tensor, segment_ids: Tensor, name: str | None = None, *, num_segments: Ints | None = None
) -> Array:
    """output[s] = Σ data[i] over the i with segment_ids[i] = s, or 0 if there are none.

    `segment_ids` is a sorted vector. The output has `num_segments` rows: by default the last id
    plus one, which needs concrete ids. Half precision accumulates in float32.

    Gradient: ∂data[i] = g[segment_ids[i]].
    """
    return _sorted(_sum, NUMBER, data, segment_ids, num_segments, divisor="1")


@op
def SegmentMean(
    data: Tensor, segment_ids: Tensor, name: str | None = None, *, num_segments: Ints | None = None
) -> Array:
    """The mean of each segment's rows, or 0 if it has none. The ids are as in `SegmentSum`.

    An integer mean rounds toward zero, and does not overflow.

    Gradient: ∂data[i] = g[segment_ids[i]] / n, in a segment of n rows.
    """
    return _sorted(_sum, NUMBER, data, segment_ids, num_segments, divisor="n")


@op
def UnsortedSegmentSum(
    data: Tensor, segment_ids: Tensor, num_segments: Ints, name: str | None = None
) -> Array:
    """output[s] = Σ data[i] over the i with segment_ids[i] = s, or 0 if there are none.

    `segment_ids` has any order, and any shape that the shape of `data` starts with. A row whose id
    is negative is dropped, and gets no gradient. Half precision accumulates in float32.

    Gradient: ∂data[i] = g[segment_ids[i]].
    """
    return _unsorted(_sum, NUMBER, data, segment_ids, num_segments, divisor="1")


def _divide(sums: Array, ids: Array, divisor: Divisor) -> Array:
    if divisor == "1":
        return sums
    n = rows.per_row(jnp.maximum(kernel.sizes(ids, sums.shape[0]), 1), sums).astype(sums.dtype)
    return sums / (n if divisor == "n" else jnp.sqrt(n))


@differentiable
def _sum(x: Array, ids: Array, *, count: int, divisor: Divisor) -> Array:
    if divisor == "n" and INTEGER.allows(x.dtype):
        return kernel.integer_mean(x, ids, count)
    return _divide(kernel.total(widen(x), ids, count), ids, divisor).astype(x.dtype)


@_sum.gradient
def _sum_gradient(
    g: Array, _y: Unsaved, _x: Unsaved, ids: Array, *, count: int, divisor: Divisor
) -> tuple[Array, None]:
    return gather_rows(_divide(widen(g), ids, divisor), ids, strict=False), None


@op
def SegmentMax(
    data: Tensor, segment_ids: Tensor, name: str | None = None, *, num_segments: Ints | None = None
) -> Array:
    """The maximum of each segment's rows, or 0 if it has none. The ids are as in `SegmentSum`.

    NaN propagates.

    Gradient: g goes to each segment's maximum. A NaN spreads to its whole segment's gradient.

    Ties: They share the gradient evenly.
    """
    return _sorted(
        comparing(_extreme), REAL, data, segment_ids, num_segments, how="max", empty="zero"
    )


@op
def SegmentMin(
    data: Tensor, segment_ids: Tensor, name: str | None = None, *, num_segments: Ints | None = None
) -> Array:
    """The minimum of each segment's rows, or 0 if it has none. The ids are as in `SegmentSum`.

    NaN propagates.

    Gradient: g goes to each segment's minimum. A NaN spreads to its whole segment's gradient.

    Ties: They share the gradient evenly.
    """
    return _sorted(
        comparing(_extreme), REAL, data, segment_ids, num_segments, how="min", empty="zero"
    )


@op
def UnsortedSegmentMax(
    data: Tensor, segment_ids: Tensor, num_segments: Ints, name: str | None = None
) -> Array:
    """The maximum of each segment's rows, or the dtype's lowest finite value if it has none.

    The ids are as in `UnsortedSegmentSum`. NaN propagates, and a segment of −inf gives −inf.

    Gradient: g goes to each segment's maximum.

    Ties: They share the gradient evenly.
    """
    return _unsorted(
        comparing(_extreme), REAL, data, segment_ids, num_segments, how="max", empty="limit"
    )


@op
def UnsortedSegmentMin(
    data: Tensor, segment_ids: Tensor, num_segments: Ints, name: str | None = None
) -> Array:
    """The minimum of each segment's rows, or the dtype's highest finite value if it has none.

    The ids are as in `UnsortedSegmentSum`. NaN propagates, and a segment of +inf gives +inf.

    Gradient: g goes to each segment's minimum.

    Ties: They share the gradient evenly.
    """
    return _unsorted(
        comparing(_extreme), REAL, data, segment_ids, num_segments, how="min", empty="limit"
    )


@differentiable
def _extreme(
    x: Array, ids: Array, *, count: int, how: Extreme, empty: Literal["zero", "limit"]
) -> Array:
    is_float = FLOAT.allows(x.dtype)
    info: Any = jnp.finfo(x.dtype) if is_float else jnp.iinfo(x.dtype)
    limit, infinity = (info.min, -np.inf) if how == "max" else (info.max, np.inf)
    start = jnp.where(
        rows.per_row(kernel.sizes(ids, count) > 0, x),
        np.array(infinity if is_float else limit, x.dtype),
        np.array(limit if empty == "limit" else 0, x.dtype),
    )
    return rows.put(how, jnp.broadcast_to(start, (count, *x.shape[1:])), ids, x)


@_extreme.gradient
def _extreme_gradient(
    g: Array, y: Array, x: Array, ids: Array, *, count: int, **_: Any
) -> tuple[Array, None]:
    def wins(x: Array, y: Array) -> Array:
        peak = rows.take(y, ids)
        return (x == peak) | jnp.isnan(peak)

    ties = kernel.total(wins(x, y).astype(np.int32), ids, count)
    share = times(
        g, jnp.where(jnp.isnan(y), np.nan, 1 / jnp.maximum(ties, 1).astype(widen(y).dtype))
    )
    # Comparing again is faster than keeping a mask the size of `x`.
    won = wins(*jax.lax.optimization_barrier((x, y)))
    return jnp.where(won, gather_rows(share, ids, strict=False), 0), None


@op
def SegmentProd(
    data: Tensor, segment_ids: Tensor, name: str | None = None, *, num_segments: Ints | None = None
) -> Array:
    """The product of each segment's rows, or 1 if it has none. The ids are as in `SegmentSum`.

    Gradient: g times the product of the segment's other rows, also beside zeros and infinities.
    Neither that nor the output overflows or underflows on the way to a value that the dtype can
    hold.
    """
    return _sorted(_wide_product, NUMBER, data, segment_ids, num_segments)


@op
def UnsortedSegmentProd(
    data: Tensor, segment_ids: Tensor, num_segments: Ints, name: str | None = None
) -> Array:
    """`SegmentProd`, with ids as in `UnsortedSegmentSum`.

    Gradient: That of `SegmentProd`. A dropped row gets 0.
    """
    return _unsorted(_wide_product, NUMBER, data, segment_ids, num_segments)


def _wide_product(x: Array, ids: Array, *, count: int) -> Array:
    return _product(widen(x), jnp.where(ids < count, ids, -1), count=count).astype(x.dtype)


_product = differentiable(segment_product.product)


@_product.gradient
def _product_gradient(
    g: Array, y: Array, x: Array, ids: Array, *, count: int
) -> tuple[Array, None]:
    return times(gather_rows(g, ids, strict=False), _others(x, ids, y)), None


_others = differentiable(segment_product.others)


@_others.gradient
def _others_gradient(h: Array, _z: Unsaved, x: Array, ids: Array, _y: Unsaved) -> tuple[Any, ...]:
    # `others` is the product divided by the row. That quotient's derivative has two terms that
    # cancel, and are huge where a row is tiny, so this differentiates a form without a division.
    return jax.vjp(lambda x: segment_product.careful_others(x, ids), x)[1](h)[0], None, None


@op
def SparseSegmentSum(
    data: Tensor,
    indices: Tensor,
    segment_ids: Tensor,
    sparse_gradient: bool = False,
    name: str | None = None,
    *,
    num_segments: Ints | None = None,
) -> Array:
    """`SegmentSum(data[indices], segment_ids)`, without holding all the gathered rows.

    An index out of range is an error. Unchecked, its segment is NaN.

    Gradient: g[segment_ids[i]] is added to row indices[i]. It is dense, whatever `sparse_gradient`
    says.
    """
    return _sparse("1", data, indices, segment_ids, num_segments, sparse_gradient)


@op
def SparseSegmentMean(
    data: Tensor,
    indices: Tensor,
    segment_ids: Tensor,
    sparse_gradient: bool = False,
    name: str | None = None,
    *,
    num_segments: Ints | None = None,
) -> Array:
    """`SparseSegmentSum` / n, for a segment of n rows. An empty segment gives 0.

    Gradient: That of `SparseSegmentSum`, for the cotangent g / n.
    """
    return _sparse("n", data, indices, segment_ids, num_segments, sparse_gradient)


@op
def SparseSegmentSqrtN(
    data: Tensor,
    indices: Tensor,
    segment_ids: Tensor,
    sparse_gradient: bool = False,
    name: str | None = None,
    *,
    num_segments: Ints | None = None,
) -> Array:
    """`SparseSegmentSum` / √n, for a segment of n rows. An empty segment gives 0.

    Gradient: That of `SparseSegmentSum`, for the cotangent g / √n.
    """
    return _sparse("sqrt(n)", data, indices, segment_ids, num_segments, sparse_gradient)


@op
def SparseSegmentSumWithNumSegments(
    data: Tensor,
    indices: Tensor,
    segment_ids: Tensor,
    num_segments: Ints,
    sparse_gradient: bool = False,
    name: str | None = None,
) -> Array:
    """`SparseSegmentSum`, with `num_segments` rows of output.

    Gradient: That of `SparseSegmentSum`.
    """
    count = checks.integer("num_segments", num_segments)
    return _sparse("1", data, indices, segment_ids, count, sparse_gradient)


@op
def SparseSegmentMeanWithNumSegments(
    data: Tensor,
    indices: Tensor,
    segment_ids: Tensor,
    num_segments: Ints,
    sparse_gradient: bool = False,
    name: str | None = None,
) -> Array:
    """`SparseSegmentMean`, with `num_segments` rows of output.

    Gradient: That of `SparseSegmentMean`.
    """
    count = checks.integer("num_segments", num_segments)
    return _sparse("n", data, indices, segment_ids, count, sparse_gradient)


@op
def SparseSegmentSqrtNWithNumSegments(
    data: Tensor,
    indices: Tensor,
    segment_ids: Tensor,
    num_segments: Ints,
    sparse_gradient: bool = False,
    name: str | None = None,
) -> Array:
    """`SparseSegmentSqrtN`, with `num_segments` rows of output.

    Gradient: That of `SparseSegmentSqrtN`.
    """
    count = checks.integer("num_segments", num_segments)
    return _sparse("sqrt(n)", data, indices, segment_ids, count, sparse_gradient)


@differentiable
def _sparse_sum(
    x: Array, indices: Array, ids: Array, *, count: int, divisor: Divisor, strict: bool = True
) -> Array:
    """If `strict`, an index out of range makes its segment NaN. Otherwise it adds nothing."""
    sums = kernel.gathered_total(x, indices, ids, count, rows.missing(x.dtype) if strict else 0)
    return _divide(sums, ids, divisor).astype(x.dtype)


@_sparse_sum.gradient
def _sparse_sum_gradient(
    g: Array, _y: Unsaved, x: Unsaved, indices: Array, ids: Array, *, divisor: Divisor, **_: Any
) -> tuple[Array, None, None]:
    shares = _divide(widen(g), ids, divisor)
    return (
        _sparse_sum(shares, ids, indices, count=x.shape[0], divisor="1", strict=False),
        None,
        None,
    )
