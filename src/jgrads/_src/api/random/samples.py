"""Checks a distribution's arguments and draws from a stream, for `random` and for graphs alike.

A dtype of 64 bits takes other words than one of 32. So with x64 off it is still drawn in 64 bits,
and then narrowed.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.api.random import bounded, draws, rejection
from jgrads._src.api.tensors.dtypes import as_dtype, named_dtype
from jgrads._src.arguments import checks, dtypes, errors, ids
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import ANY, FLOAT, REAL, DTypes, Tensor, operands, widen
from jgrads._src.autodiff.primitives import attach
from jgrads._src.autodiff.x64 import keeping_x64
from jgrads._src.ops.gather import GatherV2
from jgrads._src.ops.special_gamma import gamma_sample

Array = jax.Array

WHOLE = DTypes("an integer dtype of 32 or 64 bits", (np.int32, np.int64, np.uint32, np.uint64))
_MOST_SAMPLES = 2**32 - 1  # their places are uint32


def sizes(shape: Ints) -> tuple[int, ...]:
    result = checks.integers("shape", *known(shape), least=0)
    if not any(map(checks.is_symbolic, result)) and np.prod(result, dtype=float) > _MOST_SAMPLES:
        raise errors.value_error("shape", f"have at most {_MOST_SAMPLES:,} elements", result)
    return result


def exact_dtype(argument: str, value: DTypeLike, allowed: DTypes) -> np.dtype:
    """The dtype that was asked for, even if it has 64 bits and x64 is off."""
    named_dtype(argument, value, allowed)
    return as_dtype(value).dtype


def _drawn(
    sampler: Callable[..., Array], *arrays: Any, shape: Any, dtype: np.dtype, is_wide: bool = False
) -> Array:
    """`is_wide` says that the sampler computes in 64 bits whatever its `dtype`."""
    narrow = jax.dtypes.canonicalize_dtype(dtype)
    arrays = tuple(lax.stop_gradient(x) if isinstance(x, Array) else x for x in arrays)
    if jax.config.jax_enable_x64 or (narrow == dtype and not is_wide):  # type: ignore[attr-defined]
        return sampler(*arrays, shape=shape, dtype=dtype)

    def run() -> Array:
        with jax.enable_x64(True):
            return sampler(*arrays, shape=shape, dtype=dtype).astype(narrow)

    return keeping_x64(run, has_floats=False)


def uniform(stream: Array, shape: Ints, dtype: DTypeLike) -> Array:
    wanted = exact_dtype("dtype", dtype, FLOAT)
    x = _drawn(draws.uniform, stream, shape=sizes(shape), dtype=wanted)
    return x if x.dtype == wanted else jnp.minimum(x, 1 - jnp.finfo(x.dtype).epsneg)


def normal(stream: Array, shape: Ints, dtype: DTypeLike) -> Array:
    return _drawn(
        draws.normal, stream, shape=sizes(shape), dtype=exact_dtype("dtype", dtype, FLOAT)
    )


def truncated_normal(stream: Array, shape: Ints, dtype: DTypeLike) -> Array:
    wanted = exact_dtype("dtype", dtype, FLOAT)
    return _drawn(rejection.truncated_normal, stream, shape=sizes(shape), dtype=wanted)


def any_integers(stream: Array, shape: Ints, dtype: DTypeLike) -> Array:
    wanted = exact_dtype("dtype", dtype, WHOLE)
    if wanted != jax.dtypes.canonicalize_dtype(wanted):
        need = "have 32 bits while x64 is off, since numbers from its whole range are drawn"
        raise errors.type_error("dtype", need, wanted)
    return draws.bits(stream, shape=sizes(shape), dtype=wanted)


def integers(stream: Array, shape: Ints, minval: Tensor, maxval: Tensor, dtype: DTypeLike) -> Array:
    wanted, whole = exact_dtype("dtype", dtype, WHOLE), sizes(shape)
    held = np.iinfo(jax.dtypes.canonicalize_dtype(wanted))
    need = f"fit {held.dtype}" + ("" if held.dtype == wanted else " while x64 is off")
    bounds: dict[str, Any] = {"minval": minval, "maxval": maxval}
    for argument, value in bounds.items():
        x = bounds[argument] = ids.read(argument, value)
        checks.rank(argument, x, 0)  # type: ignore[arg-type]
        if not np.can_cast(x.dtype, held.dtype):
            most = min(held.max, np.iinfo(x.dtype).max)
            least = max(held.min, np.iinfo(x.dtype).min)
            checks.data(argument, x, lambda v, a=least, b=most: (v >= a) & (v <= b), need)  # type: ignore[misc]
    low, high = (x.astype(held.dtype) for x in bounds.values())
    if 0 not in whole:
        checks.data(
            "maxval",
            jnp.asarray(high) if checks.is_traced(low) else high,
            lambda v: v > low,
            "exceed `minval`",
        )
    return _drawn(draws.integers, stream, low, high, shape=whole, dtype=wanted)


def categorical(stream: Array, logits: Tensor, num_samples: Ints, dtype: DTypeLike) -> Array:
    (x,) = operands(REAL, logits=logits)
    checks.rank("logits", x, 2)
    if x.shape[1] == 0:
        raise errors.value_error("logits", "have at least one class", f"shape {x.shape}")
    shape = sizes([x.shape[0], checks.integer("num_samples", *known(num_samples), least=0)])
    wanted = named_dtype("dtype", dtype, WHOLE)
    return _drawn(draws.categorical, stream, x, shape=shape, dtype=wanted, is_wide=True)


def shuffled(stream: Array, value: Tensor) -> Array:
    (x,) = operands(ANY, value=value)
    if not x.ndim:
        return x
    return GatherV2(x, draws.permutation(stream, shape=x.shape[:1], dtype=np.dtype(np.int32)), 0)


def _parameters(shape: Ints, allowed: DTypes, **given: Tensor) -> tuple[Any, ...]:
    """The result's shape, and the parameters broadcast to the shape with which that ends."""
    whole, arrays = sizes(shape), dtypes.broadcastable(allowed, **given)
    own = jnp.broadcast_shapes(*(x.shape for x in arrays))
    if len(own) > len(whole) or whole[len(whole) - len(own) :] != own:
        names = " and ".join(f"`{name}`" for name in given)
        raise errors.value_error("shape", f"end with {own}, the shape of {names}", whole)
    return whole, *(jnp.broadcast_to(x, own) for x in arrays)


def _require_below(argument: str, value: Tensor, most: float, need: str) -> None:
    def valid(v: Any) -> Any:
        return v.astype(np.float32 if checks.is_traced(v) else float) <= most

    checks.no_loss(argument, value, valid, need)


def gamma(stream: Array, shape: Ints, alpha: Tensor) -> Array:
    whole, a = _parameters(shape, FLOAT, alpha=alpha)
    checks.data("alpha", alpha, lambda v: ~(v < 0), "be at least 0")
    x = _drawn(rejection.gamma, stream, a, shape=whole, dtype=a.dtype, is_wide=True)
    return gamma_sample(x, jnp.broadcast_to(a, whole))


def poisson(stream: Array, shape: Ints, lam: Tensor, dtype: DTypeLike) -> Array:
    (whole, rate), wanted = _parameters(shape, REAL, lam=lam), named_dtype("dtype", dtype, REAL)
    most = min(float(as_dtype(wanted).max) / 2, 2.0**62)
    _require_below("lam", lam, most, f"be at most {most:.4g}, so that its samples fit {wanted}")
    return _drawn(rejection.poisson, stream, rate, shape=whole, dtype=wanted, is_wide=True)


def binomial(stream: Array, shape: Ints, counts: Tensor, probs: Tensor, dtype: DTypeLike) -> Array:
    whole, n, p = _parameters(shape, REAL, counts=counts, probs=probs)
    wanted = named_dtype("dtype", dtype, REAL)
    _require_below("counts", counts, min(float(as_dtype(wanted).max), 2.0**62), f"fit {wanted}")
    _require_below("probs", probs, np.inf, "be a number")
    return _drawn(rejection.binomial, stream, n, p, shape=whole, dtype=wanted, is_wide=True)


def bounded_normal(
    stream: Array, shape: Ints, means: Tensor, stddevs: Tensor, minvals: Tensor, maxvals: Tensor
) -> Array:
    given = {"means": means, "stddevs": stddevs, "minvals": minvals, "maxvals": maxvals}
    whole, *parameters = _parameters(shape, FLOAT, **given)
    checks.data("stddevs", stddevs, lambda v: v > 0, "be above 0")
    low, high = parameters[2:]
    if not checks.is_traced([minvals, maxvals]):
        low, high = np.broadcast_arrays(minvals, maxvals)  # type: ignore[arg-type]
    checks.data("maxvals", high, lambda v: v > low, "exceed `minvals`")
    wide = list(map(widen, parameters))
    x = _drawn(bounded.normal, stream, *wide, shape=whole, dtype=wide[0].dtype)

    def at_its_quantile(x: Array, *wide: Array) -> Array:
        spread = [jnp.broadcast_to(p, whole) for p in wide]
        return bounded.quantile(lax.stop_gradient(bounded.share_of(x, *spread)), *spread)

    return attach(at_its_quantile, x, x, *wide).astype(parameters[0].dtype)
