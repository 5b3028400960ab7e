"""Sparse tensors whose entries come and go.

NumPy finds the new indices from concrete ones. The values go through ops, and keep their gradient.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.raw.selection import as_indices, concrete
from jgrads._src.arguments import checks, errors, ids, shapes
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import ANY, FLOAT, Tensor, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.arithmetic import Maximum, Minimum
from jgrads._src.ops.gather import GatherV2
from jgrads._src.ops.joining import ConcatV2
from jgrads._src.ops.scatter import ScatterNd
from jgrads._src.ops.segments import UnsortedSegmentMax, UnsortedSegmentSum

Array = jax.Array


class Sparse(NamedTuple):
    output_indices: Any
    output_values: Any
    output_shape: Any


def _distinct(*points: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """All the points once each, in row-major order, and where each group of `points` is in them."""
    every, places = np.unique(np.concatenate(points), return_inverse=True, axis=0)
    return every, np.split(places.ravel(), np.cumsum([len(p) for p in points[:-1]], dtype=int))


class Reshaped(NamedTuple):
    output_indices: Any
    output_shape: Array


@composed()
def SparseReshape(input_indices: Tensor, input_shape: Ints, new_shape: Ints) -> Reshaped:
    old, new = (checks.integers("shape", s) for s in known(input_shape, new_shape))
    total, given = math.prod(old), math.prod(n for n in new if n != -1)
    sizes = [total // max(given, 1) if n == -1 else n for n in new]
    if math.prod(sizes) != total or new.count(-1) > 1:
        raise errors.value_error("new_shape", f"hold the elements of the shape {old}", new)
    points = ids.read("input_indices", input_indices)
    if checks.is_traced(points) and total > jnp.iinfo(points.dtype).max:
        need = f"have few enough elements to count in {points.dtype}"
        raise errors.value_error("input_shape", need, old)

    def strides(shape: Sequence[int]) -> np.ndarray:
        return np.array([max(math.prod(shape[i + 1 :]), 1) for i in range(len(shape))], np.int64)

    moved = (points * strides(old)).sum(1)[:, None] // strides(sizes) % np.maximum(sizes, 1)
    return Reshaped(moved if checks.is_traced(moved) else as_indices(moved), as_indices(sizes))


class Filled(NamedTuple):
    output_indices: Array
    output_values: Array
    empty_row_indicator: Any
    reverse_index_map: Array


@composed()
def SparseFillEmptyRows(
    indices: Tensor, values: Tensor, dense_shape: Ints, default_value: Tensor
) -> Filled:
    points, shape = concrete(indices, dense_shape)
    ids.check_range("indices", points[:, 0], shape[0])
    is_empty = np.bincount(points[:, 0], minlength=shape[0]) == 0
    added = np.pad(np.flatnonzero(is_empty)[:, None], [(0, 0), (0, points.shape[1] - 1)])
    every = np.concatenate([points, added])
    order = np.argsort(every[:, 0], kind="stable")
    x, fill = operands(ANY, values=values, default_value=default_value)
    filled = GatherV2(jnp.append(x, fill), np.minimum(order, len(points)), 0)
    moved = np.argsort(order)[: len(points)]
    return Filled(as_indices(every[order]), filled, is_empty, as_indices(moved))


class FilledGradients(NamedTuple):
    d_values: Array
    d_default_value: Array


@composed("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def SparseFillEmptyRowsGrad(reverse_index_map: Tensor, grad_values: Tensor) -> FilledGradients:
    (g,) = operands(FLOAT, grad_values=grad_values)
    added = g.at[ids.read("reverse_index_map", reverse_index_map)].set(0)
    return FilledGradients(GatherV2(g, reverse_index_map, 0), added.sum())


def _aligned(*inputs: Any) -> tuple[np.ndarray, Array, Array]:
    """The points of either of two sparse tensors, and the value of each tensor at those."""
    a_indices, a_values, a_shape, b_indices, b_values, b_shape = inputs
    if not np.array_equal(*concrete(a_shape, b_shape)):
        raise errors.value_error("b_shape", f"equal `a_shape`, {a_shape}", b_shape)
    points, (a, b) = _distinct(*concrete(a_indices, b_indices))
    x, y = (ScatterNd(i[:, None], v, [len(points)]) for i, v in [(a, a_values), (b, b_values)])
    return points, x, y


class SparseSum(NamedTuple):
    sum_indices: Array
    sum_values: Array
    sum_shape: Tensor


@composed()
def SparseAdd(
    a_indices: Tensor,
    a_values: Tensor,
    a_shape: Ints,
    b_indices: Tensor,
    b_values: Tensor,
    b_shape: Ints,
    thresh: Tensor,
) -> SparseSum:
    """Where both have an entry, a sum that is smaller in size than `thresh` is left out."""
    with checks.at_once(a_values, b_values):
        points, a, b = _aligned(a_indices, a_values, a_shape, b_indices, b_values, b_shape)
        total = a + b
    kept = np.arange(len(points))
    if (least := concrete(thresh)[0]) > 0:
        in_a, in_b = _distinct(*concrete(a_indices, b_indices))[1]
        shared = np.intersect1d(in_a, in_b)
        kept = np.delete(kept, shared[abs(concrete(total)[0][shared]) < least])
    return SparseSum(as_indices(points[kept]), GatherV2(total, kept, 0), a_shape)


def _at(points: np.ndarray, source: np.ndarray, values: Tensor) -> Array:
    """The values at `points` of the sparse tensor that has `values` at `source`."""
    every, (wanted, held) = _distinct(points, source)
    return GatherV2(ScatterNd(held[:, None], values, [len(every)]), wanted, 0)


class SumGradients(NamedTuple):
    a_val_grad: Array
    b_val_grad: Array


@composed()
def SparseAddGrad(
    backprop_val_grad: Tensor, a_indices: Tensor, b_indices: Tensor, sum_indices: Tensor
) -> SumGradients:
    a, b, total = concrete(a_indices, b_indices, sum_indices)
    return SumGradients(_at(a, total, backprop_val_grad), _at(b, total, backprop_val_grad))


class Entries(NamedTuple):
    output_indices: Array
    output_values: Array


def _register_choice(op: Callable[..., Array]) -> None:
    @composed(f"SparseSparse{op.__name__}")
    def adapter(
        a_indices: Tensor,
        a_values: Tensor,
        a_shape: Ints,
        b_indices: Tensor,
        b_values: Tensor,
        b_shape: Ints,
    ) -> Entries:
        points, a, b = _aligned(a_indices, a_values, a_shape, b_indices, b_values, b_shape)
        return Entries(as_indices(points), op(a, b))


_register_choice(Maximum)
_register_choice(Minimum)


@composed()
def SparseSlice(indices: Tensor, values: Tensor, shape: Ints, start: Ints, size: Ints) -> Sparse:
    points, whole, first, most = concrete(indices, shape, start, size)
    sizes, moved = np.clip(whole - first, 0, most), points - first
    kept = np.flatnonzero(((moved >= 0) & (moved < sizes)).all(1))
    return Sparse(as_indices(moved[kept]), GatherV2(values, kept, 0), as_indices(sizes))


@composed()
def SparseSliceGrad(
    backprop_val_grad: Tensor, input_indices: Tensor, input_start: Ints, output_indices: Tensor
) -> Array:
    points, first, kept = concrete(input_indices, input_start, output_indices)
    return _at(points, kept + first, backprop_val_grad)


@composed()
def SparseSplit(
    split_dim: Ints, indices: Tensor, values: Tensor, shape: Ints, num_split: int
) -> Sparse:
    """Each output is a list. The first parts are one longer if the axis does not divide evenly."""
    (whole,) = concrete(shape)
    (axis,) = shapes.axes("split_dim", split_dim, whole.size)
    (length, spare), along = divmod(whole[axis], num_split), np.arange(whole.size) == axis
    bounds = [(i * length + min(i, spare), length + (i < spare)) for i in range(num_split)]
    parts = [
        SparseSlice(indices, values, whole, along * i, np.where(along, n, whole)) for i, n in bounds
    ]
    return Sparse(*map(list, zip(*parts, strict=True)))


@composed()
def SparseConcat(
    indices: Sequence[Tensor], values: Sequence[Tensor], shapes: Sequence[Tensor], concat_dim: int
) -> Sparse:
    sizes = np.array(concrete(*shapes))
    along = np.eye(sizes.shape[1], dtype=np.int64)[concat_dim]
    if np.ptp(sizes * (1 - along), axis=0).any():
        raise errors.value_error("shapes", "differ only on `concat_dim`", sizes.tolist())
    starts = (sizes.cumsum(0) - sizes) * along
    points = np.concatenate([p + s for p, s in zip(concrete(*indices), starts, strict=True)])
    order = np.lexsort(points.T[::-1])
    joined = jax.lax.stop_gradient(GatherV2(ConcatV2(values, 0), order, 0))  # as in TensorFlow
    return Sparse(as_indices(points[order]), joined, as_indices(sizes[-1] + starts[-1]))


def _register_reduction(op: str, reduce: Callable[..., Array]) -> Callable[..., Sparse]:
    @composed(op)
    def adapter(
        input_indices: Tensor,
        input_values: Tensor,
        input_shape: Ints,
        reduction_axes: Ints,
        keep_dims: bool = False,
    ) -> Sparse:
        points, whole = concrete(input_indices, input_shape)
        stays = ~np.isin(
            range(whole.size), shapes.axes("reduction_axes", reduction_axes, whole.size)
        )
        groups, (places,) = _distinct(points * stays)
        shown, sizes = stays | keep_dims, np.where(stays, whole, 1)
        reduced = reduce(input_values, places, len(groups))
        return Sparse(as_indices(groups[:, shown]), reduced, as_indices(sizes[shown]))

    return adapter


_register_reduction("SparseReduceSumSparse", UnsortedSegmentSum)
_maxima = _register_reduction("SparseReduceMaxSparse", UnsortedSegmentMax)


@composed()
def SparseReduceMax(
    input_indices: Tensor,
    input_values: Tensor,
    input_shape: Ints,
    reduction_axes: Ints,
    keep_dims: bool = False,
) -> Array:
    """Only stored entries count, and the maximum of none is 0."""
    points, values, shape = _maxima(
        input_indices, input_values, input_shape, reduction_axes, keep_dims
    )
    return ScatterNd(points, values, shape)
