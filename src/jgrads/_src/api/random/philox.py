"""TensorFlow's stream of random bits: Philox 4x32 with ten rounds (Salmon et al., 2011).

A *stream* is six uint32s: two of a key, and four of a counter, the lowest first. Each value of the
counter gives a *block* of four words, so any part of a stream can be had without what precedes it.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks, ids
from jgrads._src.arguments.dtypes import Tensor

Array = jax.Array

_MULTIPLIERS = np.array([0xD2511F53, 0xCD9E8D57], np.uint32)
_KEY_STEPS = np.array([0x9E3779B9, 0xBB67AE85], np.uint32)
_SEEDING_KEY = np.array([0x3EC8F720, 0x02461E29], np.uint32)
_LEAST_RADIAL = 1e-7  # of a uniform number whose logarithm is taken


def halves(integers: ids.Ids) -> Any:
    """The low and the high word of each integer, as if it had 64 bits, in one vector."""
    if isinstance(integers, np.ndarray):
        return integers.astype("<u8").ravel().view("<u4")
    x = integers.ravel()
    high = x >> 32 if x.dtype.itemsize == 8 else -(x < 0).astype(np.int32)
    return jnp.stack([x.astype(np.uint32), high.astype(np.uint32)], 1).ravel()


def seeded(seed: Tensor) -> Array:
    """The stream of a pair of integers. It depends on their values, and not on their dtype."""
    pair: Any = ids.read("seed", seed)
    checks.shape("seed", pair, [2], "a pair of integers")
    return _scrambled(halves(pair))


@jax.jit
def _scrambled(words: Array) -> Array:
    first, second, *rest = block(jnp.concatenate([_SEEDING_KEY, words]), jnp.zeros((), np.uint32))
    return jnp.stack([first, second, *jnp.zeros(2, np.uint32), *rest])


def _product(x: Array, factor: Any) -> tuple[Array, Array]:
    """The low and the high word. jax 0.10.2 cannot compile `lax.mulhi` for several devices."""
    y = factor if isinstance(factor, Array) else np.uint32(factor)
    x_low, x_high, y_low, y_high = x & 0xFFFF, x >> 16, y & np.uint32(0xFFFF), y >> np.uint32(16)
    middle = x_high * y_low + (x_low * y_low >> 16)
    return x * y, x_high * y_high + (middle >> 16) + (x_low * y_high + (middle & 0xFFFF) >> 16)


def _sum(counter: Sequence[Array], low: Array, high: Any) -> tuple[Array, ...]:
    """A counter of 128 bits, plus a number of 64."""
    terms: list[Any] = [low, high, 0, 0]
    words, carry = [], jnp.zeros_like(low)
    for word, term in zip(counter, terms, strict=True):
        words.append((partial := word + term) + carry)
        carry = ((partial < word) | (words[-1] < partial)).astype(np.uint32)
    return tuple(words)


def block(
    stream: Array, index: Array, stride: Any = 1, step: Any = 0, *, unroll: bool = False
) -> tuple[Array, ...]:
    """The four words of each block `index * stride + step`.

    Unrolled rounds fuse into one pass, if one elementwise result uses the words. If several results
    do, each repeats the rounds, and a loop is faster.
    """
    counter = _sum(list(stream[2:]), *_product(index, stride))
    counter = _sum(counter, jnp.broadcast_to(jnp.asarray(step, np.uint32), index.shape), 0)

    def mixed(state: Any, _: None) -> tuple[Any, None]:
        (a, b, c, d), key = state
        (a_low, a_high), (c_low, c_high) = map(_product, (a, c), _MULTIPLIERS)
        words = c_high ^ b ^ key[0], c_low, a_high ^ d ^ key[1], a_low
        return (words, (key[0] + _KEY_STEPS[0], key[1] + _KEY_STEPS[1])), None

    start = counter, (stream[0], stream[1])
    if not unroll:
        return lax.scan(mixed, start, length=10)[0][0]
    for _ in range(10):
        start, _ = mixed(start, None)
    return start[0]


def positions(shape: tuple[int, ...]) -> Array:
    """Each element's place in row-major order. With no reshape, any axis can be sharded."""
    result = jnp.zeros(shape, np.uint32)
    for axis in range(len(shape)):
        stride = jnp.asarray(math.prod(shape[axis + 1 :]), np.uint32)
        result += lax.broadcasted_iota(np.uint32, shape, axis) * stride
    return result


def words_at(stream: Array, places: Array, count: int) -> list[Array]:
    """The words of these places, if each place takes the next `count`, which is 1, 2 or 4."""
    per_block = np.uint32(4 // count)
    words = block(stream, lax.div(places, per_block), unroll=True)
    part = lax.rem(places, per_block).astype(np.int32)
    return [lax.select_n(part, *words[i::count]) for i in range(count)]


def width(dtype: np.dtype) -> int:
    """How many words a number takes."""
    return 2 if dtype.itemsize == 8 else 1


def fraction(words: Sequence[Array], dtype: Any) -> Array:
    """A number in [0, 1), whose mantissa is the low bits of one word, or of two for float64."""
    bits, unsigned = jnp.finfo(dtype).nmant, np.dtype(f"u{np.dtype(dtype).itemsize}")
    whole = words[0].astype(unsigned)
    if len(words) == 2:
        whole = whole << 32 | words[1].astype(unsigned)
    mantissa = whole & unsigned.type(2**bits - 1)
    return lax.bitcast_convert_type(mantissa | np.ones((), dtype).view(unsigned), dtype) - 1


def fractions(words: Sequence[Array], dtype: Any) -> list[Array]:
    """All the fractions that `words` hold."""
    n = width(np.dtype(dtype))
    return [fraction(words[i : i + n], dtype) for i in range(0, len(words), n)]


def normals(words: Sequence[Array], dtype: Any) -> list[Array]:
    """A normal number for each fraction in `words`, by the Box–Muller transform of each pair."""
    uniform, results = fractions(words, dtype), []
    for radial, turn in zip(uniform[::2], uniform[1::2], strict=True):
        radius = jnp.sqrt(-2 * jnp.log(jnp.maximum(radial, _LEAST_RADIAL)))
        results += [radius * wave(2 * math.pi * turn) for wave in (jnp.sin, jnp.cos)]
    return results
