"""The weighted losses of `tf.compat.v1.losses`. There is no collection for them to join."""

from typing import Any

import jax
import jax.numpy as jnp

from jgrads._src.api.nn.losses import sigmoid_cross_entropy_with_logits
from jgrads._src.api.tensors.dtypes import cast
from jgrads._src.arguments import checks
from jgrads._src.arguments.dtypes import ANY, FLOAT, Tensor, operands
from jgrads._src.arguments.public import public
from jgrads._src.ops.activations import Relu
from jgrads._src.ops.arithmetic import Minimum
from jgrads._src.ops.division import DivNoNan
from jgrads._src.ops.unary import Abs
from jgrads._src.porting.runtime.keras_backend import log_losses
from jgrads._src.porting.runtime.v1 import softmax_cross_entropy_v1


class ReductionV1:
    """What the sum of the weighted losses is divided by. `NONE` leaves them as they are."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_BY_NONZERO_WEIGHTS


@public
def compute_weighted_loss_v1(
    losses: Tensor, weights: Tensor = 1.0, reduction: str = ReductionV1.SUM_BY_NONZERO_WEIGHTS
) -> jax.Array:
    """losses · weights in float32, reduced. `weights` is a scalar, or has the rank of `losses`."""
    reduction = checks.choice("reduction", reduction, ReductionV1.all())
    (given,) = operands(ANY, losses=losses)
    w = jnp.asarray(cast(weights, jnp.float32))
    checks.rank("weights", w, 0, given.ndim)
    w = jnp.broadcast_to(w, given.shape)
    result = given.astype(jnp.float32) * w
    counted = {
        ReductionV1.MEAN: w,
        ReductionV1.SUM_OVER_BATCH_SIZE: jnp.ones_like(w),
        ReductionV1.SUM_BY_NONZERO_WEIGHTS: w != 0,
    }
    if reduction != ReductionV1.NONE:
        result = result.sum()
    if reduction in counted:
        result = DivNoNan(result, counted[reduction].sum(dtype=jnp.float32))
    return result.astype(given.dtype)


def _pair(labels: Tensor, predictions: Tensor, dtype: Any = jnp.float32) -> list[jax.Array]:
    wanted, got = (jnp.asarray(cast(x, dtype)) for x in (labels, predictions))
    checks.shape("predictions", got, wanted.shape, "that of `labels`")
    return [wanted, got]


def _error(labels: Tensor, predictions: Tensor) -> jax.Array:
    wanted, got = _pair(labels, predictions)
    return got - wanted


@public
def mean_squared_error_v1(
    labels: Tensor,
    predictions: Tensor,
    weights: Tensor = 1.0,
    reduction: str = ReductionV1.SUM_BY_NONZERO_WEIGHTS,
) -> jax.Array:
    """`compute_weighted_loss_v1` of (predictions − labels)²."""
    return compute_weighted_loss_v1(_error(labels, predictions) ** 2, weights, reduction)


@public
def huber_loss_v1(
    labels: Tensor,
    predictions: Tensor,
    weights: Tensor = 1.0,
    delta: Tensor = 1.0,
    reduction: str = ReductionV1.SUM_BY_NONZERO_WEIGHTS,
) -> jax.Array:
    """`compute_weighted_loss_v1` of error² / 2, which goes on as a line beyond ±`delta`."""
    size = Abs(_error(labels, predictions))
    inner = Minimum(size, delta)
    return compute_weighted_loss_v1(inner * (size - inner / 2), weights, reduction)


@public
def absolute_difference_v1(
    labels: Tensor,
    predictions: Tensor,
    weights: Tensor = 1.0,
    reduction: str = ReductionV1.SUM_BY_NONZERO_WEIGHTS,
) -> jax.Array:
    """`compute_weighted_loss_v1` of |predictions − labels|."""
    return compute_weighted_loss_v1(Abs(_error(labels, predictions)), weights, reduction)


@public
def log_loss_v1(
    labels: Tensor,
    predictions: Tensor,
    weights: Tensor = 1.0,
    epsilon: float = 1e-7,
    reduction: str = ReductionV1.SUM_BY_NONZERO_WEIGHTS,
) -> jax.Array:
    """`compute_weighted_loss_v1` of the binary cross-entropy, with `epsilon` in each log."""
    y, p = _pair(labels, predictions)
    return compute_weighted_loss_v1(log_losses(y, p, epsilon), weights, reduction)


@public
def hinge_loss_v1(
    labels: Tensor,
    logits: Tensor,
    weights: Tensor = 1.0,
    reduction: str = ReductionV1.SUM_BY_NONZERO_WEIGHTS,
) -> jax.Array:
    """`compute_weighted_loss_v1` of relu(1 − ±logits), where labels of 0 and 1 give the sign."""
    y, z = _pair(labels, logits)
    return compute_weighted_loss_v1(Relu(1 - (2 * y - 1) * z), weights, reduction)


@public
def sigmoid_loss_v1(
    multi_class_labels: Tensor,
    logits: Tensor,
    weights: Tensor = 1.0,
    label_smoothing: float = 0.0,
    reduction: str = ReductionV1.SUM_BY_NONZERO_WEIGHTS,
) -> jax.Array:
    """`compute_weighted_loss_v1` of the sigmoid cross-entropy. Smoothing moves labels to ½."""
    y, z = _pair(multi_class_labels, logits, operands(FLOAT, logits=logits)[0].dtype)
    losses = sigmoid_cross_entropy_with_logits(y + label_smoothing * (0.5 - y), z)
    return compute_weighted_loss_v1(losses, weights, reduction)


@public
def softmax_loss_v1(
    onehot_labels: Tensor,
    logits: Tensor,
    weights: Tensor = 1.0,
    label_smoothing: float = 0.0,
    reduction: str = ReductionV1.SUM_BY_NONZERO_WEIGHTS,
) -> jax.Array:
    """`compute_weighted_loss_v1` of the softmax cross-entropy, with no gradient in the labels."""
    y, z = _pair(onehot_labels, logits, operands(FLOAT, logits=logits)[0].dtype)
    losses = softmax_cross_entropy_v1(y + label_smoothing * (1 / y.shape[-1] - y), z)
    return compute_weighted_loss_v1(losses, weights, reduction)
