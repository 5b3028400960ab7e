"""Products and running products, with their first and second derivatives.

The careful formulas never divide, so zeros need no special case, and they run in `Scaled`
arithmetic, so only a result that is itself out of range overflows or underflows. On CPU, a formula
that divides is used wherever it gives the same answer.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.kernels.backend import careful_if, redo_if
from jgrads._src.kernels.scaled import Scaled
from jgrads._src.kernels.simd import cumprod as simd
from jgrads._src.kernels.simd.choice import either
from jgrads._src.kernels.sweep import Sweep

Array = jax.Array


def prod(x: Array) -> Array:
    """The product over the last axis, which is kept, with size 1."""
    return Scaled.of(x).prod().value()


def cumprod(x: Array, sweep: Sweep) -> Array:
    careful = functools.partial(sweep.leading, _careful_cumprod, x)
    if jnp.iscomplexobj(x):
        return careful()
    return _quickly(sweep, sweep.cumprod, _any_abnormal, careful, x)


def _quickly(
    sweep: Sweep,
    quick: Callable[..., Array],
    failed: Callable[[Array], Array],
    careful: Callable[[], Array],
    *xs: Array,
) -> Array:
    """`quick(*xs)` or its native kernel, and `careful()` if that has `failed`."""

    def on_xla(*xs: Array, reverse: bool) -> tuple[Array, Array]:
        return (y := quick(*xs)), failed(y)

    def flagged() -> tuple[Array, Array]:
        suits = functools.partial(simd.suits, xs[0], sweep.axis)
        return either(simd.run, on_xla, *xs, suits=suits, reverse=sweep.reverse)

    def redone() -> tuple[Array, Array]:
        return (y := careful()), jnp.zeros_like(y, bool, ())

    return redo_if(operator.itemgetter(1), redone, flagged)[0]


def _any_abnormal(y: Array) -> Array:
    """Whether `y` may fail `_is_normal` anywhere. The CPU sums much faster than it runs `all`."""
    return ~jnp.isfinite((abs(y) + 1 / abs(y)).sum())


def _is_normal(x: Array) -> Array:
    """A real product that passes had no partial product out of range: 0 and infinity persist."""
    return (jnp.abs(x) >= jnp.finfo(x.dtype).tiny) & (jnp.abs(x) < np.inf)


def prod_gradient(sweep: Sweep, x: Array, g: Array) -> Array:
    """`g` times the product of all the other elements along the last axis."""
    total = Scaled.of(x).prod()
    return careful_if(
        ~_is_normal(total.mantissa).all(),
        lambda: sweep.leading(careful_gradient, x, on_last(g, x)),
        lambda: (Scaled.of(g) * total / Scaled.of(x)).value(),
    )


def cumprod_gradient(sweep: Sweep, x: Array, g: Array, y: Array) -> Array:
    """The gradient of Σ g·y, where y = `cumprod(x, sweep)`."""
    careful = functools.partial(sweep.leading, careful_gradient, x, g)
    if jnp.iscomplexobj(x):
        return careful()

    def by_division(x: Array, g: Array, y: Array) -> Array:
        """An unsafe term becomes NaN, which reaches the end of the running sums."""
        terms = g * y
        summable = jnp.abs(terms) < float(jnp.finfo(x.dtype).max) / (2 * x.shape[sweep.axis])
        safe = summable & _is_normal(y) & (_is_normal(terms) | (g == 0))
        return sweep.back.cumsum_or_nan(jnp.where(safe, terms, np.nan)) / x

    def failed(dx: Array) -> Array:
        return jnp.isnan(sweep.back.last(dx)).any()

    return _quickly(sweep, by_division, failed, careful, x, g, y)


def on_last(g: Array, x: Array) -> Array:
    """A product's cotangent as that of the running products, of which the product is the last."""
    return lax.pad(
        g, np.zeros((), g.dtype), [(n - m, 0, 0) for n, m in zip(x.shape, g.shape, strict=True)]
    )


def masked(sweep: Sweep, x: Array, g: Array) -> Array:
    """`x` with 1 for each infinity or NaN that reaches only outputs with a zero cotangent."""
    return jnp.where(sweep.unused(g) & ~jnp.isfinite(x), 1, x)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Dual:
    """Numbers with their derivatives along one direction, each with an exponent of its own."""

    value: Scaled
    slope: Scaled

    @classmethod
    def of(cls, x: Array, t: Array) -> Self:
        return cls(Scaled.of(x), Scaled.of(t))

    def __mul__(self, other: Self) -> "_Dual":
        return _Dual(self.value * other.value, self._by(other.value) + other._by(self.value))

    def _by(self, factor: Scaled) -> Scaled:
        """The slope times `factor`. A slope of zero stays zero beside an infinity."""
        mantissa = jnp.where(self.slope.mantissa == 0, 1, factor.mantissa)
        return self.slope * Scaled(mantissa, factor.exponent)

    def __add__(self, other: Self) -> "_Dual":
        return _Dual(self.value + other.value, self.slope + other.slope)


def _careful_cumprod(sweep: Sweep, x: Array) -> Array:
    return sweep.scan(operator.mul, Scaled.of(x)).value()


def _pullback(sweep: Sweep, before: Any, after: Any, g: Any) -> Any:
    """The gradient of Σ g·cumprod(x), from each element's neighbours, in any arithmetic."""
    return sweep.scan(operator.mul, before) * sweep.back.recur(after, g)


def careful_gradient(sweep: Sweep, x: Array, g: Array) -> Array:
    x = masked(sweep, x, g)
    before, after = (Scaled.of(s.previous(x, 1)) for s in (sweep, sweep.back))
    return _pullback(sweep, before, after, Scaled.of(g)).value()


def tangent(sweep: Sweep, x: Array, t: Array) -> Array:
    """The derivative of the running products along `t`."""
    return sweep.scan(operator.mul, _Dual.of(x, t)).slope.value()


def hessian_product(sweep: Sweep, x: Array, g: Array, t: Array) -> Array:
    """The derivative of `careful_gradient` along `t`."""
    before, after = (_Dual.of(s.previous(x, 1), s.previous(t, 0)) for s in (sweep, sweep.back))
    return _pullback(sweep, before, after, _Dual.of(g, jnp.zeros_like(g))).slope.value()
