"""Random ops that are pure functions of a seed, or of a key and a counter. These may be traced.

The input that TensorFlow calls `key` is `key_` here, since `key` would ask for a fresh JAX key.
`alg` changes nothing: every op draws with JAX's Threefry.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.raw import random
from jgrads._src.arguments import checks, dtypes, ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import INTEGER, REAL, Tensor, operands
from jgrads._src.arguments.registry import composed

Array = jax.Array

_PHILOX = np.int32(1)  # TensorFlow's number for its default algorithm


def _words(argument: str, value: Tensor) -> Any:
    """A 32-bit word for each integer. One that fits 32 bits gives the same word in any dtype."""
    x: Any = ids.read(argument, value).ravel()
    if x.dtype.itemsize < 8:
        return x.astype(np.uint32)
    high = (x >> 32).astype(np.uint32)
    return x.astype(np.uint32) ^ (high * (high != np.uint32(2**32 - 1)) * np.uint32(0x9E3779B1))


def _seeded(seed: Tensor) -> Array:
    checks.shape("seed", ids.read("seed", seed), [2], "a pair of integers")  # type: ignore[arg-type]
    return jax.random.wrap_key_data(_words("seed", seed), impl="threefry2x32")


def _keyed(key: Tensor, counter: Tensor) -> Array:
    first, *rest = _words("counter", counter)
    result = _seeded(jnp.append(_words("key", key), first))
    return jax.random.fold_in(result, rest[0] if rest else 0)


class KeyCounter(NamedTuple):
    key: Array
    counter: Array


class KeyCounterAlg(NamedTuple):
    key: Array
    counter: Array
    alg: Tensor


@composed()
def StatelessRandomGetKeyCounter(seed: Tensor) -> KeyCounter:
    words = jax.random.key_data(_seeded(seed)).astype(jax.dtypes.canonicalize_dtype(np.uint64))
    return KeyCounter(words[:1], jnp.pad(words[1:], (0, 1)))


@composed()
def StatelessRandomGetAlg() -> Tensor:
    return _PHILOX


@composed()
def StatelessRandomGetKeyCounterAlg(seed: Tensor) -> KeyCounterAlg:
    return KeyCounterAlg(*StatelessRandomGetKeyCounter(seed), _PHILOX)


def _register_both_versions(op: str, draw: Any, default: DTypeLike) -> None:
    @composed(op)
    def with_seed(shape: Ints, seed: Tensor, dtype: DTypeLike = default) -> Array:
        return draw(shape, dtype, key=_seeded(seed))

    @composed(f"{op}V2")
    def with_counter(
        shape: Ints, key_: Tensor, counter: Tensor, alg: Tensor, dtype: DTypeLike = default
    ) -> Array:
        return draw(shape, dtype, key=_keyed(key_, counter))


def _any_integers(shape: Ints, dtype: DTypeLike, *, key: Array) -> Array:
    dtype = dtypes.attribute("dtype", dtype, INTEGER)
    return jax.random.bits(key, random.sizes(shape), f"uint{8 * dtype.itemsize}").view(dtype)


_register_both_versions("StatelessRandomUniform", random.RandomUniform, np.float32)
_register_both_versions("StatelessRandomNormal", random.RandomStandardNormal, np.float32)
_register_both_versions("StatelessTruncatedNormal", random.TruncatedNormal, np.float32)
_register_both_versions("StatelessRandomUniformFullInt", _any_integers, np.uint64)


@composed()
def StatelessRandomUniformInt(shape: Ints, seed: Tensor, minval: Tensor, maxval: Tensor) -> Array:
    return random.RandomUniformInt(shape, minval, maxval, key=_seeded(seed))


@composed()
def StatelessRandomUniformIntV2(
    shape: Ints, key_: Tensor, counter: Tensor, alg: Tensor, minval: Tensor, maxval: Tensor
) -> Array:
    return random.RandomUniformInt(shape, minval, maxval, key=_keyed(key_, counter))


@composed()
def StatelessMultinomial(
    logits: Tensor, num_samples: Ints, seed: Tensor, output_dtype: DTypeLike = np.int64
) -> Array:
    return random.Multinomial(logits, num_samples, output_dtype=output_dtype, key=_seeded(seed))


@composed()
def StatelessShuffle(value: Tensor, key_: Tensor, counter: Tensor, alg: Tensor) -> Array:
    return random.RandomShuffle(value, key=_keyed(key_, counter))


@composed()
def StatelessRandomGammaV2(shape: Ints, seed: Tensor, alpha: Tensor) -> Array:
    return random.gamma(_seeded(seed), random.sizes(shape), alpha)


@composed()
def StatelessRandomGammaV3(
    shape: Ints, key_: Tensor, counter: Tensor, alg: Tensor, alpha: Tensor
) -> Array:
    return random.gamma(_keyed(key_, counter), random.sizes(shape), alpha)


@composed()
def StatelessRandomPoisson(shape: Ints, seed: Tensor, lam: Tensor, dtype: DTypeLike) -> Array:
    return random.poisson(_seeded(seed), random.sizes(shape), lam, dtype)


@composed()
def StatelessRandomBinomial(
    shape: Ints, seed: Tensor, counts: Tensor, probs: Tensor, dtype: DTypeLike = np.int64
) -> Array:
    n, p = (
        jax.lax.stop_gradient(x).astype(float) for x in operands(REAL, counts=counts, probs=probs)
    )
    drawn = jax.random.binomial(_seeded(seed), n, p, random.sizes(shape))
    return drawn.astype(dtypes.attribute("dtype", dtype, REAL))


@composed()
def StatelessParameterizedTruncatedNormal(
    shape: Ints, seed: Tensor, means: Tensor, stddevs: Tensor, minvals: Tensor, maxvals: Tensor
) -> Array:
    given = {"means": means, "stddevs": stddevs, "minvals": minvals, "maxvals": maxvals}
    return random.truncated_normal(_seeded(seed), random.sizes(shape), **given)
