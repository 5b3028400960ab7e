"""The weighted losses of `tf.compat.v1.losses`. There is no collection for them to join."""

import jax
import jax.numpy as jnp

from jgrads._src.api.tensors.dtypes import cast
from jgrads._src.arguments import checks
from jgrads._src.arguments.dtypes import ANY, Tensor, operands
from jgrads._src.arguments.public import public
from jgrads._src.ops.arithmetic import Minimum
from jgrads._src.ops.division import DivNoNan
from jgrads._src.ops.unary import Abs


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


def _error(labels: Tensor, predictions: Tensor) -> jax.Array:
    wanted, got = (jnp.asarray(cast(x, jnp.float32)) for x in (labels, predictions))
    checks.shape("predictions", got, wanted.shape, "that of `labels`")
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
