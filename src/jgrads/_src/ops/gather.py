"""Gathers: looking up slices by index. Their gradient adds rows into a table, and the reverse."""

import math
from functools import partial
from typing import Any

import jax

from jgrads._src.arguments import checks, coordinates, errors, shapes
from jgrads._src.arguments import ids as row_ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor, operands, widen
from jgrads._src.arguments.registry import op
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels import rows, segments

Array = jax.Array


@op
def Gather(
    params: Tensor, indices: Tensor, validate_indices: bool = True, name: str | None = None
) -> Array:
    """`GatherV2` along axis 0. The indices are checked, whatever `validate_indices` says.

    Gradient: That of `GatherV2`.
    """
    checks.flag("validate_indices", validate_indices)
    return GatherV2(params, indices, 0)


@op
def GatherV2(
    params: Tensor, indices: Tensor, axis: Ints, batch_dims: int = 0, name: str | None = None
) -> Array:
    """output[p, i, q] = params[p, indices[i], q], where p stands for the axes before `axis`.

    The first `batch_dims` axes of the two are shared, so that each example has its own indices. A
    negative `batch_dims` counts from the rank of `indices`.

    An index out of range, which a negative one is, is an error. Unchecked, its slice is NaN, or
    0 in integers, and has no gradient.

    Gradient: Each slice of g is added to the slice that it came from. The result is dense, and half
    precision accumulates in float32.
    """
    (x,), ids = operands(ANY, params=params), row_ids.read("indices", indices)
    checks.min_rank("params", x, 1)
    (axis,) = shapes.axes("axis", checks.integer("axis", axis), x.ndim)
    batch = checks.integer("batch_dims", batch_dims, least=-ids.ndim)
    batch += ids.ndim if batch < 0 else 0
    if batch > min(axis, ids.ndim):
        need = f"be at most `axis`, {axis}, and the rank of `indices`, {ids.ndim}"
        raise errors.value_error("batch_dims", need, batch)
    _check_batch(x, ids, batch)
    row_ids.check_range("indices", ids, x.shape[axis])
    return gather_along(x, row_ids.flatten(ids, x.shape[axis]).reshape(ids.shape), axis, batch)


@op
def GatherNd(
    params: Tensor, indices: Tensor, bad_indices_policy: str = "", name: str | None = None
) -> Array:
    """output[i] = params[indices[i]], where the last axis of `indices` indexes leading axes.

    An index out of range is an error, as in `GatherV2`. If `bad_indices_policy` is "IGNORE", it
    gives zeros instead.

    Gradient: `ScatterNd` of g.
    """
    return gather_points(params, indices, 0, bad_indices_policy)


def gather_points(params: Tensor, indices: Tensor, batch_dims: int, policy: str) -> Array:
    """`GatherNd` for each example, of a batch that has `batch_dims` axes."""
    (x,), strict = operands(ANY, params=params), coordinates.are_strict(policy)
    batch = checks.integer("batch_dims", batch_dims, least=0)
    checks.min_rank("params", x, batch + 1)
    why = "the rank of `params`" + (" less `batch_dims`" if batch else "")
    points = coordinates.read("indices", indices, x.ndim - batch, why)
    if batch >= points.ndim:
        need = f"be less than the rank of `indices`, {points.ndim}"
        raise errors.value_error("batch_dims", need, batch)
    _check_batch(x, points, batch)
    *outer, depth = points.shape
    shape = x.shape[batch : batch + depth]
    if strict:
        coordinates.check_range("indices", points, shape)
    ids = coordinates.flatten("indices", points, shape).reshape(outer)
    return gather_along(coordinates.as_table(x, depth, batch), ids, batch, batch, strict=strict)


def _check_batch(x: Array, ids: row_ids.Ids, batch: int) -> None:
    if ids.shape[:batch] != x.shape[:batch]:
        need = f"have a shape that starts with {x.shape[:batch]}, the batch of `params`"
        raise errors.value_error("indices", need, ids.shape)


def gather_along(x: Array, ids: Array, axis: int, batch: int = 0, *, strict: bool = True) -> Array:
    """`gather_rows` along `axis`, for int32 `ids` that share the first `batch` axes with `x`."""
    look_up: Any = partial(gather_rows, strict=strict)
    for outer in reversed(range(axis)):  # mapping needs no transpose, and keeps a batch sharded
        look_up = jax.vmap(look_up, (0, 0 if outer < batch else None))
    found = look_up(x, ids.reshape(*ids.shape[:batch], math.prod(ids.shape[batch:])))
    return found.reshape(x.shape[:axis] + ids.shape[batch:] + x.shape[axis + 1 :])


@differentiable
def gather_rows(table: Array, ids: Array, *, strict: bool = True) -> Array:
    """table[ids]. An id out of range gives a row of NaN if `strict`, and otherwise of zeros."""
    return rows.take(table, ids, rows.missing(table.dtype) if strict else 0)


@gather_rows.gradient
def _gather_gradient(
    g: Array, _y: Unsaved, table: Unsaved, ids: Array, **_: bool
) -> tuple[Array, None]:
    return add_rows(g, ids, count=table.shape[0]), None


@differentiable
def add_rows(x: Array, ids: Array, *, count: int) -> Array:
    """A table of `count` rows, each the sum of the rows of `x` whose id names it."""
    return segments.total(widen(x), ids, count).astype(x.dtype)


@add_rows.gradient
def _add_rows_gradient(
    g: Array, _y: Unsaved, _x: Unsaved, ids: Array, *, count: int
) -> tuple[Array, None]:
    return gather_rows(g, ids, strict=False), None
