"""The loops of a convolution and of its filter gradient. `conv` plans their calls.

Both see a source, a target and a filter. The source's channels come in groups of `depth`, and the
target's in groups of `width`. The filter has a row for each tap and channel of depth, and is cut
into panels of a few vectors of columns. A task takes a band of panels, which stays in the cache,
and a share of the pixels of every class, which lie in about the same part of the image.

A depthwise convolution counts as one group of depth 1, in which each column reads its own channel.
"""

from collections.abc import Iterator
from typing import Generic, Literal, NamedTuple, TypeVar

from jgrads._src.kernels.simd import blocks
from jgrads._src.kernels.simd.blocks import Ahead, Block, Pairs
from jgrads._src.kernels.simd.job import Job
from jgrads._src.kernels.simd.language import (
    LINE,
    Pointer,
    Value,
    Var,
    both_ways,
    constant,
    either_address,
    fma,
    greatest,
    lanes,
    least,
    loop,
    select,
    splat,
    when,
)
from jgrads._src.kernels.simd.streams import Streamed
from jgrads._src.kernels.simd.vectors import share, total, transposed

T = TypeVar("T", int, Value)
Kind = Literal["dense", "depthwise"]

_CHUNK = 48
"""Whole vectors, and whole tiles of any height. A block of them fits in the first-level cache."""


class Sizes(NamedTuple, Generic[T]):
    classes: T
    taps: T
    channels: T
    """Those of the source."""
    groups: T
    depth: T
    width: T
    panels: T
    """In each group."""
    bands: T
    shares: T
    block: T
    """The most pixels that a filter gradient sums in registers."""
    transposed: T
    """Whether the filter is that of the forward convolution, of which this is the transpose."""
    streams: T
    """Whether a convolution writes past the cache. Only a variant that `may_stream` can."""
    pieces: T
    """A share of a filter gradient runs in so many pieces, each through all classes."""
    adders: T
    """The tasks that add up the shares of a filter gradient."""
    copies: T
    """Whether a filter gradient copies the source, `_CHUNK` elements of each pixel at a time."""


class WholePanels(Sizes[T]):
    """The sizes of a call in which no panel has padding. It is compiled apart, with no masks."""


def scratch(p: Sizes[int], columns: int) -> int:
    """The floats that `_Room` takes, for panels of so many `columns`."""
    band = -(-p.groups * p.panels // p.bands)
    rows = band * (p.taps * p.depth + p.block)
    return rows * columns + p.block * (_CHUNK + 4) + blocks.scratch(p.taps)


class _Room:
    """The parts of a thread's scratch memory."""

    def __init__(self, job: Job, p: Sizes[Value], columns: int) -> None:
        band = (p.groups * p.panels + p.bands - 1) // p.bands
        self.filter = job.scratch
        self.cotangent = self.filter + band * p.taps * p.depth * columns
        self.source = self.cotangent + band * p.block * columns
        self.places = (self.source + p.block * _CHUNK).of("int")
        """Those of the pixels in `source`, laid out as a block's are."""
        self.offsets = self.source + p.block * (_CHUNK + 4)


class _Panel(NamedTuple):
    group: Value
    start: Value
    """Its first column in the group."""
    column: Value
    """Its first channel in the target."""
    left: Value
    """The columns from `start` to the end of the group. Any beyond the panel need not count."""
    rows: Pointer
    """Its rows in scratch memory, padded to whole vectors."""
    cotangent: Pointer
    """Likewise, its part of the cotangent of a block."""


def _panels(band: Value, p: Sizes[Value], room: _Room, columns: int) -> Iterator[_Panel]:
    first, last = share(band, p.bands, p.groups * p.panels)
    group, index = Var(first // p.panels), Var(first % p.panels)
    for i in loop(0, last - first):
        start, rows = index.value * columns, room.filter + i * p.taps * p.depth * columns
        left = constant(columns) if isinstance(p, WholePanels) else p.width - start
        cotangent = room.cotangent + i * p.block * columns
        yield _Panel(group.value, start, group.value * p.width + start, left, rows, cotangent)
        is_last = (index.value + 1).equals(p.panels)
        group.value += select(is_last, 1, 0)
        index.value = select(is_last, 0, index.value + 1)


def _ahead(block: Block, p: Sizes[Value], x: Pointer, y: Pointer, steps: Value) -> Ahead:
    """Prefetches an array only if the task uses all its channels. `steps` is for each panel."""
    has_all = p.bands.equals(1)
    # The block of a deeper source would push the one that is in use out of the first-level cache.
    is_wanted = (has_all | p.depth.equals(p.channels)) & (p.depth <= 192)
    source = select(is_wanted, p.channels, 0)
    target = select(has_all, p.groups * p.width, 0)
    return Ahead(block, x, y, (source, target), steps * p.groups * p.panels // p.bands)


def _pack(panel: _Panel, p: Sizes[Value], w: Pointer, kind: Kind, vectors: int) -> None:
    """Copies a panel of the filter. Transposing also reverses the taps."""
    n, rows = lanes(), p.taps * p.depth
    for is_plain in [True] if kind == "depthwise" else both_ways(p.transposed.equals(0)):
        if is_plain:
            for row in loop(0, rows):
                source = select(p.transposed.equals(0), row, rows - 1 - row)
                start = w + source * p.groups * p.width + panel.column
                for v in range(vectors):
                    panel.rows[(row * vectors + v) * n] = start.load(v * n, panel.left - v * n)
                    start.prefetch(8 * p.groups * p.width + v * n)
            continue
        for tap in loop(0, p.taps):
            for column in loop(0, vectors * n, n):
                first = (p.taps - 1 - tap) * p.width + panel.start + column
                source_rows = w + (first * p.groups + panel.group) * p.depth
                for k in loop(0, p.depth, n):
                    counts = (select(column + i < panel.left, p.depth - k, 0) for i in range(n))
                    square = [
                        source_rows.load(i * p.groups * p.depth + k, count)
                        for i, count in enumerate(counts)
                    ]
                    # Rows beyond the depth fall on its last row, which is written after them.
                    for i, vector in reversed(list(enumerate(transposed(square)))):
                        at = tap * p.depth + least(k + i, p.depth - 1)
                        panel.rows[at * vectors * n + column] = vector


def tile_height(vectors: int, width: int) -> int:
    """The pixels, or rows of a filter, whose sums fill the registers: 32 on AVX-512, else 16."""
    return {1: 8, 2: 8, 3: 8, 4: 6}[vectors] if width == 16 else {1: 8, 2: 6, 3: 4}[vectors]


def convolve(
    job: Job,
    p: Sizes[Value],
    table: Pointer,
    x: Pointer,
    w: Pointer,
    y: Pointer,
    *,
    kind: Kind,
    vectors: int,
    may_stream: bool,
) -> None:
    n, height = lanes(), tile_height(vectors, lanes())
    room, packed = _Room(job, p, vectors * n), Var(-1)
    if may_stream:
        y = Streamed(y, p.streams.differs(0))

    def tile(block: Block, ahead: Ahead, band: Value, first: Value, height: int) -> None:
        pixels = block.pixels.tile(first, height)
        for panel in _panels(band, p, room, vectors * n):
            ahead.step()
            sums = [[Var(splat(0.0)) for _ in range(vectors)] for _ in pixels]
            channel = panel.column if kind == "depthwise" else panel.group * p.depth
            sources = [x + (pixel[0] + channel) for pixel in pixels]
            for tap in loop(0, block.taps.size):
                distance, row = block.taps.at(tap)[0], block.taps.at(tap)[1]
                for k in [constant(0)] if kind == "depthwise" else loop(0, block.run):
                    weights = [
                        panel.rows.load(((row + k) * vectors + v) * n) for v in range(vectors)
                    ]
                    for source, row_sums in zip(sources, sums, strict=True):
                        if kind == "depthwise":
                            own = source + distance
                            factors = [own.load(v * n, panel.left - v * n) for v in range(vectors)]
                        else:
                            factors = [splat(source[distance + k])] * vectors
                        for factor, weight, sum in zip(factors, weights, row_sums, strict=True):
                            sum.value = fma(factor, weight, sum.value)
            for pixel, row_sums in zip(pixels, sums, strict=True):
                target = y + (pixel[1] + panel.column)
                for v, sum in enumerate(row_sums):
                    target.store(v * n, sum.value, panel.left - v * n)

    for task in job.tasks():
        band, own = task // p.shares, task % p.shares
        with when(band.differs(packed.value)):
            packed.value = band
            for panel in _panels(band, p, room, vectors * n):
                _pack(panel, p, w, kind, vectors)
        for block in blocks.blocks(table, p.classes, room.offsets, own, p.shares, unit=height):
            steps = (block.pixels.size + (height - 1)) // height
            ahead = _ahead(block, p, x, y, steps)
            for first in loop(0, block.pixels.size, height):
                is_last = block.pixels.size - first <= 4
                for is_short in both_ways(is_last) if height > 4 else [True]:
                    tile(block, ahead, band, first, 4 if is_short else height)


def _dense_sums(
    block: Block, band: Value, p: Sizes[Value], room: _Room, x: Pointer, g: Pointer, vectors: int
) -> None:
    """Adds a block's products to the rows of each panel of the band."""
    n, count, is_copied = lanes(), block.pixels.size, p.copies.differs(0)
    tiles = block.taps.size * greatest(block.run // tile_height(vectors, n), 1)
    ahead = _ahead(block, p, x, g, tiles)
    pixels = Pairs(count, either_address(is_copied, room.places, block.pixels.memory))
    step = select(is_copied, _CHUNK, block.run)
    # A cotangent that only one step reads is packed in the same place for every panel.
    is_kept = is_copied | (block.taps.size > 1)
    for tap in loop(0, block.taps.size):
        for k in loop(0, block.run, step):
            start, length = x + (block.taps.at(tap)[0] + k), least(block.run - k, step)
            with when(is_copied):
                _copy_chunk(block.pixels, start, length, room)
            for panel in _panels(band, p, room, vectors * n):
                packed = either_address(is_kept, panel.cotangent, room.cotangent)
                for i in loop(0, select((tap + k).equals(0), count, 0)):  # the first step packs
                    own = g + (block.pixels.at(i)[1] + panel.column)
                    for v in range(vectors):
                        packed[(i * vectors + v) * n] = own.load(v * n, panel.left - v * n)
                source = either_address(is_copied, room.source, start + panel.group * p.depth)
                rows = panel.rows + (block.taps.at(tap)[1] + k) * (vectors * n)
                _tiles(pixels, source, length, packed, rows, ahead, vectors)


def _copy_chunk(pixels: Pairs, x: Pointer, length: Value, room: _Room) -> None:
    """Lays the pixels of a deep source side by side. In place they would evict each other."""
    for i in loop(0, pixels.size):
        source, room.places[2 * i] = x + pixels.at(i)[0], i * _CHUNK
        for j in range(0, _CHUNK, lanes()):
            room.source[i * _CHUNK + j] = source.load(j, length - j)
        for j in range(_CHUNK, 2 * _CHUNK, LINE):
            source.prefetch(j)


def _tiles(
    pixels: Pairs, x: Pointer, length: Value, g: Pointer, rows: Pointer, ahead: Ahead, vectors: int
) -> None:
    """Adds to `length` rows the products of so many elements of each pixel with its cotangent."""
    n, done = lanes(), Var(0)
    for height in dict.fromkeys((tile_height(vectors, n), 4, 3, 2, 1)):
        for k in loop(done.value, length - (height - 1), height):
            ahead.step()
            sums = [[Var(splat(0.0)) for _ in range(vectors)] for _ in range(height)]
            for i in loop(0, pixels.size):
                source = x + k + pixels.at(i)[0]
                gs = [g.load((i * vectors + v) * n) for v in range(vectors)]
                for j, own in enumerate(sums):
                    factor = splat(source[j])
                    for cotangent, sum in zip(gs, own, strict=True):
                        sum.value = fma(factor, cotangent, sum.value)
            target = rows + k * (vectors * n)
            for j, sum in enumerate(sum for own in sums for sum in own):
                target[j * n] = target.load(j * n) + sum.value
            done.value = k + height


def _depthwise_sums(block: Block, panel: _Panel, x: Pointer, g: Pointer) -> None:
    done = Var(0)
    for height in (9, 5, 3, 2, 1):
        for first in loop(done.value, block.taps.size - (height - 1), height):
            taps = [block.taps.at(first + j) for j in range(height)]
            sources, sums = [x + tap[0] for tap in taps], [Var(splat(0.0)) for _ in taps]
            for i in loop(0, block.pixels.size):
                at, factor = block.pixels.at(i)[0], g.load(block.pixels.at(i)[1], panel.left)
                for source, sum in zip(sources, sums, strict=True):
                    sum.value = fma(source.load(at, panel.left), factor, sum.value)
            for tap, sum in zip(taps, sums, strict=True):
                panel.rows[tap[1] * lanes()] = panel.rows.load(tap[1] * lanes()) + sum.value
            done.value = first + height


def filter_gradient(
    job: Job,
    p: Sizes[Value],
    table: Pointer,
    x: Pointer,
    g: Pointer,
    dw: Pointer,
    others: Pointer,
    *,
    kind: Kind,
    vectors: int,
) -> None:
    """The first share's sums go to `dw`, and the `others` are then added in a fixed order."""
    n, rows, outputs = lanes(), p.taps * p.depth, p.groups * p.width
    room, parts = _Room(job, p, vectors * n), p.shares * p.pieces
    for task in job.tasks():
        band, own = task // p.shares, task % p.shares
        for panel in _panels(band, p, room, vectors * n):
            for i in loop(0, rows * vectors):
                panel.rows[i * n] = splat(0.0)
        for piece in loop(own * p.pieces, (own + 1) * p.pieces):
            for block in blocks.blocks(table, p.classes, room.offsets, piece, parts, most=p.block):
                if kind == "dense":
                    _dense_sums(block, band, p, room, x, g, vectors)
                    continue
                ahead = _ahead(block, p, x, g, constant(1))
                for panel in _panels(band, p, room, n):
                    ahead.step()
                    _depthwise_sums(block, panel, x + panel.column, g + panel.column)
        target = either_address(own.equals(0), dw, others + (own - 1) * rows * outputs)
        for panel in _panels(band, p, room, vectors * n):
            for row in loop(0, rows):
                for v in range(vectors):
                    vector = panel.rows.load((row * vectors + v) * n)
                    target.store(row * outputs + panel.column + v * n, vector, panel.left - v * n)

    for task in job.tasks():
        first, last = share(task, p.adders, rows * outputs)
        for i in loop(first, last, n):
            sum = Var(dw.load(i, last - i))
            for other in loop(0, p.shares - 1):
                sum.value += others.load(other * rows * outputs + i, last - i)
            dw.store(i, sum.value, last - i)


def convolve_narrow(
    job: Job, p: Sizes[Value], table: Pointer, x: Pointer, w: Pointer, y: Pointer, *, width: int
) -> None:
    """`convolve` for groups of so few columns that a vector holds part of a run instead.

    A panel is a whole group, and is packed column by column.
    """
    n, rows, height = lanes(), p.taps * p.depth, narrow_height(width, lanes())
    room, packed = _Room(job, p, width), Var(-1)
    for task in job.tasks():
        band, own = task // p.shares, task % p.shares
        with when(band.differs(packed.value)):
            packed.value = band
            for panel in _panels(band, p, room, width):
                for tap in loop(0, p.taps):
                    for k in loop(0, p.depth):
                        for j in range(width):
                            plain = (tap * p.depth + k) * p.groups * width + panel.column + j
                            turned = ((p.taps - 1 - tap) * width + j) * p.groups + panel.group
                            at = select(p.transposed.equals(0), plain, turned * p.depth + k)
                            panel.rows[j * rows + tap * p.depth + k] = w[at]
        for block in blocks.blocks(table, p.classes, room.offsets, own, p.shares, unit=height):
            for first in loop(0, block.pixels.size, height):
                pixels = block.pixels.tile(first, height)
                for panel in _panels(band, p, room, width):
                    sums = [[Var(splat(0.0)) for _ in range(width)] for _ in pixels]
                    sources = [x + (pixel[0] + panel.group * p.depth) for pixel in pixels]
                    for tap in loop(0, block.taps.size):
                        distance, row = block.taps.at(tap)[0], panel.rows + block.taps.at(tap)[1]
                        for k in loop(0, block.run, n):
                            weights = [row.load(j * rows + k, block.run - k) for j in range(width)]
                            for source, row_sums in zip(sources, sums, strict=True):
                                factor = source.load(distance + k, block.run - k)
                                for weight, sum in zip(weights, row_sums, strict=True):
                                    sum.value = fma(factor, weight, sum.value)
                    for pixel, row_sums in zip(pixels, sums, strict=True):
                        for j, sum in enumerate(row_sums):
                            y[pixel[1] + panel.column + j] = total(sum.value)


def narrow_height(columns: int, width: int) -> int:
    """The pixels in a tile of `convolve_narrow`."""
    return min(8, (24 if width == 16 else 10) // columns)
