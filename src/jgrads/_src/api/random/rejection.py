"""Samples that take words until one is accepted. Each has a stretch of the stream to itself.

Those with parameters compute in float64, and need x64 on. The parameters have one shape, with which
the result's ends. A parameter that is not finite ends its loop at once.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.api.random import philox
from jgrads._src.api.random.draws import Shape, sampler
from jgrads._src.arguments.dtypes import accumulator

Array = jax.Array

_STRETCH = 256  # blocks for each sample
_SHORT_STRETCH = 42  # for a binomial sample that is counted
_MOST_COUNTED = 10  # the mean from which rejection is quicker than counting


@sampler
def truncated_normal(stream: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    """Each group of a block's worth of samples takes the first normal numbers inside (−2, 2)."""
    size, wide = 4 // philox.width(dtype), accumulator(dtype)
    groups = philox.positions(((math.prod(shape) + size - 1) // size,))

    def attempt(state: Any) -> Any:
        step, found, slots = state
        for x in philox.normals(philox.block(stream, groups, size * _STRETCH // 4, step), wide):
            slots = [jnp.where(found == i, x, slot) for i, slot in enumerate(slots)]
            found += (abs(x) < 2).astype(np.int32)
        return step + 1, found, slots

    zeros = _like_stream(stream, groups.shape)
    start = np.uint32(0), zeros.astype(np.int32), [zeros.astype(wide)] * size
    slots = lax.while_loop(lambda state: (state[1] < size).any(), attempt, start)[2]
    return jnp.stack(slots, 1).ravel().take(philox.positions(shape), mode="clip").astype(dtype)


def _like_stream(stream: Array, shape: Shape) -> Array:
    """Zeros to start a loop with. Under `shard_map` they vary as the stream does."""
    return jnp.broadcast_to(stream[0] * 0, shape)


def _by_sample(shape: Shape, *parameters: Array) -> list[Array]:
    """Each sample's stretch and its parameters. The stretches of one parameter are adjacent."""
    leading = shape[: len(shape) - parameters[0].ndim]
    sample = philox.positions(leading).reshape(*leading, *[1] * parameters[0].ndim) if shape else 0
    first = philox.positions(parameters[0].shape) * jnp.asarray(math.prod(leading), np.uint32)
    spread = (jnp.broadcast_to(x.astype(np.float64), shape) for x in parameters)
    return [jnp.broadcast_to(first, shape) + sample, *spread]


def _until_done(attempt: Callable[..., Any], is_done: Array, *state: Any) -> Array:
    """Repeats `is_done, *state = attempt(*state)` for each sample, and gives `state[0]`."""

    def step(before: Any) -> Any:
        return jax.tree.map(lambda a, b: jnp.where(before[0], a, b), before, attempt(*before[1:]))

    return lax.while_loop(lambda now: ~now[0].all(), step, (is_done, *state))[1]


class _Pairs(NamedTuple):
    """Hands out numbers that come two to a block, the second first."""

    spare: Array
    has_spare: Array

    def take(self, pair: list[Array], step: Array) -> tuple[Array, "_Pairs", Array]:
        """A number, what is then left, and the next unused block. `pair` is from block `step`."""
        later = step + (~self.has_spare).astype(np.uint32)
        value = jnp.where(self.has_spare, self.spare, pair[1])
        return value, _Pairs(pair[0], ~self.has_spare), later


@sampler
def gamma(stream: Array, alpha: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    """Marsaglia and Tsang (2000). Below 1 it scales a sample of alpha + 1, and at 1 it inverts."""
    index, a = _by_sample(shape, alpha)
    d = a + jnp.where(a < 1, 2 / 3, -1 / 3)

    def pair(kind: Any, step: Array) -> list[Array]:
        return kind(philox.block(stream, index, _STRETCH, step), np.float64)

    def attempt(_: Array, step: Array, bells: _Pairs, flats: _Pairs) -> Any:
        x, bells, step = bells.take(pair(philox.normals, step), step)
        v = (1 + x / 3 / jnp.sqrt(d)) ** 3
        u, *after = flats.take(pair(philox.fractions, step), step)
        flats, step = jax.tree.map(lambda *xs: jnp.where(v > 0, *xs), after, [flats, step])
        is_below = (u < 1 - 0.0331 * x**4) | (jnp.log(u) < x * x / 2 + d * (1 - v + jnp.log(v)))
        boost = flats.take(pair(philox.fractions, step), step)[0] ** (1 / a)
        return (v > 0) & is_below, d * v * jnp.where(a < 1, boost, 1), step, bells, flats

    exponential = -jnp.log1p(-pair(philox.fractions, jnp.zeros_like(index))[1])
    start = jnp.where(a == 1, exponential, jnp.where(a < 0, np.nan, a))
    step, empty = jnp.zeros_like(start, np.uint32), _Pairs(start, jnp.zeros_like(start, bool))
    is_done = (a == 1) | ~jnp.isfinite(start)
    return _until_done(attempt, is_done, start, step, empty, empty).astype(dtype)


def _count(
    stream: Array,
    index: Array,
    mean: Array,
    stretch: int,
    gap: Callable[[Array], Array],
    span: Array,
    propose: Callable[[Array, Array], tuple[Array, Array]],
) -> Array:
    """A count with this `mean`.

    A small one is how many gaps fit in `span`. A large one is the first that `propose` accepts,
    from a number in [−½, ½) and one in [0, 1).
    """
    is_small = mean < _MOST_COUNTED
    stride = jnp.where(is_small, np.uint32(stretch), np.uint32(_STRETCH))

    def attempt(count: Array, total: Array, step: Array) -> Any:
        v, u = philox.fractions(philox.block(stream, index, stride, step), np.float64)
        for x in (u, v):
            total += gap(x)
            count += (total <= span).astype(count.dtype)
        k, is_accepted = propose(u - 0.5, v)
        is_done = jnp.where(is_small, ~(total <= span), is_accepted)
        return is_done, jnp.where(is_small, count, k), total, step + 1

    step = _like_stream(stream, mean.shape) + stride * 0
    zeros = step.astype(np.float64)
    return _until_done(attempt, ~((mean > zeros) & (mean < np.inf)), zeros, zeros, step)


@sampler
def poisson(stream: Array, rate: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    """Exponential gaps, or the transformed rejection of Hörmann (1993)."""
    index, mean = _by_sample(shape, rate)
    b = 0.931 + 2.53 * jnp.sqrt(mean)
    a = 0.02483 * b - 0.059

    def propose(u: Array, v: Array) -> tuple[Array, Array]:
        edge = 0.5 - abs(u)
        k = jnp.floor((2 * a / edge + b) * u + mean + 0.43)
        is_surely_in = (edge >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        may_be_in = (k >= 0) & ((edge >= 0.013) | (v <= edge))
        height = jnp.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / edge**2 + b))
        return k, is_surely_in | may_be_in & (
            height <= k * jnp.log(mean) - mean - lax.lgamma(k + 1)
        )

    return _count(stream, index, mean, _STRETCH, lambda u: -jnp.log(u), mean, propose).astype(dtype)


@sampler
def binomial(stream: Array, counts: Array, probs: Array, *, shape: Shape, dtype: np.dtype) -> Array:
    """Geometric gaps, or Hörmann's transformed rejection, for the rarer of the two outcomes."""
    rarer = jnp.maximum(jnp.minimum(probs, 1 - probs), 0)
    counts = jnp.maximum(counts, 0)
    index, n, p, mean = _by_sample(shape, counts, rarer, counts * rarer)
    deviation, mode = jnp.sqrt(n * p * (1 - p)), jnp.floor((n + 1) * p)
    b = 1.15 + 2.53 * deviation
    a = 0.0248 * b + 0.01 * p - 0.0873

    def log_chance(k: Array) -> Array:
        return k * jnp.log(p / (1 - p)) - lax.lgamma(k + 1) - lax.lgamma(n - k + 1)

    def propose(u: Array, v: Array) -> tuple[Array, Array]:
        edge = 0.5 - abs(u)
        k = jnp.floor((2 * a / edge + b) * u + n * p + 0.5)
        is_surely_in = (edge >= 0.07) & (v <= 0.92 - 4.2 / b)
        height = jnp.log(v * (2.83 + 5.1 / b) * deviation / (a / edge**2 + b))
        return k, is_surely_in | (k >= 0) & (k <= n) & (height <= log_chance(k) - log_chance(mode))

    def gap(u: Array) -> Array:
        return jnp.ceil(jnp.log(u) / jnp.log1p(-p))

    k = _count(stream, index, mean, _SHORT_STRETCH, gap, n, propose)
    return jnp.where(jnp.broadcast_to(probs > 0.5, shape), n - k, k).astype(dtype)
