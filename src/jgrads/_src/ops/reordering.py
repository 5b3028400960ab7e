"""Reversing and rolling: each reorders the elements along some axes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks, errors, ids, per_axis, shapes
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor, operands
from jgrads._src.arguments.registry import StaticTensor, op
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels import rows

Array = jax.Array


@op
def ReverseV2(tensor: Tensor, axis: Ints, name: str | None = None) -> Array:
    """`tensor`, reversed along each axis in `axis`.

    Gradient: g, reversed likewise.
    """
    (x,) = operands(ANY, tensor=tensor)
    return _reverse(x, axes=shapes.axes("axis", axis, x.ndim))


@op
def Reverse(tensor: Tensor, dims: StaticTensor, name: str | None = None) -> Array:
    """`tensor`, reversed along each axis whose flag in `dims` is set.

    Gradient: g, reversed likewise.
    """
    (x,) = operands(ANY, tensor=tensor)
    if checks.is_traced(dims):
        raise errors.not_static("dims", "be static")
    flags: Any = np.asarray(dims)
    checks.shape("dims", flags, [x.ndim], "a flag for each axis of `tensor`")
    return _reverse(x, axes=tuple(i for i, flag in enumerate(flags) if checks.flag("dims", flag)))


@differentiable
def _reverse(x: Array, *, axes: shapes.Axes) -> Array:
    return lax.rev(x, axes)


@_reverse.gradient
def _reverse_gradient(g: Array, _y: Unsaved, _x: Unsaved, *, axes: shapes.Axes) -> tuple[Array]:
    return (lax.rev(g, axes),)


@op
def ReverseSequence(
    input: Tensor, seq_lengths: Tensor, seq_dim: Ints, batch_dim: Ints = 0, name: str | None = None
) -> Array:
    """Reverses the first seq_lengths[i] elements along `seq_dim`, for each i along `batch_dim`.

    The elements after those stay in place. Unchecked, a length out of range makes its own sequence
    NaN, or 0 if the dtype has no NaN.

    Gradient: g, reversed likewise.
    """
    (x,) = operands(ANY, input=input)
    checks.min_rank("input", x, 2)
    batch = per_axis.axis("batch_dim", batch_dim, x.ndim)
    time = per_axis.axis("seq_dim", seq_dim, x.ndim)
    if batch == time:
        raise errors.value_error("seq_dim", "differ from `batch_dim`", seq_dim)
    lengths: Any = ids.read("seq_lengths", seq_lengths)
    checks.shape("seq_lengths", lengths, [x.shape[batch]], f"axis {batch} of `input`, {x.shape}")
    ids.check_range("seq_lengths", lengths, x.shape[time] + 1)
    lengths = ids.flatten(lengths, x.shape[time] + 1)
    return _reverse_sequences(x, lengths, axes=(batch, time), fill=rows.missing(x.dtype))


@differentiable
def _reverse_sequences(x: Array, lengths: Array, *, axes: shapes.Axes, fill: float) -> Array:
    def reverse(sequence: Array, length: Array) -> Array:
        steps = lax.iota(np.int32, sequence.shape[0])
        sources = jnp.where(steps < length, length - 1 - steps, steps)
        is_valid = shapes.in_range(length, sequence.shape[0] + 1)
        return rows.take(sequence, jnp.where(is_valid, sources, -1), fill)

    return jnp.moveaxis(jax.vmap(reverse)(jnp.moveaxis(x, axes, (0, 1)), lengths), (0, 1), axes)


@_reverse_sequences.gradient
def _reverse_sequences_gradient(
    g: Array, _y: Unsaved, _x: Unsaved, lengths: Array, *, axes: shapes.Axes, fill: float
) -> tuple[Array, None]:
    return _reverse_sequences(g, lengths, axes=axes, fill=0), None


@op
def Roll(input: Tensor, shift: Tensor, axis: Ints, name: str | None = None) -> Array:
    """Moves the elements shift[i] places up along axis[i]. Those that pass the end wrap around.

    A shift may be negative, longer than its axis, or traced. Shifts along one axis add up.

    Gradient: g, rolled back.
    """
    (x,) = operands(ANY, input=input)
    checks.min_rank("input", x, 1)
    axes = [per_axis.axis("axis", i, x.ndim) for i in per_axis.vector("axis", axis)]
    for i, amount in zip(axes, per_axis.offsets("shift", shift, len(axes)), strict=True):
        n = x.shape[i] if x.shape[i] != 0 else 1
        if checks.is_traced(amount) or checks.is_symbolic(amount) or checks.is_symbolic(n):
            x = _roll_traced(x, _remainder(jnp.asarray(amount), n), axis=i)
        else:
            x = _roll(x, shift=amount % n, axis=i)
    return x


def _remainder(shift: Array, n: int) -> Array:
    """shift mod n as an int32, for a shift of any integer dtype."""
    wide = shift if shift.dtype.itemsize >= 4 else shift.astype(np.int32)
    return (wide % jnp.asarray(n, wide.dtype)).astype(np.int32)


@differentiable
def _roll(x: Array, *, shift: int, axis: int) -> Array:
    return jnp.roll(x, shift, axis)


@_roll.gradient
def _roll_gradient(g: Array, _y: Unsaved, _x: Unsaved, *, shift: int, axis: int) -> tuple[Array]:
    return (jnp.roll(g, -shift, axis),)


@differentiable
def _roll_traced(x: Array, shift: Array, *, axis: int) -> Array:
    """For a shift from 0 to the axis's length."""
    n = x.shape[axis]
    return lax.dynamic_slice_in_dim(jnp.concatenate([x, x], axis), n - shift, n, axis)


@_roll_traced.gradient
def _roll_traced_gradient(
    g: Array, _y: Unsaved, x: Unsaved, shift: Array, *, axis: int
) -> tuple[Array, None]:
    return _roll_traced(g, x.shape[axis] - shift, axis=axis), None
