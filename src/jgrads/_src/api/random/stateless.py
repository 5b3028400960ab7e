"""The functions of `tf.random` that depend on their seed alone."""

import enum
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.api.control.callbacks import adapter
from jgrads._src.api.random import philox, samples
from jgrads._src.api.random.keys import is_key
from jgrads._src.api.tensors.creation import convert_to_tensor
from jgrads._src.api.tensors.dtypes import named_dtype
from jgrads._src.arguments import checks, dtypes, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, REAL, DTypes, Tensor
from jgrads._src.arguments.public import alias, public
from jgrads._src.ops.arithmetic import AddV2, Maximum, Mul, Sub
from jgrads._src.ops.division import RealDiv

Array = jax.Array

_SINGLE_OR_DOUBLE = DTypes("float32 or float64", (np.float32, np.float64))


class Algorithm(enum.Enum):
    """A value for `alg`, which also takes these names in lower case, and their numbers.

    `AUTO_SELECT` means `PHILOX`. `THREEFRY` is refused: TensorFlow has it only under XLA.
    """

    PHILOX = 1
    THREEFRY = 2
    AUTO_SELECT = 3


Alg = str | int | Algorithm


def _pair(seed: Any) -> Any:
    """`seed`, or the integers of a JAX key."""
    return jax.random.key_data(seed) if is_key(seed) else seed


def _stream(seed: Tensor, alg: Alg = "auto_select") -> Array:
    chosen = getattr(alg, "value", alg)
    if isinstance(chosen, str):
        chosen = chosen.strip().lower().replace("-", "").replace("_", "")
    if chosen not in ("philox", "autoselect", Algorithm.PHILOX.value, Algorithm.AUTO_SELECT.value):
        need = "be 'philox' or 'auto_select'. For Threefry, use `jax.random`"
        raise errors.value_error("alg", need, repr(alg))
    return philox.seeded(_pair(seed))


def _as(dtype: DTypeLike | None, **values: Tensor) -> list[Array]:
    results = []
    for argument, value in values.items():
        with errors.renaming(value=argument):
            results.append(convert_to_tensor(value, dtype))
    return results


def _stretched(x: Array, scale: Array, shift: Array, **named: Array) -> Array:
    checks.broadcast(shape=x, **named)
    return AddV2(Mul(x, scale), shift)


@adapter  # `public` would replace `minval=None` by the default
def stateless_uniform(
    shape: Ints,
    seed: Tensor,
    minval: Tensor | None = 0,
    maxval: Tensor | None = None,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
    alg: Alg = "auto_select",
) -> Array:
    """Numbers in [`minval`, `maxval`), all equally likely.

    For floats `maxval` is 1 by default, and the bounds broadcast with `shape` and have a gradient.
    For integers they are scalars. With `minval=None` and no `maxval`, integers come from the whole
    range of `dtype`, which then needs x64 if it has 64 bits.

    >>> import jgrads as tf
    >>> tf.random.stateless_uniform([4], seed=[1, 2], maxval=100, dtype=tf.int32).tolist()
    [40, 49, 94, 79]
    """
    return _uniform(shape, seed, minval, maxval, dtype, name, alg)


@public
def _uniform(
    shape: Ints,
    seed: Tensor,
    minval: Tensor | None,
    maxval: Tensor | None,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
    alg: Alg = "auto_select",
) -> Array:
    stream = _stream(seed, alg)
    if FLOAT.allows(named_dtype("dtype", dtype, REAL)):
        x = samples.uniform(stream, shape, dtype)
        low, high = _as(x.dtype, minval=minval, maxval=1 if maxval is None else maxval)  # type: ignore[arg-type]
        checks.broadcast(minval=low, maxval=high)
        return _stretched(x, Sub(high, low), low, minval=low, maxval=high)
    if minval is None and maxval is None:
        return samples.any_integers(stream, shape, dtype)
    if minval is None or maxval is None:
        need = "be None exactly if `minval` is, for an integer `dtype`"
        raise errors.value_error("maxval", need, maxval)
    return samples.integers(stream, shape, minval, maxval, dtype)


def _bell(x: Array, mean: Tensor, stddev: Tensor) -> Array:
    shift, scale = _as(x.dtype, mean=mean, stddev=stddev)
    return _stretched(x, scale, shift, mean=shift, stddev=scale)


@public
def stateless_normal(
    shape: Ints,
    seed: Tensor,
    mean: Tensor = 0.0,
    stddev: Tensor = 1.0,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
    alg: Alg = "auto_select",
) -> Array:
    """Normal numbers. `mean` and `stddev` broadcast with `shape`, and have a gradient."""
    return _bell(samples.normal(_stream(seed, alg), shape, dtype), mean, stddev)


@public
def stateless_truncated_normal(
    shape: Ints,
    seed: Tensor,
    mean: Tensor = 0.0,
    stddev: Tensor = 1.0,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
    alg: Alg = "auto_select",
) -> Array:
    """As `stateless_normal`, but a number 2 `stddev` or more from the `mean` is drawn again."""
    return _bell(samples.truncated_normal(_stream(seed, alg), shape, dtype), mean, stddev)


def _floats(allowed: DTypes, **values: Tensor) -> dict[str, Any]:
    """`values`, in the dtype of the first float array among them, or else in float32."""
    typed = (x.dtype for x in dtypes.typed_parts(list(values.values())))
    dtype = next((t for t in typed if allowed.allows(t) or FLOAT.allows(t)), np.dtype(np.float32))
    if not allowed.allows(dtype):
        raise errors.type_error(next(iter(values)), f"have {allowed.description}", dtype)
    with checks.at_once(values):
        return dict(zip(values, _as(dtype, **values), strict=True))


@public
def stateless_parameterized_truncated_normal(
    shape: Ints,
    seed: Tensor,
    means: Tensor = 0.0,
    stddevs: Tensor = 1.0,
    minvals: Tensor = -2.0,
    maxvals: Tensor = 2.0,
    name: str | None = None,
) -> Array:
    """Normal numbers between `minvals` and `maxvals`, which may be infinite or far from the mean.

    The four parameters are float32 or float64, and broadcast to a shape with which `shape` ends.
    The numbers are those of TensorFlow on one thread. On several, its own vary with their count.
    Each set of parameters is drawn from in turn, so many sets are slow.

    Gradient: How a sample moves while its quantile stays. TensorFlow's, in `means` and `stddevs`,
    moves the bounds as well.
    """
    given = _floats(
        _SINGLE_OR_DOUBLE, means=means, stddevs=stddevs, minvals=minvals, maxvals=maxvals
    )
    return samples.bounded_normal(_stream(seed), shape, **given)


@public
def stateless_gamma(
    shape: Ints,
    seed: Tensor,
    alpha: Tensor,
    beta: Tensor | None = None,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Array:
    """Gamma numbers of concentration `alpha` and rate `beta`, whose mean is alpha / beta.

    The two broadcast to a shape with which `shape` ends. No result is 0 or subnormal.

    Gradient: How a sample moves with `alpha` and `beta` while its quantile stays.
    """
    wanted = named_dtype("dtype", dtype, FLOAT)
    with checks.at_once(alpha, beta):
        a, b = _as(wanted, alpha=alpha, beta=1 if beta is None else beta)
        a = jnp.broadcast_to(a, checks.broadcast(alpha=a, beta=b))
    x = samples.gamma(_stream(seed), shape, a)
    return Maximum(jnp.finfo(wanted).tiny, RealDiv(x, b))


@public
def stateless_poisson(
    shape: Ints, seed: Tensor, lam: Tensor, dtype: DTypeLike = np.int32, name: str | None = None
) -> Array:
    """Poisson counts with the mean `lam`, with whose shape `shape` ends. There is no gradient."""
    return samples.poisson(_stream(seed), shape, _floats(REAL, lam=lam)["lam"], dtype)


@public
def stateless_binomial(
    shape: Ints,
    seed: Tensor,
    counts: Tensor,
    probs: Tensor,
    output_dtype: DTypeLike = np.int32,
    name: str | None = None,
) -> Array:
    """How many of `counts` trials succeed, each with the chance `probs`. There is no gradient.

    The two are floats, and broadcast to a shape with which `shape` ends.
    """
    given = _floats(FLOAT, probs=probs, counts=counts)
    with errors.renaming(dtype="output_dtype"):
        return samples.binomial(_stream(seed), shape, dtype=output_dtype, **given)


@public
def stateless_categorical(
    logits: Tensor,
    num_samples: Ints,
    seed: Tensor,
    dtype: DTypeLike = np.int64,
    name: str | None = None,
) -> Array:
    """`num_samples` classes for each row of `logits`, with the chances `softmax(logits)`.

    A class whose logit is not finite is never drawn, and a row of such gives the number of classes.
    The numbers are those of TensorFlow on one thread. On several, its own vary for a large batch.
    """
    return samples.categorical(_stream(seed), logits, num_samples, dtype)


@public
def stateless_shuffle(
    value: Tensor, seed: Tensor, alg: Alg = "auto_select", name: str | None = None
) -> Array:
    """The rows of `value` in a random order. The gradient puts them back."""
    return samples.shuffled(_stream(seed, alg), value)


def _seeds(argument: str, like: Tensor, stream: Array, shape: Ints) -> Array:
    """Integers in the dtype that TensorFlow reads `like` in."""
    typed = dtypes.typed_parts(like)
    dtype = typed[0].dtype if typed else _as(None, **{argument: like})[0].dtype
    with errors.renaming(dtype=argument):
        return samples.any_integers(stream, shape, dtype)


@public
def split(seed: Tensor, num: Ints = 2, alg: Alg = "auto_select") -> Array:
    """`num` new seeds, as the rows of an array with the dtype of `seed`.

    They depend on that dtype, so an int64 `seed` needs x64.
    """
    return _seeds("seed", _pair(seed), _stream(seed, alg), [checks.integer("num", num, least=0), 2])


@public
def fold_in(seed: Tensor, data: Tensor, alg: Alg = "auto_select") -> Array:
    """A new seed for each integer `data`, such as a step's number. It has the dtype of `data`.

    It depends on that dtype, so int64 `data` needs x64.
    """
    first = _seeds("data", data, _stream(seed, alg), [])
    (second,) = _as(first.dtype, data=data)
    checks.rank("data", second, 0)
    return jnp.stack([first, second])


stateless_split = alias("random.experimental.stateless_split", split)
stateless_fold_in = alias("random.experimental.stateless_fold_in", fold_in)
