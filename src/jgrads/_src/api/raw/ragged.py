"""Ragged tensors, which graphs hold as flat values and the bounds of their rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.raw.selection import as_indices, concrete
from jgrads._src.api.raw.sparse import SparseFillEmptyRows
from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import ANY, INTEGER, Tensor, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.gather import GatherV2
from jgrads._src.ops.scatter import TensorScatterUpdate

Array = jax.Array


def _rows(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bounds of rows of these lengths, and each element's row and column."""
    splits, rows = np.append(0, lengths.cumsum()), np.repeat(np.arange(lengths.size), lengths)
    return splits, rows, np.arange(rows.size) - splits[rows]


class Ranges(NamedTuple):
    rt_nested_splits: Array
    rt_dense_values: Tensor


@composed()
def RaggedRange(
    starts: Tensor, limits: Tensor, deltas: Tensor, Tsplits: DTypeLike = np.int64
) -> Ranges:
    first, last, step = np.broadcast_arrays(*map(np.atleast_1d, concrete(starts, limits, deltas)))
    checks.data("deltas", step, lambda v: v != 0, "not be 0")
    splits, rows, columns = _rows(np.ceil((last - first) / step).clip(0).astype(np.int64))
    values = first[rows] + columns.astype(step.dtype) * step[rows]
    return Ranges(as_indices(splits, Tsplits), values)


class Gathered(NamedTuple):
    output_nested_splits: list[Array]
    output_dense_values: Array


@composed()
def RaggedGather(
    params_nested_splits: Sequence[Tensor],
    params_dense_values: Tensor,
    indices: Tensor,
    OUTPUT_RAGGED_RANK: int,
) -> Gathered:
    chosen, *levels = concrete(indices, *params_nested_splits)
    ids.check_range("indices", chosen, levels[0].size - 1)
    shape, chosen = chosen.shape, chosen.ravel()
    nested = [np.arange(math.prod(shape[:i]) + 1) * shape[i] for i in range(1, len(shape))]
    for level in levels:
        splits, rows, columns = _rows(np.diff(level)[chosen])
        nested.append(splits)
        chosen = level[chosen][rows] + columns
    bounds = [
        as_indices(splits, levels[0].dtype) for splits in nested[len(nested) - OUTPUT_RAGGED_RANK :]
    ]
    return Gathered(bounds, GatherV2(params_dense_values, chosen, 0))


class AsSparse(NamedTuple):
    sparse_indices: Array
    sparse_values: Array
    sparse_dense_shape: Array


@composed()
def RaggedTensorToSparse(rt_nested_splits: Sequence[Tensor], rt_dense_values: Tensor) -> AsSparse:
    (values,) = operands(ANY, rt_dense_values=rt_dense_values)
    levels = [np.diff(splits) for splits in concrete(*rt_nested_splits)]
    shape = [levels[0].size, *(lengths.max(initial=0) for lengths in levels), *values.shape[1:]]
    levels += [np.full(math.prod(values.shape[:i]), values.shape[i]) for i in range(1, values.ndim)]
    points = np.arange(shape[0])[:, None]
    for lengths in levels:
        _, rows, columns = _rows(lengths)
        points = np.column_stack([points[rows], columns])
    return AsSparse(as_indices(points), values.ravel(), as_indices(shape))


def _places(kinds: Sequence[str], levels: Sequence[Any], count: int) -> tuple[Any, Any]:
    """The row and the column of each element of the first level. The last has `count` elements."""
    (level,) = operands(INTEGER, row_partition_tensors=levels[0])
    if (
        checks.choice("row_partition_types", kinds[0], ("ROW_SPLITS", "VALUE_ROWIDS"))
        != "ROW_SPLITS"
    ):
        return level, jnp.arange(level.size) - jnp.searchsorted(level, level)
    if kinds[1:]:
        count = levels[1].size - 1 if kinds[1] == "ROW_SPLITS" else int(concrete(level)[0][-1])
    rows = jnp.searchsorted(level, jnp.arange(count), side="right") - 1
    return rows, jnp.arange(count) - level[rows]


@composed()
def RaggedTensorToTensor(
    shape: Ints,
    values: Tensor,
    default_value: Tensor,
    row_partition_tensors: Sequence[Tensor],
    row_partition_types: Sequence[str],
) -> Array:
    """The partitions may be traced where `shape` gives the sizes that they would decide."""
    x, fill = operands(ANY, values=values, default_value=default_value)
    kinds, levels = list(row_partition_types), list[Any](row_partition_tensors)
    height = levels.pop(0) if kinds[0] == "FIRST_DIM_SIZE" else levels[0].size - 1
    kinds, rank = kinds[-len(levels) :], len(levels) + x.ndim
    sizes = list(checks.integers("shape", shape)) if np.ndim(shape) else [-1] * rank
    if len(sizes) != rank:
        raise errors.value_error("shape", f"have {rank} entries", sizes)
    sizes[0] = int(*known(height)) if sizes[0] == -1 else sizes[0]
    with checks.at_once(levels):
        points: list[Any] = []
        for i in range(len(levels)):
            rows, columns = _places(kinds[i:], levels[i:], x.shape[0])
            points = [*(p[rows] for p in points), columns] if points else [rows, columns]
            if sizes[i + 1] == -1:
                sizes[i + 1] = int(concrete(columns)[0].max(initial=-1)) + 1
    outer, inner = sizes[: len(points)], sizes[len(points) :]
    if any(n not in (-1, own) for n, own in zip(inner, x.shape[1:], strict=True)):
        raise errors.value_error("shape", f"end in {x.shape[1:]}, as `values` does", sizes)
    dense = jnp.broadcast_to(fill, (*outer, *x.shape[1:]))
    return TensorScatterUpdate(dense, jnp.stack(points, 1), x, "IGNORE")


class FilledRows(NamedTuple):
    output_value_rowids: Array
    output_values: Array
    empty_row_indicator: Tensor
    reverse_index_map: Array


@composed()
def RaggedFillEmptyRows(
    value_rowids: Tensor, values: Tensor, nrows: Ints, default_value: Tensor
) -> FilledRows:
    rows, count = concrete(value_rowids, nrows)
    points, *rest = SparseFillEmptyRows(rows[:, None], values, count[None], default_value)
    return FilledRows(points[:, 0], *rest)
