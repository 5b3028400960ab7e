"""Evenly spaced numbers. These ops stop the gradient."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, INTEGER, REAL, DTypes, Tensor, operands, widen
from jgrads._src.arguments.registry import StaticTensor, op
from jgrads._src.jaxprs.now import computing_now
from jgrads._src.kernels.elementary import divide


def _scalars(allowed: DTypes, **values: Tensor) -> list[jax.Array]:
    arrays = operands(allowed, **values)
    for argument, x in zip(values, arrays, strict=True):
        if x.shape not in ((), (1,)):
            raise errors.value_error(argument, "be a scalar", f"shape {x.shape}")
    return [lax.stop_gradient(x).reshape(()) for x in arrays]


@op
def Range(
    start: StaticTensor, limit: StaticTensor, delta: StaticTensor, name: str | None = None
) -> jax.Array:
    """start + i·delta, for 0 ≤ i < ⌈(limit − start) / delta⌉. All three are static.

    The length is computed in their dtype, so Range(1, 1.3, 0.1) has 3 elements in float32.

    Gradient: None.
    """
    with computing_now():
        bounds = _scalars(REAL, start=start, limit=limit, delta=delta)
    for argument, x in zip(("start", "limit", "delta"), bounds, strict=True):
        if checks.is_traced(x):
            raise errors.not_static(argument, "be static, since it sets the length")
    first, last, step = (np.asarray(x) for x in bounds)
    return _progression(first, step, _length(first, last, step))


def _length(start: np.ndarray, limit: np.ndarray, delta: np.ndarray) -> int:
    for argument, x in {"start": start, "limit": limit, "delta": delta}.items():
        if not np.isfinite(x):
            raise errors.value_error(argument, "be finite", x)
    if delta == 0 or (start != limit and (delta > 0) != (limit > start)):
        raise errors.value_error("delta", f"lead from `start`, {start}, to `limit`, {limit}", delta)
    if INTEGER.allows(start.dtype):
        return len(range(int(start), int(limit), int(delta)))
    with np.errstate(over="ignore"):
        count = float((limit - start) / delta)
    if math.isinf(count):
        count = float(limit) / float(delta) - float(start) / float(delta)
    if not count < 2**63:
        raise errors.value_error("delta", "give fewer than 2⁶³ elements", delta)
    return math.ceil(count)


@op
def LinSpace(start: Tensor, stop: Tensor, num: Ints, name: str | None = None) -> jax.Array:
    """`num` evenly spaced numbers from exactly `start` to exactly `stop`. One is `start`.

    Gradient: None.
    """
    first, last = _scalars(FLOAT, start=start, stop=stop)
    steps = checks.integer("num", num, least=1) - 1
    if steps == 0:
        return first[None]
    a, b = widen(first), widen(last)
    scale = jnp.where(jnp.isinf(b - a), 0.5, jnp.ones_like(a))
    step = divide(b * scale - a * scale, jnp.full_like(a, steps))
    inner = (_progression(a * scale, step, steps) / scale).astype(first.dtype)
    return jnp.concatenate([first[None], inner[1:], last[None]])


@functools.partial(jax.jit, static_argnums=2)
def _progression(start: jax.Array, step: jax.Array, length: int) -> jax.Array:
    """start + i·step. Where the product alone overflows, it is taken in halves."""
    a, d = widen(start), widen(step)
    i = lax.iota(a.dtype, length)
    terms = a + i * d
    if FLOAT.allows(a.dtype):
        terms = jnp.where(jnp.isinf(terms), 2 * (a / 2 + i / 2 * d), terms)
    return terms.astype(start.dtype)
