"""Means and variances over the leading axes of an array, or over its trailing ones, in one pass.

Samples are summed in float64, as distances from the first one. So data far from 0 keeps its digits,
and equal samples give their own value and a variance of 0.
"""

import math
from collections.abc import Sequence

import jax

from jgrads._src.arguments.shapes import Axes
from jgrads._src.arguments.window import Shape
from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    Pointer,
    Value,
    Var,
    fma,
    greatest,
    lanes_below,
    loop,
    select,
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
)
from jgrads._src.kernels.simd.vectors import AHEAD, is_finite, share, total


def is_over_rows(shape: Shape, axes: Axes) -> bool:
    """Whether `axes` come first, as in a batch norm, and leave enough channels to fill vectors."""
    return tuple(axes) == tuple(range(len(axes))) and math.prod(shape[len(axes) :]) >= 8


def is_within_rows(shape: Shape, axes: Axes) -> bool:
    """Whether `axes` come last, as in a layer norm, and make rows that pay for their own sums."""
    kept = len(shape) - len(axes)
    return tuple(axes) == tuple(range(kept, len(shape))) and math.prod(shape[kept:]) >= 32


def _origin(sample: Value) -> Value:
    return select(is_finite(sample), sample, 0.0).to("double")


def _finished(origin: Value, sums: Sequence[Value], count: Value) -> list[Value]:
    """The mean, what rounding left out of it, and the variance."""
    step, square = (sum / count.to("double") for sum in sums)
    mean = (origin + step).to("float")
    rest = select(is_finite(mean), (origin - mean.to("double") + step).to("float"), 0.0)
    return [mean, rest, greatest(square - step * step, 0.0).to("float")]


def _column_moments(job: Job, p: Matrix[Value], x: Pointer, *results: Pointer) -> None:
    sums = ColumnSums(p, results[-1])

    def block(first: Value, last: Value, column: Value, count: Value) -> list[Value]:
        origin = _origin(x.load(column, count))
        steps, squares = Var(splat(0.0, "double")), Var(splat(0.0, "double"))
        for row in loop(first, last):
            x.prefetch((row + ROWS) * p.columns + column)
            step = x.load(row * p.columns + column, count).to("double") - origin
            steps.value, squares.value = steps.value + step, fma(step, step, squares.value)
        return [steps.value, squares.value]

    for task in job.tasks():
        sums.add_up(task, block)
    for _ in job.tasks():
        for column, count in along_row(p):
            values = _finished(_origin(x.load(column, count)), sums.totals(column), p.rows)
            for result, value in zip(results[:3], values, strict=True):
                result.store(column, value, count)


def _row_moments(job: Job, p: Matrix[Value], x: Pointer, *results: Pointer) -> None:
    for task in job.tasks():
        for row in loop(*share(task, p.shares, p.rows)):
            samples = x + row * p.columns
            origin = _origin(samples[0])
            steps, squares = Var(splat(0.0, "double")), Var(splat(0.0, "double"))
            for column, count in along_row(p):
                samples.prefetch(column + AHEAD)
                step = samples.load(column, count).to("double") - origin
                step = select(lanes_below(count), step, 0.0)
                steps.value, squares.value = steps.value + step, fma(step, step, squares.value)
            values = _finished(origin, [total(steps.value), total(squares.value)], p.columns)
            for result, value in zip(results, values, strict=True):
                result[row] = value


def suits(shape: Shape, axes: Axes) -> bool:
    return is_over_rows(shape, axes) or is_within_rows(shape, axes)


def moments(x: jax.Array, *, axes: Axes) -> tuple[jax.Array, ...]:
    """The mean, what rounding left out of it, and the biased variance, with `axes` kept."""
    shapes = [tuple(1 if axis in axes else n for axis, n in enumerate(x.shape))] * 3
    if is_over_rows(x.shape, axes):
        p = matrix(x.shape, len(axes), 4 * ROWS)
        room = room_for_sums(p)
        reach = [p.rows * p.columns, *[p.columns] * 3, room]
        return tuple(Launch(_column_moments, p, [p.shares, 1], [*shapes, (room,)], reach)(x)[:3])
    p = matrix(x.shape, x.ndim - len(axes))
    reach = [p.rows * p.columns, *[p.rows] * 3]
    return tuple(Launch(_row_moments, p, [p.shares], shapes, reach)(x))
