"""Hypothesis strategies. Each checks its arguments when it is made, not when it is drawn from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.testing.windows import Shape, Window

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise ImportError(
        "jgrads.testing.strategies needs Hypothesis, which the `strategies` extra installs: "
        "pip install 'jgrads[strategies]'",
        name="hypothesis",
    ) from error


class Segments(NamedTuple):
    """Segment ids, and a number of segments that exceeds them all."""

    ids: np.ndarray
    num_segments: int


def _require(holds: Any, function: str, argument: str, need: str, got: object) -> None:
    if not holds:
        raise ValueError(f"{function}: `{argument}` must {need}, got {got!r}")


def _at_least(function: str, least: int, **values: Any) -> None:
    for argument, value in values.items():
        holds = isinstance(value, int | np.integer) and value >= least
        _require(holds, function, argument, f"be an integer of at least {least}", value)


def _is_strategy(value: Any) -> bool:
    return isinstance(value, st.SearchStrategy)


def _strategy(value: Any) -> Any:
    return value if _is_strategy(value) else st.just(value)


def _shape(function: str, shape: Any) -> Shape:
    sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    holds = all(isinstance(n, int | np.integer) and n >= 0 for n in sizes)
    _require(holds, function, "shape", "hold integers of at least 0", shape)
    return sizes


def shapes(
    *, min_rank: int = 0, max_rank: int = 4, min_size: int = 0, max_size: int = 5
) -> st.SearchStrategy[Shape]:
    """Shapes, with scalars and empty axes unless the bounds exclude them."""
    _check_bounds("shapes", min_rank, max_rank, min_size, max_size)
    # An empty axis empties the whole array, so it comes last, and less often than the others.
    sizes = [*range(max(min_size, 1), max_size + 1)]
    size = st.sampled_from(sizes * 3 + [0] * (min_size == 0))
    return st.lists(size, min_size=min_rank, max_size=max_rank).map(tuple)


def _check_bounds(
    function: str, min_rank: int, max_rank: int, min_size: int, max_size: int
) -> None:
    _at_least(function, 0, min_rank=min_rank, min_size=min_size)
    _at_least(function, min_rank, max_rank=max_rank)
    _at_least(function, min_size, max_size=max_size)


def broadcastable_shapes(
    count: int = 2, *, min_rank: int = 0, max_rank: int = 4, min_size: int = 0, max_size: int = 5
) -> st.SearchStrategy[tuple[Shape, ...]]:
    """`count` shapes that broadcast together. Any may lack leading axes, or have 1 for a size."""
    _at_least("broadcastable_shapes", 1, count=count)
    _check_bounds("broadcastable_shapes", min_rank, max_rank, min_size, max_size)

    @st.composite
    def draw_shapes(draw: st.DrawFn) -> tuple[Shape, ...]:
        full = draw(
            shapes(min_rank=min_rank, max_rank=max_rank, min_size=min_size, max_size=max_size)
        )

        def operand() -> Shape:
            dropped = draw(st.just(0) | st.integers(0, len(full) - min_rank))
            return tuple(draw(st.sampled_from([n, n, 1])) for n in full[dropped:])

        return tuple(operand() for _ in range(count))

    return draw_shapes()


def arrays(
    shape: int | Sequence[int] | st.SearchStrategy[Any],
    dtype: DTypeLike | st.SearchStrategy[Any] = np.float32,
    *,
    min_value: float | None = None,
    max_value: float | None = None,
    extremes: bool = True,
    allow_infinity: bool = False,
    allow_nan: bool = False,
) -> st.SearchStrategy[np.ndarray]:
    """NumPy arrays in which a few values repeat, so that ties and zeros are common at any size.

    Args:
        shape: a shape, or a strategy for one.
        dtype: any bool, integer, floating-point or complex dtype, or a strategy for one.
        min_value, max_value: inclusive bounds, on each part of a complex number.
        extremes: whether to include the largest and the smallest normal numbers, and those whose
            square or exponential overflows or underflows. Without them, values stay within 8 of
            zero, or of the bound that is nearest to it.
        allow_infinity: whether to include the infinity of each side that has no bound.
        allow_nan: whether to include NaN.

    There are no subnormal numbers, which XLA may flush to zero.
    """
    if not _is_strategy(shape):
        _shape("arrays", shape)
    if not _is_strategy(dtype):
        _range(np.dtype(dtype), min_value, max_value)  # type: ignore[arg-type]

    @st.composite
    def draw_array(draw: st.DrawFn) -> np.ndarray:
        sizes, kind = _shape("arrays", draw(_strategy(shape))), np.dtype(draw(_strategy(dtype)))
        part, low, high = _range(kind, min_value, max_value)
        anchor = min(max(0, low), high)
        near = max(low, anchor - 8), min(high, anchor + 8)
        plain = [v for v in (anchor, 1, -1, -0.0, 2, 0.5, 6, *near) if near[0] <= v <= near[1]]
        groups: list[list[Any]] = [plain]
        if extremes:
            groups.append([v for v in (low, high, *_extremes(part)) if low <= v <= high])
        if jnp.issubdtype(part, jnp.floating):
            open_ends = [v for v, b in ((np.inf, max_value), (-np.inf, min_value)) if b is None]
            groups.append(open_ends * allow_infinity + [np.nan] * allow_nan)
        special = st.one_of([st.sampled_from(group) for group in groups if group])

        def draw_part() -> np.ndarray:
            # A seed lays the values out, so a large array takes no more draws than a small one.
            palette = np.array(draw(st.lists(special, min_size=1, max_size=4)), part)
            varied = draw(st.sampled_from([0.0, 0.5, 0.9]))
            rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
            if jnp.issubdtype(part, jnp.floating):
                others = rng.uniform(*near, sizes).astype(part)
                others = np.where(abs(others) < jnp.finfo(part).tiny, part.type(anchor), others)
            else:
                others = rng.integers(*near, sizes, part, endpoint=True)
            repeated = palette[rng.integers(len(palette), size=sizes)]
            return np.where(rng.random(sizes) < varied, others, repeated).astype(part)

        result = draw_part().astype(kind)
        if kind != part:
            result.imag = draw_part()
        return result

    return draw_array()


def _range(dtype: np.dtype, low: Any, high: Any) -> tuple[np.dtype, Any, Any]:
    """The real form of `dtype`, and its least and greatest values within the bounds."""
    numeric = dtype == np.bool_ or jnp.issubdtype(dtype, jnp.number)
    _require(numeric, "arrays", "dtype", "be a numeric or bool dtype", dtype)
    given = low, high
    low, high = -np.inf if low is None else low, np.inf if high is None else high
    _require(low <= high, "arrays", "max_value", f"be at least `min_value`, {low}", high)
    if jnp.issubdtype(dtype, jnp.inexact):
        dtype = jnp.finfo(dtype).dtype
        low, high = _round_up(low, dtype), 0.0 - _round_up(-high, dtype)
    else:
        least, most = (0, 1) if dtype == np.bool_ else (jnp.iinfo(dtype).min, jnp.iinfo(dtype).max)
        low, high = math.ceil(max(low, least)), math.floor(min(high, most))
    _require(low <= high, "arrays", "min_value", f"leave a {dtype} below `max_value`", given)
    return dtype, low, high


@np.errstate(all="ignore")
def _round_up(bound: float, dtype: np.dtype) -> float:
    """The least number of `dtype` that is at least `bound`, and is zero or normal."""
    info = jnp.finfo(dtype)
    value = np.array(max(bound, float(info.min)), dtype)
    if float(value) < bound:
        value = np.nextafter(value, np.array(np.inf, dtype))
    if 0 < abs(float(value)) < float(info.tiny):
        return float(info.tiny) if value > 0 else 0.0
    return float(value) + 0.0


def _extremes(dtype: np.dtype) -> list[float]:
    if not jnp.issubdtype(dtype, jnp.floating):
        return []
    info = jnp.finfo(dtype)
    huge, tiny, eps = float(info.max), float(info.tiny), float(info.eps)
    sizes = [huge, tiny, 2 * huge**0.5, tiny**0.5 / 2, math.log(huge) + 1, eps, 1 + eps, 1 / eps]
    return [sign * float(np.array(size, dtype)) for size in sizes for sign in (1, -1)]


def windows(
    dimensions: int = 2,
    *,
    paddings: Sequence[str] = ("VALID", "SAME"),
    channels_first: bool | None = None,
    max_size: int = 4,
    max_stride: int = 3,
    max_dilation: int = 1,
    max_output: int = 4,
) -> st.SearchStrategy[Window]:
    """Sliding windows over 1, 2 or 3 spatial `dimensions`, each with an input that it fits.

    They overlap, leave gaps, stop short of the input's end and overhang it. The defaults suit every
    convolution and pool of that many dimensions.

    Args:
        paddings: any of "VALID", "SAME" and "EXPLICIT". Explicit amounts are less than the
            window's span, as a max pool needs.
        channels_first: the data format, or None for both.
        max_size, max_stride, max_dilation, max_output: bounds along each axis. The least is 1.
    """
    _require(dimensions in (1, 2, 3), "windows", "dimensions", "be 1, 2 or 3", dimensions)
    known = bool(paddings) and set(paddings) <= {"VALID", "SAME", "EXPLICIT"}
    _require(known, "windows", "paddings", "list some of 'VALID', 'SAME', 'EXPLICIT'", paddings)
    bounds = {"max_size": max_size, "max_stride": max_stride, "max_dilation": max_dilation}
    _at_least("windows", 1, **bounds, max_output=max_output)

    @st.composite
    def draw_window(draw: st.DrawFn) -> Window:
        padding = draw(st.sampled_from(list(paddings)))

        def axis() -> tuple[int, int, int, int, tuple[int, int]]:
            size, stride, dilation = (draw(st.integers(1, most)) for most in bounds.values())
            span = (size - 1) * dilation + 1
            last_start = draw(st.integers(0, max_output - 1)) * stride
            left_over = draw(st.integers(0, stride - 1))
            if padding == "SAME":
                total = max(span - 1 - left_over, 0)
                extent, pads = last_start + 1 + left_over, (total // 2, total - total // 2)
            else:
                padded = last_start + span + left_over
                most = span - 1 if padding == "EXPLICIT" else 0
                before = draw(st.integers(0, most))
                after = draw(st.integers(0, min(most, padded - before - 1)))
                extent, pads = padded - before - after, (before, after)
            return extent, size, stride, dilation, pads

        input, size, strides, dilations, pads = zip(
            *(axis() for _ in range(dimensions)), strict=True
        )
        first = draw(st.booleans()) if channels_first is None else channels_first
        spatial = "DHW"[-dimensions:]
        data_format = f"NC{spatial}" if first else f"N{spatial}C"
        return Window(input, size, strides, dilations, padding, pads, data_format)

    return draw_window()


def segment_ids(
    shape: int | Sequence[int] | st.SearchStrategy[Any],
    *,
    max_segments: int = 6,
    sorted: bool = True,
    allow_negative: bool = False,
    dtype: DTypeLike = np.int32,
) -> st.SearchStrategy[Segments]:
    """Segment ids of `shape`, with long segments, and empty ones at the start, middle and end.

    Args:
        shape: a length, a shape, or a strategy for either.
        max_segments: the most that `num_segments` may be. The least is 1.
        sorted: whether the ids never decrease, in row-major order.
        allow_negative: whether to include negative ids, which the unsorted ops drop.
        dtype: an integer dtype.
    """
    if not _is_strategy(shape):
        _shape("segment_ids", shape)
    _at_least("segment_ids", 1, max_segments=max_segments)
    kind = np.dtype(dtype)
    fits = (
        kind.kind in ("i" if allow_negative else "iu") and max_segments - 1 <= jnp.iinfo(kind).max
    )
    _require(fits, "segment_ids", "dtype", "be an integer dtype that holds every id", kind)

    @st.composite
    def draw_segments(draw: st.DrawFn) -> Segments:
        sizes = _shape("segment_ids", draw(_strategy(shape)))
        count = draw(st.integers(1, max_segments))
        an_id = st.integers(-2 if allow_negative else 0, count - 1)
        used = draw(st.lists(an_id, min_size=1, max_size=2 * count))
        ids = np.random.default_rng(draw(st.integers(0, 2**32 - 1))).choice(used, math.prod(sizes))
        return Segments((np.sort(ids) if sorted else ids).reshape(sizes).astype(kind), count)

    return draw_segments()
