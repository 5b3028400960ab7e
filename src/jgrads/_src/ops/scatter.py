"""Scatters: combining slices into an array, at coordinates."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, coordinates
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, NUMBER, REAL, DTypes, Tensor, operands, widen
from jgrads._src.arguments.errors import renaming
from jgrads._src.arguments.registry import op
from jgrads._src.autodiff.chain import times
from jgrads._src.autodiff.once import comparing
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels import rows
from jgrads._src.kernels import scatter as kernel
from jgrads._src.ops.gather import add_rows, gather_rows

Array = jax.Array


def _rows(
    shape: tuple[int, ...], indices: Tensor, updates: Array, policy: str
) -> tuple[Array, Array, int]:
    """The ids of the slices in an array of `shape`, their updates, and how many axes they index."""
    points = coordinates.read("indices", indices, len(shape), f"the rank of the output, {shape}")
    *outer, depth = points.shape
    why = f"a slice of the output, {shape}, for each point of `indices`, {points.shape}"
    checks.shape("updates", updates, (*outer, *shape[depth:]), why)
    if coordinates.are_strict(policy):
        coordinates.check_range("indices", points, shape[:depth])
    ids = coordinates.flatten("indices", points, shape[:depth])
    return ids, coordinates.as_table(updates, len(outer)), depth


def _into(
    combine: Callable[[Array, Array, Array], Array],
    dtypes: DTypes,
    tensor: Tensor,
    indices: Tensor,
    updates: Tensor,
    policy: str,
) -> Array:
    x, updates = operands(dtypes, tensor=tensor, updates=updates)
    ids, updates, depth = _rows(x.shape, indices, updates, policy)
    return combine(coordinates.as_table(x, depth), ids, updates).reshape(x.shape)


@op
def ScatterNd(
    indices: Tensor,
    updates: Tensor,
    shape: Ints,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """Zeros of `shape`, with updates[i] added at indices[i].

    The last axis of `indices` indexes leading axes of the output, as in `GatherNd`. Updates at one
    place add up: half precision in float32, and bools by "or".

    An index out of range, which a negative one is, is an error.
    Unchecked, or if `bad_indices_policy` is "IGNORE", its update is dropped.

    Gradient: ∂updates[i] = g[indices[i]].
    """
    (x,), shape = operands(ANY, updates=updates), checks.integers("shape", shape, least=0)
    if x.dtype == bool:
        return _into(add_into, ANY, jnp.zeros(shape, bool), indices, x, bad_indices_policy)
    ids, x, depth = _rows(shape, indices, x, bad_indices_policy)
    return add_rows(x, ids, count=math.prod(shape[:depth])).reshape(shape)


@op
def TensorScatterAdd(
    tensor: Tensor,
    indices: Tensor,
    updates: Tensor,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """`tensor`, with updates[i] added at indices[i]. The indices are as in `ScatterNd`.

    Gradient: ∂tensor = g and ∂updates[i] = g[indices[i]].
    """
    return _into(add_into, ANY, tensor, indices, updates, bad_indices_policy)


@op
def ScatterNdNonAliasingAdd(
    input: Tensor,
    indices: Tensor,
    updates: Tensor,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """The same as `TensorScatterAdd`.

    Gradient: That of `TensorScatterAdd`.
    """
    with renaming(tensor="input"):
        return TensorScatterAdd(input, indices, updates, bad_indices_policy)


@op
def TensorScatterSub(
    tensor: Tensor,
    indices: Tensor,
    updates: Tensor,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """`tensor`, with updates[i] subtracted at indices[i]. The indices are as in `ScatterNd`.

    Gradient: ∂tensor = g and ∂updates[i] = −g[indices[i]].
    """
    tensor, updates = operands(NUMBER, tensor=tensor, updates=updates)
    return TensorScatterAdd(tensor, indices, -updates, bad_indices_policy)


add_into = differentiable(kernel.add)


@add_into.gradient
def _add_into_gradient(
    g: Array, _y: Unsaved, _table: Unsaved, ids: Array, _x: Unsaved
) -> tuple[Any, ...]:
    return g, None, lambda: gather_rows(g, ids, strict=False)


@op
def TensorScatterUpdate(
    tensor: Tensor,
    indices: Tensor,
    updates: Tensor,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """`tensor`, with updates[i] written at indices[i]. The indices are as in `ScatterNd`.

    Gradient: ∂updates[i] = g[indices[i]], and ∂tensor is g with zeros at those places.

    Ties: Where indices repeat, the last wins on every backend, and only it gets the gradient.
    """
    return _into(write_into, ANY, tensor, indices, updates, bad_indices_policy)


def write_into(table: Array, ids: Array, x: Array) -> Array:
    """`table`, in which each row that an id names is the last such row of `x`."""
    return _write(table, kernel.winners(ids, table.shape[0]), x)


@differentiable
def _write(table: Array, ids: Array, x: Array) -> Array:
    return rows.put("set", table, ids, x)


@_write.gradient
def _write_gradient(
    g: Array, _y: Unsaved, _table: Unsaved, ids: Array, x: Unsaved
) -> tuple[Any, ...]:
    return (
        lambda: _write(g, ids, jnp.zeros(x.shape, g.dtype)),
        None,
        lambda: gather_rows(g, ids, strict=False),
    )


@op
def TensorScatterMax(
    tensor: Tensor,
    indices: Tensor,
    updates: Tensor,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """The maximum of `tensor` and the updates at each place. The indices are as in `ScatterNd`.

    NaN propagates.

    Gradient: g goes to the maximum. A NaN spreads to the gradients of all that compete with it.

    Ties: They share the gradient evenly, `tensor` among them.
    """
    return _into(
        partial(comparing(_extreme), how="max"), REAL, tensor, indices, updates, bad_indices_policy
    )


@op
def TensorScatterMin(
    tensor: Tensor,
    indices: Tensor,
    updates: Tensor,
    bad_indices_policy: str = "",
    name: str | None = None,
) -> Array:
    """The minimum of `tensor` and the updates at each place. The indices are as in `ScatterNd`.

    NaN propagates.

    Gradient: g goes to the minimum. A NaN spreads to the gradients of all that compete with it.

    Ties: They share the gradient evenly, `tensor` among them.
    """
    return _into(
        partial(comparing(_extreme), how="min"), REAL, tensor, indices, updates, bad_indices_policy
    )


@differentiable
def _extreme(table: Array, ids: Array, x: Array, *, how: Literal["max", "min"]) -> Array:
    return rows.put(how, table, ids, x)


@_extreme.gradient
def _extreme_gradient(
    g: Array, y: Array, table: Array, ids: Array, x: Array, **_: str
) -> tuple[Any, ...]:
    stays, wins = (
        (v == best) | jnp.isnan(best) for v, best in [(table, y), (x, rows.take(y, ids))]
    )
    ties = rows.put("add", stays.astype(np.int32), ids, wins.astype(np.int32))
    share = times(g, jnp.where(jnp.isnan(y), np.nan, 1 / ties.astype(widen(y).dtype)))
    return (
        lambda: jnp.where(stays, share, 0),
        None,
        lambda: jnp.where(wins, gather_rows(share, ids, strict=False), 0),
    )
