"""Samples that take a fixed number of words each. A dtype of 64 bits needs x64 on."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.api.random import philox
from jgrads._src.arguments.dtypes import accumulator

Array = jax.Array
Shape = tuple[int, ...]

sampler = partial(jax.jit, static_argnames=("shape", "dtype"))
"""Marks a function of a stream, of arrays, and of the `shape` and `dtype` of its result."""


@sampler
def uniform(stream: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    words = philox.words_at(stream, philox.positions(shape), philox.width(dtype))
    return philox.fraction(words, dtype)


@sampler
def normal(stream: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    places = philox.positions(shape)
    words = philox.words_at(stream, places >> 1, 2 * philox.width(dtype))
    first, second = philox.normals(words, accumulator(dtype))
    return jnp.where(places & 1 == 0, first, second).astype(dtype)


@sampler
def bits(stream: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    low, *high = philox.words_at(stream, philox.positions(shape), philox.width(dtype))
    whole = low.astype(np.uint64) | high[0].astype(np.uint64) << 32 if high else low
    return whole.astype(dtype)


@sampler
def integers(stream: Array, low: Array, high: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    unsigned = np.dtype(f"u{dtype.itemsize}")
    low, high = low.astype(dtype).astype(unsigned), high.astype(dtype).astype(unsigned)
    return (low + lax.rem(bits(stream, shape=shape, dtype=unsigned), high - low)).astype(dtype)


@sampler
def categorical(stream: Array, logits: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    """It inverts each row's distribution function, in float64."""
    x = jnp.where(jnp.isfinite(logits), logits, -np.inf).astype(np.float64)
    totals = jnp.exp(x - x.max(1, keepdims=True, initial=np.finfo(np.float64).min)).cumsum(1)
    levels = uniform(stream, shape=shape, dtype=x.dtype) * totals[:, -1:]
    return jax.vmap(partial(jnp.searchsorted, side="right"))(totals, levels).astype(dtype)


@sampler
def permutation(stream: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    """Each place in turn swaps with one at or after it."""
    places = philox.positions(shape)
    left = jnp.asarray(shape[0], np.uint32) - places
    partners = places + bits(stream, shape=shape, dtype=places.dtype) % left

    def swap(order: Array, pair: Array) -> tuple[Array, None]:
        return order.at[pair].set(order[pair[::-1]]), None

    if shape[0] == 0:
        return places.astype(dtype)
    start = jnp.zeros_like(partners) + places  # under `shard_map`, it varies as the stream does
    return lax.scan(swap, start, jnp.stack([places, partners], 1))[0].astype(dtype)
