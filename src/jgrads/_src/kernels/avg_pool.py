"""Average pooling, which does not count padding, and its transpose."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments.dtypes import widen
from jgrads._src.arguments.window import Window
from jgrads._src.kernels import taps
from jgrads._src.kernels.backend import on_cpu


def forward(x: jax.Array, *, window: Window) -> jax.Array:
    if 0 in window.output:
        return jnp.zeros_like(x, shape=window.output_shape(x.shape))
    sums = on_cpu(sum_tuned, sum_native, widen(x), window=window)
    return (sums / _counts(window, sums.dtype)).astype(x.dtype)


def transpose(g: jax.Array, *, window: Window) -> jax.Array:
    if 0 in window.output:
        return jnp.zeros_like(g, shape=window.input_shape(g.shape))
    wide = widen(g)
    shares = wide / _counts(window, wide.dtype)
    return on_cpu(spread_tuned, spread_native, shares, window=window).astype(g.dtype)


def _counts(window: Window, dtype: np.dtype) -> jax.Array:
    """How many input elements each window covers, shaped to divide the output.

    The program multiplies a vector for each axis. An image-sized constant compiles slowly.
    """
    per_axis = []
    for axis, n in enumerate(window.input):
        starts = window.starts(axis)
        counts = ((starts + window.size[axis]).clip(max=n) - starts.clip(0)).astype(dtype)
        is_even = isinstance(counts, np.ndarray) and not np.ptp(counts)
        per_axis.append(counts.max(keepdims=True) if is_even else counts)
    return functools.reduce(jnp.multiply, per_axis[1:], jnp.asarray(per_axis[0]))


def sum_native(x: jax.Array, *, window: Window) -> jax.Array:
    pads = [(0, 0), *window.pads, (0, 0)]
    return lax.reduce_window(x, 0.0, lax.add, (1, *window.size, 1), (1, *window.strides, 1), pads)


def spread_native(g: jax.Array, *, window: Window) -> jax.Array:
    x = jnp.zeros_like(g, shape=window.input_shape(g.shape))
    return jax.vjp(functools.partial(sum_native, window=window), x)[1](g)[0]


def unrolls(window: Window) -> bool:
    """Whether a pool reads shifted views of a padded copy, one for each tap."""
    return window.volume <= taps.MAX_UNROLLED and not window.is_mostly_padding


def sum_tuned(x: jax.Array, *, window: Window) -> jax.Array:
    if window.is_global:
        return x.sum(range(1, x.ndim - 1), keepdims=True)
    for step in _steps(window):
        x = taps.total(taps.views(x, step)) if unrolls(step) else sum_native(x, window=step)
    return x


def spread_tuned(g: jax.Array, *, window: Window) -> jax.Array:
    if window.is_global:
        return jnp.broadcast_to(g, window.input_shape(g.shape))
    for step in reversed(_steps(window)):
        g = taps.spread(lambda _, g: g, step, g) if unrolls(step) else spread_native(g, window=step)
    return g


def _steps(window: Window) -> list[Window]:
    """Windows that, one after another, sum as `window` does.

    Summing an axis at a time costs a pass over memory per axis, which pays beyond 4×4.
    """
    if window.volume <= 16 and unrolls(window):
        return [window]
    steps = []
    for axis in range(window.rank):
        step = window
        for other in range(window.rank):
            if other != axis:
                n = window.output[other] if other < axis else window.input[other]
                step = step.with_axis(other, input=n, size=1, strides=1, before=0, after=0)
        steps.append(step)
    return steps
