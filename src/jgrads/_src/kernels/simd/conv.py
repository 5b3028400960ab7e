"""Plans a float32 convolution, or either of its gradients, for the loops of `conv_kernels`."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jgrads._src.arguments.window import Window
from jgrads._src.kernels.simd import classes, compiler, conv_kernels, streams
from jgrads._src.kernels.simd.blocks import MOST_PIXELS
from jgrads._src.kernels.simd.conv_kernels import Sizes
from jgrads._src.kernels.simd.language import LINE
from jgrads._src.kernels.simd.launch import Launch, shares_of, table
from jgrads._src.kernels.simd.matrices import needs_no_masks

Array = jax.Array

_BAND = 2**16
"""The floats of a filter that stay in the second-level cache, beside the pixels."""
_PIECE = 2**16
"""The floats of the source and the target that stay there while all classes pass over them."""
_MOST_COLUMNS = 256
"""Those in a band of a filter gradient, whose part of the cotangent stays in that cache too."""
_DEEP = 128
"""With so many channels, the pixels of a block fall on few sets of the first-level cache."""
_LEAST_WORK = 2**15
"""The vector multiplications that pay for handing a task to another thread."""
_NARROW = 4
"""Groups with at most so many outputs would leave most of a vector idle."""


def suits(window: Window, batch: int, outputs: int, groups: int) -> bool:
    """Whether these kernels beat XLA's, with a plan that is small."""
    if 1 < groups == outputs < 8:  # most of each vector would be idle
        return False
    if batch * math.prod(window.output) < 16:  # packing the filter would cost more than using it
        return False
    return classes.are_few(window)


def forward(x: Array, w: Array, window: Window, groups: int) -> Array:
    if copies := _copies(x.shape[-1], w.shape[-1], groups):
        return forward(jnp.repeat(x, copies, -1), w, window, w.shape[-1])
    return _convolve(x, w, window, groups, w.shape[-1], transposed=False)


def input_gradient(g: Array, w: Array, window: Window, groups: int) -> Array:
    channels = w.shape[-2] * groups
    if copies := _copies(channels, w.shape[-1], groups):
        each = input_gradient(g, w, window, w.shape[-1])
        return each.reshape(*each.shape[:-1], channels, copies).sum(-1)
    return _convolve(g, w, window, groups, channels, transposed=True)


def _copies(channels: int, outputs: int, groups: int) -> int:
    """A small depth multiplier, or 0. With each channel repeated so often, it becomes 1."""
    return outputs // groups if 1 < groups == channels < outputs <= _NARROW * groups else 0


def _vectors(width: int, rows: int) -> int:
    """The vectors in a panel: few that are only padding, and few enough to stay in the cache."""
    lanes = compiler.host_lanes()
    needed = -(-width // lanes)
    # A narrower panel loads more for each multiplication.
    costs = {4: 1.0, 3: 1.01, 2: 1.1, 1: 1.4} if lanes == 16 else {2: 1.0, 1: 1.4}
    if lanes < 16 and rows >= 192:  # a third variant pays for compiling it only in long products
        costs[3] = 1.05
    fitting = [n for n in costs if n <= 2 or n * lanes * rows <= 2.5 * _BAND]
    return min(fitting, key=lambda n: -(-needed // n) * n * costs[n])


def _layout(
    found: list[classes.Class],
    taps: int,
    channels: int,
    groups: int,
    depth: int,
    width: int,
    columns: int,
) -> Sizes[int]:
    """The sizes of a call that is one share, with panels of so many `columns`."""
    panels = -(-width // columns)
    bands = -(-groups * panels // max(1, _BAND // (taps * depth * columns)))
    one_share = {"shares": 1, "pieces": 1}
    one_share |= dict.fromkeys(("block", "transposed", "streams", "adders", "copies"), 0)
    # A dense convolution masks only its few stores, which is not worth a second compilation.
    is_whole = depth == groups == 1 and width % columns == 0 and needs_no_masks(columns)
    kind = conv_kernels.WholePanels if is_whole else Sizes
    return kind(len(found), taps, channels, groups, depth, width, panels, bands, **one_share)


def _reach(found: list[classes.Class], p: Sizes[int], is_depthwise: bool) -> tuple[int, int, int]:
    """How far a call reaches into the source, the filter and the target."""
    source, rows, target = classes.extents(found, p.taps)
    if rows > p.taps * p.depth:
        raise AssertionError("jgrads planned a convolution that reads beyond its filter")
    outputs, last_channel = p.groups * p.width, p.width - 1 if is_depthwise else 0
    last_group = (p.groups - 1) * p.depth
    return source + last_group + last_channel, p.taps * p.depth * outputs, target + outputs


def _split(channels: int, outputs: int, groups: int) -> tuple[bool, int, int, int]:
    """Whether a convolution is depthwise, and its groups, depth and width as the loops see them."""
    if groups == channels == outputs > 1:
        return True, 1, 1, outputs
    return False, groups, channels // groups, outputs // groups


def _convolve(
    x: Array, w: Array, window: Window, groups: int, outputs: int, *, transposed: bool
) -> Array:
    batch, channels, lanes = x.shape[0], x.shape[-1], compiler.host_lanes()
    shape = (batch, *(window.input if transposed else window.output), outputs)
    is_depthwise, groups, depth, width = _split(channels, outputs, groups)
    found = classes.classes(window, batch, (channels, outputs), depth, transposed=transposed)
    rows, pixels = window.volume * depth, math.prod(shape[:-1])

    body: Callable[..., None]
    variant: dict[str, object]
    if not is_depthwise and width <= _NARROW and max(c.run for c in found) >= 2 * width + 2:
        body, variant, columns = conv_kernels.convolve_narrow, {"width": width}, width
        streamed = False
    else:
        in_line = min(2, LINE // lanes) if width % LINE == 0 else 1  # a panel is a cache line
        vectors = in_line if is_depthwise else _vectors(width, rows)
        body, columns = conv_kernels.convolve, vectors * lanes
        # A dense convolution does not wait for memory, and writing part of a cache line past the
        # cache is slower than an ordinary store. Sizes stay out of `may_stream`, which is compiled.
        may_stream = is_depthwise and columns == LINE
        streamed = may_stream and width % LINE == 0 and math.prod(shape) >= streams.LARGE
        kind = "depthwise" if is_depthwise else "dense"
        variant = {"kind": kind, "vectors": vectors, "may_stream": may_stream}
    p = _layout(found, window.volume, channels, groups, depth, width, columns)

    work = pixels * (rows + 8) * groups * -(-width // lanes)
    tasks = shares_of(work, _LEAST_WORK)
    # Every thread packs each band that it works on, which only many pixels pay for.
    shares = shares_of(pixels, 256, -(-tasks // p.bands))
    shares = max(shares, min(pixels // 256, (x.size + math.prod(shape)) // _PIECE))
    bands = max(p.bands, min(groups * p.panels, min(tasks, 16) // shares))
    p = p._replace(shares=shares, bands=bands, transposed=int(transposed), streams=int(streamed))
    records = table(classes.records(found))
    reach = (2 * classes.RECORD * p.classes, *_reach(found, p, is_depthwise))
    scratch = conv_kernels.scratch(p, columns)
    return Launch(body, p, [bands * shares], [shape], reach, scratch, variant)(records, x, w)[0]


def filter_gradient(x: Array, g: Array, window: Window, groups: int) -> Array:
    channels, outputs = x.shape[-1], g.shape[-1]
    if copies := _copies(channels, outputs, groups):
        return filter_gradient(jnp.repeat(x, copies, -1), g, window, outputs)
    if 2 * outputs > min(channels, groups * compiler.host_lanes()):
        return _products(x, g, window, groups, transposed=False)
    # So few outputs leave most of a vector idle. The transposed convolution has many.
    turned = _products(g, x, window, groups, transposed=True)
    grouped = jnp.flip(turned, range(window.rank)).reshape(*turned.shape[:-1], groups, -1)
    return grouped.swapaxes(-3, -1).reshape(*window.size, -1, outputs)


def _products(x: Array, g: Array, window: Window, groups: int, *, transposed: bool) -> Array:
    """The filter gradient of the convolution, or of the transposed one, from `x` to `g`."""
    channels, outputs, lanes = x.shape[-1], g.shape[-1], compiler.host_lanes()
    is_depthwise, groups, depth, width = _split(channels, outputs, groups)
    # With many channels and AVX-512, long sums matter more than sharing the cotangent between taps.
    by_tap = depth >= 64 and lanes == 16
    found = classes.classes(
        window, x.shape[0], (channels, outputs), depth, transposed=transposed, by_tap=by_tap
    )
    rows, pixels = window.volume * depth, math.prod(g.shape[:-1])
    vectors = 1 if is_depthwise else _vectors(width, rows)
    p = _layout(found, window.volume, channels, groups, depth, width, vectors * lanes)
    work = pixels * (rows + 8) * groups * -(-width // lanes)
    tasks = shares_of(work, _LEAST_WORK, 32)
    # Each share has sums as large as the filter, to write and to add up.
    shares = shares_of(pixels, 1536 if rows > 128 else 512, -(-tasks // p.bands))
    bands = max(p.bands, min(groups * p.panels, min(tasks, 16) // shares))
    if not is_depthwise:
        bands = max(bands, -(-outputs // _MOST_COLUMNS))
    if groups == 1 and depth >= _DEEP:
        # All panels of a band read one copy of the source, so fewer bands make fewer copies.
        few = max(
            min(tasks, 8) // shares, -(-rows * width // (4 * _BAND)), -(-width // _MOST_COLUMNS)
        )
        if p.panels >= few * (2 if window.volume == 1 else 4):
            p, bands = p._replace(copies=1), few
    pieces = shares_of(pixels // shares, 256, (x.size + g.size) // (shares * _PIECE))
    block = max(16, min(MOST_PIXELS, 4096 // width)) if is_depthwise else MOST_PIXELS
    adders = shares_of(rows * outputs * shares, 2**15, 16) if shares > 1 else 0
    p = p._replace(shares=shares, bands=bands, pieces=pieces, block=block, adders=adders)

    source, size, target = _reach(found, p, is_depthwise)
    return Launch(
        conv_kernels.filter_gradient,
        p,
        tasks=[bands * shares, adders],
        results=[(*window.size, depth, outputs), (shares - 1, size)],
        reach=[2 * classes.RECORD * p.classes, source, target, size, (shares - 1) * size],
        scratch=conv_kernels.scratch(p, vectors * lanes),
        variant={"kind": "depthwise" if is_depthwise else "dense", "vectors": vectors},
    )(table(classes.records(found)), x, g)[0]
