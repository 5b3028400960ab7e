"""The core of the mean and the variance."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments.dtypes import widen
from jgrads._src.arguments.shapes import Axes
from jgrads._src.autodiff.chain import times
from jgrads._src.autodiff.rules import differentiable
from jgrads._src.kernels import moments as kernel
from jgrads._src.kernels.elementary import by_parts
from jgrads._src.kernels.simd import choice
from jgrads._src.kernels.simd import moments as simd
from jgrads._src.kernels.taps import total

Array = jax.Array


@differentiable
def _moments(x: Array, *, axes: Axes, quick: bool = False) -> tuple[Array, Array, Array]:
    def on_xla(x: Array, *, axes: Axes) -> tuple[Array, Array, Array]:
        return kernel.moments(x, axes, (kernel.quick_origin if quick else kernel.origin)(x, axes))

    def suits() -> bool:  # XLA widens half precision on the way, with no copy
        return x.dtype == np.float32 and simd.suits(x.shape, axes)

    return choice.either(simd.moments, on_xla, widen(x), suits=suits, axes=axes)


@_moments.gradient
def _moments_gradient(g: Any, y: Any, x: Array, *, axes: Axes, **_: bool) -> tuple[Array | None]:
    (g_mean, _g_rest, g_variance), (mean, rest, _variance) = g, y
    n = jax.core.max_dim(kernel.sample_count(x, axes), 1)
    dx = []
    if g_mean is not None:
        dx.append(jnp.broadcast_to(g_mean / n, x.shape))
    if g_variance is not None:
        dx.append(times(g_variance * (2 / n), _centred(x, mean, rest)))
    return (total(dx) if dx else None,)


def _centred(x: Array, mean: Array, rest: Array) -> Array:
    # `rest` is what rounding left out of `mean`, which carries the whole derivative.
    return kernel.subtract(x, mean) - lax.stop_gradient(rest)


def moments(x: Array, axes: Axes) -> tuple[Array, Array]:
    """The mean and the biased variance of a real `x` over `axes`, which are dropped."""
    mean, _, spread = (v.squeeze(axes).astype(x.dtype) for v in _moments(x, axes=axes))
    return mean, spread


def quick_moments(x: Array, axes: Axes) -> tuple[Array, Array, Array]:
    """A norm's mean, what rounding left out of it, and its biased variance, with `axes` kept."""
    return _moments(x, axes=axes, quick=True)


def centre(x: Array, axes: Axes) -> Array:
    """x − mean(x), which is exactly 0 if all samples are equal. Half precision is widened."""
    return by_parts(lambda part: _centred(part, *_moments(part, axes=axes)[:2]), x)


def variance(x: Array, axes: Axes) -> Array:
    """The mean of |x − mean(x)|² over `axes`, which are dropped."""
    parts = (x.real, x.imag) if jnp.iscomplexobj(x) else (x,)
    return total([moments(part, axes)[1] for part in parts])
