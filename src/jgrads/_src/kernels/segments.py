"""Reductions of rows by segment id. The ids come in any order; one out of range drops its row."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments.checks import is_symbolic
from jgrads._src.arguments.dtypes import INEXACT, widen
from jgrads._src.arguments.shapes import in_range
from jgrads._src.arguments.sharding import may_be_split
from jgrads._src.autodiff.chain import weigh
from jgrads._src.kernels import rows
from jgrads._src.kernels.backend import at_most, careful_if, most, on_cpu
from jgrads._src.kernels.simd import segments as simd
from jgrads._src.kernels.simd.choice import either

Array = jax.Array

BLOCK = 2**16
"""How many gathered elements the CPU holds at once: few enough to stay in its cache."""

RUN = 256
"""How many floats may be added one after another. Their sum's error grows with this number."""

_STRIDE = 32
"""One id in this many is read to look for long segments."""

Scatter = Callable[[Array, int], Array]
"""`scatter(ids, count)` adds some fixed rows into a table of `count` rows of zeros."""


def total(x: Array, ids: Array, count: int) -> Array:
    """Each segment's sum, in the dtype of `x`."""
    return _accurately(partial(_scatter, x), x.dtype, ids, count)


def _scatter(x: Array, ids: Array, count: int) -> Array:
    def suits() -> bool:  # XLA adds as quickly, and is slower only to clear a large table
        return simd.suits(x, ids, count) and count >= ids.shape[0]

    return either(simd.scatter, _scatter_on_xla, x, ids, suits=suits, count=count)


def _scatter_on_xla(x: Array, ids: Array, *, count: int) -> Array:
    return rows.put("add", jnp.zeros((count, *x.shape[1:]), x.dtype), ids, x)


def _accurately(scatter: Scatter, dtype: np.dtype, ids: Array, count: int) -> Array:
    """`scatter(ids, count)`, with long segments of floats added in several levels.

    A scatter adds in sequence. In float32, a million times 0.1 then comes to 100958, and a sum of
    ones stops growing at 2²⁴.
    """
    if not INEXACT.allows(dtype) or at_most(ids.shape[0], 2 * RUN) or at_most(count, 0):
        return scatter(ids, count)
    ids = lax.optimization_barrier(ids)  # XLA takes seconds to fold the steps below for constants
    return careful_if(
        _has_long_segment(ids, count),
        lambda: _in_levels(scatter, ids, count, most(ids.shape[0])),
        lambda: scatter(ids, count),
    )


def _scrambled(n: int) -> Array:
    """n numbers spread evenly over [0, 1], in an order that follows no period that ids may have."""
    golden = np.uint32(2**32 * (math.sqrt(5) - 1) / 2)
    return (lax.iota(np.uint32, n) * golden).astype(np.float32) * np.float32(2**-32)


def _has_long_segment(ids: Array, count: int) -> Array:
    """Whether a segment has more than about 2·RUN rows. Counting all ids would slow every call."""
    if is_symbolic(ids.shape[0]) or may_be_split(ids):  # picking ids would move them across devices
        return sizes(ids, count).max() > 2 * RUN
    n = ids.shape[0] // _STRIDE
    picks = lax.iota(np.int32, n) * _STRIDE + (_scrambled(n) * _STRIDE).astype(np.int32)
    return sizes(rows.take(ids, picks, -1), count).max() > 2 * RUN // _STRIDE


def _in_levels(scatter: Scatter, ids: Array, count: int, longest: int) -> Array:
    """Deals each segment's rows over its row of the table, and a spare row for each RUN of them.

    The spare rows follow the table, in the order of their segments. Adding them up is a smaller
    problem of the same kind. No segment has more than `longest` rows.
    """
    room = ids.shape[0] // RUN + 1
    spares = sizes(ids, count) // RUN
    starts = on_cpu(_offsets_in_a_loop, lambda v: lax.cumsum(v) - v, spares)

    own = rows.take(spares, ids)
    turn = (_scrambled(ids.shape[0]) * (own + 1).astype(np.float32)).astype(np.int32)
    spare = jnp.where(turn < own, rows.take(starts, ids) + turn, -1)
    if not is_symbolic(count) and at_most(ids.shape[0], count):
        # Cutting the spare rows off would copy the table, which costs more than a second pass.
        sums, parts = scatter(jnp.where(spare < 0, ids, -1), count), scatter(spare, room)
    else:
        places = jnp.where(spare < 0, ids, count + spare)
        table = scatter(jnp.where(in_range(ids, count), places, -1), count + room)
        sums, parts = lax.split(table, (count, room))

    owners = rows.put("max", jnp.full(room, -1, ids.dtype), spare, ids)
    if longest // RUN > 2 * RUN:
        # Each segment's spare rows are summed into the first of them, which leaves the others 0.
        firsts = rows.take(starts, owners, -1)
        parts = _in_levels(partial(_scatter, parts), firsts, room, longest // RUN)
    return rows.put("add", sums, owners, parts)


def _offsets_in_a_loop(lengths: Array) -> Array:
    """The sum of the lengths before each. On the CPU, `cumsum` is a dozen kernels to compile."""
    zero = jnp.zeros_like(lengths, shape=())
    return lax.scan(lambda offset, length: (offset + length, offset), zero, lengths)[1]


def sizes(ids: Array, count: int) -> Array:
    """How many rows each segment has."""
    if not at_most(ids.shape[0], BLOCK):
        ids = lax.optimization_barrier(ids)  # XLA would count constant ids slowly, as it compiles
    return _scatter(jnp.ones_like(ids), ids, count)


def integer_mean(x: Array, ids: Array, count: int) -> Array:
    """Each segment's exact mean, rounded toward zero; 0 for an empty one.

    This is long division, in digits so narrow that no segment's sum of them overflows.
    """
    wide = x if x.dtype.itemsize >= 4 else x.astype(np.int32)
    bits = max(8 * wide.dtype.itemsize - 2 - most(x.shape[0]).bit_length(), 1)
    n = rows.per_row(jnp.maximum(sizes(ids, count), 1), x).astype(wide.dtype)
    top, *lower = reversed(range(0, 8 * x.dtype.itemsize, bits))
    floor, remainder = jnp.divmod(total(wide >> top, ids, count), n)
    for shift in lower:
        digits = (wide >> shift) & (2**bits - 1)
        digit, remainder = jnp.divmod((remainder << bits) + total(digits, ids, count), n)
        floor = (floor << bits) + digit
    return jnp.where((floor < 0) & (remainder != 0), floor + 1, floor).astype(x.dtype)


def gathered_total(
    x: Array, indices: Array, ids: Array, count: int, fill: float, weights: Array | None = None
) -> Array:
    """Each segment's sum of `rows.take(x, indices, fill)`. Half precision is widened.

    With `weights`, each gathered row is multiplied by one. A product is 0 where either factor is.
    """

    def on_xla(*xs: Array, count: int, fill: float) -> Array:
        return on_cpu(gather_in_blocks, gather_at_once, *xs, count=count, fill=fill)

    def scatter(ids: Array, count: int) -> Array:
        entries = (indices, ids) if weights is None else (indices, ids, weights)
        suits = partial(simd.suits, x, ids, count)
        return either(simd.gather, on_xla, x, *entries, suits=suits, count=count, fill=fill)

    return _accurately(scatter, x.dtype, ids, count)


def _gathered(x: Array, indices: Array, fill: float, weights: Array | None = None) -> Array:
    taken = widen(rows.take(x, indices, fill))
    return taken if weights is None else weigh(taken, rows.per_row(weights, taken))


def gather_at_once(
    x: Array, indices: Array, ids: Array, *weights: Array, count: int, fill: float
) -> Array:
    return _scatter(_gathered(x, indices, fill, *weights), ids, count)


def gather_in_blocks(x: Array, *entries: Array, count: int, fill: float) -> Array:
    """The CPU does not fuse a gather into a scatter, so all gathered rows would go to memory."""
    n, length = entries[0].shape[0], max(BLOCK // max(most(math.prod(x.shape[1:])), 1), 1)
    if is_symbolic(n) or n <= length:
        return gather_at_once(x, *entries, count=count, fill=fill)

    def add_block(sums: Array, block: list[Array]) -> tuple[Array, None]:
        indices, ids, *weights = block
        return rows.put("add", sums, ids, _gathered(x, indices, fill, *weights)), None

    first = n % length or length
    sums = gather_at_once(x, *(v[:first] for v in entries), count=count, fill=fill)
    return lax.scan(add_block, sums, [v[first:].reshape(-1, length) for v in entries])[0]
