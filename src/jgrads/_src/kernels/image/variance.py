"""The mean and variance in each window of an image, however far its pixels are from 0.

This is plain JAX whose own derivative is right. It takes a pass for each tap, and so is slow.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Array = jax.Array


def local_moments(x: Array, weights: np.ndarray) -> tuple[Array, Array]:
    """A square window's variance is that within its columns, plus that between their means."""
    means, within = _moments(x, weights, x.ndim - 3)
    mean, between = _moments(means, weights, x.ndim - 2)
    return mean, _moments(within, weights, x.ndim - 2)[0] + between


def _moments(x: Array, weights: np.ndarray, axis: int) -> tuple[Array, Array]:
    """The mean and the variance along `axis`, from the differences to each window's middle."""
    size = len(weights)
    length = x.shape[axis] - size + 1
    middle = lax.slice_in_dim(x, size // 2, size // 2 + length, axis=axis)

    @jax.checkpoint  # or the gradient would keep a copy of the image for each tap
    def add(
        sums: tuple[Array, Array], tap: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array], None]:
        start, weight = tap
        offset = lax.dynamic_slice_in_dim(x, start, length, axis) - middle
        return (sums[0] + weight * offset, sums[1] + weight * offset * offset), None

    zeros, taps = jnp.zeros_like(middle), (jnp.arange(size, dtype=np.int32), jnp.asarray(weights))
    (shift, square), _ = lax.scan(add, (zeros, zeros), taps)
    return middle + shift, square - shift * shift
