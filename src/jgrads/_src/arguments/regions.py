"""Parses what a slice selects, once, into a `Region`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.core import max_dim, min_dim

from jgrads._src.arguments import checks, errors, per_axis
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.shapes import in_range
from jgrads._src.arguments.window import Shape


@dataclass(frozen=True)
class Region:
    """Part of an array of shape `whole`: every `steps`-th element of a block of shape `spans`.

    A negative step runs from the block's far end. A start of None is traced, and is passed beside
    the region as an offset. `shape` is the selection's, with any axes added or dropped.
    """

    whole: Shape
    starts: tuple[int | None, ...]
    spans: Shape
    steps: Shape
    shape: Shape

    @property
    def counts(self) -> Shape:
        """How many elements are selected along each axis of the whole."""
        return tuple(map(_count, self.spans, self.steps))


Selection = tuple[Region, list[jax.Array]]
"""A region, and the offsets that stand for its traced starts."""


class _Run(NamedTuple):
    """What is selected along one axis."""

    start: Any
    span: int
    step: int = 1


def _count(span: int, step: int) -> int:
    return (span + abs(step) - 1) // abs(step)


def _selection(whole: Shape, runs: Sequence[_Run], shape: Sequence[int]) -> Selection:
    starts = tuple(None if checks.is_traced(run.start) else run.start for run in runs)
    spans, steps = tuple(run.span for run in runs), tuple(run.step for run in runs)
    offsets = [run.start.astype(int) for run in runs if checks.is_traced(run.start)]
    return Region(whole, starts, spans, steps, tuple(shape)), offsets


def sized(whole: Shape, begin: Tensor, size: Ints) -> Selection:
    """What `Slice` selects."""
    starts = per_axis.offsets("begin", begin, len(whole))
    sizes = per_axis.vector("size", size, len(whole), least=-1)
    runs = list(map(_sized_run, starts, sizes, whole, range(len(whole))))
    return _selection(whole, runs, [run.span for run in runs])


def _sized_run(start: Any, size: int, n: int, axis: int) -> _Run:
    if size > n:
        raise errors.value_error("size", f"be at most {n} on axis {axis}", size)
    last = n if size == -1 else n - size
    need = f"lie in [0, {last}] on axis {axis}, of length {n}, for a `size` of {size}"
    if checks.is_traced(start):
        if size == -1:
            raise errors.not_static("begin", "be static where `size` is -1")
        checks.data("begin", start, lambda v: in_range(v, last + 1), need)
    elif not 0 <= start <= last:
        raise errors.value_error("begin", need, start)
    return _Run(start, n - start if size == -1 else size)


def strided(whole: Shape, begin: Tensor, end: Tensor, strides: Ints, *masks: Ints) -> Selection:
    """What `StridedSlice` selects. The five `masks` come in the order of its parameters."""
    begins = per_axis.offsets("begin", begin)
    ends = per_axis.offsets("end", end, len(begins))
    steps = per_axis.vector("strides", strides, len(begins))
    names = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    open_begin, open_end, ellipsis, new, shrunk = (
        _bits(f"{name}_mask", mask, len(begins)) for name, mask in zip(names, masks, strict=True)
    )
    if len(ellipsis) > 1:
        raise errors.value_error("ellipsis_mask", "have at most one bit set", masks[2])
    named = len(begins) - len(ellipsis | new)
    if named > len(whole):
        raise errors.value_error("begin", f"index at most the {len(whole)} axes of {whole}", named)

    runs: list[_Run] = []
    shape: list[int] = []
    for i in range(len(begins) + (not ellipsis)):  # with no ellipsis, one is implied at the end
        axis = len(runs)
        if i in ellipsis or i == len(begins):
            skipped = whole[axis : axis + len(whole) - named]
            runs += [_Run(0, n) for n in skipped]
            shape += skipped
        elif i in new:
            shape.append(1)
        elif steps[i] == 0:
            raise errors.value_error("strides", "hold no 0", list(steps))
        elif i in shrunk:
            runs.append(_Run(_index(begins[i], whole[axis], axis), 1))
        else:
            first = None if i in open_begin else _static_bound("begin", begins[i])
            stop = None if i in open_end else _static_bound("end", ends[i])
            runs.append(_range(first, stop, steps[i], whole[axis]))
            shape.append(_count(runs[-1].span, steps[i]))
    return _selection(whole, runs, shape)


def _bits(argument: str, mask: Ints, count: int) -> set[int]:
    bits = checks.integer(argument, mask)
    return {i for i in range(count) if bits >> i & 1}


def _static_bound(argument: str, bound: Any) -> int:
    if checks.is_traced(bound):
        need = "be static unless its entry is shrunk or masked, since it decides the output's shape"
        advice = "a traced value (`slice` takes a traced start with a static size)"
        raise errors.not_static(argument, need, advice)
    return bound


def _index(i: Any, n: int, axis: int) -> Any:
    """The index `i` into `n` elements, counted from the front."""

    def from_front(v: jax.Array) -> jax.Array:
        return jnp.where(v < 0, v.astype(int) + n, v.astype(int))

    need = f"lie in [{-n}, {n}) on the shrunk axis {axis}"
    if not checks.is_traced(i):
        if not -n <= i < n:
            raise errors.value_error("begin", need, i)
        return i + n if i < 0 else i
    if n == 0:
        raise errors.not_static("begin", need)
    checks.data("begin", i, lambda v: in_range(from_front(v), n), need)
    return from_front(i)


def _range(first: int | None, stop: int | None, step: int, n: int) -> _Run:
    """Python's `first:stop:step` of `n` elements, where `n` may be symbolic."""

    def edge(bound: int | None, default: int) -> int:
        if bound is None:
            return default
        place = bound + n if bound < 0 else bound
        return min_dim(max_dim(place + int(step < 0), 0), n)

    low, high = (edge(first, 0), edge(stop, n)) if step > 0 else (edge(stop, 0), edge(first, n))
    return _Run(low, max_dim(high - low, 0), step)
