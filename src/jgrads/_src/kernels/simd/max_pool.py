"""Max pooling, and its gradient, with the winners that `kernels.max_pool` describes.

The gradient takes two calls. One notes each window's winning tap. In the other, each element of
the input adds up the cotangents of the windows that it won, so no two threads write to one place.
"""

import math
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

import jax

from jgrads._src.arguments.window import Shape, Window
from jgrads._src.kernels.simd import blocks, classes
from jgrads._src.kernels.simd.blocks import Ahead, Pairs
from jgrads._src.kernels.simd.handler import Job
from jgrads._src.kernels.simd.language import (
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
from jgrads._src.kernels.simd.vectors import along

Array = jax.Array
T = TypeVar("T", int, Value)

_HEIGHT = 6


class _Sizes(NamedTuple, Generic[T]):
    classes: T
    taps: T
    channels: T
    shares: T


def _tiles(
    job: Job, p: _Sizes[Value], records: Pointer, y: Pointer, *xs: Pointer
) -> Iterator[tuple[Pairs, list[Value], list[Value], Value]]:
    """Loops over a few pixels' vectors. Gives the taps, the sources, the targets and the count."""
    for task in job.tasks():
        for block in blocks.blocks(records, p.classes, job.scratch, task, p.shares, unit=_HEIGHT):
            steps = block.pixels.size * p.channels // (_HEIGHT * lanes())
            # The target needs fetching only once.
            wanted = [p.channels, p.channels], [p.channels, constant(0)]
            aheads = [Ahead(block, x, y, n, steps) for x, n in zip(xs, wanted, strict=False)]
            for first in loop(0, block.pixels.size, _HEIGHT):
                pixels = block.pixels.tile(first, _HEIGHT)
                for column, count in along(p.channels):
                    for ahead in aheads:
                        ahead.step()
                    sources, targets = ([v[side] + column for v in pixels] for side in (0, 1))
                    yield block.taps, sources, targets, count


def _max_pool(
    job: Job, p: _Sizes[Value], records: Pointer, x: Pointer, y: Pointer, *, gives_taps: bool
) -> None:
    for taps, sources, targets, count in _tiles(job, p, records, y, x):
        bests = [Var(x.load(source + taps.at(0)[0], count)) for source in sources]
        winners = [Var(splat(taps.at(0)[1].to("float"))) for _ in sources]
        for tap in loop(1, taps.size):
            distance, number = taps.at(tap)[0], taps.at(tap)[1].to("float")
            for source, best, winner in zip(sources, bests, winners, strict=True):
                value = x.load(source + distance, count)
                wins = best.value.equals(best.value) & ~(best.value >= value)
                best.value = select(wins, value, best.value)
                winner.value = select(wins, number, winner.value)
        for target, result in zip(targets, winners if gives_taps else bests, strict=True):
            y.store(target, result.value, count)


def _max_pool_gradient(
    job: Job, p: _Sizes[Value], records: Pointer, g: Pointer, winners: Pointer, dx: Pointer
) -> None:
    for taps, sources, targets, count in _tiles(job, p, records, dx, g, winners):
        sums = [Var(splat(0.0)) for _ in sources]
        for tap in loop(0, taps.size):
            distance, number = taps.at(tap)[0], (p.taps - 1 - taps.at(tap)[1]).to("float")
            for source, sum in zip(sources, sums, strict=True):
                has_won = winners.load(source + distance, count).equals(number)
                sum.value += select(has_won, g.load(source + distance, count), 0.0)
        for target, sum in zip(targets, sums, strict=True):
            dx.store(target, sum.value, count)


def suits(shape: Shape, window: Window) -> bool:
    """Whether channels fill vectors, and every window holds some of the input."""
    pads = zip(window.before, window.after, window.size, strict=True)
    is_plain = max(window.dilations) == 1 and all(max(a, b) < size for a, b, size in pads)
    is_small = window.volume < 2**24 and classes.are_few(window)  # float32 numbers the taps
    return shape[-1] >= 8 and is_plain and is_small


def _run(
    body: Callable[..., None], window: Window, *operands: Array, transposed: bool, **variant: bool
) -> Array:
    source = operands[0].shape
    shape = window.input_shape(source) if transposed else window.output_shape(source)
    channels = shape[-1]
    found = classes.classes(window, shape[0], (channels, channels), 1, transposed=transposed)
    shares = shares_of(math.prod(source) + math.prod(shape), 2**15, 1024)
    read, _, last = classes.extents(found, window.volume)
    records = table(classes.records(found))
    return Launch(
        body,
        _Sizes(len(found), window.volume, channels, shares),
        tasks=[shares],
        results=[shape],
        reach=[records.size, *[read + channels - 1] * len(operands), last + channels],
        scratch=blocks.scratch(window.volume),
        variant=variant,
    )(records, *operands)[0]


def forward(x: Array, *, window: Window) -> Array:
    return _run(_max_pool, window, x, transposed=False, gives_taps=False)


def route(x: Array, g: Array, *, window: Window) -> Array:
    winners = _run(_max_pool, window, x, transposed=False, gives_taps=True)
    return _run(_max_pool_gradient, window, g, winners, transposed=True)
