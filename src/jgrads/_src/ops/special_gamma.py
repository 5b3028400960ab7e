"""Gamma functions: the logarithm and its derivatives, zeta, and the incomplete integrals."""

import functools

import jax
import jax.numpy as jnp

from jgrads._src.arguments.dtypes import FLOAT, Tensor, broadcastable, widen
from jgrads._src.arguments.registry import op
from jgrads._src.autodiff.chain import slope, times
from jgrads._src.autodiff.elementwise import elementwise
from jgrads._src.autodiff.rules import Differentiable, Unsaved, differentiable
from jgrads._src.kernels.special import gamma, incomplete, zeta
from jgrads._src.kernels.special.numerics import Formula
from jgrads._src.ops.factories import Unary, unary

# Declared first, for the derivative that refers to it.
Digamma: Unary

Lgamma = unary(
    "Lgamma",
    gamma.lgamma,
    dx=lambda x: Digamma(x),
    dtypes=FLOAT,
    doc="""log|Γ(x)|. At 0, −1, −2, … it is inf.

    Gradient: g·ψ(x). The derivative is −inf at 0, and NaN at −1, −2, ….
    """,
)
Digamma = unary(
    "Digamma",
    gamma.digamma,
    dx=elementwise(gamma.trigamma, lambda x: _polygamma(jnp.full_like(x, 2), x)),
    dtypes=FLOAT,
    doc="""ψ(x) = Γ′(x) / Γ(x). It is −inf at 0 and NaN at −1, −2, ….

    Gradient: g·ψ′(x). The derivative is inf at 0, −1, −2, ….
    """,
)


@op
def Polygamma(a: Tensor, x: Tensor, name: str | None = None) -> jax.Array:
    """The a-th derivative of ψ at x, for x of either sign, with broadcasting.

    It is NaN unless `a` is 0, 1, 2, …. At the poles x = 0, −1, −2, … it is inf for odd `a` and NaN
    for even.

    Gradient: ∂x = g·Polygamma(a + 1, x). There is no derivative in `a`, which gets 0.
    """
    return _polygamma(*broadcastable(FLOAT, a=a, x=x))


_polygamma: Differentiable = elementwise(zeta.polygamma, None, lambda n, x: _polygamma(n + 1, x))


@op
def Zeta(x: Tensor, q: Tensor, name: str | None = None) -> jax.Array:
    """Hurwitz's ζ(x, q) = Σₖ (q + k)⁻ˣ, with broadcasting. It is inf at x = 1, and NaN below.

    For q ≤ 0 it is NaN unless x is an integer. At the poles q = 0, −1, −2, … it is inf for even x
    and NaN for odd.

    Gradient: ∂q = −g·x·ζ(x + 1, q) and ∂x = −g·Σₖ (q + k)⁻ˣ·log(q + k). For q ≤ 0 there is no
    derivative in x, which gets 0.
    """
    return _zeta(*broadcastable(FLOAT, x=x, q=q))


def _zeta_dx(x: jax.Array, q: jax.Array) -> jax.Array:
    return jnp.where(q <= 0, 0, _zeta(x, q) * zeta.log_zeta_slope(x, q))


def _zeta_dq(x: jax.Array, q: jax.Array) -> jax.Array:
    x = jnp.where(q <= 0, jax.lax.stop_gradient(x), x)
    return -x * _zeta(x + 1, q)


_zeta: Differentiable = elementwise(zeta.zeta, _zeta_dx, _zeta_dq)


@op
def Igamma(a: Tensor, x: Tensor, name: str | None = None) -> jax.Array:
    """P(a, x) = ∫₀ˣ tᵃ⁻¹ exp(−t) dt / Γ(a), with broadcasting.

    At x = 0 it is 0. Otherwise it is NaN unless a > 0 and x > 0.

    Gradient: ∂x = g·xᵃ⁻¹·exp(−x) / Γ(a), and ∂a = g·∂P/∂a, which has no closed form. At x = 0 the
    derivatives are their limits: in x, inf for a < 1, 1 for a = 1 and 0 beyond.
    """
    return _cumulative(incomplete.igamma, incomplete.gamma_density, (0,))(
        *broadcastable(FLOAT, a=a, x=x)
    )


@op
def Igammac(a: Tensor, x: Tensor, name: str | None = None) -> jax.Array:
    """Q(a, x) = 1 − `Igamma`(a, x), with relative accuracy in the tail.

    It is NaN unless a > 0 and x ≥ 0.

    Gradient: That of `Igamma`, negated. At x = 0 the derivatives are their limits.
    """
    return _cumulative(incomplete.igammac, _falling_density, (0,))(*broadcastable(FLOAT, a=a, x=x))


def _falling_density(a: jax.Array, x: jax.Array) -> jax.Array:
    return -incomplete.gamma_density(a, x)


@op
def Betainc(a: Tensor, b: Tensor, x: Tensor, name: str | None = None) -> jax.Array:
    """Iₓ(a, b) = ∫₀ˣ tᵃ⁻¹ (1 − t)ᵇ⁻¹ dt / B(a, b), with broadcasting.

    It is 1 for a = 0 and 0 for b = 0, and NaN if both are 0, if either is negative, or if x is
    outside [0, 1].

    Gradient: ∂x = g·xᵃ⁻¹·(1 − x)ᵇ⁻¹ / B(a, b). `a` and `b` get their true gradients, which have no
    closed form. At x = 0 and x = 1 the derivatives are their limits.
    """
    core = _cumulative(incomplete.betainc, incomplete.beta_density, (0, 0))
    return core(*broadcastable(FLOAT, a=a, b=b, x=x))


@functools.cache
def _cumulative(integral: Formula, density: Formula, orders: tuple[int, ...]) -> Differentiable:
    """The core of `integral(*parameters, x)`, differentiated `orders` times in the parameters.

    Its derivative in x comes from `density` at every order, which has the right limits at the ends.
    """

    def differentiated(formula: Formula) -> Formula:
        for i, order in enumerate(orders):
            for _ in range(order):
                formula = slope(formula, i)
        return formula

    def along(i: int) -> Formula:
        higher = tuple(order + (j == i) for j, order in enumerate(orders))
        return lambda *xs: _cumulative(integral, density, higher)(*xs)

    slopes = map(along, range(len(orders)))
    return elementwise(differentiated(integral), *slopes, differentiated(density))


@differentiable
def gamma_sample(x: jax.Array, alpha: jax.Array) -> jax.Array:
    """`x`, drawn from Gamma(`alpha`) of its shape. It moves with `alpha` at a fixed quantile."""
    return x


@gamma_sample.gradient
def _gamma_sample_gradient(
    g: jax.Array, y: jax.Array, _x: Unsaved, alpha: jax.Array
) -> tuple[None, jax.Array]:
    return None, times(widen(g), gamma_sample_slope(widen(alpha), widen(y)))


def gamma_sample_slope(alpha: jax.Array, x: jax.Array) -> jax.Array:
    in_alpha = _cumulative(incomplete.igamma, incomplete.gamma_density, (1,))(alpha, x)
    return -in_alpha / incomplete.gamma_density(alpha, jnp.where(in_alpha == 0, alpha, x))


def _log_peak(x: jax.Array) -> jax.Array:
    return jnp.log(gamma.peak(x))


log_peak = elementwise(_log_peak, slope(_log_peak))
"""x·log(x) − x − lgamma(x): what is left of a log-gamma in `lbeta` once its large terms cancel."""
