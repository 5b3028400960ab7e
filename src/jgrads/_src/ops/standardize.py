"""The core of a batch, layer, instance or group norm by the input's own moments."""

from functools import partial
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from jgrads._src.arguments.shapes import Axes
from jgrads._src.arguments.window import Shape
from jgrads._src.autodiff.chain import times
from jgrads._src.autodiff.rules import Unsaved, differentiable, unbroadcast
from jgrads._src.kernels import batch_norm as kernel
from jgrads._src.kernels.backend import at_most, careful_if
from jgrads._src.kernels.moments import subtract
from jgrads._src.kernels.simd import batch_norm, choice, layer_norm, moments
from jgrads._src.kernels.simd.activations import Activation
from jgrads._src.ops import epilogues
from jgrads._src.ops.activations import rectify
from jgrads._src.ops.affine import centred_products
from jgrads._src.ops.arithmetic import AddV2, Mul
from jgrads._src.ops.gated import logistic_unit
from jgrads._src.ops.unary import Reciprocal, Rsqrt

Array = jax.Array
Moments = tuple[Array, Array, Array]
"""What `variance.quick_moments` gives."""


def standardize(
    x: Array, scale: Array | None, offset: Array | None, own: Moments, epsilon: Array, axes: Axes
) -> Array:
    """scale · (x − mean) / √(variance + epsilon) + offset, by the moments of `x` over `axes`.

    `scale` and `offset` broadcast to `x`. `epsilon` is a scalar, or has the moments' shape. The
    gradient of `x` includes the part that goes through the moments, which get none.
    """
    given = [v for v in (scale, offset) if v is not None]
    is_wanted = choice.is_wanted(x, *given, epsilon)
    if not is_wanted or not (native := native_kernel(x.shape, axes, *(v.shape for v in given))):
        return _in_steps(x, scale, offset, *own, epsilon, axes=axes)
    operands = *or_neutral(scale, offset, _vector_shape(native, x.shape, axes), x), *own, epsilon
    return epilogues.offered(partial(_fused, x, *operands, axes=axes, native=native))


def native_kernel(shape: Shape, axes: Axes, *vectors: Shape | None) -> ModuleType | None:
    """The kernel for samples of `shape`, with a scale and an offset of these shapes, if any."""
    suitable = {
        batch_norm: moments.is_over_rows(shape, axes) and any(shape[i] > 1 for i in axes),
        layer_norm: moments.is_within_rows(shape, axes),
    }
    for native in filter(suitable.get, suitable):
        if all(v is None or _is_like(v, _vector_shape(native, shape, axes)) for v in vectors):
            return native
    return None


def _vector_shape(native: ModuleType, shape: Shape, axes: Axes) -> Shape:
    return shape[-len(axes) :] if native is layer_norm else shape[len(axes) :]


def _is_like(a: Shape, b: Shape) -> bool:
    """Whether two shapes differ only by leading axes of length 1."""
    return (1,) * (len(b) - len(a)) + a == (1,) * (len(a) - len(b)) + b


def or_neutral(
    scale: Array | None, offset: Array | None, shape: Shape, x: Array
) -> tuple[Array, Array]:
    dtype = jax.dtypes.canonicalize_dtype(x.dtype)
    return (
        jnp.ones(shape, dtype) if scale is None else scale,
        jnp.zeros(shape, dtype) if offset is None else offset,
    )


def _in_steps(
    x: Array,
    scale: Array | None,
    offset: Array | None,
    *rest: Array,
    axes: Axes,
    activation: Activation = None,
) -> Array:
    """`standardize` on XLA's ops. `rest` are the moments and epsilon."""
    shape = rest[0].shape
    if all(v is None or _is_like(v.shape, shape) for v in (scale, offset)):
        y = _standardize(x, *or_neutral(scale, offset, shape, x), *rest, axes=axes)
    else:  # as in a layer norm, the scale varies among the samples, so it is applied afterwards
        y = _standardize(x, *or_neutral(None, None, shape, x), *rest, axes=axes)
        y = y if scale is None else Mul(y, scale)
        y = y if offset is None else AddV2(y, offset)
    if activation == "silu":
        return logistic_unit(y, jnp.ones((), y.dtype))
    return rectify(y, ceiling=6 if activation == "relu6" else None) if activation else y


_given_moments = partial(differentiable, inert=(3, 4, 5))
"""Makes a core of a function of the samples, the scale, the offset, the moments and epsilon."""


@_given_moments
def _fused(x: Array, *operands: Array, native: ModuleType, **static: Any) -> Array:
    return choice.either(native.forward, _in_steps, x, *operands, like=x, **static)


@_fused.gradient
def _fused_gradient(
    g: Array, _y: Unsaved, x: Array, *operands: Array, native: ModuleType, **static: Any
) -> tuple[Any, ...]:
    like = x, *operands[:2], operands[-1]
    grads = choice.either(native.backward, _steps_back, g, x, *operands, like=like, **static)
    return *grads[:3], None, None, None, grads[3]


def _steps_back(g: Array, x: Array, *operands: Array, **static: Any) -> tuple[Array, ...]:
    scale, offset, *own, epsilon = operands

    def forward(x: Array, scale: Array, offset: Array, epsilon: Array) -> Array:
        return _in_steps(x, scale, offset, *own, epsilon, **static)

    return jax.vjp(forward, x, scale, offset, epsilon)[1](g)


@_given_moments
def _standardize(x: Array, *operands: Array, axes: Axes) -> Array:
    """`operands` are the scale and the offset, with an entry for each mean, then as above."""
    kept, (scale, offset, mean, rest, variance, epsilon) = _per_channel(x, operands, axes)
    return kernel.normalize(x, scale, offset, mean, variance, epsilon, rest, axis=kept)


@_standardize.gradient
def _standardize_gradient(
    g: Array, _y: Unsaved, x: Array, *operands: Array, axes: Axes
) -> tuple[Any, ...]:
    kept, (scale, _, mean, rest, variance, epsilon) = _per_channel(x, operands, axes)
    rest = jax.lax.stop_gradient(rest)
    dx, d_scale, d_offset = backward(g, x, scale, mean, variance, epsilon, rest, kept=kept)

    def d_epsilon() -> Array:
        each = -0.5 * times(times(d_scale, scale), Reciprocal(variance + epsilon))
        return unbroadcast(jax.lax.expand_dims(each, axes), operands[-1])

    d_scale_and_offset = d_scale.reshape(operands[0].shape), d_offset.reshape(operands[1].shape)
    return dx, *d_scale_and_offset, None, None, None, d_epsilon


def backward(g: Array, x: Array, *vectors: Array, kept: Axes) -> tuple[Array, Array, Array]:
    """`kernels.batch_norm.backward`, in which a masked row may be padding that holds NaN.

    A row is masked if all its cotangents are 0, and its gradients are then 0. The channels of a
    batch norm span the examples, so none is padding, and they are spared the test.
    """
    if not all(at_most(n, 1) for n in x.shape[: min(kept, default=0)]):
        return kernel.backward(g, x, *vectors, axis=kept)
    return _rows_backward(g, x, *vectors, kept=kept)


@differentiable
def _rows_backward(g: Array, x: Array, *vectors: Array, kept: Axes) -> tuple[Array, Array, Array]:
    axes = tuple(i for i in range(x.ndim) if i not in kept)
    dx, d_scale, d_offset = kernel.backward(g, x, *vectors, axis=kept)
    # Finding the masked rows takes a pass over `g`, so that waits until a NaN has got into a sum.
    is_spoiled = ~jnp.isfinite(d_scale)
    masked = careful_if(
        is_spoiled.any(), lambda: is_spoiled & (g == 0).all(axes), lambda: is_spoiled
    )
    dx = jnp.where(jax.lax.expand_dims(masked, axes), 0, dx)
    return dx, jnp.where(masked, 0, d_scale), d_offset


@_rows_backward.gradient
def _rows_backward_gradient(h: Any, _y: Unsaved, *xs: Array, kept: Axes) -> tuple[Array, ...]:
    y, pullback = jax.vjp(partial(_rows_backward_by_ops, kept=kept), *xs)
    return pullback(tuple(jnp.zeros_like(v) if d is None else d for d, v in zip(h, y, strict=True)))


def _rows_backward_by_ops(g: Array, x: Array, *vectors: Array, kept: Axes) -> tuple[Array, ...]:
    """The same, by slower steps that keep a masked row out of the higher derivatives too."""
    axes = tuple(i for i in range(x.ndim) if i not in kept)
    scale, mean, variance, epsilon, rest = (
        jax.lax.expand_dims(v, axes) if v.ndim else v for v in vectors
    )
    g, inverse = g.astype(scale.dtype), Rsqrt(variance + epsilon)
    n = jax.core.max_dim(kernel.count(x, kept), 1)
    d_offset = g.sum(axes, keepdims=True)
    d_scale = times(centred_products(g, x, mean) - rest * d_offset, inverse)
    slope = times(d_scale / n, inverse)
    moved = g + (rest * slope - d_offset / n) - times(slope, subtract(x, mean))
    return times(moved, Mul(scale, inverse)), d_scale.squeeze(axes), d_offset.squeeze(axes)


def _per_channel(x: Array, operands: tuple[Array, ...], axes: Axes) -> tuple[Axes, list[Array]]:
    kept = tuple(axis for axis in range(x.ndim) if axis not in axes)
    shape = [x.shape[axis] for axis in kept]
    *vectors, epsilon = operands
    floor = epsilon.reshape(shape) if epsilon.ndim else epsilon
    return kept, [*(v.reshape(shape) for v in vectors), floor]
