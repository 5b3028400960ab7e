"""Recognizes a `conv_general_dilated` as a convolution, or as one of its two gradients.

JAX writes all three with that primitive. An input gradient dilates its left operand, and a filter
gradient has the cotangent for a filter, and batch groups for groups.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.accelerate.replacement import Replacement
from jgrads._src.arguments.checks import is_symbolic
from jgrads._src.arguments.dtypes import FLOAT, accumulator
from jgrads._src.arguments.window import Shape, Window, spans_of
from jgrads._src.kernels import taps
from jgrads._src.kernels.conv import canonical, cpu
from jgrads._src.kernels.conv.problem import Part, Problem

Array = jax.Array
Pads = list[tuple[int, int]]

_CANONICAL = ((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))
"""The dimension numbers of NHWC, HWIO and NHWC."""


class _Reading(NamedTuple):
    """An equation as a kernel sees it. Each of `orders` transposes an array to channels last."""

    part: Part
    orders: tuple[Shape, Shape, Shape]
    groups: int
    batch: int
    channels: int
    outputs: int
    fitted: tuple[Window, Pads] | None


def convolution(x: Any, w: Any, y: Any, **params: Any) -> Replacement | None:
    """`x`, `w` and `y` are the types of the operands and of the result."""
    tuned = _tuned(x, w, y, params)
    if tuned is None and any(
        not is_symbolic(n) and n < 0 for pad in params["padding"] for n in pad
    ):
        return Replacement("padded first", functools.partial(_padded_first, **params))
    return tuned


def _padded_first(x: Array, w: Array, **params: Any) -> Array:
    """The same convolution with no padding. XLA's reads the wrong pixels if padding is negative."""
    pads = [(0, 0, 0)] * x.ndim
    axes = params["dimension_numbers"].lhs_spec[2:]
    for axis, pad, dilation in zip(axes, params["padding"], params["lhs_dilation"], strict=True):
        pads[axis] = (*pad, dilation - 1)
    # Without the barrier, XLA would fold the padding back into the convolution.
    x = lax.optimization_barrier(lax.pad(x, np.zeros((), x.dtype), pads))
    plain = {"padding": ((0, 0),) * len(axes), "lhs_dilation": (1,) * len(axes)}
    return lax.conv_general_dilated_p.bind(x, w, **params | plain)


def _tuned(x: Any, w: Any, y: Any, params: dict[str, Any]) -> Replacement | None:
    numbers = params["dimension_numbers"]
    spatial = [v.shape[i] for v, spec in zip((x, w, y), numbers, strict=True) for i in spec[2:]]
    if not 1 <= x.ndim - 2 <= 3 or not FLOAT.allows(x.dtype) or not FLOAT.allows(y.dtype):
        return None
    if any(map(is_symbolic, (*spatial, *w.shape))) or any(0 in v.shape for v in (x, w, y)):
        return None
    reading = _read(x, w, y, params)
    if reading is None or reading.fitted is None:
        return None
    part, (window, crops) = reading.part, reading.fitted
    problem = Problem(reading.batch, reading.channels, reading.outputs, window, reading.groups)
    kernel, is_native = cpu.choose(part, problem), cpu.is_native(problem, x, w, y)
    is_best = kernel is canonical and numbers == _CANONICAL and params["batch_group_count"] == 1
    if is_best and not is_native:
        return None
    kind = "native" if is_native else kernel.__name__.rpartition(".")[2]
    name = f"{kind} {part}".replace("_", " ")
    return Replacement(name, _runner(reading, window, crops, y.dtype))


def _read(x: Any, w: Any, y: Any, params: dict[str, Any]) -> _Reading | None:
    (n, c, *across), (o, i, *taps_across), (y_n, y_c, *y_across) = params["dimension_numbers"]
    input, size, output = (
        tuple(v.shape[axis] for axis in axes)
        for v, axes in ((x, across), (w, taps_across), (y, y_across))
    )
    strides, dilations = params["window_strides"], params["rhs_dilation"]
    groups, batch_groups = params["feature_group_count"], params["batch_group_count"]
    before = [low for low, _ in params["padding"]]
    plain = ((n, *across, c), (*taps_across, i, o), (y_n, *y_across, y_c))

    if max(params["lhs_dilation"]) > 1:
        if max(strides) > 1 or batch_groups > 1:
            return None
        before = [
            span - 1 - low for span, low in zip(spans_of(size, dilations), before, strict=True)
        ]
        fitted = _fitted(output, size, params["lhs_dilation"], dilations, before, input)
        return _Reading("input_gradient", plain, groups, x.shape[n], w.shape[o], x.shape[c], fitted)
    if batch_groups > 1 or (groups == 1 and math.prod(size) > math.prod(output)):
        if is_symbolic(x.shape[n]):
            return None
        orders = ((c, *across, n), (i, *taps_across, o), (*y_across, y_n, y_c))
        fitted = _fitted(input, output, dilations, strides, before, size)
        sizes = x.shape[c], x.shape[n], w.shape[o]
        return _Reading("filter_gradient", orders, batch_groups, *sizes, fitted)
    fitted = _fitted(input, size, strides, dilations, before, output)
    return _Reading("forward", plain, groups, x.shape[n], x.shape[c], w.shape[o], fitted)


def _fitted(
    input: Shape,
    size: Shape,
    strides: Shape,
    dilations: Shape,
    before: Sequence[int],
    output: Shape,
) -> tuple[Window, Pads] | None:
    """The window with this `output`, and how much to cut from each end of the input for it.

    A `Window` has no negative padding. It is None if nothing of the input is left.
    """
    after = (np.array(output) - 1) * strides + spans_of(size, dilations) - input - before
    cut_before = np.maximum(-np.array(before), 0)
    cut_after = np.where(-after >= strides, -after, 0)  # less than a stride is simply not read
    kept = input - cut_before - cut_after
    if kept.min() <= 0:
        return None
    fields = (kept, size, strides, dilations, np.maximum(before, 0), np.maximum(after, 0))
    window = Window(*(tuple(map(int, field)) for field in fields))
    return window, list(zip(cut_before.tolist(), cut_after.tolist(), strict=True))


def _runner(
    reading: _Reading, window: Window, crops: Pads, dtype: np.dtype
) -> Callable[[Array, Array], Array]:
    part, (x_order, w_order, y_order), groups = reading[:3]

    def run(x: Array, w: Array) -> Array:
        wide = (
            dtype
            if dtype == x.dtype
            else np.promote_types(accumulator(x.dtype), accumulator(dtype))
        )
        x, w = x.transpose(x_order).astype(wide), w.transpose(w_order).astype(wide)
        if part == "input_gradient":
            y = taps.pad(cpu.run(part, x, _forward_filter(w, groups), window, groups), crops)
        else:
            x = taps.pad(x, [(-first, -last) for first, last in crops])
            y = cpu.run(part, x, w, window, groups)
        return y.astype(dtype).transpose(np.argsort(y_order))

    return run


def _forward_filter(w: Array, groups: int) -> Array:
    """The filter of the convolution whose input gradient has the filter `w`."""
    *size, inputs, _ = w.shape
    grouped = jnp.flip(w, range(len(size))).reshape(*size, inputs, groups, -1)
    return grouped.swapaxes(-3, -1).reshape(*size, -1, groups * inputs)
