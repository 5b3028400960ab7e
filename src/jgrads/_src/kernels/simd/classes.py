"""Reduces a convolution of any rank, stride, dilation and padding to classes of pixels.

The pixels of a class all read the same taps. So a kernel's loops test no bounds, and padding is
neither stored nor multiplied. Pixels and taps are both grids of offsets, so a plan's size depends
on the window, and not on the image or the batch.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jgrads._src.arguments.window import Window

AXES = 4
"""The batch, and up to three spatial axes."""


class Line(NamedTuple):
    """`count` pairs of offsets: (first + i·first_step, second + i·second_step)."""

    length: int
    first: int
    second: int
    first_step: int
    second_step: int

    def scaled(self, first: int, second: int) -> "Line":
        factors = 1, first, second, first, second
        return Line(*(n * factor for n, factor in zip(self, factors, strict=True)))


class Class(NamedTuple):
    """Each field is a grid: the sums of one pair from each of its lines."""

    pixels: list[Line]
    """Offsets in the source, from which the taps are counted, and offsets in the target."""
    taps: list[Line]
    """Distances in the source, and rows of the filter."""
    run: int
    """How many elements of the source a tap reads, each with the next row of the filter."""


def _axis(window: Window, axis: int, transposed: bool, by_tap: bool) -> list[tuple[Line, Line]]:
    """The pixels and the taps of each class along one axis, as indices along it.

    A transposed convolution has the input for its target, and counts its taps backward.
    """
    one = window[axis : axis + 1]
    (inputs,), (outputs,), (size,), (stride,) = one.input, one.output, one.size, one.strides
    reads = np.arange(size) * one.dilations[0] - one.before[0]  # at the first output
    if not transposed:
        targets = Line(outputs, 0, 0, stride, 1)
        return list(_split(targets, np.arange(size), reads, inputs, by_tap))
    found: list[tuple[Line, Line]] = []
    for phase in range(min(stride, inputs)):
        shifts, misses = np.divmod(phase - reads[::-1], stride)
        (taps,) = np.nonzero(misses == 0)
        targets = Line(-(-(inputs - phase) // stride), 0, phase, 1, stride)
        found += _split(targets, taps, shifts[taps], outputs, by_tap)
    return found


def _split(
    targets: Line, taps: np.ndarray, shifts: np.ndarray, sources: int, by_tap: bool
) -> Iterator[tuple[Line, Line]]:
    """Cuts `targets` wherever one of the evenly spaced `taps` enters or leaves the source.

    With `by_tap`, each class has one tap instead, with all the pixels that read it.
    """
    count, _, target, step, target_step = targets
    starts, stops = (np.clip(-((shifts - edge) // step), 0, count) for edge in (0, sources))
    if by_tap:
        spans = [(int(starts[i]), int(stops[i]), [i]) for i in np.flatnonzero(starts < stops)]
    else:
        cuts = itertools.pairwise(np.unique([0, count, *starts, *stops]).tolist())
        spans = [(a, b, list(np.flatnonzero((starts <= a) & (b <= stops)))) for a, b in cuts]
    spacing = [int(v[1] - v[0]) if len(v) > 1 else 0 for v in (shifts, taps)]
    for start, stop, read in spans:
        source, tap = (start * step + int(shifts[read[0]]), int(taps[read[0]])) if read else (0, 0)
        pixels = Line(stop - start, source, target + start * target_step, step, target_step)
        yield pixels, Line(len(read), 0, tap, *spacing)


def are_few(window: Window) -> bool:
    """Whether the classes, in either direction, make a small plan. A huge window's may not."""
    axes = zip(window.input, window.output, window.size, window.strides, strict=True)
    return (
        window.rank < AXES
        and math.prod(max(k, min(max(n, m), 2 * k + s)) for n, m, k, s in axes) <= 4096
    )


def classes(
    window: Window,
    batch: int,
    channels: tuple[int, int],
    depth: int,
    *,
    transposed: bool = False,
    by_tap: bool = False,
) -> list[Class]:
    """`channels` are those of the source and of the target, and a tap has `depth` filter rows."""
    shapes = (window.output, window.input) if transposed else (window.input, window.output)
    source, target, row = (
        [last * math.prod(shape[i:]) for i in range(window.rank + 1)]
        for shape, last in zip((*shapes, window.size), (*channels, depth), strict=True)
    )
    axes = [
        [
            (pixels.scaled(source[i + 1], target[i + 1]), taps.scaled(source[i + 1], row[i + 1]))
            for pixels, taps in _axis(window, i, transposed, by_tap)
        ]
        for i in range(window.rank)
    ]
    found = []
    for parts in itertools.product(*axes):
        pixels, taps = map(list, zip(*parts, strict=True))
        run, last = depth, taps[-1]
        if last.first_step == last.second_step == depth == channels[0] and last.length:
            run, taps[-1] = depth * last.length, last._replace(length=1)  # neighbours join up
        found.append(Class([Line(batch, 0, 0, source[0], target[0]), *pixels], taps, run))
    return found


def size(grid: Sequence[Line]) -> int:
    return math.prod(line.length for line in grid)


def _bounds(grid: Sequence[Line]) -> np.ndarray:
    """The least and the greatest offset, of the first kind and of the second."""
    lines = np.array(grid, np.int64)
    ends = np.stack([lines[:, 1:3], lines[:, 1:3] + (lines[:, :1] - 1) * lines[:, 3:]])
    return np.stack([ends.min(0).sum(0), ends.max(0).sum(0)], 1)


def extents(found: Sequence[Class], most_taps: int) -> tuple[int, int, int]:
    """The end of what any run reads of the source and of the filter's rows, and the last target."""
    sources, rows, targets = [[0, 0]], [[0, 0]], [[0, 0]]
    for pixels, taps, run in found:
        source, target = _bounds(pixels)
        targets.append(target)
        if size(taps):
            distance, row = _bounds(taps)
            sources.append(source + distance + np.array([0, run]))
            rows.append(row + np.array([0, run]))
    starts = (np.min(v) for v in (sources, rows, targets))
    if min(starts) < 0 or any(size(c.taps) > most_taps for c in found):
        raise AssertionError("jgrads planned a window that reads outside its buffers")
    return int(np.max(sources)), int(np.max(rows)), int(np.max(targets))


GRID = 3 + 3 * AXES
RECORD = 2 * GRID + 1
"""The integers that describe a class to a kernel."""


def _encoded(grid: Sequence[Line]) -> list[int]:
    """The size, the two starts, and each axis's length and steps, from the innermost axis."""
    moving = [(n, *steps) for n, _, _, *steps in reversed(grid) if n > 1]
    axes = itertools.chain(*moving, *[(1, 0, 0)] * (AXES - len(moving)))
    return [size(grid), sum(v.first for v in grid), sum(v.second for v in grid), *axes]


def records(found: Sequence[Class]) -> list[list[int]]:
    return [[*_encoded(pixels), *_encoded(taps), run] for pixels, taps, run in found]
