"""Ops whose output's shape depends on data. They run on concrete inputs only."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.tensors import selection
from jgrads._src.arguments import checks, shapes
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.gather import GatherV2

Array = jax.Array


def concrete(*values: Any) -> list[Any]:
    """As `known`, in NumPy arrays."""
    return [np.asarray(v) for v in known(*values)]


def as_indices(values: Any, dtype: DTypeLike = np.int64) -> Any:
    """Integers as an output that stays static."""
    return np.asarray(values, dtype)


@composed()
def Where(condition: Tensor) -> Array:
    return as_indices(np.argwhere(*known(condition)))


@composed()
def UniqueWithCountsV2(
    x: Tensor, axis: Ints, out_idx: DTypeLike = np.int32
) -> selection.UniqueWithCounts:
    """The distinct slices along `axis`, as they first occur. For a vector, `axis` may be empty."""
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


@composed()
def UniqueWithCounts(x: Tensor, out_idx: DTypeLike = np.int32) -> selection.UniqueWithCounts:
    return UniqueWithCountsV2(x, [], out_idx)


@composed()
def UniqueV2(x: Tensor, axis: Ints, out_idx: DTypeLike = np.int32) -> selection.Unique:
    return selection.Unique(*UniqueWithCountsV2(x, axis, out_idx)[:2])


@composed()
def Unique(x: Tensor, out_idx: DTypeLike = np.int32) -> selection.Unique:
    return UniqueV2(x, [], out_idx)


class Difference(NamedTuple):
    out: Array
    idx: Array


@composed()
def ListDiff(x: Tensor, y: Tensor, out_idx: DTypeLike = np.int32) -> Difference:
    """The elements of `x` that are not in `y`, and their places."""
    ours, theirs = concrete(x, y)
    checks.rank("x", ours, 1)
    places = np.flatnonzero(np.isin(ours, theirs, invert=True))
    return Difference(GatherV2(x, places, 0), as_indices(places, out_idx))
