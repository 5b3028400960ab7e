"""Normalizes the rows of a matrix by their own moments, then scales, shifts and activates columns.

The operands are as in `batch_norm`, but the moments and epsilon have an entry for each row. A row
whose cotangents are all 0 gets a gradient of 0, even if it is padding that holds NaN.
"""

from typing import NamedTuple

import jax

from jgrads._src.arguments.shapes import Axes
from jgrads._src.kernels.simd.activations import Activation, applied, pulled_back, times
from jgrads._src.kernels.simd.batch_norm import epsilon_gradient
from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    LINE,
    Pointer,
    Value,
    Var,
    fma,
    intrinsic,
    lanes,
    lanes_below,
    loop,
    select,
    splat,
    when,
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
from jgrads._src.kernels.simd.vectors import AHEAD, share, total

Array = jax.Array

_RUN = 16
"""The vectors of a row that are added in float32, before their sum joins one in float64."""


class _Operands(NamedTuple):
    x: Pointer
    scale: Pointer
    offset: Pointer
    mean: Pointer
    rest: Pointer
    variance: Pointer
    epsilon: Pointer


class _Row:
    def __init__(self, o: _Operands, p: Matrix[Value], row: Value, one_epsilon: bool) -> None:
        self._o, self.start = o, row * p.columns
        self.inverse = 1.0 / intrinsic(
            "sqrt", o.variance[row] + o.epsilon[0 if one_epsilon else row]
        )
        self._mean, self._shift = o.mean[row], 0.0 - o.rest[row] * self.inverse

    def unit(self, column: Value, count: Value) -> Value:
        """The samples, with a mean of 0 and a variance of 1."""
        return fma(
            self._o.x.load(self.start + column, count) - self._mean, self.inverse, self._shift
        )

    def scaled(self, column: Value, count: Value) -> Value:
        scale, offset = (v.load(column, count) for v in (self._o.scale, self._o.offset))
        return fma(self.unit(column, count), scale, offset)


def _layer_norm(
    job: Job, p: Matrix[Value], *buffers: Pointer, activation: Activation, one_epsilon: bool
) -> None:
    operands, y = _Operands(*buffers[:-1]), streamed(buffers[-1], p)
    for task in job.tasks():
        for index in loop(*share(task, p.shares, p.rows)):
            row = _Row(operands, p, index, one_epsilon)
            for column, count in along_row(p):
                for array in (operands.x, y):
                    array.prefetch(row.start + column + AHEAD)
                y.store(row.start + column, applied(activation, row.scaled(column, count)), count)


def _layer_norm_gradient(
    job: Job,
    p: Matrix[Value],
    g: Pointer,
    *buffers: Pointer,
    activation: Activation,
    one_epsilon: bool,
) -> None:
    operands, (dx, d_scale, d_offset, row_products, memory) = _Operands(*buffers[:7]), buffers[7:]
    dx = streamed(dx, p)
    sums, n, each = ColumnSums(p, memory), lanes(), 1.0 / p.columns.to("double")

    def pull_back(index: Value) -> None:
        """Writes a row of `dx`, and adds to the sums of the columns.

        For each vector of columns, scratch memory holds those two sums and two parts of this row.
        """
        row = _Row(operands, p, index, one_epsilon)
        wide, short = ([Var(splat(0.0, kind)) for _ in range(2)] for kind in ("double", "float"))

        def carry() -> None:
            for sum, part in zip(wide, short, strict=True):
                sum.value, part.value = sum.value + part.value.to("double"), splat(0.0)

        for column, count in along_row(p):
            at, own = row.start + column, job.scratch + 4 * column
            for array in (operands.x, g, dx):
                array.prefetch(at + AHEAD)
            unit = select(lanes_below(count), row.unit(column, count), 0.0)
            d = pulled_back(activation, g.load(at, count), row.scaled(column, count))
            scale, weighted = operands.scale.load(column, count), times(d, unit)
            d_unit = times(d, scale)
            own[0], own[n] = own.load(0) + weighted, own.load(n) + d
            own[2 * n], own[3 * n] = unit, d_unit
            short[0].value += d_unit
            short[1].value += times(weighted, scale)
            with when((column % (_RUN * n)).equals((_RUN - 1) * n)):
                carry()
        carry()
        plain, products = (total(sum.value) for sum in wide)
        row_products[index] = products.to("float")
        level, slope = ((sum * each).to("float") for sum in (plain, products))
        for column, count in along_row(p):
            unit, d_unit = (job.scratch.load(4 * column + i * n) for i in (2, 3))
            moved = d_unit - level - times(slope, unit)
            dx.store(row.start + column, times(moved, row.inverse), count)

    for task in job.tasks():
        for first, last in sums.blocks(task):
            for column, _ in along_row(p):
                job.scratch[4 * column] = job.scratch[4 * column + n] = splat(0.0)
            for index in loop(first, last):
                pull_back(index)
            for column, _ in along_row(p):
                sums.add(task, column, [job.scratch.load(4 * column + i) for i in (0, n)])
    for _ in job.tasks():
        for column, count in along_row(p):
            for result, value in zip((d_scale, d_offset), sums.totals(column), strict=True):
                result.store(column, value.to("float"), count)


def _reach(p: Matrix[int], epsilon: Array) -> list[int]:
    """How far the kernels reach into `_Operands`."""
    moments = [*[p.rows] * 3, 1 if epsilon.size == 1 else p.rows]
    return [p.rows * p.columns, p.columns, p.columns, *moments]


def forward(x: Array, *vectors: Array, axes: Axes, activation: Activation = None) -> Array:
    p = matrix(x.shape, x.ndim - len(axes))
    variant = {"activation": activation, "one_epsilon": vectors[-1].size == 1}
    reach = [*_reach(p, vectors[-1]), p.rows * p.columns]
    return Launch(_layer_norm, p, [p.shares], [x.shape], reach, variant=variant)(x, *vectors)[0]


def backward(
    g: Array, x: Array, *vectors: Array, axes: Axes, activation: Activation = None
) -> tuple[Array, Array, Array, Array]:
    """The gradients of `x`, the scale, the offset and epsilon."""
    scale, offset, _, _, variance, epsilon = vectors
    p = matrix(x.shape, x.ndim - len(axes), 2 * ROWS)
    size, room = p.rows * p.columns, room_for_sums(p)
    dx, d_scale, d_offset, products, _ = Launch(
        _layer_norm_gradient,
        p,
        tasks=[p.shares, 1],
        results=[x.shape, scale.shape, offset.shape, (p.rows,), (room,)],
        reach=[size, *_reach(p, epsilon), size, p.columns, p.columns, p.rows, room],
        scratch=4 * (p.columns + LINE),
        variant={"activation": activation, "one_epsilon": epsilon.size == 1},
    )(g, x, *vectors)
    return dx, d_scale, d_offset, epsilon_gradient(products, variance, epsilon)
