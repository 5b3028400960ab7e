"""Stateless random ops: a seed gives the numbers that it gives in TensorFlow on a CPU.

The ops that take a key and a counter are for graphs alone. The input that TensorFlow calls `key` is
`key_` here, since `key` would ask for a fresh JAX key. `alg` changes nothing: all use Philox.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.api.random import philox, samples
from jgrads._src.api.raw.exporting import plain
from jgrads._src.arguments import ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor, typed_parts
from jgrads._src.arguments.registry import composed

Array = jax.Array

_PHILOX = np.int32(1)  # TensorFlow's number for its default algorithm


class KeyCounter(NamedTuple):
    key: Array
    counter: Array


class KeyCounterAlg(NamedTuple):
    key: Array
    counter: Array
    alg: Tensor


@composed()
def StatelessRandomGetKeyCounter(seed: Tensor) -> KeyCounter:
    """One uint64 and two. With x64 off they are twice as many uint32s, so that no bit is lost."""
    words = philox.seeded(seed)
    if jax.dtypes.canonicalize_dtype(np.uint64) == np.uint64:
        words = lax.bitcast_convert_type(words.reshape(3, 2), np.uint64)
    return KeyCounter(words[: words.size // 3], words[words.size // 3 :])


def _keyed(key: Tensor, counter: Tensor) -> Array:
    parts: list[Any] = [ids.read("key", key), ids.read("counter", counter)]
    words = jnp.concatenate(parts if parts[0].size == 2 else list(map(philox.halves, parts)))
    return jnp.pad(words, (0, 2))[:6]  # Threefry's counter is half as long


@composed()
def StatelessRandomGetAlg() -> Tensor:
    return _PHILOX


@composed()
def StatelessRandomGetKeyCounterAlg(seed: Tensor) -> KeyCounterAlg:
    return KeyCounterAlg(*StatelessRandomGetKeyCounter(seed), _PHILOX)


def _register_keyed(op: str, draw: Any, default: DTypeLike) -> None:
    @composed(op)
    def adapter(
        shape: Ints, key_: Tensor, counter: Tensor, alg: Tensor, dtype: DTypeLike = default
    ) -> Array:
        return draw(_keyed(key_, counter), shape, dtype)


_register_keyed("StatelessRandomUniformV2", samples.uniform, np.float32)
_register_keyed("StatelessRandomNormalV2", samples.normal, np.float32)
_register_keyed("StatelessTruncatedNormalV2", samples.truncated_normal, np.float32)
_register_keyed("StatelessRandomUniformFullIntV2", samples.any_integers, np.uint64)


def _between(stream: Array, shape: Ints, minval: Tensor, maxval: Tensor) -> Array:
    typed = typed_parts([minval, maxval])
    return samples.integers(stream, shape, minval, maxval, typed[0].dtype if typed else np.int32)


@composed()
def StatelessRandomUniformIntV2(
    shape: Ints, key_: Tensor, counter: Tensor, alg: Tensor, minval: Tensor, maxval: Tensor
) -> Array:
    return _between(_keyed(key_, counter), shape, minval, maxval)


@composed()
def StatelessShuffle(value: Tensor, key_: Tensor, counter: Tensor, alg: Tensor) -> Array:
    return samples.shuffled(_keyed(key_, counter), value)


@composed()
def StatelessRandomGammaV3(
    shape: Ints, key_: Tensor, counter: Tensor, alg: Tensor, alpha: Tensor
) -> Array:
    return samples.gamma(_keyed(key_, counter), shape, alpha)


@plain
def StatelessRandomUniform(
    shape: Ints, seed: Tensor, dtype: DTypeLike = np.float32, name: str | None = None
) -> Array:
    """Uniform numbers in [0, 1), as in `random.stateless_uniform`.

    Gradient: None.
    """
    return samples.uniform(philox.seeded(seed), shape, dtype)


@plain
def StatelessRandomNormal(
    shape: Ints, seed: Tensor, dtype: DTypeLike = np.float32, name: str | None = None
) -> Array:
    """Standard normal numbers, as in `random.stateless_normal`.

    Gradient: None.
    """
    return samples.normal(philox.seeded(seed), shape, dtype)


@plain
def StatelessTruncatedNormal(
    shape: Ints, seed: Tensor, dtype: DTypeLike = np.float32, name: str | None = None
) -> Array:
    """Standard normal numbers inside (−2, 2), as in `random.stateless_truncated_normal`.

    Gradient: None.
    """
    return samples.truncated_normal(philox.seeded(seed), shape, dtype)


@plain
def StatelessRandomUniformFullInt(
    shape: Ints, seed: Tensor, dtype: DTypeLike = np.uint64, name: str | None = None
) -> Array:
    """Integers from the whole range of `dtype`. One of 64 bits needs x64.

    Gradient: None.
    """
    return samples.any_integers(philox.seeded(seed), shape, dtype)


@plain
def StatelessRandomUniformInt(
    shape: Ints, seed: Tensor, minval: Tensor, maxval: Tensor, name: str | None = None
) -> Array:
    """Uniform integers in [`minval`, `maxval`), which are scalars, in their dtype.

    Gradient: None.
    """
    return _between(philox.seeded(seed), shape, minval, maxval)


@plain
def StatelessMultinomial(
    logits: Tensor,
    num_samples: Ints,
    seed: Tensor,
    output_dtype: DTypeLike = np.int64,
    name: str | None = None,
) -> Array:
    """The classes that `random.stateless_categorical` draws.

    Gradient: None.
    """
    return samples.categorical(philox.seeded(seed), logits, num_samples, output_dtype)


@plain
def StatelessRandomGammaV2(
    shape: Ints, seed: Tensor, alpha: Tensor, name: str | None = None
) -> Array:
    """Gamma numbers of concentration `alpha` and rate 1, as in `random.stateless_gamma`.

    Gradient: How a sample moves with `alpha` while its quantile stays.
    """
    return samples.gamma(philox.seeded(seed), shape, alpha)


@plain
def StatelessRandomPoisson(
    shape: Ints, seed: Tensor, lam: Tensor, dtype: DTypeLike, name: str | None = None
) -> Array:
    """The counts that `random.stateless_poisson` draws.

    Gradient: None.
    """
    return samples.poisson(philox.seeded(seed), shape, lam, dtype)


@plain
def StatelessRandomBinomial(
    shape: Ints,
    seed: Tensor,
    counts: Tensor,
    probs: Tensor,
    dtype: DTypeLike = np.int64,
    name: str | None = None,
) -> Array:
    """The counts that `random.stateless_binomial` draws.

    Gradient: None.
    """
    return samples.binomial(philox.seeded(seed), shape, counts, probs, dtype)


@plain
def StatelessParameterizedTruncatedNormal(
    shape: Ints,
    seed: Tensor,
    means: Tensor,
    stddevs: Tensor,
    minvals: Tensor,
    maxvals: Tensor,
    name: str | None = None,
) -> Array:
    """The numbers that `random.stateless_parameterized_truncated_normal` draws.

    Gradient: How a sample moves while its quantile stays. TensorFlow's, in `means` and `stddevs`,
    moves the bounds as well.
    """
    return samples.bounded_normal(philox.seeded(seed), shape, means, stddevs, minvals, maxvals)
