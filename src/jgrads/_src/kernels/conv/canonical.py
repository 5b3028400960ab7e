"""XLA's convolution in the one form that its CPU backend has a library for: 2-D, NHWC and HWIO.

XLA transposes other layouts to it, but not inside a loop or a branch. There they take a plain loop
nest, which is 30 times slower or more.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.kernels import taps
from jgrads._src.kernels.conv import plain
from jgrads._src.kernels.conv.problem import Part, Problem


def _convolve(
    x: jax.Array,
    w: jax.Array,
    strides: Sequence[int],
    pads: Sequence[tuple[int, int]],
    *,
    dimension_numbers: tuple[str, str, str],
    lhs_dilation: Sequence[int] = (),
    rhs_dilation: Sequence[int],
    feature_group_count: int = 1,
    batch_group_count: int = 1,
) -> jax.Array:
    """As `lax.conv_general_dilated`."""
    lhs, rhs, out = lax.conv_dimension_numbers(x.shape, w.shape, dimension_numbers)
    x, w = x.transpose(lhs[0], *lhs[2:], lhs[1]), w.transpose(*rhs[2:], rhs[1], rhs[0])
    if batch_group_count > 1:  # XLA has no library for these, and is 200 times slower
        x = jnp.moveaxis(x.reshape(batch_group_count, -1, *x.shape[1:]), 0, -2)
        x = lax.collapse(x, -2)
    # XLA's library can read the wrong pixels if padding is negative. A dilated input comes with no
    # stride, so there the result is cropped instead.
    crops, pads = np.minimum(pads, 0).tolist(), np.maximum(pads, 0).tolist()
    is_dilated = max(lhs_dilation, default=1) > 1
    x = x if is_dilated else taps.pad(x, crops)
    added = tuple(range(max(2 - len(strides), 0)))

    def lifted(entries: Sequence[Any], first: Any = 1) -> list[Any]:
        return [first] * len(added) + list(entries)

    axes = "DHW"[-len(lifted(strides)) :]
    y = lax.conv_general_dilated(
        jnp.expand_dims(x, [1 + i for i in added]),
        jnp.expand_dims(w, added),
        lifted(strides),
        lifted(pads, (0, 0)),
        lifted(lhs_dilation or [1] * len(strides)),
        lifted(rhs_dilation),
        (f"N{axes}C", f"{axes}IO", f"N{axes}C"),
        feature_group_count * batch_group_count,
    )
    y = y.squeeze([1 + i for i in added])
    y = taps.pad(y, crops) if is_dilated else y
    return jnp.moveaxis(y, range(y.ndim), (out[0], *out[2:], out[1]))


def forward(x: jax.Array, w: jax.Array, p: Problem) -> jax.Array:
    return plain.forward(x, w, p, _convolve)


def input_gradient(g: jax.Array, w: jax.Array, p: Problem) -> jax.Array:
    return plain.input_gradient(g, w, p, _convolve)


def filter_gradient(x: jax.Array, g: jax.Array, p: Problem) -> jax.Array:
    return plain.filter_gradient(x, g, p, _convolve)


def temporaries(part: Part, p: Problem) -> int:
    """The filter gradient transposes both operands."""
    return p.input_size + p.output_size if part == "filter_gradient" else 0
