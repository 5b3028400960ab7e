"""Random flips, crops and changes of colour.

`random_*` draw from `key=`, and fold any `seed` into it. `stateless_random_*` draw TensorFlow's
numbers from a `seed` of two integers, which may be traced. Given a JAX key, they are `random_*`.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.image import adjustments, geometry
from jgrads._src.api.random import philox, samples
from jgrads._src.api.random.keys import is_key, required_key
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor, operands, random_key
from jgrads._src.arguments.public import public

Array = jax.Array


def _source(seed: Any) -> Array:
    """What to draw from: a JAX key, or the Philox stream of a pair of integers."""
    with errors.renaming(key="seed"):
        return random_key(seed) if is_key(seed) else philox.seeded(seed)


def _fraction(source: Array) -> Array:
    draw = jax.random.uniform if is_key(source) else samples.uniform
    return draw(source, (), np.float32)


def _flip(image: Tensor, axis: int, source: Array) -> Array:
    x = geometry.read(image)
    shape = (*x.shape[:-3], 1, 1, 1)
    if is_key(source):
        flips = jax.random.bernoulli(source, 0.5, shape)
    else:  # TensorFlow flips a lone image for a low number, and one of a batch for a high one
        drawn = samples.uniform(source, shape, np.float32)
        flips = drawn < 0.5 if x.ndim == 3 else drawn > 0.5
    return jnp.where(flips, jnp.flip(x, axis), x)


def _crop(value: Tensor, size: Ints, source: Array) -> Array:
    (x,) = operands(ANY, value=value)
    shape = checks.integers("size", size, x.ndim, least=0)
    if any(new > old for new, old in zip(shape, x.shape, strict=True)):
        raise errors.value_error("size", f"fit in `value`, {x.shape}", list(shape))
    places = jnp.array([old - new + 1 for new, old in zip(shape, x.shape, strict=True)], np.int32)
    if is_key(source):
        starts = jax.random.randint(source, places.shape, 0, places, np.int32)
    else:
        starts = samples.integers(source, places.shape, 0, 2**31 - 1, np.int32) % places
    return jax.lax.dynamic_slice(x, list(starts), shape)


def _bound(argument: str, value: Tensor, most: float = np.inf) -> Array:
    result = adjustments.amount(argument, value, np.dtype(np.float32))
    need = "be at least 0" if most == np.inf else f"lie in [0, {most}]"
    checks.data(argument, value, lambda v: (v >= 0) & (v <= most), need)
    return result


def _delta(source: Array, max_delta: Tensor, most: float = np.inf) -> Array:
    return _bound("max_delta", max_delta, most) * (2 * _fraction(source) - 1)


def _factor(source: Array, lower: Any, upper: Any) -> Array:
    low, high = _bound("lower", lower), _bound("upper", upper)
    is_traced = checks.is_traced([lower, upper])
    values, bound = (high, low) if is_traced else (upper, np.asarray(lower))
    checks.data("upper", values, lambda v: v > bound, "be greater than `lower`")
    return low + (high - low) * _fraction(source)


@public
def random_flip_left_right(
    image: Tensor, seed: int | None = None, *, key: Array | None = None
) -> Array:
    """Reverses the columns with probability ½, for each image of a batch apart."""
    return _flip(image, geometry.WIDTH, required_key(key, seed))


@public
def random_flip_up_down(
    image: Tensor, seed: int | None = None, *, key: Array | None = None
) -> Array:
    """Reverses the rows with probability ½, for each image of a batch apart."""
    return _flip(image, geometry.HEIGHT, required_key(key, seed))


@public
def random_crop(
    value: Tensor,
    size: Ints,
    seed: int | None = None,
    name: str | None = None,
    *,
    key: Array | None = None,
) -> Array:
    """A block of `size`, which has an entry for every axis, at a uniformly drawn place."""
    return _crop(value, size, required_key(key, seed))


@public
def random_brightness(
    image: Tensor, max_delta: Tensor, seed: int | None = None, *, key: Array | None = None
) -> Array:
    """`adjust_brightness` by one delta for the whole batch, uniform in ±`max_delta`."""
    return adjustments.adjust_brightness(image, _delta(required_key(key, seed), max_delta))


@public
def random_hue(
    image: Tensor, max_delta: Tensor, seed: int | None = None, *, key: Array | None = None
) -> Array:
    """`adjust_hue` by one delta for the whole batch, uniform in ±`max_delta`, at most ½."""
    return adjustments.adjust_hue(image, _delta(required_key(key, seed), max_delta, most=0.5))


@public
def random_contrast(
    image: Tensor,
    lower: Tensor,
    upper: Tensor,
    seed: int | None = None,
    *,
    key: Array | None = None,
) -> Array:
    """`adjust_contrast` by one factor for the whole batch, uniform in [lower, upper)."""
    with errors.renaming(images="image"):
        return adjustments.adjust_contrast(image, _factor(required_key(key, seed), lower, upper))


@public
def random_saturation(
    image: Tensor,
    lower: Tensor,
    upper: Tensor,
    seed: int | None = None,
    *,
    key: Array | None = None,
) -> Array:
    """`adjust_saturation` by one factor for the whole batch, uniform in [lower, upper)."""
    return adjustments.adjust_saturation(image, _factor(required_key(key, seed), lower, upper))


@public
def stateless_random_flip_left_right(image: Tensor, seed: Tensor) -> Array:
    """`random_flip_left_right`, drawn as in TensorFlow from a pair of integers, or from a key."""
    return _flip(image, geometry.WIDTH, _source(seed))


@public
def stateless_random_flip_up_down(image: Tensor, seed: Tensor) -> Array:
    """`random_flip_up_down`, drawn as in TensorFlow from a pair of integers, or from a key."""
    return _flip(image, geometry.HEIGHT, _source(seed))


@public
def stateless_random_crop(
    value: Tensor, size: Ints, seed: Tensor, name: str | None = None
) -> Array:
    """`random_crop`, drawn as in TensorFlow from a pair of integers, or from a key."""
    return _crop(value, size, _source(seed))


@public
def stateless_random_brightness(image: Tensor, max_delta: Tensor, seed: Tensor) -> Array:
    """`random_brightness`, drawn as in TensorFlow from a pair of integers, or from a key."""
    return adjustments.adjust_brightness(image, _delta(_source(seed), max_delta))


@public
def stateless_random_hue(image: Tensor, max_delta: Tensor, seed: Tensor) -> Array:
    """`random_hue`, drawn as in TensorFlow from a pair of integers, or from a key."""
    return adjustments.adjust_hue(image, _delta(_source(seed), max_delta, most=0.5))


@public
def stateless_random_contrast(image: Tensor, lower: Tensor, upper: Tensor, seed: Tensor) -> Array:
    """`random_contrast`, drawn as in TensorFlow from a pair of integers, or from a key."""
    with errors.renaming(images="image"):
        return adjustments.adjust_contrast(image, _factor(_source(seed), lower, upper))


@public
def stateless_random_saturation(
    image: Tensor, lower: Tensor, upper: Tensor, seed: Tensor | None = None
) -> Array:
    """`random_saturation`, drawn as in TensorFlow from a pair of integers, or from a key."""
    return adjustments.adjust_saturation(image, _factor(_source(seed), lower, upper))
