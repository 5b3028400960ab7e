"""The error function's derivative, and its inverses with theirs."""

import math

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri


def erf_slope(x: jax.Array) -> jax.Array:
    x = jnp.where(abs(x) > 30, 30, x)  # keeps inf · 0 out of higher derivatives
    return 2 / math.sqrt(math.pi) * jnp.exp(-x * x)


def erfinv(x: jax.Array) -> jax.Array:
    # `lax.erf_inv` rounds x² before it subtracts it from 1, which loses digits towards ±1.
    tail = ndtri((1 - abs(x)) / 2) * jnp.sign(x) * -math.sqrt(0.5)
    return jnp.where(abs(x) < 0.5, jax.lax.erf_inv(x), tail)


def erfinv_slope(x: jax.Array) -> jax.Array:
    return math.sqrt(math.pi) / 2 * _exp_square(abs(erfinv(x)), 1 - abs(x))


def ndtri_slope(p: jax.Array) -> jax.Array:
    z = abs(ndtri(p)) * math.sqrt(0.5)
    return math.sqrt(2 * math.pi) * _exp_square(z, 2 * jnp.minimum(p, 1 - p))


def _exp_square(z: jax.Array, tail: jax.Array) -> jax.Array:
    """exp(z²) for the z that has erfc(z) = tail, given that z rounded.

    The exponential magnifies the rounding 2z² times, and erfc does the same in reverse.
    """
    return jnp.where(tail == 0, jnp.inf, jnp.exp(z * z) * (jax.lax.erfc(z) / tail))
