"""Convolution with a window of one element, as a matrix product over all pixels."""

import jax

from jgrads._src.kernels import taps
from jgrads._src.kernels.matmul import contract
from jgrads._src.window import Window


def _matrix(x: jax.Array) -> jax.Array:
    return x.reshape(-1, x.shape[-1])


def forward(x: jax.Array, w: jax.Array, *, window: Window, groups: int) -> jax.Array:
    (x,) = taps.views(x, window)
    return contract(_matrix(x), _matrix(w), 1, 0).reshape(*x.shape[:-1], -1)


def input_gradient(g: jax.Array, w: jax.Array, *, window: Window, groups: int) -> jax.Array:
    dx = contract(_matrix(g), _matrix(w), 1, 1).reshape(*g.shape[:-1], -1)
    return taps.spread(lambda _, dx: dx, window, dx)


def filter_gradient(x: jax.Array, g: jax.Array, *, window: Window, groups: int) -> jax.Array:
    (x,) = taps.views(x, window)
    dw = contract(_matrix(x), _matrix(g), 0, 0)
    return dw.reshape(*window.size, *dw.shape)
