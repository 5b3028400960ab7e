"""An LSTM's whole loop over time, forward and backward, by the formulas of `ops.lstm`.

Examples never meet, so a task takes a few of them through every step, and waits for no other.
"""

from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from jgrads._src.kernels.simd import compiler
from jgrads._src.kernels.simd.activations import logistic, tanh
from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    Pointer,
    Value,
    Var,
    fma,
    lanes,
    least,
    loop,
    select,
    splat,
)
from jgrads._src.kernels.simd.launch import Launch
from jgrads._src.kernels.simd.vectors import along

Array = jax.Array
T = TypeVar("T", int, Value)

_HEIGHT = 4
"""The examples whose sums are in registers together."""


class _Sizes(NamedTuple, Generic[T]):
    steps: T
    batch: T
    units: T
    share: T
    """The examples of a task."""


def _columns(width: int) -> int:
    """The columns in a panel of the kernel, for vectors of so many floats."""
    return width * (4 if width == 16 else 3)


def _shares(job: Job, p: _Sizes[Value]) -> Iterator[tuple[Value, Value]]:
    """Loops over tasks. Gives each one's first example, and how many it has."""
    for task in job.tasks():
        yield task * p.share, least(p.batch - task * p.share, p.share)


def _multiply(
    x: Pointer, panels: Pointer, y: Pointer, rows: Value, depth: Value, width: Value
) -> None:
    """y = x @ w, where `panels` is `_packed(w)`, and x has so many `rows`."""
    starts = range(0, columns := _columns(lanes()), lanes())
    for column in loop(0, width, columns):
        panel = panels + column * depth
        for first in loop(0, rows, _HEIGHT):
            tile = [least(first + i, rows - 1) for i in range(_HEIGHT)]  # the last row may repeat
            sources = [x + row * depth for row in tile]
            sums = [[Var(splat(0.0)) for _ in starts] for _ in tile]
            for k in loop(0, depth):
                weights = [panel.load(k * columns + start) for start in starts]
                for source, own in zip(sources, sums, strict=True):
                    factor = splat(source[k])
                    for weight, sum in zip(weights, own, strict=True):
                        sum.value = fma(factor, weight, sum.value)
            for row, own in zip(tile, sums, strict=True):
                for start, sum in zip(starts, own, strict=True):
                    y.store(row * width + column + start, sum.value, width - column - start)


def _before(p: _Sizes[Value], step: Value, start: Pointer, states: Pointer) -> Pointer:
    """The states that `step` begins with."""
    earlier = states + (step - 1) * p.batch * p.units
    return Pointer(select(step.equals(0), start.address, earlier.address), "float")


def _lstm(
    job: Job,
    p: _Sizes[Value],
    drive: Pointer,
    first_cs: Pointer,
    first_h: Pointer,
    w: Pointer,
    keep: Pointer,
    gates: Pointer,
    cs: Pointer,
    h: Pointer,
) -> None:
    n = p.units
    for first, rows in _shares(job, p):
        for step in loop(0, p.steps):
            old_cs, old_h = _before(p, step, first_cs, cs), _before(p, step, first_h, h)
            _multiply(old_h + first * n, w, job.scratch, rows, n, 4 * n)
            for example in loop(first, first + rows):
                row, z = step * p.batch + example, job.scratch + (example - first) * 4 * n
                for unit, count in along(n):
                    values = []
                    for gate, function in enumerate((logistic, logistic, tanh, logistic)):
                        at = (4 * row + gate) * n + unit
                        for array in (drive, gates):
                            array.prefetch(at + 4 * n * p.batch)
                        total = drive.load(at, count) + z.load(gate * n + unit, count)
                        values.append(function(total))
                        gates.store(at, values[-1], count)
                    i, f, ci, o = values
                    olds = [old.load(example * n + unit, count) for old in (old_cs, old_h)]
                    cell = fma(f, olds[0], i * ci)
                    for states, new, old in zip((cs, h), (cell, o * tanh(cell)), olds, strict=True):
                        states.store(row * n + unit, select(keep[row] > 0.0, new, old), count)


def _lstm_gradient(
    job: Job,
    p: _Sizes[Value],
    g_cs: Pointer,
    g_h: Pointer,
    gates: Pointer,
    cs: Pointer,
    first_cs: Pointer,
    transposed: Pointer,
    keep: Pointer,
    d_z: Pointer,
    d_cs: Pointer,
    d_h: Pointer,
) -> None:
    """`d_cs` and `d_h` carry the states' cotangents back, and end as those of the first states."""
    n = p.units
    for first, rows in _shares(job, p):
        for at, count in along(rows * n):
            for carried in (d_cs, d_h):
                carried.store(first * n + at, splat(0.0), count)
        for done in loop(0, p.steps):
            step = p.steps - 1 - done
            old_cs = _before(p, step, first_cs, cs)
            for example in loop(first, first + rows):
                row = step * p.batch + example
                is_kept = keep[row] > 0.0
                for unit, count in along(n):
                    own, now = example * n + unit, row * n + unit
                    places = [(4 * row + gate) * n + unit for gate in range(4)]
                    i, f, ci, o = (gates.load(at, count) for at in places)
                    to_h = d_h.load(own, count) + g_h.load(now, count)
                    later = d_cs.load(own, count) + g_cs.load(now, count)
                    co = tanh(cs.load(now, count))
                    to_cs = later + to_h * o * (1.0 - co * co)
                    sides = to_cs * ci, to_cs * old_cs.load(own, count), to_cs * i, to_h * co
                    slopes = i * (1.0 - i), f * (1.0 - f), 1.0 - ci * ci, o * (1.0 - o)
                    for at, side, slope in zip(places, sides, slopes, strict=True):
                        for array in (gates, d_z):
                            array.prefetch(at - 4 * n * p.batch)
                        d_z.store(at, select(is_kept, side * slope, 0.0), count)
                    d_cs.store(own, select(is_kept, to_cs * f, later), count)
                    d_h.store(own, select(is_kept, 0.0, to_h), count)
            _multiply(
                d_z + (step * p.batch + first) * 4 * n, transposed, job.scratch, rows, 4 * n, n
            )
            for at, count in along(rows * n):
                total = d_h.load(first * n + at, count) + job.scratch.load(at, count)
                d_h.store(first * n + at, total, count)


def suits(gates: Array) -> bool:
    """Whether the kernel stays in the cache, and is used often enough to pay for packing it."""
    steps, batch, width = gates.shape
    return width <= 1024 and steps * batch >= 16


def _packed(w: Array) -> Array:
    """A matrix cut into panels of columns, one after the other."""
    columns = _columns(compiler.host_lanes())
    padded = jnp.pad(w, ((0, 0), (0, -w.shape[1] % columns)))
    return padded.reshape(len(w), -1, columns).swapaxes(0, 1)


def _panels_size(depth: int, width: int) -> int:
    return depth * (width + -width % _columns(compiler.host_lanes()))


def _plan(gates: Array, keep: tuple[Array, ...]) -> tuple[_Sizes[int], list[int], Array]:
    steps, batch, width = gates.shape
    p = _Sizes(steps, batch, width // 4, _HEIGHT * (2 if batch >= 8 * _HEIGHT else 1))
    return p, [-(-batch // p.share)], keep[0] if keep else jnp.ones((steps, batch), jnp.float32)


def forward(drive: Array, cs: Array, h: Array, w: Array, *keep: Array) -> list[Array]:
    p, tasks, mask = _plan(drive, keep)
    rows, state = p.steps * p.batch, p.batch * p.units
    size, shape = rows * p.units, (p.steps, p.batch, p.units)
    reach = [4 * size, state, state, _panels_size(p.units, 4 * p.units), rows, 4 * size, size, size]
    launch = Launch(_lstm, p, tasks, [drive.shape, shape, shape], reach, 4 * p.share * p.units)
    return list(launch(drive, cs, h, _packed(w), mask))


def backward(
    g_cs: Array, g_h: Array, gates: Array, cs: Array, first_cs: Array, w: Array, *keep: Array
) -> list[Array]:
    """The gradients of the drive and of the first states."""
    p, tasks, mask = _plan(gates, keep)
    rows, state = p.steps * p.batch, p.batch * p.units
    size, panels = rows * p.units, _panels_size(4 * p.units, p.units)
    reach = [size, size, 4 * size, size, state, panels, rows, 4 * size, state, state]
    results = [gates.shape, first_cs.shape, first_cs.shape]
    launch = Launch(_lstm_gradient, p, tasks, results, reach, p.share * p.units)
    return list(launch(g_cs, g_h, gates, cs, first_cs, _packed(w.T), mask))
