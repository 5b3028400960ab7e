"""Softmax and its relatives over the last axis, by the formulas of `kernels.softmax`.

Each row is read from memory once, and its later passes find it in the cache.
"""

import math
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp

from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    LINE,
    Pointer,
    Value,
    Var,
    call,
    greatest,
    lanes_below,
    loop,
    select,
    splat,
    type_of,
    when,
)
from jgrads._src.kernels.simd.launch import Launch
from jgrads._src.kernels.simd.matrices import Matrix, matrix, streamed
from jgrads._src.kernels.simd.vectors import AHEAD, across, along_unmasked, decay, share, total

Array = jax.Array


def _rows(job: Job, p: Matrix[Value]) -> Iterator[Value]:
    for task in job.tasks():
        yield from loop(*share(task, p.shares, p.rows))


def _sum(p: Matrix[Value], term: Callable[[Value, Value], Value], *fetched: Pointer) -> Value:
    """The sum of `term(column, count)` over a row, in float64. It prefetches for the next row."""
    sum = Var(splat(0.0, "double"))
    for column, count in along_unmasked(p.columns):
        for array in fetched:
            array.prefetch(column + greatest(p.columns, AHEAD))
        sum.value += select(lanes_below(count), term(column, count), 0.0).to("double")
    return total(sum.value)


def _peak(p: Matrix[Value], x: Pointer, copy: Pointer | None = None) -> Value:
    """The row's largest number. A NaN is passed over, and spoils the row's sum later."""
    peak = Var(splat(-math.inf))
    for column, count in along_unmasked(p.columns):
        logits = select(lanes_below(count), x.load(column, count), -math.inf)
        peak.value = greatest(peak.value, logits)
        if copy:
            copy[column] = logits
    return across(greatest, peak.value)


def _kept(job: Job, column: Value, vector: Value) -> Value:
    """Keeps a part of the row in scratch memory for its next pass."""
    job.scratch[column] = vector
    return vector


def _write(p: Matrix[Value], y: Pointer, value: Callable[[Value, Value], Value]) -> None:
    for column, count in along_unmasked(p.columns):
        y.store(column, value(column, count), count)


def _by_rows(row: Callable[..., None]) -> Callable[..., None]:
    """A kernel whose buffers are all matrices of one shape, from its code for one row of each."""

    def body(job: Job, p: Matrix[Value], *buffers: Pointer) -> None:
        buffers = (*buffers[:-1], streamed(buffers[-1], p))
        for index in _rows(job, p):
            row(job, p, *(buffer + index * p.columns for buffer in buffers))

    body.__name__ = row.__name__
    return body


@_by_rows
def _softmax(job: Job, p: Matrix[Value], x: Pointer, y: Pointer) -> None:
    peak = _peak(p, x)
    sum = _sum(p, lambda i, count: _kept(job, i, decay(x.load(i, count) - peak)), x, y)
    factor = 1.0 / sum.to("float")
    _write(p, y, lambda i, _: job.scratch.load(i) * factor)


@_by_rows
def _log_softmax(job: Job, p: Matrix[Value], x: Pointer, y: Pointer) -> None:
    peak, ones = _peak(p, x), Var(splat(0.0))

    def below_one(column: Value, count: Value) -> Value:
        e = decay(x.load(column, count) - peak)
        ones.value += select(e.equals(1.0) & lanes_below(count), splat(1.0), 0.0)
        return select(e.equals(1.0), 0.0, e)

    rest = _sum(p, below_one, x, y) + (total(ones.value.to("double")) - 1.0)
    log_sum = call("log1p", type_of("double"), rest).to("float")
    _write(p, y, lambda i, count: x.load(i, count) - peak - log_sum)


def _unless_masked(g: Value, probability: Value, dx: Value) -> Value:
    """In a fully masked row, which is NaN, a cotangent of 0 gets 0."""
    return select(g.equals(0.0) & probability.differs(probability), 0.0, dx)


@_by_rows
def _softmax_gradient(job: Job, p: Matrix[Value], g: Pointer, y: Pointer, dx: Pointer) -> None:
    def counted(column: Value, count: Value) -> Value:
        """Where the probability is 0, the cotangent does not count even if it is infinite."""
        own = g.load(column, count)
        return select(y.load(column, count).equals(0.0) & own.equals(own), 0.0, own)

    def first_try(column: Value, count: Value) -> Value:
        return _kept(job, column, y.load(column, count) * (counted(column, count) - mean))

    def result(column: Value, count: Value) -> Value:
        own = y.load(column, count)
        return _unless_masked(g.load(column, count), own, job.scratch.load(column) - own * missed)

    mean = _sum(p, lambda i, count: counted(i, count) * y.load(i, count), g, y).to("float")
    missed = _sum(p, first_try, dx).to("float")
    _write(p, dx, result)


@_by_rows
def _log_softmax_gradient(job: Job, p: Matrix[Value], g: Pointer, y: Pointer, dx: Pointer) -> None:
    def first_try(column: Value, count: Value) -> Value:
        return g.load(column, count) - job.scratch.load(column) * sum

    def result(column: Value, count: Value) -> Value:
        own = job.scratch.load(column)
        return _unless_masked(g.load(column, count), own, first_try(column, count) - own * missed)

    for column, count in along_unmasked(p.columns):
        y.prefetch(column + greatest(p.columns, AHEAD))
        job.scratch[column] = decay(y.load(column, count))
    sum = _sum(p, g.load, g).to("float")
    missed = _sum(p, first_try, dx).to("float")
    _write(p, dx, result)


def _cross_entropy(
    job: Job, p: Matrix[Value], x: Pointer, labels: Pointer, backprop: Pointer, *results: Pointer
) -> None:
    """The other `results` are the labelled logit less the peak, and the other classes' sum."""

    def row(index: Value, x: Pointer, y: Pointer) -> None:
        label, peak = labels.of("int32")[index].to("int"), _peak(p, x, job.scratch)
        is_valid = (label >= 0) & (label < p.columns)
        own = select(is_valid, x[select(is_valid, label, 0)] - peak, math.nan)
        with when(is_valid):
            job.scratch[label] = -math.inf

        def other(column: Value, _count: Value) -> Value:
            return _kept(job, column, decay(job.scratch.load(column) - peak))

        rest = _sum(p, other, x, y).to("float")
        factor = 1.0 / (rest + decay(own))
        _write(p, y, lambda i, _: job.scratch.load(i) * factor)
        with when(is_valid):
            y[label] = (0.0 - rest) * factor
        results[0][index], results[1][index] = own, rest

    for index in _rows(job, p):
        row(index, x + index * p.columns, backprop + index * p.columns)


def suits(x: Array) -> bool:
    """Whether rows fill a vector, and stay in the cache."""
    return 16 <= x.shape[-1] <= 2**20


def _run(body: Callable[..., None], *xs: Array) -> Array:
    shape = xs[0].shape
    p = matrix(shape, len(shape) - 1)
    reach = [p.rows * p.columns] * (len(xs) + 1)
    return Launch(body, p, [p.shares], [shape], reach, p.columns + LINE)(*xs)[0]


def softmax(x: Array) -> Array:
    return _run(_softmax, x)


def log_softmax(x: Array) -> Array:
    return _run(_log_softmax, x)


def softmax_transpose(g: Array, p: Array) -> Array:
    return _run(_softmax_gradient, g, p)


def log_softmax_transpose(g: Array, log_p: Array) -> Array:
    return _run(_log_softmax_gradient, g, log_p)


def sparse_cross_entropy(x: Array, labels: Array) -> tuple[Array, Array]:
    p = matrix(x.shape, 1)
    size, shapes = p.rows * p.columns, [x.shape, labels.shape, labels.shape]
    reach = [size, p.rows, size, p.rows, p.rows]
    launch = Launch(_cross_entropy, p, [p.shares], shapes, reach, p.columns + LINE)
    backprop, own, rest = launch(x, labels)
    return jnp.log1p(rest + jnp.expm1(own)) - own, backprop
