"""Convolution and its transposes, each as one XLA convolution."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments.window import Window
from jgrads._src.kernels.conv.problem import Problem

Convolve = Callable[..., jax.Array]


def _axes(window: Window, lhs: str, rhs: str, out: str) -> tuple[str, str, str]:
    spatial = "DHW"[-window.rank :]
    return lhs.replace("*", spatial), rhs.replace("*", spatial), out.replace("*", spatial)


def _pairs(before: np.ndarray, after: np.ndarray) -> list[tuple[int, int]]:
    return list(zip(before.tolist(), after.tolist(), strict=True))


def _reach(window: Window) -> np.ndarray:
    """The distance from the first window's start to the last one's, inclusive."""
    return (np.array(window.output) - 1) * window.strides + 1


def forward(
    x: jax.Array, w: jax.Array, p: Problem, convolve: Convolve = lax.conv_general_dilated
) -> jax.Array:
    window, groups = p.window, p.groups
    return convolve(
        x,
        w,
        window.strides,
        window.pads,
        rhs_dilation=window.dilations,
        dimension_numbers=_axes(window, "N*C", "*IO", "N*C"),
        feature_group_count=groups,
    )


def input_gradient(
    g: jax.Array, w: jax.Array, p: Problem, convolve: Convolve = lax.conv_general_dilated
) -> jax.Array:
    window, groups = p.window, p.groups
    if groups > 1:  # each group's outputs become its inputs
        grouped = w.reshape(*w.shape[:-1], groups, -1).swapaxes(-3, -2)
        w = grouped.reshape(*window.size, -1, grouped.shape[-1])
    before = np.subtract(window.spans, window.before) - 1
    after = np.add(window.input, window.before) - _reach(window)
    return convolve(
        g,
        jnp.flip(w, range(window.rank)),
        (1,) * window.rank,
        _pairs(before, after),
        lhs_dilation=window.strides,
        rhs_dilation=window.dilations,
        dimension_numbers=_axes(window, "N*C", "*OI", "N*C"),
        feature_group_count=groups,
    )


def filter_gradient(
    x: jax.Array, g: jax.Array, p: Problem, convolve: Convolve = lax.conv_general_dilated
) -> jax.Array:
    window, groups = p.window, p.groups
    after = _reach(window) + window.spans - 1 - window.input - window.before
    return convolve(
        x,
        g,
        window.dilations,
        _pairs(np.array(window.before), after),
        rhs_dilation=window.strides,
        dimension_numbers=_axes(window, "C*N", "I*O", "*NC"),
        batch_group_count=groups,
    )
