"""Normal samples between any two bounds, by the rejection samplers of Robert (1995)."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import log_ndtr, ndtr, ndtri

from jgrads._src.api.random import philox
from jgrads._src.api.random.draws import Shape, sampler

Array = jax.Array

_FAR = 10.0  # deviations from the mean; float32 cannot hold the normal's tail beyond about 13
_WIDE_ENOUGH = 1.3  # deviations on one side of the mean, from which normal proposals are used
_MOST_ROUNDS = 1024  # that are tried at once


def _standardized(mean: Array, deviation: Array, *bounds: Array) -> tuple[Array, Array, Array]:
    """A sign, and bounds in deviations. They are mirrored so that most of the range lies below 0.

    There the distribution function is accurate.
    """
    # An infinite bound would make the gradient in `deviation` NaN.
    low, high = (
        jnp.where(
            jnp.isinf(v), jnp.sign(v) * 1e9, (jnp.where(jnp.isinf(v), 0, v) - mean) / deviation
        )
        for v in bounds
    )
    sign = jnp.where(low + high > 0, -1, 1).astype(low.dtype)
    return sign, jnp.minimum(sign * low, sign * high), jnp.maximum(sign * low, sign * high)


def quantile(share: Array, mean: Array, deviation: Array, low: Array, high: Array) -> Array:
    """The sample for a uniform `share`. Its gradient in the parameters is the implicit one."""
    sign, a, b = _standardized(mean, deviation, low, high)
    margin = jnp.finfo(mean.dtype).eps
    u = jnp.clip(share, margin, 1 - margin)
    near = ndtri(u * ndtr(jnp.maximum(b, -_FAR)) + (1 - u) * ndtr(a))
    # Far out, the distribution function is nearly proportional to exp(−x²/2).
    edge = jnp.minimum(b, -_FAR)
    ratio = jnp.exp((edge**2 - jnp.minimum(a, edge) ** 2) / 2)
    far = -jnp.sqrt(edge**2 - 2 * jnp.log(u + (1 - u) * ratio))
    return mean + deviation * sign * jnp.where(b < -_FAR, far, near)


def share_of(x: Array, mean: Array, deviation: Array, low: Array, high: Array) -> Array:
    """The inverse of `quantile`."""
    sign, a, b = _standardized(mean, deviation, low, high)
    below, start = (log_ndtr(v) - log_ndtr(b) for v in (sign * (x - mean) / deviation, a))
    return (jnp.exp(below) - jnp.exp(start)) / -jnp.expm1(start)


def _proposals(stream: Array, first: Array, rounds: int, a: Array, b: Array) -> Any:
    """From block `first` on: samples in [a, b], which are accepted, and the blocks used by each."""
    words = philox.block(stream, philox.positions((2 * rounds,)), 1, first)
    flat = jnp.stack(philox.fractions(words, a.dtype), 1)
    blocks = jnp.broadcast_to(philox.positions((2 * rounds, 1)) + 1, flat.shape)

    bell = jnp.stack(philox.normals(words, a.dtype), 1)
    # A block of uniform proposals is followed by a block that decides on them.
    even, is_proposal = flat * (b - a) + a, blocks % 2 == 1
    peak = jnp.maximum(a, 0)
    is_even_in = jnp.roll(flat, -1, 0) <= jnp.exp((peak - even) * (peak + even) / 2)
    # An exponential proposal is followed by the number that decides on it.
    root = jnp.sqrt(a * a + 4)
    rate = (a + root) / 2
    tail, is_first = a - jnp.log(flat) / rate, philox.positions(flat.shape) % 2 == 0
    miss = (1 + jnp.log(flat)) / rate  # rate − tail, without the cancellation
    is_tail_in = (jnp.roll(flat, -1, 1) <= jnp.exp(-miss * miss / 2)) & (tail < b)

    is_wide = ((a < -_WIDE_ENOUGH) & (b >= 0)) | ((b > _WIDE_ENOUGH) & (a <= 0))
    is_narrow = b - a < jnp.exp(0.5 - a / rate / 2) / rate
    return jax.tree.map(
        lambda *xs: jnp.where(is_wide, xs[0], jnp.where(is_narrow, xs[1], xs[2])).ravel(),
        (bell, (bell >= a) & (bell <= b), blocks),
        (even, is_proposal & is_even_in, blocks + 1),
        (tail, is_first & is_tail_in, blocks),
    )


@sampler
def normal(stream: Array, *parameters: Array, shape: Shape, dtype: np.dtype) -> Array:
    """Each set of mean, deviation and bounds takes up the stream where the one before stopped."""
    if 0 in shape:
        return jnp.zeros(shape, dtype)
    count = math.prod(shape[: len(shape) - parameters[0].ndim])
    rounds = jax.core.min_dim(count, _MOST_ROUNDS)

    def fill(first: Array, given: list[Array]) -> tuple[Array, Array]:
        mean, deviation, low, high = given
        is_mirrored = (low == -np.inf) | (high < mean)
        scale = jnp.where(is_mirrored, -deviation, deviation)
        ends = (low - mean) / scale, (high - mean) / scale
        a, b = jnp.minimum(*ends), jnp.maximum(*ends)

        def attempt(state: Any) -> Any:
            first, found, row = state
            z, is_accepted, blocks = _proposals(stream, first, rounds, a, b)
            ranks = found + jnp.cumsum(is_accepted, dtype=np.int32)
            row = row.at[jnp.where(is_accepted, ranks - 1, count)].set(z, mode="drop")
            used = jnp.where(ranks >= count, blocks, 2 * rounds).min()
            return first + used, ranks[-1], row

        # No proposal would ever be accepted for these, which give NaN.
        is_hopeless = ~((deviation > 0) & (a <= b) & (jnp.maximum(a, 0) ** 2 < np.inf))
        found = jnp.where(is_hopeless, count, first * 0).astype(np.int32)
        row = jnp.broadcast_to(jnp.where(found > 0, np.nan, a), count)
        first, _, row = lax.while_loop(lambda s: s[1] < count, attempt, (first, found, row))
        return first, row * scale + mean

    flat = [x.ravel() for x in parameters]
    first = stream[0] * 0 + jnp.zeros_like(sum(flat)[0], np.uint32)  # type: ignore[index]
    return lax.scan(fill, first, flat)[1].T.reshape(shape).astype(dtype)
