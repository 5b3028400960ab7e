"""Softmax and its relatives over the last axis, accurate where one class takes nearly all."""

import jax
import jax.numpy as jnp
from jax import lax


def _total(x: jax.Array) -> jax.Array:
    return x.sum(-1, keepdims=True)


def _peak(x: jax.Array) -> jax.Array:
    return lax.stop_gradient(x).max(-1, keepdims=True, initial=-jnp.inf)


def softmax(x: jax.Array) -> jax.Array:
    e = jnp.exp(x - _peak(x))
    return e * (1 / _total(e))


def softmax_transpose(g: jax.Array, p: jax.Array) -> jax.Array:
    """p·(g − Σ p·g): the product of `g` with the Jacobian at probabilities `p`.

    The mean is taken out twice. Where p rounds to 1, the second pass recovers the small terms that
    the first one lost.
    """
    centred = g - _total(g * p)
    return p * (centred - _total(centred * p))


def normalizer(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each row's maximum and log Σ exp(x − maximum). Apart, they lose nothing to large logits."""
    peak = _peak(x)
    e = jnp.exp(x - peak)
    ones = jnp.floor(lax.stop_gradient(e))
    return peak, jnp.log1p(_total(e - ones) + (_total(ones) - 1))


def log_softmax(x: jax.Array, peak: jax.Array, log_total: jax.Array) -> jax.Array:
    return x - peak - log_total


def excess(log_p: jax.Array, mass: jax.Array | float, target: jax.Array) -> jax.Array:
    """mass·p − target, without cancellation where p is near 1 and the target holds all the mass."""
    near_one = log_p > -0.5
    return jnp.where(
        near_one, (mass - target) + mass * jnp.expm1(log_p), mass * jnp.exp(log_p) - target
    )
