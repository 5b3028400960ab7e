"""Cross entropies and other losses."""

import math

import jax
import jax.numpy as jnp

from jgrads._src.api.math.arithmetic import as_inexact
from jgrads._src.api.math.reductions import reduce_sum
from jgrads._src.api.math.softmax import one_axis
from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, FLOAT, INTEGER, NUMBER, Tensor, operands, widen
from jgrads._src.arguments.errors import renaming
from jgrads._src.arguments.public import alias, public
from jgrads._src.ops.arithmetic import MulNoNan
from jgrads._src.ops.casts import Cast
from jgrads._src.ops.division import DivNoNan
from jgrads._src.ops.l2_loss import L2Loss
from jgrads._src.ops.logistic_loss import logistic_loss
from jgrads._src.ops.poisson_loss import full_poisson_loss
from jgrads._src.ops.powers import Xlogy
from jgrads._src.ops.softmax import (
    SoftmaxCrossEntropyWithLogits,
    SparseSoftmaxCrossEntropyWithLogits,
)
from jgrads._src.ops.unary import Exp

Array = jax.Array

l2_loss = alias("nn.l2_loss", L2Loss)


def _as_rows(x: Array) -> Array:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


@public
def softmax_cross_entropy_with_logits(
    labels: Tensor, logits: Tensor, axis: Ints = -1, name: str | None = None
) -> Array:
    """−Σ labels · log_softmax(logits) along `axis`, which the result drops.

    `labels` may have any real dtype, broadcast to the shape of `logits`, and get a gradient. A
    class with label 0 adds nothing, even if its logit is −inf.

    >>> from jgrads import nn
    >>> logits = [0.0, float("-inf"), 0.0]
    >>> round(nn.softmax_cross_entropy_with_logits([1, 0, 0], logits).item(), 4)
    0.6931
    """
    (x,), (target,) = operands(FLOAT, logits=logits), operands(ANY, labels=labels)
    axis = one_axis("logits", x, axis)
    if checks.broadcast(logits=x, labels=target) != x.shape:
        raise errors.value_error("labels", f"broadcast to `logits`, {x.shape}", target.shape)
    wide = widen(x)
    target = jnp.broadcast_to(Cast(target, wide.dtype), x.shape)
    wide, target = (jnp.moveaxis(v, axis, -1) for v in (wide, target))
    loss = SoftmaxCrossEntropyWithLogits(_as_rows(wide), _as_rows(target)).loss
    return loss.reshape(wide.shape[:-1]).astype(x.dtype)


@public
@renaming(features="logits")
def sparse_softmax_cross_entropy_with_logits(
    labels: Tensor, logits: Tensor, name: str | None = None
) -> Array:
    """−log_softmax(logits)[label] along the last axis, for integer `labels` of the others' shape.

    A label out of range is an error. Unchecked, its own loss is NaN.

    >>> from jgrads import nn
    >>> loss = nn.sparse_softmax_cross_entropy_with_logits([1], [[3.0, 3.0]])
    >>> round(loss.item(), 4)
    0.6931
    """
    (x,), classes = operands(FLOAT, logits=logits), ids.read("labels", labels)
    checks.min_rank("logits", x, 1)
    if classes.shape != x.shape[:-1]:
        need = f"have shape {x.shape[:-1]} (that of `logits` without its last axis)"
        raise errors.value_error("labels", need, classes.shape)
    if not checks.is_traced(classes):  # before flattening, which would misplace a bad one
        ids.check_range("labels", classes, x.shape[-1])
    loss, _ = SparseSoftmaxCrossEntropyWithLogits(_as_rows(x), classes.ravel())
    return loss.reshape(classes.shape)


@public
def sigmoid_cross_entropy_with_logits(
    labels: Tensor | None = None, logits: Tensor | None = None, name: str | None = None
) -> Array:
    """−z·log σ(x) − (1 − z)·log σ(−x), for `labels` z and `logits` x of one shape. Both are needed.

    It is smooth at x = 0 at every order, accurate in both tails, and 0 for a certain, right logit.

    >>> import jax
    >>> from jgrads import nn
    >>> jax.hessian(lambda x: nn.sigmoid_cross_entropy_with_logits(1.0, x))(0.0).item()
    0.25
    """
    if labels is None or logits is None:
        raise errors.value_error("labels" if labels is None else "logits", "be given", None)
    return weighted_cross_entropy_with_logits(labels, logits, 1)


@public
def weighted_cross_entropy_with_logits(
    labels: Tensor, logits: Tensor, pos_weight: Tensor, name: str | None = None
) -> Array:
    """`sigmoid_cross_entropy_with_logits`, with its first term multiplied by `pos_weight`."""
    x, z, q = operands(FLOAT, logits=logits, labels=labels, pos_weight=pos_weight)
    checks.shape("labels", z, x.shape, "that of `logits`")
    checks.broadcast(logits=x, pos_weight=q)
    return logistic_loss(z, x, q)


@public
def log_poisson_loss(
    targets: Tensor, log_input: Tensor, compute_full_loss: bool = False, name: str | None = None
) -> Array:
    """exp(c) − z·c, for `targets` z and `log_input` c of one shape. It is 0 at z = 0, c = −inf.

    `compute_full_loss` adds Stirling's z·log(z) − z + log(2πz) / 2 for log(z!), unless 0 ≤ z ≤ 1.
    That sum and its gradients stay accurate for large counts, where its terms cancel.
    """
    c, z = operands(FLOAT, log_input=log_input, targets=targets)
    checks.shape("targets", z, c.shape, "that of `log_input`")
    dtype, c, z = c.dtype, widen(c), widen(z)
    loss = Exp(c) - MulNoNan(c, z)
    if checks.flag("compute_full_loss", compute_full_loss):
        stirling = Xlogy(z + 0.5, z) - z + math.log(2 * math.pi) / 2
        loss += jnp.where((z >= 0) & (z <= 1), 0, stirling)
        cancels = (z > 1) & jnp.isfinite(z) & jnp.isfinite(c)
        loss = jnp.where(cancels, full_poisson_loss(z, c), loss)
    return loss.astype(dtype)


@public
def compute_average_loss(
    per_example_loss: Tensor,
    sample_weight: Tensor | None = None,
    global_batch_size: Tensor | None = None,
) -> Array:
    """Σ per_example_loss · sample_weight / global_batch_size, or 0 if that size is 0.

    The size is by default that of axis 0. Inside `shard_map` that is one shard's, so pass it. An
    example of weight 0 adds nothing, even if its loss is not finite.
    """
    loss = as_inexact(*operands(NUMBER, per_example_loss=per_example_loss))
    checks.min_rank("per_example_loss", loss, 1)
    terms = widen(loss)
    if sample_weight is not None:
        (weight,) = operands(ANY, sample_weight=sample_weight)
        if weight.ndim == loss.ndim + 1 and weight.shape[-1] == 1:
            weight = weight[..., 0]
        elif weight.ndim == loss.ndim - 1:
            weight = weight[..., None]
        checks.broadcast(per_example_loss=loss, sample_weight=weight)
        terms = MulNoNan(terms, Cast(weight, terms.dtype))
    given = loss.shape[0] if global_batch_size is None else global_batch_size
    given = jnp.asarray(given) if checks.is_symbolic(given) else given
    (size,) = operands(INTEGER, global_batch_size=given)
    checks.rank("global_batch_size", size, 0)
    checks.data("global_batch_size", given, lambda n: n >= 0, "be at least 0")
    return DivNoNan(terms.sum(), size.astype(terms.dtype)).astype(loss.dtype)


@public
def scale_regularization_loss(regularization_loss: Tensor) -> Array:
    """The sum of `regularization_loss`. Under `jit` all devices make up one replica.

    Inside `shard_map`, divide by the number of shards if their losses are then added.
    """
    return reduce_sum(as_inexact(*operands(NUMBER, regularization_loss=regularization_loss)))
