"""Random ops that draw from a fresh `key`. They keep TensorFlow's distributions, not its stream.

Only the fractional pools read `seed` and `seed2`. The importer gives ops of one seed the same key.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, dtypes
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import ANY, FLOAT, INTEGER, REAL, Tensor, operands, widen
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.fractional_pool import FractionalAvgPool, FractionalMaxPool, FractionalPool
from jgrads._src.ops.gather import GatherV2

Array = jax.Array


def sizes(shape: Ints) -> tuple[int, ...]:
    return checks.integers("shape", *known(shape), least=0)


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


def gamma(key: Array, shape: tuple[int, ...], alpha: Tensor) -> Array:
    """JAX and TensorFlow both differentiate a sample implicitly, at a fixed quantile."""
    (a,) = operands(FLOAT, alpha=alpha)
    return jax.random.gamma(key, widen(a), shape, dtypes.accumulator(a.dtype)).astype(a.dtype)


@composed()
def RandomGamma(shape: Ints, alpha: Tensor, seed: int = 0, seed2: int = 0, *, key: Array) -> Array:
    return gamma(key, sizes(shape) + np.shape(alpha), alpha)


def poisson(key: Array, shape: tuple[int, ...], rate: Tensor, dtype: DTypeLike) -> Array:
    drawn = jax.random.poisson(key, operands(REAL, rate=rate)[0].astype(float), shape)
    return drawn.astype(dtypes.attribute("dtype", dtype, REAL))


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
    return poisson(key, sizes(shape) + np.shape(rate), rate, dtype)


_FAR = 10.0  # deviations from the mean; float32 cannot hold the normal's tail beyond about 13


def truncated_normal(key: Array, shape: tuple[int, ...], **parameters: Any) -> Array:
    """A sample by its quantile, so that its gradient in the parameters is the implicit one."""
    given = dtypes.broadcastable(FLOAT, **parameters)
    mean, deviation, *bounds = map(widen, given)
    # An infinite bound would make the gradient in `deviation` NaN.
    low, high = (
        jnp.where(
            jnp.isinf(v), jnp.sign(v) * 1e9, (jnp.where(jnp.isinf(v), 0, v) - mean) / deviation
        )
        for v in bounds
    )
    # Mirrored so that most of [a, b] lies below 0, where the distribution function is accurate.
    sign = jnp.where(low + high > 0, -1, 1)
    a, b = jnp.minimum(sign * low, sign * high), jnp.maximum(sign * low, sign * high)
    margin = jnp.finfo(mean.dtype).eps
    u = jax.random.uniform(key, shape, mean.dtype, margin, 1 - margin)
    near = ndtri(u * ndtr(jnp.maximum(b, -_FAR)) + (1 - u) * ndtr(a))
    # Far out, the distribution function is nearly proportional to exp(−x²/2).
    edge = jnp.minimum(b, -_FAR)
    ratio = jnp.exp((edge**2 - jnp.minimum(a, edge) ** 2) / 2)
    far = -jnp.sqrt(edge**2 - 2 * jnp.log(u + (1 - u) * ratio))
    x = mean + deviation * sign * jnp.where(b < -_FAR, far, near)
    return jnp.clip(x, *bounds).astype(given[0].dtype)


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
    return jax.lax.stop_gradient(truncated_normal(key, sizes(shape)[::-1], **given).T)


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
        key: Array,
    ) -> FractionalPool:
        """A seeded or deterministic pool has the same grid in every call."""
        attributes = pooling_ratio, pseudo_random, overlapping, deterministic, seed, seed2
        return op(value, *attributes, key=None if deterministic or seed or seed2 else key)


_register_fractional_pool(FractionalAvgPool)
_register_fractional_pool(FractionalMaxPool)
