"""Products and running products, with their first and second derivatives.

The careful formulas never divide, so zeros need no special case, and they run in `Scaled`
arithmetic, so only a result that is itself out of range overflows or underflows. On CPU, a formula
that divides is used wherever it gives the same answer.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero

from jgrads._src.kernels.backend import careful_if
from jgrads._src.kernels.scaled import Scaled
from jgrads._src.kernels.sweep import Sweep

Array = jax.Array
Linear = Callable[[Array], Array]


def prod(x: Array) -> Array:
    """The product over the last axis, which is kept, with size 1."""
    return Scaled.of(x).prod().value()


def prod_gradient(x: Array, g: Array) -> Array:
    """`g` times the product of all the other elements along the last axis."""
    return _gradient(_prod_gradient, Sweep(x.ndim - 1), x, g)


def cumprod(x: Array, sweep: Sweep) -> Array:
    careful = functools.partial(sweep.leading, _careful_cumprod, x)
    if jnp.iscomplexobj(x):
        return careful()
    plain = sweep.cumprod(x)
    return careful_if(~_is_normal(plain).all(), careful, lambda: plain)


def cumprod_gradient(x: Array, g: Array, y: Array, sweep: Sweep) -> Array:
    """The gradient of Σ g·y, where y = `cumprod(x, sweep)`."""
    return _gradient(_cumprod_gradient, sweep, x, g, y)


def _is_normal(x: Array) -> Array:
    """A real product that passes had no partial product out of range: 0 and infinity persist."""
    return (jnp.abs(x) >= jnp.finfo(x.dtype).tiny) & (jnp.abs(x) < np.inf)


def _prod_gradient(sweep: Sweep, x: Array, g: Array) -> Array:
    total = Scaled.of(x).prod()
    return careful_if(
        ~_is_normal(total.mantissa).all(),
        lambda: sweep.leading(_careful_gradient, x, _on_last(g, x)),
        lambda: (Scaled.of(g) * total / Scaled.of(x)).value(),
    )


def _cumprod_gradient(sweep: Sweep, x: Array, g: Array, y: Array) -> Array:
    careful = functools.partial(sweep.leading, _careful_gradient, x, g)
    if jnp.iscomplexobj(x):
        return careful()
    terms = g * y
    summable = jnp.abs(terms) < jnp.finfo(x.dtype).max / (2 * x.shape[sweep.axis])
    safe = summable & _is_normal(y) & (_is_normal(terms) | (g == 0))
    return careful_if(~safe.all(), careful, lambda: sweep.back.cumsum(g * y) / x)


def _on_last(g: Array, x: Array) -> Array:
    """A product's cotangent as that of the running products, of which the product is the last."""
    return jnp.pad(g, [(n - m, 0) for n, m in zip(x.shape, g.shape, strict=True)])


def _masked(sweep: Sweep, x: Array, g: Array) -> Array:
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
        return _Dual(self.value * other.value, self.slope * other.value + self.value * other.slope)

    def __add__(self, other: Self) -> "_Dual":
        return _Dual(self.value + other.value, self.slope + other.slope)


def _careful_cumprod(sweep: Sweep, x: Array) -> Array:
    return sweep.scan(operator.mul, Scaled.of(x)).value()


def _pullback(sweep: Sweep, before: Any, after: Any, g: Any) -> Any:
    """The gradient of Σ g·cumprod(x), from each element's neighbours, in any arithmetic."""
    return sweep.scan(operator.mul, before) * sweep.back.recur(after, g)


def _careful_gradient(sweep: Sweep, x: Array, g: Array) -> Array:
    x = _masked(sweep, x, g)
    before, after = (Scaled.of(s.previous(x, 1)) for s in (sweep, sweep.back))
    return _pullback(sweep, before, after, Scaled.of(g)).value()


def _tangent(sweep: Sweep, x: Array, t: Array) -> Array:
    return sweep.scan(operator.mul, _Dual.of(x, t)).slope.value()


def _hessian_product(sweep: Sweep, x: Array, g: Array, t: Array) -> Array:
    before, after = (_Dual.of(s.previous(x, 1), s.previous(t, 0)) for s in (sweep, sweep.back))
    return _pullback(sweep, before, after, _Dual.of(g, jnp.zeros_like(g))).slope.value()


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _gradient(formula: Callable[..., Array], sweep: Sweep, x: Array, g: Array, *y: Array) -> Array:
    """`formula`, with derivatives that are as safe from overflow as it is."""
    return formula(sweep, x, g, *y)


@functools.partial(_gradient.defjvp, symbolic_zeros=True)
def _gradient_jvp(
    formula: Callable[..., Array], sweep: Sweep, primals: Sequence[Array], tangents: Sequence[Any]
) -> tuple[Array, Array]:
    (x, g, *_), (dx, dg, *_) = primals, tangents
    g = _on_last(g, x)

    def plain(x: Array, g: Array) -> Array:
        return jax.vjp(lambda x: lax.cumprod(x, *sweep), x)[1](g)[0]

    tangent = jnp.zeros_like(x)
    if not isinstance(dx, SymbolicZero):
        used = _masked(sweep, x, g)
        hessian = functools.partial(sweep.leading, _hessian_product, used, g)
        tangent += _linear(
            lambda t: jax.jvp(lambda x: plain(x, g), (used,), (t,))[1], hessian, hessian, dx
        )
    if not isinstance(dg, SymbolicZero):
        tangent += _linear(
            functools.partial(plain, x),
            functools.partial(sweep.leading, _careful_gradient, x),
            functools.partial(sweep.leading, _tangent, x),
            _on_last(dg, x),
        )
    return _gradient(formula, sweep, *primals), tangent


def _linear(plain: Linear, exact: Linear, exact_transpose: Linear, t: Array) -> Array:
    """`plain(t)`, computed by `exact`, which JAX could not transpose because it rescales `t`.

    JAX takes a linear function with its own transpose only as the solver of a linear system, here
    u = t, v − plain(u) = 0. It runs `plain` only to differentiate in the arrays it closes over.
    """
    return lax.custom_linear_solve(
        lambda uv: jnp.stack([uv[0], uv[1] - plain(uv[0])]),
        jnp.stack([t, jnp.zeros_like(t)]),
        solve=lambda _, b: jnp.stack([b[0], b[1] + exact(b[0])]),
        transpose_solve=lambda _, b: jnp.stack([b[0] + exact_transpose(b[1]), b[1]]),
    )[1]
