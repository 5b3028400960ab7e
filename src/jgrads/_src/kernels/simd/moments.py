"""Means and variances over the leading axes of an array, or over its trailing ones, in one pass.

Samples are summed in float64, as distances from the first one. So data far from 0 keeps its digits,
and equal samples give their own value and a variance of 0.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import jax

from jgrads._src.arguments.shapes import Axes
from jgrads._src.arguments.window import Shape
from jgrads._src.kernels.simd import compiler
from jgrads._src.kernels.simd.handler import Job
from jgrads._src.kernels.simd.language import (
    Pointer,
    Value,
    Var,
    fma,
    greatest,
    lanes,
    lanes_below,
    least,
    loop,
    select,
    splat,
)
from jgrads._src.kernels.simd.launch import Launch, shares_of
from jgrads._src.kernels.simd.vectors import AHEAD, along, is_finite, share, total

T = TypeVar("T", int, Value)

ROWS = 16
"""The rows whose sums stay in registers."""


class Matrix(NamedTuple, Generic[T]):
    """An array as a matrix, whose rows are cut into a share for each task."""

    rows: T
    columns: T
    shares: T


def matrix(shape: Shape, leading: int, least_rows: int = 1) -> Matrix[int]:
    """The matrix whose rows are the first `leading` axes of `shape`."""
    rows, columns = math.prod(shape[:leading]), math.prod(shape[leading:])
    shares = min(shares_of(rows * columns, 2**14), shares_of(rows, least_rows))
    return Matrix(rows, columns, shares)


def is_over_rows(shape: Shape, axes: Axes) -> bool:
    """Whether `axes` come first, as in a batch norm, and leave enough channels to fill vectors."""
    return tuple(axes) == tuple(range(len(axes))) and math.prod(shape[len(axes) :]) >= 8


def is_within_rows(shape: Shape, axes: Axes) -> bool:
    """Whether `axes` come last, as in a layer norm, and make rows that pay for their own sums."""
    kept = len(shape) - len(axes)
    return tuple(axes) == tuple(range(kept, len(shape))) and math.prod(shape[kept:]) >= 32


def room_for_sums(p: Matrix[int]) -> int:
    """The floats that `ColumnSums` takes."""
    lanes = compiler.host_lanes()
    return p.shares * -(-p.columns // lanes) * lanes * 4


class ColumnSums:
    """Two sums in float64 for each column, which every share adds up apart."""

    def __init__(self, p: Matrix[Value], memory: Pointer) -> None:
        self._p, self._memory = p, memory.of("double")
        self._padded = (p.columns + (lanes() - 1)) // lanes() * lanes()

    def _of(self, index: Value, column: Value | int) -> Pointer:
        return self._memory + 2 * (index * self._padded + column)

    def add_up(
        self, index: Value, block: Callable[[Value, Value, Value, Value], Sequence[Value]]
    ) -> None:
        """`block(first, last, column, count)` gives the two sums of some of a share's rows."""
        for rows in self.blocks(index):
            for column, count in along(self._p.columns):
                self.add(index, column, block(*rows, column, count))

    def blocks(self, index: Value) -> Iterator[tuple[Value, Value]]:
        """Clears a share's sums, and loops over its rows, `ROWS` at a time."""
        for i in loop(0, 2 * self._padded, lanes()):
            self._of(index, 0)[i] = splat(0.0, "double")
        first, last = share(index, self._p.shares, self._p.rows)
        for start in loop(first, last, ROWS):
            yield start, least(start + ROWS, last)

    def add(self, index: Value, column: Value, pair: Sequence[Value]) -> None:
        sums = self._of(index, column)
        for i, term in enumerate(pair):
            sums[i * lanes()] = sums.load(i * lanes()) + term.to("double")

    def totals(self, column: Value) -> list[Value]:
        """Adds the shares in a fixed order."""
        sums = [Var(splat(0.0, "double")) for _ in range(2)]
        for index in loop(0, self._p.shares):
            for i, sum in enumerate(sums):
                sum.value += self._of(index, column).load(i * lanes())
        return [sum.value for sum in sums]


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
        for column, count in along(p.columns):
            values = _finished(_origin(x.load(column, count)), sums.totals(column), p.rows)
            for result, value in zip(results[:3], values, strict=True):
                result.store(column, value, count)


def _row_moments(job: Job, p: Matrix[Value], x: Pointer, *results: Pointer) -> None:
    for task in job.tasks():
        for row in loop(*share(task, p.shares, p.rows)):
            samples = x + row * p.columns
            origin = _origin(samples[0])
            steps, squares = Var(splat(0.0, "double")), Var(splat(0.0, "double"))
            for column, count in along(p.columns):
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
