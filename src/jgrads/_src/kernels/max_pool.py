"""Max pooling, and moving values between each window and its winner.

The winner is the first NaN in the window or else its first maximum, and is never padding.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments.dtypes import FLOAT, lowest, widen
from jgrads._src.arguments.window import Shape, Window
from jgrads._src.autodiff.once import computed_once
from jgrads._src.autodiff.unchecked import unchecked
from jgrads._src.kernels import avg_pool, rows, taps
from jgrads._src.kernels.backend import at_most, on_cpu
from jgrads._src.kernels.select import keeping_nan
from jgrads._src.kernels.simd import max_pool as simd
from jgrads._src.kernels.simd.choice import either

Kernel = Callable[..., jax.Array]
Pair = tuple[jax.Array, jax.Array]


def forward(x: jax.Array, *, window: Window) -> jax.Array:
    if x.size == 0 or 0 in window.output:
        return jnp.full_like(x, lowest(x.dtype), shape=window.output_shape(x.shape))
    return _on_best(simd.forward, forward_tuned, forward_native, x, window=window)


def route(x: jax.Array, g: jax.Array, *, window: Window) -> jax.Array:
    """Adds each element of `g` to the place in `x` of its window's winner."""
    if x.size == 0 or g.size == 0:
        return jnp.zeros_like(g, shape=x.shape)
    if not FLOAT.allows(x.dtype) or not FLOAT.allows(g.dtype):
        return _route_by_index(x, g, window)
    kernels = simd.route, route_tuned, route_native
    return _on_best(*kernels, x, widen(g), window=window).astype(g.dtype)


def _on_best(
    compiled: Kernel, tuned: Kernel, portable: Kernel, *xs: jax.Array, window: Window
) -> jax.Array:
    def on_xla(*xs: jax.Array, window: Window) -> jax.Array:
        return on_cpu(tuned, portable, *xs, window=window)

    def suits() -> bool:
        return simd.suits(xs[0].shape, window)

    return either(compiled, on_xla, *xs, suits=suits, window=window)


def pick(x: jax.Array, values: jax.Array, *, window: Window) -> jax.Array:
    """The transpose of `route`: reads `values` at the place of each window's winner in `x`."""
    if x.size == 0 or 0 in window.output:
        return jnp.zeros_like(values, shape=window.output_shape(x.shape))
    index = argmax(x, window=window)
    return jnp.take_along_axis(_flat(values), _flat(index), axis=1).reshape(index.shape)


def argmax(x: jax.Array, *, window: Window) -> jax.Array:
    """The row-major index of each window's winner among the spatial positions of `x`."""
    if x.size == 0 or 0 in window.output:
        return jnp.zeros_like(x, np.int32, shape=window.output_shape(x.shape))
    return on_cpu(argmax_tuned, argmax_native, lax.stop_gradient(x), window=window)


def _flat(x: jax.Array) -> jax.Array:
    return x.reshape(x.shape[0], -1, x.shape[-1])


@unchecked
@jax.vmap
def add_at(totals: jax.Array, g: jax.Array, places: jax.Array) -> jax.Array:
    """Adds each element of `g` to its own channel of `totals`, in the row that `places` names.

    −1 names no row. An index into the batch would keep it from being sharded, so it is mapped.
    """
    if not at_most(totals.size, 2**31 - 1):
        return jax.vmap(functools.partial(rows.put, "add"), -1, -1)(totals, places, g)
    # One index for each element, since XLA stores them all.
    channel = lax.broadcasted_iota(np.int32, g.shape, g.ndim - 1)
    flat = jnp.where(places < 0, -1, places * g.shape[-1] + channel)
    return rows.put("add", totals.ravel(), flat, g).reshape(totals.shape)


def _route_by_index(x: jax.Array, g: jax.Array, window: Window) -> jax.Array:
    zeros, index = jnp.zeros_like(g, shape=x.shape), argmax(x, window=window)
    return add_at(_flat(zeros), g, index).reshape(x.shape)


def _geometry(window: Window) -> tuple[tuple[int, ...], tuple[int, ...], list[tuple[int, int]]]:
    return (1, *window.size, 1), (1, *window.strides, 1), [(0, 0), *window.pads, (0, 0)]


def forward_native(x: jax.Array, *, window: Window) -> jax.Array:
    return lax.reduce_window(x, lowest(x.dtype), lax.max, *_geometry(window))


def route_native(x: jax.Array, g: jax.Array, *, window: Window) -> jax.Array:
    # Given `x` itself, XLA would let padding beat −inf, and any number beat NaN. So it gets ranks
    # in which NaN is the greatest and −inf is finite.
    x = widen(x)
    ranks = jnp.where(jnp.isnan(x), np.inf, jnp.nan_to_num(x))
    dtype = np.promote_types(x.dtype, g.dtype)
    _, pullback = jax.vjp(functools.partial(forward_native, window=window), ranks.astype(dtype))
    return pullback(g.astype(dtype))[0].astype(g.dtype)


def better(a: Pair, b: Pair) -> Pair:
    """Of two values with their indices, the NaN or else the greater, and of a tie the earlier."""
    (u, i), (v, j) = a, b
    first = jnp.where((u == v) | ((u != u) & (v != v)), i < j, (u > v) | (u != u))
    return jnp.where(first, u, v), jnp.where(first, i, j)


def argmax_native(x: jax.Array, *, window: Window) -> jax.Array:
    count = math.prod(window.input)
    index = jnp.arange(count, dtype=np.int32).reshape(1, *window.input, 1)
    entries = (x, jnp.zeros_like(x, np.int32) + index)
    padding = lowest(x.dtype), jnp.asarray(count, np.int32)
    return lax.reduce_window(entries, padding, better, *_geometry(window))[1]


def forward_tuned(x: jax.Array, *, window: Window) -> jax.Array:
    if window.is_global:
        return jnp.take_along_axis(_flat(x), _flat(argmax_tuned(x, window=window)), 1).reshape(
            window.output_shape(x.shape)
        )
    if not avg_pool.unrolls(window):
        total = functools.partial(avg_pool.sum_tuned, window=window)
        return keeping_nan(forward_native(x, window=window), x, total)
    return _knockout(x, window, _first_nan_or_maximum)[0]


def route_tuned(x: jax.Array, g: jax.Array, *, window: Window) -> jax.Array:
    if window.is_global:
        index = np.arange(window.volume, dtype=np.int32).reshape(1, *window.input, 1)
        return jnp.where(index == argmax_tuned(x, window=window), g, 0)
    if not avg_pool.unrolls(window):
        return _route_by_index(x, g, window)
    return _to_winners(g, _winning_tap(x, window), window)


def _to_winners(g: jax.Array, winners: jax.Array, window: Window) -> jax.Array:
    # The barrier asks XLA to find each winner once, not again for every input position.
    winners = lax.optimization_barrier(winners)
    return taps.spread(lambda t, g, tap: jnp.where(tap == t, g, 0), window, g, winners)


def argmax_tuned(x: jax.Array, *, window: Window) -> jax.Array:
    if window.is_global:
        return _first_maximum(_flat(x)).reshape(window.output_shape(x.shape))
    if not avg_pool.unrolls(window):
        return argmax_native(x, window=window)
    offsets = jnp.asarray(_row_major(np.transpose(window.taps), window.input), np.int32)
    starts = [jnp.asarray(window.starts(axis)) for axis in range(window.rank)]
    return _row_major(starts, window.input) + offsets[_winning_tap(x, window)]


def _row_major(coordinates: Iterable[Any], shape: Shape) -> Any:
    """The number of the place at `coordinates` in an array of `shape`."""
    return sum(c * math.prod(shape[axis + 1 :]) for axis, c in enumerate(coordinates))


def _first_maximum(x: jax.Array) -> jax.Array:
    """`argmax` over axis 1 as two maxima of floats, the only kind that the CPU vectorizes."""
    n = x.shape[1]
    if 2 * n > 2**24:  # float32 could not number them
        return lax.argmax(x, 1, np.int32)
    x = computed_once(x)
    earliness = n - lax.broadcasted_iota(np.float32, x.shape, 1)
    is_peak = x == x.max(1, keepdims=True)
    scores = jnp.where(x != x, n + earliness, jnp.where(is_peak, earliness, 0))
    return -scores.max(1).astype(np.int32) % n


def _knockout(x: jax.Array, window: Window, stays: Callable[..., jax.Array]) -> Pair:
    """Each window's winner, and the number of its tap as int8. `stays(best, tap)` decides a duel.

    The winner is chosen in one pass. Taking the maximum first, and then the tap that equals it,
    fails under `jit`: XLA may compute `x` once for each step, and round the two differently.
    """
    best, *others = taps.views(x, window, lowest(x.dtype))
    winners = jnp.zeros_like(best, np.int8)
    for t, view in enumerate(others, 1):
        kept = stays(best, view)
        best, winners = lax.select(kept, best, view), jnp.where(kept, winners, np.int8(t))
    return best, winners


def _first_nan_or_maximum(best: jax.Array, view: jax.Array) -> jax.Array:
    return (best >= view) | (best != best)


def _winning_tap(x: jax.Array, window: Window) -> jax.Array:
    """The number of each window's winning tap, as int8."""
    y, tap = _knockout(x, window, _first_nan_or_maximum)
    if not any(window.before):
        return tap
    # If a window holds only the lowest value, its padding ties and may have won. The first tap
    # that is inside the input wins instead.
    inside = [jnp.asarray((-window.starts(axis)).clip(0)) for axis in range(window.rank)]
    return jnp.where(y == lowest(x.dtype), _row_major(inside, window.size).astype(np.int8), tap)


def route_as_xla(x: jax.Array, g: jax.Array, *, window: Window) -> jax.Array:
    """`route` by the rule of JAX's pool: a tap wins unless the best so far is at least as large.

    So padding can beat −inf, and whatever follows a NaN beats it.
    """
    return _to_winners(g, _knockout(x, window, operator.ge)[1], window)
