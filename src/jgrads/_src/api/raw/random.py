"""Random ops that draw from a fresh `key`. They keep TensorFlow's distributions, not its stream.

Only the fractional pools read `seed` and `seed2`. The importer gives ops of one seed the same key.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.random.bounded import quantile
from jgrads._src.api.random.samples import sizes
from jgrads._src.arguments import checks, dtypes
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import ANY, FLOAT, INTEGER, REAL, Tensor, operands, widen
from jgrads._src.arguments.registry import NewKey, composed
from jgrads._src.ops.fractional_pool import FractionalAvgPool, FractionalMaxPool, FractionalPool
from jgrads._src.ops.gather import GatherV2

Array = jax.Array


@composed()
def RandomUniform(
    shape: Ints, dtype: DTypeLike, seed: int = 0, seed2: int = 0, *, key: Array
) -> Array:
    return jax.random.uniform(key, sizes(shape), dtypes.attribute("dtype", dtype, FLOAT))


@composed()
def RandomStandardNormal(
    shape: Ints, dtype: DTypeLike, seed: int = 0, seed2: int = 0, *, key: Array
) -> Array:
    dtype = dtypes.attribute("dtype", dtype, FLOAT)
    return jax.random.normal(key, sizes(shape), dtypes.accumulator(dtype)).astype(dtype)


@composed()
def TruncatedNormal(
    shape: Ints, dtype: DTypeLike, seed: int = 0, seed2: int = 0, *, key: Array
) -> Array:
    dtype = dtypes.attribute("dtype", dtype, FLOAT)
    wide = dtypes.accumulator(dtype)
    return jax.random.truncated_normal(key, -2, 2, sizes(shape), wide).astype(dtype)


def _narrowed(bound: Tensor) -> Tensor:
    """With x64 off, the nearest 32-bit integer. Graphs draw seeds from all of int64's range."""
    if not isinstance(bound, np.ndarray | np.generic) or not INTEGER.allows(bound.dtype):
        return bound
    limits = np.iinfo(jax.dtypes.canonicalize_dtype(bound.dtype))
    return np.clip(bound, limits.min, limits.max)


@composed()
def RandomUniformInt(
    shape: Ints, minval: Tensor, maxval: Tensor, seed: int = 0, seed2: int = 0, *, key: Array
) -> Array:
    minval, maxval = _narrowed(minval), _narrowed(maxval)
    low, high = operands(INTEGER, minval=minval, maxval=maxval)
    if 0 not in sizes(shape):
        bounds = [minval, maxval]
        checks.data(
            "maxval", bounds, lambda v: (v > v[0]) | np.array([True, False]), "exceed `minval`"
        )
    return jax.random.randint(key, sizes(shape), low, high, low.dtype)


@composed()
def Multinomial(
    logits: Tensor,
    num_samples: Ints,
    seed: int = 0,
    seed2: int = 0,
    output_dtype: DTypeLike = np.int64,
    *,
    key: Array,
) -> Array:
    """A class whose logit is not finite is never drawn."""
    (x,) = operands(REAL, logits=logits)
    checks.rank("logits", x, 2)
    x = widen(x) if FLOAT.allows(x.dtype) else x.astype(float)
    count = checks.integer("num_samples", *known(num_samples), least=0)
    x = jnp.where(jnp.isfinite(x), x, -np.inf)
    drawn = jax.random.categorical(key, x[:, None], shape=(x.shape[0], count))
    return drawn.astype(dtypes.attribute("output_dtype", output_dtype, INTEGER))


@composed()
def RandomShuffle(value: Tensor, seed: int = 0, seed2: int = 0, *, key: Array) -> Array:
    (x,) = operands(ANY, value=value)
    return GatherV2(x, jax.random.permutation(key, x.shape[0]), 0) if x.ndim else x


@composed()
def RandomGamma(shape: Ints, alpha: Tensor, seed: int = 0, seed2: int = 0, *, key: Array) -> Array:
    """JAX and TensorFlow both differentiate a sample implicitly, at a fixed quantile."""
    (a,) = operands(FLOAT, alpha=alpha)
    wide = widen(a)
    return jax.random.gamma(key, wide, sizes(shape) + a.shape, wide.dtype).astype(a.dtype)


@composed()
def RandomPoisson(shape: Ints, rate: Tensor, seed: int = 0, seed2: int = 0, *, key: Array) -> Array:
    return RandomPoissonV2(shape, rate, dtype=jnp.result_type(rate), key=key)


@composed()
def RandomPoissonV2(
    shape: Ints,
    rate: Tensor,
    seed: int = 0,
    seed2: int = 0,
    dtype: DTypeLike = np.int64,
    *,
    key: Array,
) -> Array:
    (mean,) = operands(REAL, rate=rate)
    drawn = jax.random.poisson(key, mean.astype(float), sizes(shape) + mean.shape)
    return drawn.astype(dtypes.attribute("dtype", dtype, REAL))


@composed()
def ParameterizedTruncatedNormal(
    shape: Ints,
    means: Tensor,
    stdevs: Tensor,
    minvals: Tensor,
    maxvals: Tensor,
    seed: int = 0,
    seed2: int = 0,
    *,
    key: Array,
) -> Array:
    """Each parameter is a scalar, or has an entry for each index on the first axis."""
    given = {"means": means, "stdevs": stdevs, "minvals": minvals, "maxvals": maxvals}
    parameters = jax.lax.stop_gradient(dtypes.broadcastable(FLOAT, **given))
    wide = list(map(widen, parameters))
    x = quantile(jax.random.uniform(key, sizes(shape)[::-1], wide[0].dtype), *wide)
    return jnp.clip(x, *wide[2:]).astype(parameters[0].dtype).T


def _register_fractional_pool(op: Callable[..., FractionalPool]) -> None:
    @composed(op.__name__)
    def adapter(
        value: Tensor,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        *,
        key: NewKey,
    ) -> FractionalPool:
        """A seeded or deterministic pool has the same grid in every call."""
        attributes = pooling_ratio, pseudo_random, overlapping, deterministic, seed, seed2
        return op(value, *attributes, key=None if deterministic or seed or seed2 else key())


_register_fractional_pool(FractionalAvgPool)
_register_fractional_pool(FractionalMaxPool)
