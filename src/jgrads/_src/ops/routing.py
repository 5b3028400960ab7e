"""Routing: splitting rows into parts, and merging parts. Both only move rows, each once."""

import functools
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple, overload

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments import ids as row_ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor, operands
from jgrads._src.arguments.registry import op
from jgrads._src.arguments.shapes import in_range
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.jaxprs.now import computing_now
from jgrads._src.kernels import rows, segments

Array = jax.Array


class PaddedParts(NamedTuple):
    """What `DynamicPartition` returns when it is given a `size`."""

    outputs: list[Array]
    """The parts, each of `size` rows: its own, in order, and then zeros."""
    counts: Array
    """How many rows belong to each part. Those beyond `size` were left out."""
    indices: list[Array]
    """For each row of each part, the row of `data` that it is, or −1 for padding."""


@differentiable
def _move(x: Array, sources: Array) -> Array:
    """Row i is x[sources[i]], or zeros for −1. No source occurs twice."""
    return rows.take(x, sources)


@_move.gradient
def _move_gradient(g: Array, _y: Unsaved, x: Unsaved, sources: Array) -> tuple[Array, None]:
    return _move(g, rows.last_positions(sources, x.shape[0])), None


@overload
def DynamicPartition(
    data: Tensor,
    partitions: Tensor,
    num_partitions: Ints,
    name: str | None = None,
    *,
    size: None = None,
    truncate: bool = False,
) -> list[Array]: ...


@overload
def DynamicPartition(
    data: Tensor,
    partitions: Tensor,
    num_partitions: Ints,
    name: str | None = None,
    *,
    size: Ints,
    truncate: bool = False,
) -> PaddedParts: ...


@op
def DynamicPartition(
    data: Tensor,
    partitions: Tensor,
    num_partitions: Ints,
    name: str | None = None,
    *,
    size: Ints | None = None,
    truncate: bool = False,
) -> list[Array] | PaddedParts:
    """A list whose part p holds, in order, the rows data[i] with partitions[i] = p.

    `partitions` has any shape that the shape of `data` starts with. It must be concrete, unless
    `size` is given. Then the result is a named tuple of

    - `outputs`, the parts, each padded with zeros to `size` rows;
    - `counts`, their true lengths;
    - `indices`, each row's place in `data`, or −1 for padding, as `DynamicStitch` takes them:

        parts = DynamicPartition(x, ids, 4, size=64)
        y = DynamicStitch(parts.indices, [f(part) for part in parts.outputs], size=len(x))

    A part of more than `size` rows is an error. With `truncate`, it keeps its first rows instead,
    as an expert with a fixed capacity does.

    Gradient: Each row of g goes back to its place in `data`. A row that was cut gets 0.
    """
    # Parts of concrete data stay concrete inside `jit`, so they can be the indices of a stitch.
    with nullcontext() if checks.is_traced((data, partitions)) else computing_now():
        (x,) = operands(ANY, data=data)
        ids = row_ids.read("partitions", partitions)
        x = row_ids.as_rows("data", x, "partitions", ids)
        count = checks.integer("num_partitions", num_partitions, least=1)
        row_ids.check_range("partitions", ids, count)
        if size is None:
            row_ids.require_concrete("size", "partitions", ids)
            return _exact_parts(x, row_ids.flatten(ids, count), count)
        size = checks.integer("size", size, least=0)
        parts = _padded_parts(x, row_ids.flatten(ids, count), count, size)
        if not checks.flag("truncate", truncate):
            need = f"give no part more than {size} rows (`size`), unless `truncate` is set"
            checks.no_loss("partitions", parts.counts, lambda n: n <= size, need)
        return parts


def _exact_parts(x: Array, ids: np.ndarray, count: int) -> list[Array]:
    order: Any = np.argsort(ids, kind="stable").astype(np.int32)
    grouped, sizes = _move(x, order), np.bincount(ids, minlength=count)
    if checks.is_traced(grouped) or len(grouped.devices()) > 1:
        return list(lax.split(grouped, sizes.tolist()))
    # Cut on the host. JAX would compile a program for each set of sizes, and keep it.
    parts = np.split(np.asarray(grouped), sizes.cumsum()[:-1])
    return jax.device_put(parts, grouped.sharding if grouped.committed else None)


def _padded_parts(x: Array, ids: Array, count: int, size: int) -> PaddedParts:
    sources, counts = _padded_sources(ids, count, size)
    outputs, indices = (list(lax.split(v, [size] * count)) for v in (_move(x, sources), sources))
    return PaddedParts(outputs, counts, indices)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _padded_sources(ids: Array, count: int, size: int) -> tuple[Array, Array]:
    """The first `size` positions of each id, padded with −1 and joined; and each id's count."""
    counts = segments.sizes(ids, count)
    order = lax.sort_key_val(
        jnp.where(in_range(ids, count), ids, count), lax.iota(np.int32, ids.shape[0])
    )[1]
    starts, places = lax.cumsum(counts) - counts, lax.iota(np.int32, size)[None]
    wanted = jnp.where(places < counts[:, None], starts[:, None] + places, -1)
    return rows.take(order, wanted.ravel(), -1), counts


@op
def DynamicStitch(
    indices: Sequence[Tensor],
    data: Sequence[Tensor],
    name: str | None = None,
    *,
    size: Ints | None = None,
) -> Array:
    """merged[indices[m][i]] = data[m][i], with zeros in the rows that no index names.

    The output has `size` rows: by default the largest index plus one, which needs concrete indices.
    With `size`, an index of −1 marks padding: its row is dropped, and gets no gradient.

    Gradient: ∂data[m][i] = g[indices[m][i]].

    Ties: Where indices repeat, the last in the order of (m, i) wins, and only it gets the gradient.
    """
    return _stitch(indices, data, size)


@op
def ParallelDynamicStitch(
    indices: Sequence[Tensor],
    data: Sequence[Tensor],
    name: str | None = None,
    *,
    size: Ints | None = None,
) -> Array:
    """The same as `DynamicStitch`.

    Gradient: That of `DynamicStitch`.

    Ties: TensorFlow lets any of the repeated indices win; here the last does.
    """
    return _stitch(indices, data, size)


def _stitch(indices: Sequence[Tensor], data: Sequence[Tensor], size: Ints | None) -> Array:
    for argument, value in (("indices", indices), ("data", data)):
        if not isinstance(value, list | tuple):
            raise errors.type_error(argument, "be a list of arrays", type(value).__name__)
    if not indices:
        raise errors.value_error("indices", "hold at least one array", "none")
    if len(data) != len(indices):
        raise errors.value_error(
            "data", f"hold {len(indices)} arrays, as `indices` does", len(data)
        )

    ids = [row_ids.read(f"indices[{m}]", value) for m, value in enumerate(indices)]
    xs = list(operands(ANY, **{f"data[{m}]": value for m, value in enumerate(data)}))
    count = row_ids.row_count("size", size, "indices", *ids)

    def is_row_or_padding(v: Any) -> Any:
        return in_range(v, count) | ((v < 0) & (v + 1 == 0))

    for m, own in enumerate(ids):
        xs[m] = row_ids.as_rows(f"data[{m}]", xs[m], f"indices[{m}]", own)
        if xs[m].shape[1:] != xs[0].shape[1:]:
            need = f"have rows of shape {xs[0].shape[1:]}, as `data[0]` does"
            raise errors.value_error(f"data[{m}]", need, f"rows of shape {xs[m].shape[1:]}")
        if size is None:
            row_ids.check_range(f"indices[{m}]", own, count)
        else:
            need = f"lie in [0, {count}), or be -1 for padding"
            checks.data(f"indices[{m}]", own, is_row_or_padding, need)

    targets = jnp.concatenate([row_ids.flatten(own, count) for own in ids])
    return _move(jnp.concatenate(xs), rows.last_positions(targets, count))
