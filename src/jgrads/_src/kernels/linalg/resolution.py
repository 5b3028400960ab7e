"""How far apart two eigenvalues or singular values must be to count as distinct."""

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.kernels.linalg.basics import epsilon, from_diagonal, product

Array = jax.Array

_ROUNDINGS = 16


def resolution(values: Array, block: Array, left: Array, a: Array, right: Array) -> Array:
    """For each pair of `values`, the largest gap that rounding accounts for.

    `block` is left·a·right, which would be diag(values) if nothing were rounded.

    In a dense matrix, every value is uncertain by a few epsilons times the largest. But the 2 and
    the 1 of diag(1e9, 2, 1) are exact, so each value's own error is estimated.
    """
    values, block, left, a, right = lax.stop_gradient((values, block, left, a, right))
    eps, sizes = epsilon(a), abs(values)
    of_entries = eps * (abs(left).mT * product(abs(a), abs(right))).sum(-2)
    own = _ROUNDINGS / 2 * eps * sizes + 2 * (of_entries + _solver_error(values, block))
    most = _ROUNDINGS * eps * sizes.max(-1)[..., None, None]
    return jnp.fmin(own[..., :, None] + own[..., None, :], most)


def _solver_error(values: Array, block: Array) -> Array:
    """A stray entry r of `block` moves two values by r² over their gap, and by r at most."""
    stray = abs(block - from_diagonal(values.astype(block.dtype)))
    stray = jnp.maximum(stray, stray.mT)
    gaps = abs(values[..., :, None] - values[..., None, :])
    is_far = gaps > stray
    return (stray * jnp.where(is_far, stray / jnp.where(is_far, gaps, 1), 1)).sum(-1)
