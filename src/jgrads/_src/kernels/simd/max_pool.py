"""Max pooling, and its gradient, with the winners that `kernels.max_pool` describes.

The gradient takes two calls. One notes each window's winning tap, and the other adds each cotangent
to its winner. Windows overlap, so a task of that call takes whole images.
"""

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import jax
import numpy as np

from jgrads._src.arguments.window import Shape, Window
from jgrads._src.kernels.simd import blocks, classes
from jgrads._src.kernels.simd.blocks import Ahead, Pairs
from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    LINE,
    Pointer,
    Value,
    Var,
    constant,
    lanes,
    loop,
    select,
    splat,
)
from jgrads._src.kernels.simd.launch import Launch, shares_of, table
from jgrads._src.kernels.simd.vectors import AHEAD, along_by_fours, along_unmasked, share

Array = jax.Array
T = TypeVar("T", int, Value)

_HEIGHT = 4


class _Sizes(NamedTuple, Generic[T]):
    classes: T
    channels: T
    shares: T
    batch: T
    inputs: T
    """The elements of one image, as `outputs` are those of its result."""
    outputs: T


def _max_pool(job: Job, p: _Sizes[Value], records: Pointer, x: Pointer, *results: Pointer) -> None:
    """`results` are the maxima and, if there is a second one, the numbers of their taps."""
    for task in job.tasks():
        for block in blocks.blocks(records, p.classes, job.scratch, task, p.shares, unit=_HEIGHT):
            taps, steps = block.taps, block.pixels.size // _HEIGHT
            ahead = Ahead(block, x, results[0], [p.channels, p.channels], steps)
            for first in loop(0, block.pixels.size, _HEIGHT):
                ahead.step()
                pixels = block.pixels.tile(first, _HEIGHT)
                windows, targets = [x + at[0] for at in pixels], [at[1] for at in pixels]
                for column, count in along_unmasked(p.channels):
                    bests = [Var(window.load(taps.at(0)[0] + column, count)) for window in windows]
                    winners, number = [Var(splat(0.0)) for _ in windows], Var(splat(0.0))
                    for tap in loop(1, taps.size):
                        number.value += 1.0
                        for window, best, winner in zip(windows, bests, winners, strict=True):
                            value = window.load(taps.at(tap)[0] + column, count)
                            wins = best.value.equals(best.value) & ~(best.value >= value)
                            best.value = select(wins, value, best.value)
                            winner.value = select(wins, number.value, winner.value)
                    for result, found in zip(results, (bests, winners), strict=False):
                        for target, vector in zip(targets, found, strict=True):
                            result.store(target + column, vector.value, count)
                    for result in results[1:]:
                        for target in targets:
                            result.prefetch(target + column + 2 * _HEIGHT * p.channels)


def _max_pool_gradient(
    job: Job, p: _Sizes[Value], records: Pointer, g: Pointer, winners: Pointer, dx: Pointer
) -> None:
    """`records` are those of one image."""
    for task in job.tasks():
        for image in loop(*share(task, p.shares, p.batch)):
            sums = dx + image * p.inputs
            for at, count in along_unmasked(p.inputs):
                sums.store(at, splat(0.0), count)
            for block in blocks.blocks(records, p.classes, job.scratch, constant(0), constant(1)):
                pixels, taps, _ = block
                for i in loop(0, pixels.size):
                    window, own = sums + pixels.at(i)[0], image * p.outputs + pixels.at(i)[1]
                    for columns in along_by_fours(p.channels):
                        _add_to_winners(window, taps, g + own, winners + own, columns)


def _add_to_winners(
    window: Pointer, taps: Pairs, g: Pointer, winners: Pointer, columns: list[tuple[Value, Value]]
) -> None:
    """Adds some vectors of one window's cotangent to the taps that won."""
    for column, _ in columns[:: LINE // lanes()]:
        for array in (winners, g):
            array.prefetch(column + AHEAD)
    pairs, tap = [(winners.load(*at), g.load(*at)) for at in columns], Var(splat(0.0))
    for t in loop(0, taps.size):
        pixel = window + taps.at(t)[0]
        for (column, count), (winner, term) in zip(columns, pairs, strict=True):
            won = select(winner.equals(tap.value), term, 0.0)
            pixel.store(column, pixel.load(column, count) + won, count)
        tap.value += 1.0


def suits(shape: Shape, window: Window) -> bool:
    """Whether channels fill vectors, and every window holds some of the input.

    Where windows do not overlap, XLA's fused loops are faster.
    """
    overlaps = any(size > step for size, step in zip(window.size, window.strides, strict=True))
    pads = zip(window.before, window.after, window.size, strict=True)
    is_plain = max(window.dilations) == 1 and all(max(a, b) < size for a, b, size in pads)
    is_small = window.volume < 2**24 and classes.are_few(window)  # float32 numbers the taps
    return shape[-1] >= 8 and overlaps and is_plain and is_small


def _plan(shape: Shape, window: Window, images: int) -> tuple[_Sizes[int], np.ndarray, int, int]:
    """The sizes and records for so many `images`, and their reach into the input and the result."""
    batch, channels = shape[0], shape[-1]
    found = classes.classes(window, images, (channels, channels), 1)
    inputs, outputs = (math.prod(sizes) * channels for sizes in (window.input, window.output))
    shares = shares_of(batch * (inputs + outputs), 2**16, 256)
    read, _, last = classes.extents(found, window.volume)
    p = _Sizes(len(found), channels, shares, batch, inputs, outputs)
    return p, table(classes.records(found)), read + channels - 1, last + channels


def _pooled(x: Array, window: Window, count: int) -> Sequence[Array]:
    p, records, source, target = _plan(x.shape, window, x.shape[0])
    results = [window.output_shape(x.shape)] * count
    reach, scratch = [records.size, source, *[target] * count], blocks.scratch(window.volume)
    return Launch(_max_pool, p, [p.shares], results, reach, scratch)(records, x)


def forward(x: Array, *, window: Window) -> Array:
    """With strides the winners cost little, and XLA then merges this call with the gradient's."""
    return _pooled(x, window, 2 if max(window.strides) > 1 else 1)[0]


def route(x: Array, g: Array, *, window: Window) -> Array:
    p, records, source, target = _plan(x.shape, window, 1)
    p = p._replace(shares=min(p.shares, p.batch))
    source = (p.batch - 1) * p.inputs + max(source, p.inputs)
    target += (p.batch - 1) * p.outputs
    reach, scratch = [records.size, target, target, source], blocks.scratch(window.volume)
    launch = Launch(_max_pool_gradient, p, [p.shares], [x.shape], reach, scratch)
    return launch(records, g, _pooled(x, window, 2)[1])[0]
