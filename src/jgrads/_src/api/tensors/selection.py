"""Selecting elements by a condition, where the data decides how many there are.

Concrete data decides it at once, inside `jit` too. Traced data needs a static `size`.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, coordinates, errors, ids, shapes
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor, operands
from jgrads._src.arguments.errors import renaming
from jgrads._src.arguments.public import public
from jgrads._src.kernels import rows, segments, sparse
from jgrads._src.ops.gather import gather_along
from jgrads._src.ops.logic import SelectV2
from jgrads._src.ops.reductions import index_dtype

Array = jax.Array


class Unique(NamedTuple):
    y: Array
    idx: Array


class UniqueWithCounts(NamedTuple):
    y: Array
    idx: Array
    count: Array  # type: ignore[assignment]


def _places(argument: str, mask: Array, size: Ints | None, counted: str = "true entries") -> Any:
    """The row-major places where `mask` is true, padded with −1 to `size` if that is given."""
    if size is None:
        ids.require_concrete("size", argument, mask)
        return np.flatnonzero(mask).astype(np.int32)
    size, mask = checks.integer("size", size, least=0), mask.ravel()
    with checks.at_once(mask):
        count = mask.sum(dtype=np.int32)
    checks.no_loss(argument, count, lambda n: n <= size, f"have at most {size} {counted} (`size`)")
    return rows.last_positions(jnp.where(mask, jnp.cumsum(mask, dtype=np.int32) - 1, -1), size)


def _truth(argument: str, value: Tensor) -> Array:
    with checks.at_once(value):
        return operands(ANY, **{argument: value})[0].astype(bool)


@public
@renaming(t="x", e="y")
def where(
    condition: Tensor,
    x: Tensor | None = None,
    y: Tensor | None = None,
    name: str | None = None,
    *,
    size: Ints | None = None,
) -> Array:
    """x where `condition` holds, else y, with broadcasting. Each gets g where it was picked.

    Without x and y, it is a matrix with the coordinates of each true or nonzero entry, in row-major
    order. A traced `condition` then needs `size`, the number of rows. Those left over hold −1, for
    which `gather_nd` gives zeros under the policy "IGNORE". Too small a `size` is an error.

    >>> import jgrads as tf
    >>> tf.where([True, False], [1, 2], 0).tolist()
    [1, 0]
    >>> tf.where([[False, True], [True, False]], size=3).tolist()
    [[0, 1], [1, 0], [-1, -1]]
    """
    if x is not None and y is not None:
        if size is not None:
            raise errors.value_error("size", "be None when `x` and `y` are given", size)
        return SelectV2(condition, x, y)
    if x is not None or y is not None:
        absent, given = "xy" if x is None else "yx"
        raise errors.value_error(absent, f"be given along with `{given}`", None)
    mask = _truth("condition", condition)
    checks.min_rank("condition", mask, 1)
    with checks.at_once(mask):
        places = jnp.asarray(_places("condition", mask, size))
        points = jnp.stack(jnp.unravel_index(places, mask.shape), 1)
        return jnp.where(places[:, None] < 0, -1, points).astype(int)


@public
def boolean_mask(
    tensor: Tensor,
    mask: Tensor,
    axis: Ints | None = None,
    name: str | None = "boolean_mask",
    *,
    size: Ints | None = None,
) -> Array:
    """The slices of `tensor` where `mask` is true. Its axes match those from `axis` on, and merge.

    A traced `mask` needs `size`, the number of slices. Those left over are zeros. Too small a
    `size` is an error; unchecked, the first slices are kept.

    Gradient: Each slice of g goes back to its place, and the others get 0.

    >>> import jgrads as tf
    >>> tf.boolean_mask([[1, 2], [3, 4]], [False, True]).tolist()
    [[3, 4]]
    """
    (x,), keep = operands(ANY, tensor=tensor), _truth("mask", mask)
    checks.min_rank("tensor", x, 1)
    checks.min_rank("mask", keep, 1)
    (axis,) = shapes.axes("axis", 0 if axis is None else checks.integer("axis", axis), x.ndim)
    why = f"the axes of `tensor`, {x.shape}, from {axis} on"
    checks.shape("mask", keep, x.shape[axis : axis + keep.ndim], why)
    table = coordinates.as_table(x, keep.ndim, axis)
    return gather_along(table, _places("mask", keep, size), axis, strict=False)


@public
def unique(
    x: Tensor, out_idx: DTypeLike = np.int32, name: str | None = None, *, size: Ints | None = None
) -> Unique:
    """`y`, the distinct values of a vector as they first occur, and `idx`, with x = y[idx].

    No NaN equals another. A traced `x` needs `size`, the length of `y`, which is padded with zeros.
    Too small a `size` is an error.

    Gradient: g goes to each value's first occurrence.

    >>> import jgrads as tf
    >>> y, idx = tf.unique([7, 2, 7])
    >>> y.tolist(), idx.tolist()
    ([7, 2], [0, 1, 0])
    """
    with checks.at_once(x):
        (x,) = operands(ANY, x=x)
        checks.rank("x", x, 1)
        is_first, idx = _first_occurrences(lax.stop_gradient(x))
        y = gather_along(x, _places("x", is_first, size, "distinct values"), 0, strict=False)
        return Unique(y, idx.astype(index_dtype("out_idx", out_idx, y.shape[0])))


@jax.jit
def _first_occurrences(x: Array) -> tuple[Array, Array]:
    """Whether each value is new, and how many distinct ones came before it first did."""
    n, group = x.shape[0], sparse.groups(x[:, None])
    positions = lax.iota(np.int32, n)
    first = rows.take(rows.put("min", jnp.full(n, n, np.int32), group, positions), group)
    is_first = first == positions
    return is_first, rows.take(jnp.cumsum(is_first, dtype=np.int32) - 1, first)


@public
def unique_with_counts(
    x: Tensor, out_idx: DTypeLike = np.int32, name: str | None = None, *, size: Ints | None = None
) -> UniqueWithCounts:
    """`unique`, and the `count` of each value. That of padding is 0."""
    with checks.at_once(x):
        y, idx = unique(x, size=size)
        dtype = index_dtype("out_idx", out_idx, idx.shape[0] + 1)
        return UniqueWithCounts(y, idx.astype(dtype), segments.sizes(idx, y.shape[0]).astype(dtype))
