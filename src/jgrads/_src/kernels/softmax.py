"""Softmax and its relatives, accurate where one class takes nearly all.

Each is a chain of arithmetic and sums with no selection in it, which XLA's CPU backend runs in one
pass over each row.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments.shapes import Axes, in_range
from jgrads._src.autodiff.unchecked import unchecked
from jgrads._src.kernels.backend import careful_if, redo_if
from jgrads._src.kernels.simd import softmax as simd
from jgrads._src.kernels.simd.choice import either

Array = jax.Array


def _total(x: Array, axes: Axes) -> Array:
    return x.sum(axes, keepdims=True)


def _peak(x: Array, axes: Axes) -> Array:
    return x.max(axes, keepdims=True, initial=-np.inf)


def _below(x: Array, peak: Array) -> Array:
    """x − peak for x ≤ peak, which is exactly 0 at the peak.

    The minimum changes no value. Without it, XLA fuses a product that made `x`, such as
    logits / temperature, into this subtraction and skips its rounding. The peak was rounded, so at
    logits of −1e9 the difference would be in the hundreds, and its exponential 0 or infinite.
    """
    return jnp.minimum(x, peak) - peak


def _log_total(e: Array, axes: Axes) -> Array:
    """log Σ e, for terms in [0, 1]. The ones are summed apart, or they would swamp tiny terms."""
    ones = jnp.floor(e)
    return jnp.log1p(_total(e - ones, axes) + (_total(ones, axes) - 1))


def _by_rows(native: Callable[..., Array], portable: Callable[..., Array], *xs: Array) -> Array:
    """A function of arrays of one shape, on its native kernel if their last axis suits that."""
    return either(native, portable, *xs, suits=lambda: simd.suits(xs[0]), like=xs[0])


def softmax(x: Array) -> Array:
    return _by_rows(simd.softmax, _softmax, x)


def _softmax(x: Array) -> Array:
    e = jnp.exp(_below(x, _peak(x, (-1,))))
    return e * (1 / _total(e, (-1,)))


def log_softmax(x: Array) -> Array:
    return _by_rows(simd.log_softmax, _log_softmax, x)


def _log_softmax(x: Array) -> Array:
    shifted = _below(x, _peak(x, (-1,)))
    return shifted - _log_total(jnp.exp(shifted), (-1,))


def _terms(x: Array, peak: Array) -> Array:
    """exp(x − peak). At an infinite peak, it is 1 for +inf and 0 for −inf."""
    return jnp.exp(jnp.where(x == np.inf, 0, _below(x, jnp.where(peak == -np.inf, 0, peak))))


def logsumexp(x: Array, *, axes: Axes) -> Array:
    peak = _peak(x, axes)
    # Any finite shift will do at an infinite peak, which then decides the sum below.
    e = jnp.exp(_below(x, jnp.where(jnp.isinf(peak), 0, peak)))
    return (peak + _log_total(e, axes)).squeeze(axes)


def logsumexp_weights(x: Array, *, axes: Axes) -> Array:
    """The softmax over `axes`, with its limit at +inf, and 0 where every input is −inf."""
    e = _terms(x, _peak(x, axes))
    total = _total(e, axes)
    return e * (1 / jnp.where(total == 0, 1, total))


def softmax_transpose(g: Array, p: Array, *, axes: Axes) -> Array:
    """p·(g − Σ p·g), the gradient of a softmax whose output is `p`.

    Where p is 0, g does not count even if it is infinite. Where p is NaN, as in a fully masked row,
    a g of 0 gets 0.
    """
    portable = partial(_softmax_transpose, axes=axes)
    is_by_rows = axes == (p.ndim - 1,) and g.shape == p.shape
    return _by_rows(simd.softmax_transpose, portable, g, p) if is_by_rows else portable(g, p)


def _softmax_transpose(g: Array, p: Array, *, axes: Axes) -> Array:
    def transpose(g: Array) -> Array:
        # Where p rounds to 1, the first mean swamps the small terms. The second recovers them.
        # Subtracting before multiplying keeps the digits of a g whose entries are nearly equal.
        dx = p * (g - _total(g * p, axes))
        return dx + p * -_total(dx, axes)

    def careful() -> Array:
        # Clipping g to a bound that is 0 where p is, and overflows elsewhere, needs no temporary
        # array as a `where` would. Adding p keeps XLA from folding huge·huge into infinity.
        huge = jnp.finfo(p.dtype).max
        bound = (p * huge + p) * huge
        return jnp.where((g == 0) & jnp.isnan(p), 0, transpose(jnp.clip(g, -bound, bound)))

    # A NaN spreads over its whole row, so the first entry of each row tells.
    first = tuple(slice(1) if a in axes else slice(None) for a in range(p.ndim))
    return redo_if(lambda dx: jnp.isnan(dx[first]).any(), careful, lambda: transpose(g))


def log_softmax_transpose(g: Array, log_p: Array) -> Array:
    """g − p·Σ g, the gradient of `log_softmax` at output `log_p`.

    Its rows sum to 0. Where p rounds to 1, what they sum to instead is that entry's error.
    """
    p = jnp.exp(log_p)
    dx = g - p * _total(g, (-1,))
    return dx - p * _total(dx, (-1,))


def masked_log_softmax_transpose(g: Array, log_p: Array) -> Array:
    """`log_softmax_transpose`, but in a fully masked row, which is NaN, a `g` of 0 gets 0."""

    def portable(g: Array, log_p: Array) -> Array:
        return careful_if(
            jnp.isnan(log_p[..., :1]).any(),  # a row with one NaN is all NaN
            lambda: jnp.where((g == 0) & jnp.isnan(log_p), 0, log_softmax_transpose(g, log_p)),
            lambda: log_softmax_transpose(g, log_p),
        )

    return _by_rows(simd.log_softmax_transpose, portable, g, log_p)


def cross_entropy(log_p: Array, labels: Array) -> Array:
    """−Σ labels·log_p, where a label of 0 adds nothing even at a `log_p` of −inf."""
    loss = -(labels * log_p).sum(-1)
    return careful_if(
        jnp.isnan(loss).any(),
        lambda: -(labels * jnp.where((labels == 0) & (log_p == -np.inf), 0, log_p)).sum(-1),
        lambda: loss,
    )


def sparse_cross_entropy(x: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's loss, and softmax − one_hot. Both are NaN in a row whose label is out of range.

    The labelled class is kept out of the sum, so a tiny loss and its gradient stay accurate.
    """
    return either(
        simd.sparse_cross_entropy, _sparse_cross_entropy, x, labels, suits=lambda: simd.suits(x)
    )


def _sparse_cross_entropy(x: Array, labels: Array) -> tuple[Array, Array]:
    valid = in_range(labels, x.shape[1])
    labels = jnp.where(valid, labels.astype(np.int32), 0)
    get = jax.vmap(lambda row, label: row[label])
    put = unchecked(jax.vmap(lambda row, label, value: row.at[label].set(value)))

    peak = _peak(x, (-1,))
    own = jnp.where(valid, _below(get(x, labels), peak[:, 0]), np.nan)
    others = put(jnp.exp(_below(x, peak)), labels, jnp.zeros_like(own))
    rest = others.sum(-1)
    loss = jnp.log1p(rest + jnp.expm1(own)) - own
    return loss, put(others, labels, -rest) * (1 / (rest + jnp.exp(own)))[:, None]
