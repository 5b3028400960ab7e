"""The core of a batch, layer, instance or group norm by the input's own moments."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from jgrads._src.arguments.shapes import Axes
from jgrads._src.arguments.window import Shape
from jgrads._src.autodiff.rules import Unsaved, differentiable, unbroadcast
from jgrads._src.kernels import batch_norm as kernel
from jgrads._src.kernels.simd import batch_norm, choice, layer_norm, moments
from jgrads._src.kernels.simd.activations import Activation
from jgrads._src.ops import epilogues
from jgrads._src.ops.activations import rectify
from jgrads._src.ops.arithmetic import AddV2, Mul
from jgrads._src.ops.gated import logistic_unit
from jgrads._src.ops.unary import Rsqrt
from jgrads._src.ops.variance import centre, quick_moments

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
    return _activated(y, activation)


def _by_rows(
    x: Array, scale: Array, offset: Array, *rest: Array, axes: Axes, activation: Activation
) -> Array:
    """What `simd.layer_norm` computes, by ops that keep a masked row's NaN out of the gradients."""
    unit = Mul(centre(x, axes), Rsqrt(AddV2(quick_moments(x, axes)[2], rest[-1])))
    return _activated(AddV2(Mul(unit, scale), offset), activation)


def _activated(y: Array, activation: Activation) -> Array:
    if activation == "silu":
        return logistic_unit(y, jnp.ones((), y.dtype))
    return rectify(y, ceiling=6 if activation == "relu6" else None) if activation else y


@differentiable
def _fused(x: Array, *operands: Array, native: ModuleType, **static: Any) -> Array:
    return choice.either(native.forward, _PORTABLE[native], x, *operands, like=x, **static)


@_fused.gradient
def _fused_gradient(
    g: Array, _y: Unsaved, x: Array, *operands: Array, native: ModuleType, **static: Any
) -> tuple[Any, ...]:
    like = x, *operands[:2], operands[-1]
    grads = choice.either(native.backward, _PULLBACKS[native], g, x, *operands, like=like, **static)
    return *grads[:3], None, None, None, grads[3]


def _pullback_of(portable: Callable[..., Array]) -> Callable[..., tuple[Array, ...]]:
    def pullback(g: Array, x: Array, *operands: Array, **static: Any) -> tuple[Array, ...]:
        scale, offset, *own, epsilon = operands

        def forward(x: Array, scale: Array, offset: Array, epsilon: Array) -> Array:
            return portable(x, scale, offset, *own, epsilon, **static)

        return jax.vjp(forward, x, scale, offset, epsilon)[1](g)

    return pullback


_PORTABLE: dict[ModuleType, Callable[..., Array]] = {batch_norm: _in_steps, layer_norm: _by_rows}
_PULLBACKS = {native: _pullback_of(portable) for native, portable in _PORTABLE.items()}


@differentiable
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
    dx, d_scale, d_offset = kernel.backward(g, x, scale, mean, variance, epsilon, rest, axis=kept)

    def d_epsilon() -> Array:
        slopes = -0.5 * scale / (variance + epsilon)
        return unbroadcast(jax.lax.expand_dims(d_scale * slopes, axes), operands[-1])

    d_scale_and_offset = d_scale.reshape(operands[0].shape), d_offset.reshape(operands[1].shape)
    return dx, *d_scale_and_offset, None, None, None, d_epsilon


def _per_channel(x: Array, operands: tuple[Array, ...], axes: Axes) -> tuple[Axes, list[Array]]:
    kept = tuple(axis for axis in range(x.ndim) if axis not in axes)
    shape = [x.shape[axis] for axis in kept]
    *vectors, epsilon = operands
    floor = epsilon.reshape(shape) if epsilon.ndim else epsilon
    return kept, [*(v.reshape(shape) for v in vectors), floor]
