"""The pieces from which special functions are built: polynomials, exact splits, safe tangents."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from jgrads._src.chain import partial_derivative

Formula = Callable[..., jax.Array]


def by_precision(x: jax.Array, single: Any, double: Any) -> Any:
    return double if x.dtype == np.float64 else single


class Fit(NamedTuple):
    """A Chebyshev series on [low, high]. Outside that, its value is finite and means nothing."""

    low: float
    high: float
    series: tuple[float, ...]

    def __call__(self, x: jax.Array) -> jax.Array:
        # Float32 keeps three digits more than its value needs, which derivatives use up.
        negligible = by_precision(x, 1e-10, 0) * max(map(abs, self.series))
        series = np.polynomial.chebyshev.chebtrim(self.series, negligible)
        *rest, leading = np.polynomial.chebyshev.cheb2poly(series).tolist()
        t = (x - (self.high + self.low) / 2) * (2 / (self.high - self.low))
        t = jnp.where(abs(t) > 1.001, 0, t)
        total = jnp.full_like(t, leading)
        for coefficient in reversed(rest):
            total = total * t + coefficient
        return total


@functools.cache
def slope(formula: Formula, i: int = 0) -> Formula:
    """The derivative of an elementwise formula in its argument `i`, traced once."""
    return jax.jit(partial_derivative(formula, i))


def nan_where(invalid: jax.Array, y: jax.Array) -> jax.Array:
    """`y`, with NaN in its value and in all its derivatives where `invalid`."""
    return y * jnp.where(invalid, jnp.nan, jnp.ones_like(y))


def near_pole(x: jax.Array, pole: Formula, elsewhere: jax.Array) -> jax.Array:
    """`pole(x)` where x ≥ 0 is so small that this leading term is all that counts; NaN for x < 0.

    Alone, the term overflows with the right sign at every order, where a sum would give inf − inf.
    """
    near = x < jnp.finfo(x.dtype).eps ** 2
    return nan_where(x < 0, jnp.where(near, pole(abs(x)), elsewhere))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def exp_times(formula: Formula, x: jax.Array) -> jax.Array:
    """exp(x) · formula(x), which overflows only if the product does, at every order."""
    half = jnp.exp(x / 2)
    return half * formula(jnp.minimum(x, 2000)) * half


@exp_times.defjvp
def _exp_times_jvp(
    formula: Formula, primals: Sequence[jax.Array], tangents: Sequence[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    def factor(x: jax.Array) -> jax.Array:
        return jnp.add(*jax.jvp(formula, (x,), (jnp.ones_like(x),)))

    return exp_times(formula, *primals), tangents[0] * exp_times(factor, *primals)


@jax.custom_jvp
def ratio(x: jax.Array, y: jax.Array) -> jax.Array:
    """x / y. JAX's own tangent squares y, which leaves the range long before the result does."""
    return x / y


@ratio.defjvp
def _ratio_jvp(
    primals: Sequence[jax.Array], tangents: Sequence[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (x, y), (dx, dy) = primals, tangents
    r = ratio(x, y)
    return r, ratio(dx - r * dy, y)


@jax.custom_jvp
def log_ratio(x: jax.Array, y: jax.Array) -> jax.Array:
    """log(x / y) for positive x and y, even where the quotient is out of range."""
    direct = jnp.log(x / y)
    return jnp.where(jnp.isinf(direct), jnp.log(x) - jnp.log(y), direct)


@log_ratio.defjvp
def _log_ratio_jvp(
    primals: Sequence[jax.Array], tangents: Sequence[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (x, y), (dx, dy) = primals, tangents
    return log_ratio(x, y), ratio(dx, x) - ratio(dy, y)


@jax.custom_jvp
def power(x: jax.Array, c: jax.Array) -> jax.Array:
    """xᶜ for x ≥ 0. At x = 0, each derivative that has a finite limit takes it."""
    return x**c


@functools.partial(power.defjvp, symbolic_zeros=True)
def _power_jvp(primals: Sequence[jax.Array], tangents: Sequence[Any]) -> tuple[jax.Array, Any]:
    (x, c), (dx, dc) = primals, tangents
    y = power(x, c)
    dy = jnp.zeros_like(y)
    if not isinstance(dx, SymbolicZero):
        dy += dx * c * power(jnp.where((x == 0) & (c == 0), 1, x), c - 1)
    if not isinstance(dc, SymbolicZero):
        dy += dc * y * jnp.log(jnp.where((x == 0) & (c > 0), 1, x))
    return y, dy


def split(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """x as high + low, each with half the digits, so that products of two parts are exact."""
    info = jnp.finfo(x.dtype)
    high = jax.lax.reduce_precision(jax.lax.stop_gradient(x), info.nexp, (info.nmant - 1) // 2)
    return high, x - high


def quarter_turns(*terms: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Cosine and sine of π/2 times the sum of `terms`, from which whole turns are taken exactly."""
    turns = rest = jnp.zeros_like(terms[0])
    for term in terms:
        whole = jnp.round(term)
        rest += term - whole
        carry = jnp.round(rest)
        turns += whole - 4 * jnp.floor(whole / 4) + carry
        rest -= carry
    turns -= 4 * jnp.floor(turns / 4)
    cos, sin = jnp.cos(np.pi / 2 * rest), jnp.sin(np.pi / 2 * rest)
    odd = (turns == 1) | (turns == 3)
    cos, sin = jnp.where(odd, -sin, cos), jnp.where(odd, cos, sin)
    return jnp.where(turns >= 2, -cos, cos), jnp.where(turns >= 2, -sin, sin)
