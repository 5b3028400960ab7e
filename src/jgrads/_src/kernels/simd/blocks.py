"""How a kernel walks over the `classes` of a window: a block of pixels at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jgrads._src.kernels.simd.classes import AXES, GRID, RECORD
from jgrads._src.kernels.simd.language import (
    LINE,
    Pointer,
    Value,
    Var,
    as_long_as,
    greatest,
    least,
    loop,
    select,
    when,
)
from jgrads._src.kernels.simd.vectors import share

MOST_PIXELS = 96
"""The pixels in a block, which tiles of any height divide."""


def scratch(taps: int) -> int:
    """The floats of memory that `blocks` takes."""
    return 4 * (MOST_PIXELS + taps)


class Pairs(NamedTuple):
    """Points of a class's grid, each with its two offsets."""

    size: Value
    memory: Pointer

    def at(self, index: Value | int) -> Pointer:
        return self.memory + 2 * index

    def tile(self, first: Value, height: int) -> list[Pointer]:
        """So many points from `first` on. Beyond the end, the last one is repeated."""
        return [self.at(least(first + i, self.size - 1)) for i in range(height)]


class Block(NamedTuple):
    """Some pixels of one class, as `classes.Class` describes it."""

    pixels: Pairs
    taps: Pairs
    run: Value


def _written(grid: Pointer, start: Value | int, count: Value, memory: Pointer) -> Pairs:
    """Writes out `count` points of a grid, from the point `start` on."""
    axes = [[grid[3 + 3 * axis + i] for i in range(3)] for axis in range(AXES)]
    done = Var(0)
    with as_long_as(lambda: done.value < count):
        point = rest = done.value + start
        first, second = grid[1], grid[2]
        for length, first_step, second_step in axes:
            index, rest = rest % length, rest // length
            first, second = first + index * first_step, second + index * second_step
        length, first_step, second_step = axes[0]
        row, written = memory + 2 * done.value, least(length - point % length, count - done.value)
        for i in loop(0, written):
            row[2 * i], row[2 * i + 1] = first + i * first_step, second + i * second_step
        done.value += written
    return Pairs(count, memory)


def blocks(
    records: Pointer,
    classes: Value,
    memory: Pointer,
    part: Value,
    parts: Value,
    *,
    unit: int = 1,
    most: Value | int = MOST_PIXELS,
) -> Iterator[Block]:
    """Loops over one of `parts` shares of every class, cut at multiples of `unit` pixels.

    Those shares all lie in about the same part of the same images.
    """
    for index in loop(0, classes):
        grid = records.of("int") + index * RECORD
        first, last = share(part, parts, (grid[0] + (unit - 1)) // unit)
        with when(first < last):
            taps = _written(grid + GRID, 0, grid[GRID], memory.of("int") + 2 * MOST_PIXELS)
            count = (last - first + most // unit - 1) // (most // unit)
            for block in loop(0, count):
                start, stop = ((first + n) * unit for n in share(block, count, last - first))
                pixels = _written(grid, start, least(stop, grid[0]) - start, memory.of("int"))
                yield Block(pixels, taps, grid[2 * GRID])


class Ahead:
    """Fetches the next block's part of the source and the target, a little at each of `steps`.

    The processor's own prefetcher cannot follow loops that hop between pixels. An array whose
    `channels` are given as 0 is not fetched.
    """

    def __init__(
        self, block: Block, x: Pointer, y: Pointer, channels: Sequence[Value], steps: Value
    ) -> None:
        pixels, taps, _ = block
        last_tap = select(taps.size > 0, taps.at(greatest(taps.size - 1, 0))[0], 0)
        self._streams = []
        for side, array in enumerate((x + last_tap, y)):
            first, last = pixels.at(0)[side], pixels.at(pixels.size - 1)[side]
            span = greatest(last - first, 0)  # pixels that read only padding have any source
            # The pixels of a column at the image's edge lie too far apart.
            is_dense = span < 5 * pixels.size * channels[side]
            step = select(is_dense, span // greatest(steps, 1) + 1, 0)
            self._streams.append((array + last, Var(0), Var(0), step))

    def step(self) -> None:
        for start, fetched, due, step in self._streams:
            due.value += step
            for i in loop(fetched.value, due.value, LINE):
                start.prefetch(i)
                fetched.value = i + LINE
