"""Normalizes the columns of a matrix by their own moments, and applies an activation.

The operands are those of `ops.standardize`. The backward pass computes the activation's input
again, with the same instructions, so it reads no saved output.
"""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jgrads._src.arguments.shapes import Axes
from jgrads._src.kernels.simd.activations import Activation, applied, pulled_back
from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    LINE,
    Pointer,
    Value,
    Var,
    fma,
    intrinsic,
    lanes,
    loop,
    splat,
)
from jgrads._src.kernels.simd.launch import Launch
from jgrads._src.kernels.simd.matrices import (
    ROWS,
    ColumnSums,
    Matrix,
    along_row,
    matrix,
    room_for_sums,
    streamed,
)
from jgrads._src.kernels.simd.vectors import AHEAD, share

Array = jax.Array


class _Channels(NamedTuple):
    """The vectors that have an entry for each column. Epsilon may have one for all."""

    scale: Pointer
    offset: Pointer
    mean: Pointer
    rest: Pointer
    variance: Pointer
    epsilon: Pointer

    def inverse(self, column: Value, count: Value, has_one_epsilon: bool) -> Value:
        epsilon = self.epsilon[0] if has_one_epsilon else self.epsilon.load(column, count)
        return 1.0 / intrinsic("sqrt", self.variance.load(column, count) + epsilon)


class _Affine:
    """Each column's mean, gain and shift, in a thread's scratch memory."""

    def __init__(self, job: Job, p: Matrix[Value], c: _Channels, has_one_epsilon: bool) -> None:
        self._memory = job.scratch
        for column, count in along_row(p):
            gain = c.scale.load(column, count) * c.inverse(column, count, has_one_epsilon)
            shift = c.offset.load(column, count) - c.rest.load(column, count) * gain
            for i, vector in enumerate((c.mean.load(column, count), gain, shift)):
                self._memory[3 * column + i * lanes()] = vector

    def at(self, column: Value) -> list[Value]:
        return [self._memory.load(3 * column + i * lanes()) for i in range(3)]


def _elements(task: Value, p: Matrix[Value], *arrays: Pointer) -> Iterator[tuple[Value, ...]]:
    """Loops over a share's vectors. Gives each one's place, first column and count.

    The last share goes first, since the pass before has just left it in the cache.
    """
    for row in loop(*share(p.shares - 1 - task, p.shares, p.rows)):
        for column, count in along_row(p):
            for array in arrays:
                array.prefetch(row * p.columns + column + AHEAD)
            yield row * p.columns + column, column, count


def _batch_norm(
    job: Job,
    p: Matrix[Value],
    x: Pointer,
    *rest: Pointer,
    activation: Activation,
    one_epsilon: bool,
) -> None:
    channels, y = _Channels(*rest[:-1]), streamed(rest[-1], p)
    for task in job.tasks():
        affine = _Affine(job, p, channels, one_epsilon)
        for at, column, count in _elements(task, p, x, y):
            mean, gain, shift = affine.at(column)
            y.store(at, applied(activation, fma(x.load(at, count) - mean, gain, shift)), count)


def _batch_norm_gradient(
    job: Job,
    p: Matrix[Value],
    g: Pointer,
    x: Pointer,
    *rest: Pointer,
    activation: Activation,
    one_epsilon: bool,
) -> None:
    channels, (dx, d_scale, d_offset, slopes, levels, memory) = _Channels(*rest[:6]), rest[6:]
    sums = ColumnSums(p, memory)
    is_kept = activation == "silu"  # its slope costs more than a pass through `dx`
    dx = dx if is_kept else streamed(dx, p)

    def cotangent(at: Value, count: Value, centred: Value, gain: Value, shift: Value) -> Value:
        return pulled_back(activation, g.load(at, count), fma(centred, gain, shift))

    def block(first: Value, last: Value, column: Value, count: Value) -> list[Value]:
        mean, gain, shift = affine.at(column)
        plain, products = Var(splat(0.0)), Var(splat(0.0))
        for row in loop(first, last):
            at = row * p.columns + column
            for array in (g, x, dx) if is_kept else (g, x):
                array.prefetch(at + ROWS * p.columns)
            centred = x.load(at, count) - mean
            d = cotangent(at, count, centred, gain, shift)
            plain.value, products.value = plain.value + d, fma(d, centred, products.value)
            if is_kept:
                dx.store(at, d, count)
        return [plain.value, products.value]

    for task in job.tasks():
        affine = _Affine(job, p, channels, one_epsilon)
        sums.add_up(task, block)

    for _ in job.tasks():
        for column, count in along_row(p):
            inverse = channels.inverse(column, count, one_epsilon).to("double")
            missed, n = channels.rest.load(column, count).to("double"), p.rows.to("double")
            plain, products = sums.totals(column)
            scaled = (products - missed * plain) * inverse
            slope = scaled * inverse / n
            values = scaled, plain, slope, missed * slope - plain / n
            for result, value in zip((d_scale, d_offset, slopes, levels), values, strict=True):
                result.store(column, value.to("float"), count)

    for task in job.tasks():
        affine = _Affine(job, p, channels, one_epsilon)
        for at, column, count in _elements(task, p, x, dx, *[] if is_kept else [g]):
            mean, gain, shift = affine.at(column)
            centred = x.load(at, count) - mean
            d = dx.load(at, count) if is_kept else cotangent(at, count, centred, gain, shift)
            moved = d + levels.load(column, count) - centred * slopes.load(column, count)
            dx.store(at, moved * gain, count)


def _plan(x: Array, epsilon: Array, axes: Axes) -> tuple[Matrix[int], list[int], int]:
    """The matrix, how far the kernels reach into `_Channels`, and the scratch of `_Affine`."""
    p = matrix(x.shape, len(axes), 4 * ROWS)
    reach = [*[p.columns] * 5, 1 if epsilon.size == 1 else p.columns]
    return p, reach, 3 * (p.columns + LINE)


def forward(x: Array, *vectors: Array, axes: Axes, activation: Activation = None) -> Array:
    p, reach, scratch = _plan(x, vectors[-1], axes)
    variant = {"activation": activation, "one_epsilon": vectors[-1].size == 1}
    reach = [p.rows * p.columns, *reach, p.rows * p.columns]
    return Launch(_batch_norm, p, [p.shares], [x.shape], reach, scratch, variant)(x, *vectors)[0]


def backward(
    g: Array, x: Array, *vectors: Array, axes: Axes, activation: Activation = None
) -> tuple[Array, Array, Array, Array]:
    """The gradients of `x`, the scale, the offset and epsilon."""
    scale, offset, _, _, variance, epsilon = vectors
    p, reach, scratch = _plan(x, epsilon, axes)
    size, room = p.rows * p.columns, room_for_sums(p)
    dx, d_scale, d_offset, *_ = Launch(
        _batch_norm_gradient,
        p,
        tasks=[p.shares, 1, p.shares],
        results=[x.shape, scale.shape, offset.shape, (p.columns,), (p.columns,), (room,)],
        reach=[size, size, *reach, size, *[p.columns] * 4, room],
        scratch=scratch,
        variant={"activation": activation, "one_epsilon": epsilon.size == 1},
    )(g, x, *vectors)
    return dx, d_scale, d_offset, epsilon_gradient(d_scale * scale, variance, epsilon)


def epsilon_gradient(products: Array, variance: Array, epsilon: Array) -> Array:
    """From the sums of the normalized samples times their cotangents, one for each variance."""
    each = -0.5 * jnp.ravel(products) / (jnp.ravel(variance) + jnp.ravel(epsilon))
    return (each.sum() if epsilon.size == 1 else each).reshape(epsilon.shape)
