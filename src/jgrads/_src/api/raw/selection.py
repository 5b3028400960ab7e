"""Selecting: the output's shape depends on data, so the inputs must be concrete."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.raw.exporting import plain
from jgrads._src.api.tensors import selection
from jgrads._src.arguments import checks, shapes
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.ops.gather import GatherV2

Array = jax.Array


def concrete(*values: Any) -> list[Any]:
    """As `known`, in NumPy arrays."""
    return [np.asarray(v) for v in known(*values)]


def as_indices(values: Any, dtype: DTypeLike = np.int64) -> Any:
    """Integers as an output that stays static."""
    return np.asarray(values, dtype)


@plain
def Where(condition: Tensor, name: str | None = None) -> Array:
    """The index of each nonzero element, as the rows of a matrix. It needs concrete inputs.

    Under `jit`, call `where` with `size=`.

    Gradient: None.
    """
    return as_indices(np.argwhere(*known(condition)))


@plain
def UniqueWithCountsV2(
    x: Tensor, axis: Ints, out_idx: DTypeLike = np.int32, name: str | None = None
) -> selection.UniqueWithCounts:
    """The distinct slices along `axis` as they first occur, each slice's place among them, and
    their counts. It needs concrete inputs.

    `axis` is a list of one axis. For a vector it may be empty.

    Gradient: Each distinct slice's g goes to its first occurrence.
    """
    (values,) = concrete(x)
    if not (given := checks.integers("axis", axis, 0, 1)):
        checks.rank("x", values, 1)
    (axis,) = shapes.axes("axis", given or 0, values.ndim)
    # Sorting slices is slow, so a vector goes without `axis`.
    _, first, inverse, counts = np.unique(
        values, True, True, True, axis if values.ndim > 1 else None, equal_nan=False
    )
    order = np.argsort(first)
    idx, count = as_indices(np.argsort(order)[inverse], out_idx), as_indices(counts[order], out_idx)
    return selection.UniqueWithCounts(GatherV2(x, first[order], axis), idx, count)


@plain
def UniqueWithCounts(
    x: Tensor, out_idx: DTypeLike = np.int32, name: str | None = None
) -> selection.UniqueWithCounts:
    """`UniqueWithCountsV2` of a vector. Under `jit`, call `unique_with_counts` with `size=`.

    Gradient: That of `UniqueWithCountsV2`.
    """
    return UniqueWithCountsV2(x, [], out_idx)


@plain
def UniqueV2(
    x: Tensor, axis: Ints, out_idx: DTypeLike = np.int32, name: str | None = None
) -> selection.Unique:
    """`UniqueWithCountsV2`, without the counts.

    Gradient: That of `UniqueWithCountsV2`.
    """
    return selection.Unique(*UniqueWithCountsV2(x, axis, out_idx)[:2])


@plain
def Unique(x: Tensor, out_idx: DTypeLike = np.int32, name: str | None = None) -> selection.Unique:
    """`UniqueV2` of a vector. Under `jit`, call `unique` with `size=`.

    Gradient: That of `UniqueWithCountsV2`.
    """
    return UniqueV2(x, [], out_idx)


class Difference(NamedTuple):
    out: Array
    idx: Array


@plain
def ListDiff(
    x: Tensor, y: Tensor, out_idx: DTypeLike = np.int32, name: str | None = None
) -> Difference:
    """The elements of the vector `x` that are not in `y`, and their places. It needs concrete
    inputs.

    Gradient: Each kept element of `x` gets its g.
    """
    ours, theirs = concrete(x, y)
    checks.rank("x", ours, 1)
    places = np.flatnonzero(np.isin(ours, theirs, invert=True))
    return Difference(GatherV2(x, places, 0), as_indices(places, out_idx))
