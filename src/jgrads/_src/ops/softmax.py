"""Softmax, log-softmax and the two cross entropies."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src import checks
from jgrads._src.chain import times
from jgrads._src.checks import op
from jgrads._src.dtypes import FLOAT, INTEGER, Tensor, operands, widen
from jgrads._src.kernels import softmax as kernel
from jgrads._src.op import differentiable
from jgrads._src.shapes import in_range

Array = jax.Array


class CrossEntropy(NamedTuple):
    loss: Array
    backprop: Array


def _logits(logits: Tensor) -> Array:
    (x,) = operands(FLOAT, logits=logits)
    checks.min_rank("logits", x, 1)
    return x


def _unless_ignored(dx: Array, g: Array, y: Array) -> Array:
    """Zeroes the gradient where a NaN output, as of a fully masked row, has a zero cotangent."""
    return jnp.where((g == 0) & jnp.isnan(y), 0, dx)


@op
def Softmax(logits: Tensor, name: str | None = None) -> Array:
    """exp(logits) / Σ exp(logits) over the last axis. A logit of −inf gets probability 0."""
    return _softmax(_logits(logits))


@differentiable
def _softmax(x: Array) -> Array:
    return kernel.softmax(widen(x)).astype(x.dtype)


@_softmax.gradient
def _softmax_gradient(g: Array, y: Array, _x: Any) -> tuple[Array]:
    return (_unless_ignored(kernel.softmax_transpose(widen(g), widen(y)), g, y),)


@op
def LogSoftmax(logits: Tensor, name: str | None = None) -> Array:
    """logits − log Σ exp(logits) over the last axis, accurate also where it is near 0."""
    x = _logits(logits)
    return _log_softmax(widen(x)).astype(x.dtype)


@differentiable
def _log_softmax(x: Array) -> Array:
    return kernel.log_softmax(x, *kernel.normalizer(x))


@_log_softmax.gradient
def _log_softmax_gradient(g: Array, y: Array, _x: Any) -> tuple[Array]:
    return (_unless_ignored(-kernel.excess(y, g.sum(-1, keepdims=True), g), g, y),)


@op
def SoftmaxCrossEntropyWithLogits(
    features: Tensor, labels: Tensor, name: str | None = None
) -> CrossEntropy:
    """Each row's `loss`, −Σ labels · log_softmax(features), and `backprop`, softmax − labels.

    `features` and `labels` broadcast to (batch, classes). A class with label 0 adds nothing, even
    if its logit is −inf. The gradient is the true one also where a row of labels does not sum
    to 1, and then it differs from `backprop`.
    """
    features, labels = operands(FLOAT, features=features, labels=labels)
    shape = checks.broadcast(features=features, labels=labels)
    if len(shape) != 2:
        need = "broadcast with `labels` to rank 2, (batch, classes)"
        raise checks.value_error("features", need, f"shapes {features.shape} and {labels.shape}")
    x, target = (jnp.broadcast_to(widen(v), shape) for v in (features, labels))
    return CrossEntropy(*(v.astype(features.dtype) for v in _cross_entropy(x, target)))


@differentiable
def _cross_entropy(x: Array, labels: Array) -> tuple[Array, Array]:
    log_p = _log_softmax(x)
    absent = (labels == 0) & (log_p == -np.inf)
    return (labels * jnp.where(absent, 0, -log_p)).sum(-1), kernel.excess(log_p, 1, labels)


@_cross_entropy.gradient
def _cross_entropy_gradient(g: Any, _y: Any, x: Array, labels: Array) -> tuple[Array, Array]:
    g_loss, g_backprop = g
    log_p = _log_softmax(x)
    dx = d_labels = jnp.zeros_like(x)
    if g_loss is not None:
        dx = times(g_loss[:, None], kernel.excess(log_p, labels.sum(-1, keepdims=True), labels))
        d_labels = times(g_loss[:, None], -log_p)
    if g_backprop is not None:
        dx += _softmax_gradient(g_backprop, jnp.exp(log_p), x)[0]
        d_labels -= g_backprop
    return dx, d_labels


@op
def SparseSoftmaxCrossEntropyWithLogits(
    features: Tensor, labels: Tensor, name: str | None = None
) -> CrossEntropy:
    """Each row's `loss`, −log_softmax(features)[label], and `backprop`, softmax − one_hot(label).

    `features` is (batch, classes), and `labels` holds an integer in [0, classes) for each row.
    A label out of range raises if it is concrete. If it is traced, `checkify` reports it, and
    otherwise its row is NaN in both outputs and, unless its loss is masked, in the gradient.
    """
    (x,) = operands(FLOAT, features=features)
    (ids,) = operands(INTEGER, labels=labels)
    checks.rank("features", x, 2)
    checks.shape("labels", ids, x.shape[:1], "one for each row of `features`")
    classes = x.shape[1]
    if classes == 0:
        raise checks.value_error("features", "have at least one class", f"shape {x.shape}")
    checks.data("labels", labels, lambda v: in_range(v, classes), f"lie in [0, {classes})")
    ids = jnp.where(in_range(ids, classes), ids.astype(np.int32), -1)
    return CrossEntropy(*(v.astype(x.dtype) for v in _sparse_cross_entropy(widen(x), ids)))


def _sparse_log_p(x: Array, labels: Array) -> Array:
    """Log-probabilities, NaN in the rows whose label is −1."""
    peak, log_total = kernel.normalizer(x)
    return kernel.log_softmax(x, peak, log_total + jnp.where(labels[:, None] < 0, np.nan, 0))


def _sparse_backprop(log_p: Array, labels: Array) -> Array:
    return kernel.excess(log_p, 1, jax.nn.one_hot(labels, log_p.shape[1], dtype=log_p.dtype))


@differentiable
def _sparse_cross_entropy(x: Array, labels: Array) -> tuple[Array, Array]:
    log_p = _sparse_log_p(x, labels)
    return -jnp.take_along_axis(log_p, labels[:, None], 1)[:, 0], _sparse_backprop(log_p, labels)


@_sparse_cross_entropy.gradient
def _sparse_gradient(g: Any, _y: Any, x: Array, labels: Array) -> tuple[Array, None]:
    g_loss, g_backprop = g
    log_p = _sparse_log_p(x, labels)
    dx = jnp.zeros_like(x)
    if g_loss is not None:
        dx = times(g_loss[:, None], _sparse_backprop(log_p, labels))
    if g_backprop is not None:
        dx += _softmax_gradient(g_backprop, jnp.exp(log_p), x)[0]
    return dx, None
