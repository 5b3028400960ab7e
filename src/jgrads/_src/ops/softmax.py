"""Softmax and cross entropies."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import FLOAT, INTEGER, Tensor, operands, widen
from jgrads._src.arguments.registry import op
from jgrads._src.arguments.shapes import Axes, in_range
from jgrads._src.autodiff.chain import times, weigh
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels import softmax as kernel
from jgrads._src.kernels.backend import careful_if
from jgrads._src.ops.unary import Exp

Array = jax.Array


class CrossEntropy(NamedTuple):
    loss: Array
    backprop: Array


def _logits(logits: Tensor) -> Array:
    (x,) = operands(FLOAT, logits=logits)
    checks.min_rank("logits", x, 1)
    return x


@op
def Softmax(logits: Tensor, name: str | None = None) -> Array:
    """exp(logits) / Σ exp(logits) over the last axis. A logit of −inf gets probability 0.

    Gradient: p·(g − Σ p·g), where p is the output. A class whose p is exactly 0 is left out, even
    if its g is infinite.
    """
    x = _logits(logits)
    return _softmax(widen(x)).astype(x.dtype)


@differentiable
def _softmax(x: Array) -> Array:
    return kernel.softmax(x)


@_softmax.gradient
def _softmax_gradient(g: Array, y: Array, _x: Unsaved) -> tuple[Array]:
    return (softmax_transpose(g, y, axes=(y.ndim - 1,)),)


# The gradient is an op of its own, so that forward mode and higher orders handle masks as it does.
softmax_transpose = differentiable(kernel.softmax_transpose)


@softmax_transpose.gradient
def _softmax_transpose_gradient(
    h: Array, _dx: Unsaved, g: Array, p: Array, *, axes: Axes
) -> tuple[Any, Any]:
    centred = _centred(h, p, axes)
    # The gradient of p leaves out a constant for each row. That has no effect, as p sums to 1.
    return lambda: weigh(centred, p), lambda: weigh(centred, _centred(g, p, axes))


def _centred(g: Array, p: Array, axes: Axes) -> Array:
    """g − Σ p·g. Where p rounds to 1, a second pass recovers the small terms."""
    for _ in range(2):
        g = g - weigh(g, p).sum(axes, keepdims=True)
    return g


@op
def LogSoftmax(logits: Tensor, name: str | None = None) -> Array:
    """logits − log Σ exp(logits) over the last axis, accurate also where it is near 0.

    Gradient: g − softmax(logits)·Σ g.
    """
    x = _logits(logits)
    return _log_softmax(widen(x)).astype(x.dtype)


@differentiable
def _log_softmax(x: Array) -> Array:
    return kernel.log_softmax(x)


@_log_softmax.gradient
def _log_softmax_gradient(g: Array, y: Array, _x: Unsaved) -> tuple[Array]:
    return (_log_softmax_transpose(g, y),)


_log_softmax_transpose = differentiable(kernel.masked_log_softmax_transpose)


@_log_softmax_transpose.gradient
def _log_softmax_transpose_gradient(
    h: Array, _dx: Unsaved, g: Array, log_p: Array
) -> tuple[Any, Any]:
    p = Exp(log_p)
    return lambda: _centred(h, p, (-1,)), lambda: -weigh(weigh(h, g.sum(-1, keepdims=True)), p)


@op
def SoftmaxCrossEntropyWithLogits(
    features: Tensor, labels: Tensor, name: str | None = None
) -> CrossEntropy:
    """Each row's `loss`, −Σ labels · log_softmax(features), and `backprop`, softmax − labels.

    `features` and `labels` broadcast to (batch, classes). A class with label 0 adds nothing, even
    if its logit is −inf.

    Gradient: From `loss`, ∂features = g·(softmax·Σ labels − labels) and
    ∂labels = −g·log_softmax(features). The first differs from g·`backprop` where a row of labels
    does not sum to 1. `backprop` is differentiable too.
    """
    features, labels = operands(FLOAT, features=features, labels=labels)
    shape = checks.broadcast(features=features, labels=labels)
    if len(shape) != 2:
        need = "broadcast with `labels` to rank 2, (batch, classes)"
        raise errors.value_error("features", need, f"shapes {features.shape} and {labels.shape}")
    x, target = (jnp.broadcast_to(widen(v), shape) for v in (features, labels))
    return CrossEntropy(*(v.astype(features.dtype) for v in _cross_entropy(x, target)))


@differentiable
def _cross_entropy(x: Array, labels: Array) -> tuple[Array, Array]:
    log_p = _log_softmax(x)
    return kernel.cross_entropy(log_p, labels), jnp.exp(log_p) - labels


@_cross_entropy.gradient
def _cross_entropy_gradient(g: Any, y: Any, x: Array, labels: Array) -> tuple[Array, Array]:
    (g_loss, g_backprop), (loss, _) = g, y
    log_p = _log_softmax(x)
    dx = d_labels = jnp.zeros_like(x)
    if g_loss is not None:
        weight = -g_loss[:, None]
        dx = _scaled_transpose(weight, labels, log_p, ~jnp.isfinite(loss).all())
        d_labels = times(weight, log_p)
    if g_backprop is not None:
        dx += softmax_transpose(g_backprop, Exp(log_p), axes=(1,))
        d_labels -= g_backprop
    return dx, d_labels


@differentiable
def _scaled_transpose(weight: Array, labels: Array, log_p: Array, has_nan: Array) -> Array:
    """`weigh(weight, _log_softmax_transpose(labels, log_p))`, in one pass unless `has_nan`."""
    return careful_if(
        has_nan | ~jnp.isfinite(weight).all(),
        lambda: weigh(weight, kernel.log_softmax_transpose(labels, log_p)),
        lambda: weight * kernel.log_softmax_transpose(labels, log_p),
    )


@_scaled_transpose.gradient
def _scaled_transpose_gradient(
    h: Array, dx: Unsaved, weight: Array, labels: Array, log_p: Array, _has_nan: Unsaved
) -> tuple[Any, ...]:
    return (
        lambda: weigh(h, _log_softmax_transpose(labels, log_p)).sum(-1, keepdims=True),
        *_log_softmax_transpose_gradient(weigh(h, weight), dx, labels, log_p),
        None,
    )


@op
def SparseSoftmaxCrossEntropyWithLogits(
    features: Tensor, labels: Tensor, name: str | None = None
) -> CrossEntropy:
    """Each row's `loss`, −log_softmax(features)[label], and `backprop`, softmax − one_hot(label).

    `features` is (batch, classes), and `labels` holds an integer in [0, classes) for each row.
    A label out of range is an error.
    Unchecked, its row is NaN in both outputs and, unless its loss is masked, in the gradient.

    Gradient: From `loss`, ∂features = g·`backprop`. `backprop` is differentiable too.
    """
    (x,) = operands(FLOAT, features=features)
    (ids,) = operands(INTEGER, labels=labels)
    checks.rank("features", x, 2)
    checks.shape("labels", ids, x.shape[:1], "one for each row of `features`")
    classes = x.shape[1]
    if classes == 0:
        raise errors.value_error("features", "have at least one class", f"shape {x.shape}")
    checks.data("labels", labels, lambda v: in_range(v, classes), f"lie in [0, {classes})")
    return CrossEntropy(*(v.astype(x.dtype) for v in _sparse_cross_entropy(widen(x), ids)))


_sparse_cross_entropy = differentiable(kernel.sparse_cross_entropy)


@_sparse_cross_entropy.gradient
def _sparse_gradient(g: Any, y: Any, _x: Unsaved, labels: Array) -> tuple[Array, None]:
    (g_loss, g_backprop), (_, backprop) = g, y
    dx = jnp.zeros_like(backprop)
    if g_loss is not None:
        dx = weigh(g_loss[:, None], backprop)
    if g_backprop is not None:
        p = backprop + jax.nn.one_hot(labels, backprop.shape[1], dtype=backprop.dtype)
        dx += softmax_transpose(g_backprop, p, axes=(1,))
    return dx, None
