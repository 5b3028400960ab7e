"""Batch normalization: the forward ops and their Grad ops."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import (
    FLOAT,
    INEXACT,
    NUMBER,
    Tensor,
    accumulator,
    coefficient,
    operands,
    widen,
)
from jgrads._src.arguments.registry import op
from jgrads._src.arguments.shapes import along
from jgrads._src.autodiff.chain import times
from jgrads._src.autodiff.rules import Unsaved, differentiable, unbroadcast
from jgrads._src.kernels import batch_norm as kernel
from jgrads._src.kernels.backend import at_most
from jgrads._src.kernels.simd.choice import is_wanted
from jgrads._src.kernels.taps import total
from jgrads._src.ops.affine import centred_products
from jgrads._src.ops.standardize import backward, native_kernel, standardize
from jgrads._src.ops.variance import quick_moments

Array = jax.Array

_FORMATS = ("NHWC", "NCHW")
_FORMATS_V3 = (*_FORMATS, "NDHWC", "NCDHW")


class BatchNorm(NamedTuple):
    y: Array
    batch_mean: Array
    batch_variance: Array
    reserve_space_1: Array
    reserve_space_2: Array


class BatchNormV3(NamedTuple):
    y: Array
    batch_mean: Array
    batch_variance: Array
    reserve_space_1: Array
    reserve_space_2: Array
    reserve_space_3: Array


class BatchNormGrad(NamedTuple):
    x_backprop: Array
    scale_backprop: Array
    offset_backprop: Array
    reserve_space_3: Array
    reserve_space_4: Array


class BatchNormGradV3(NamedTuple):
    x_backprop: Array
    scale_backprop: Array
    offset_backprop: Array
    reserve_space_4: Array
    reserve_space_5: Array


@differentiable
def _train(
    x: Array, scale: Array, offset: Array, epsilon: Array, *, axis: int
) -> tuple[Array, ...]:
    """The result, the mean, the variance, and for the rule what rounding left out of the mean."""
    mean, rest, variance = kernel.moments(x.astype(scale.dtype), axis)
    y = kernel.normalize(x, scale, offset, mean, variance, epsilon, rest, axis=axis)
    return y.astype(x.dtype), mean, variance, rest


@_train.gradient
def _train_gradient(
    g: Any, y: Any, x: Array, scale: Array, _offset: Unsaved, epsilon: Array, *, axis: int
) -> tuple[Any, ...]:
    (g_y, g_mean, g_variance, _), (_, mean, variance, rest) = g, y
    rest = jax.lax.stop_gradient(rest)  # `mean` carries the whole derivative
    n = jax.core.max_dim(kernel.count(x, axis), 1)
    dx, d_scale, d_offset = [], None, None
    if g_y is not None:
        through_y, d_scale, d_offset = backward(
            g_y, x, scale, mean, variance, epsilon, rest, kept=(axis,)
        )
        if at_most(n, 1):  # y is the offset, and higher orders would cancel only up to rounding
            through_y, d_scale = 0 * through_y, 0 * d_scale
        dx.append(through_y)
    if g_mean is not None:
        dx.append(jnp.broadcast_to(along(g_mean / n, axis, x.ndim), x.shape))
    if g_variance is not None:
        centred = kernel.centre(x, mean, axis) - along(rest, axis, x.ndim)
        dx.append(times(along(g_variance * (2 / n), axis, x.ndim), centred))
    return total(dx), d_scale, d_offset, None


def _by_own_moments(
    x: Array, scale: Array, offset: Array, epsilon: Array, axis: int
) -> tuple[Array, ...]:
    """The result, the mean and the variance."""
    axes = tuple(i for i in range(x.ndim) if i != axis)
    if axis != x.ndim - 1 or not is_wanted(x) or not native_kernel(x.shape, axes, scale.shape):
        return _train(x, scale, offset, epsilon, axis=axis)[:3]
    mean, _, variance = own = quick_moments(x, axes)
    return standardize(x, scale, offset, own, epsilon, axes), mean.ravel(), variance.ravel()


@differentiable
def normalize(x: Array, *vectors: Array, axis: int) -> Array:
    """Normalizes by given moments. `vectors` are the scale, offset, mean, variance and epsilon."""
    return kernel.normalize(x, *vectors, axis=axis).astype(x.dtype)


@normalize.gradient
def _normalize_gradient(
    g: Array,
    _y: Unsaved,
    x: Array,
    scale: Array,
    _offset: Unsaved,
    mean: Array,
    variance: Array,
    epsilon: Array,
    *,
    axis: int,
) -> tuple[Array | None, ...]:
    dx, d_scale, d_offset = _frozen_backward(g, x, scale, mean, variance, epsilon, axis=axis)
    d_mean = times(d_offset, -scale * jax.lax.rsqrt(variance + epsilon))
    d_variance = times(d_scale, -0.5 * scale / (variance + epsilon))
    return dx, d_scale, d_offset, d_mean, d_variance, None


def _frozen_backward(
    g: Array, x: Array, scale: Array, mean: Array, variance: Array, epsilon: Array, *, axis: int
) -> tuple[Array, Array, Array]:
    """The gradients of `x`, the scale and the offset, where the moments do not move with `x`."""
    g, mean = g.astype(scale.dtype), along(mean, axis, x.ndim)
    inverse = jax.lax.rsqrt(variance + epsilon)
    d_scale = times(centred_products(g, x, mean).ravel(), inverse)
    return times(g, along(scale * inverse, axis, x.ndim)), d_scale, unbroadcast(g, mean).ravel()


_backward = differentiable(kernel.backward)


@_backward.gradient
def _backward_gradient(g: Any, _y: Unsaved, *xs: Array, **static: Any) -> tuple[Array, ...]:
    y, pullback = jax.vjp(lambda *xs: kernel.backward(*xs, **static), *xs)
    return pullback(tuple(jnp.zeros_like(v) if d is None else d for d, v in zip(g, y, strict=True)))


def _channel_axis(x: Array, data_format: str, formats: tuple[str, ...]) -> int:
    data_format = checks.choice("data_format", data_format, formats)
    # As in TensorFlow, the format only says whether the channels come first or last.
    checks.rank("x", x, *sorted({len(f) for f in formats}))
    return 1 if data_format[1] == "C" else x.ndim - 1


def _vectors(
    x: Array, axis: int, optional: tuple[str, ...] = (), **values: Tensor
) -> tuple[np.dtype, list[Array]]:
    """The dtype of the per-channel `values`, and the values in the dtype to compute in."""
    wide = accumulator(x.dtype)
    if not any(hasattr(v, "dtype") for v in values.values()):  # lists follow `x`
        vectors = operands(FLOAT, x=np.zeros((), wide), **values)[1:]
    else:
        vectors = operands(FLOAT, **values)
    dtype = vectors[0].dtype
    if dtype not in (wide, x.dtype):
        raise errors.type_error("scale", f"have dtype {wide} when `x` has {x.dtype}", dtype)
    for argument, vector in zip(values, vectors, strict=True):
        if argument not in optional or vector.size:
            checks.shape(argument, vector, [x.shape[axis]], f"the channels of `x`, {x.shape}")
    return dtype, [widen(v) for v in vectors]


def _batch_norm(
    formats: tuple[str, ...],
    tensors: tuple[Tensor, ...],
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> BatchNorm:
    (x,) = operands(FLOAT, x=tensors[0])
    axis = _channel_axis(x, data_format, formats)
    floor = coefficient(checks.number("epsilon", epsilon), x)
    factor = checks.number("exponential_avg_factor", exponential_avg_factor)
    training = checks.flag("is_training", is_training)
    given = dict(zip(("scale", "offset", "mean", "variance"), tensors[1:], strict=True))
    optional = ("mean", "variance") if training and factor == 1 else ()
    dtype, (scale, offset, mean, variance) = _vectors(x, axis, optional, **given)

    if training:
        y, *used = _by_own_moments(x, scale, offset, floor, axis)
        n = kernel.count(x, axis)
        running = [used[0], used[1] * (n / jax.core.max_dim(n - 1, 1))]
        if n == 0:
            used = [jnp.zeros_like(scale)] * 2
        elif factor != 1:
            pairs = zip((mean, variance), running, strict=True)
            running = [(1 - factor) * old + factor * new for old, new in pairs]
    else:
        y = normalize(x, scale, offset, mean, variance, floor, axis=axis)
        running = used = [mean, variance]
    return BatchNorm(y, *(v.astype(dtype) for v in (*running, *used)))


def _batch_norm_grad(
    formats: tuple[str, ...],
    tensors: tuple[Tensor, ...],
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> tuple[Array, ...]:
    g, x = operands(FLOAT, y_backprop=tensors[0], x=tensors[1])
    axis = _channel_axis(x, data_format, formats)
    checks.shape("y_backprop", g, x.shape, "that of `x`")
    given = dict(zip(("scale", "reserve_space_1", "reserve_space_2"), tensors[2:], strict=True))
    dtype, vectors = _vectors(x, axis, (), **given)
    backward: Any = _backward if checks.flag("is_training", is_training) else _frozen_backward
    dx, d_scale, d_offset = backward(
        g, x, *vectors, coefficient(checks.number("epsilon", epsilon), x), axis=axis
    )
    empty = jnp.zeros(0, dtype)
    return dx.astype(x.dtype), d_scale.astype(dtype), d_offset.astype(dtype), empty, empty


@op
def FusedBatchNorm(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 0.0001,
    exponential_avg_factor: float = 1,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> BatchNorm:
    """y = scale · (x − μ) / √(σ² + epsilon) + offset in each channel of a 4-D `x`.

    In training, μ and σ² are the batch's mean and biased variance. `batch_mean` and
    `batch_variance` are then the running values (1 − f)·old + f·new, where f is
    `exponential_avg_factor` and the new variance has Bessel's correction. With f = 1, `mean` and
    `variance` may be empty. Otherwise μ and σ² are `mean` and `variance`, which also come back.
    The reserve spaces are μ and σ², for `FusedBatchNormGrad`.

    With half-precision `x`, the vectors may be float32.

    Gradient: With z = (x − μ) / √(σ² + epsilon), ∂offset = Σ g and ∂scale = Σ g·z in each channel.
    In training ∂x = scale·(g − mean(g) − z·mean(g·z)) / √(σ² + epsilon), and otherwise the two
    means drop out, and a sample with g = 0 adds nothing even if it is not finite. Every output is
    differentiable in every input that it depends on.
    """
    tensors = (x, scale, offset, mean, variance)
    return _batch_norm(_FORMATS, tensors, epsilon, exponential_avg_factor, data_format, is_training)


@op
def FusedBatchNormV2(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 0.0001,
    exponential_avg_factor: float = 1,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> BatchNorm:
    """The same as `FusedBatchNorm`.

    Gradient: That of `FusedBatchNorm`.
    """
    tensors = (x, scale, offset, mean, variance)
    return _batch_norm(_FORMATS, tensors, epsilon, exponential_avg_factor, data_format, is_training)


@op
def FusedBatchNormV3(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 0.0001,
    exponential_avg_factor: float = 1,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> BatchNormV3:
    """`FusedBatchNorm`, also for 5-D input in "NDHWC" or "NCDHW". `reserve_space_3` is 0.

    Gradient: That of `FusedBatchNorm`.
    """
    tensors = (x, scale, offset, mean, variance)
    result = _batch_norm(
        _FORMATS_V3, tensors, epsilon, exponential_avg_factor, data_format, is_training
    )
    return BatchNormV3(*result, jnp.zeros((), result.batch_mean.dtype))


@op
def FusedBatchNormGrad(
    y_backprop: Tensor,
    x: Tensor,
    scale: Tensor,
    reserve_space_1: Tensor,
    reserve_space_2: Tensor,
    epsilon: float = 0.0001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> BatchNormGrad:
    """The gradients of `FusedBatchNorm`'s `y` in its `x`, `scale` and `offset`.

    The reserve spaces are the mean and the biased variance that normalized `x`. They are inputs
    like any other: for a second derivative in training, take them from the forward op inside the
    differentiated function. The last two outputs are empty.

    Gradient: The derivative of the formulas under `FusedBatchNorm`, in all five inputs.
    """
    tensors = (y_backprop, x, scale, reserve_space_1, reserve_space_2)
    return BatchNormGrad(*_batch_norm_grad(_FORMATS, tensors, epsilon, data_format, is_training))


@op
def FusedBatchNormGradV2(
    y_backprop: Tensor,
    x: Tensor,
    scale: Tensor,
    reserve_space_1: Tensor,
    reserve_space_2: Tensor,
    epsilon: float = 0.0001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> BatchNormGrad:
    """The same as `FusedBatchNormGrad`.

    Gradient: That of `FusedBatchNormGrad`.
    """
    tensors = (y_backprop, x, scale, reserve_space_1, reserve_space_2)
    return BatchNormGrad(*_batch_norm_grad(_FORMATS, tensors, epsilon, data_format, is_training))


@op
def FusedBatchNormGradV3(
    y_backprop: Tensor,
    x: Tensor,
    scale: Tensor,
    reserve_space_1: Tensor,
    reserve_space_2: Tensor,
    reserve_space_3: Tensor,
    epsilon: float = 0.0001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> BatchNormGradV3:
    """`FusedBatchNormGrad`, also for 5-D input. `reserve_space_3` is not read.

    Gradient: That of `FusedBatchNormGrad`.
    """
    tensors = (y_backprop, x, scale, reserve_space_1, reserve_space_2)
    grads = _batch_norm_grad(_FORMATS_V3, tensors, epsilon, data_format, is_training)
    return BatchNormGradV3(*grads)


@op
def BatchNormWithGlobalNormalization(
    t: Tensor,
    m: Tensor,
    v: Tensor,
    beta: Tensor,
    gamma: Tensor,
    variance_epsilon: float,
    scale_after_normalization: bool,
    name: str | None = None,
) -> Array:
    """gamma · (t − m) / √(v + variance_epsilon) + beta, along the last axis of a 4-D `t`.

    Unless `scale_after_normalization` is set, `gamma` counts as 1. Integers are normalized in
    floating point, and rounded toward zero.

    Gradient: With s = √(v + variance_epsilon), ∂t = g·gamma / s. In each channel ∂beta = Σ g,
    ∂gamma = Σ g·(t − m) / s, ∂m = −Σ ∂t and ∂v = −Σ ∂t·(t − m) / (2s²). A `gamma` that counts as 1
    gets 0.
    """
    given = {"m": m, "v": v, "beta": beta, "gamma": gamma}
    x, *vectors = operands(NUMBER, t=t, **given)
    checks.rank("t", x, 4)
    for argument, vector in zip(given, vectors, strict=True):
        checks.shape(argument, vector, x.shape[-1:], f"the channels of `t`, {x.shape}")
    epsilon = checks.number("variance_epsilon", variance_epsilon)
    inexact = x if INEXACT.allows(x.dtype) else x.astype(float)
    mean, variance, offset, scale = (u.astype(accumulator(inexact.dtype)) for u in vectors)
    if not checks.flag("scale_after_normalization", scale_after_normalization):
        scale = jnp.ones_like(scale)
    y = normalize(inexact, scale, offset, mean, variance, coefficient(epsilon, inexact), axis=3)
    return y.astype(x.dtype)
