"""Slices with traced bounds. What is static about those is kept, since it decides the shape."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks
from jgrads._src.importer.model import Node
from jgrads._src.importer.running.run import Run
from jgrads._src.staging.scope import FITS
from jgrads._src.staging.values import array, is_static, or_nan

SLICES = ("Slice", "StridedSlice", "StridedSliceGrad", "TensorStridedSliceUpdate")
_MASKS = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")


class _Linear(NamedTuple):
    """An integer as `scale * base + offset`, where only `base` is traced."""

    base: Any
    scale: int
    offset: int


def _linear(run: Run, index: Any) -> _Linear:
    if is_static(index) and index.dtype != object:
        return _Linear(None, 0, int(index))
    return run.indices.get(id(index), (None, _Linear(index, 1, 0)))[1]


def remember(run: Run, node: Node, inputs: list[Any], result: Any) -> None:
    """Notes what a traced index was made from."""
    if node.op == "Pack" and result.ndim == 1 and result.dtype.kind == "i":
        run.indices[id(result)] = result, inputs
    elif node.op in ("Add", "AddV2", "Sub", "Mul") and not result.ndim and result.dtype.kind == "i":
        a, b = (_linear(run, x) for x in inputs)
        if a.base is not None and b.base is not None:
            return
        if node.op == "Mul":
            scale, offset = a.scale * b.offset + b.scale * a.offset, a.offset * b.offset
        else:
            sign = -1 if node.op == "Sub" else 1
            scale, offset = a.scale + sign * b.scale, a.offset + sign * b.offset
        run.indices[id(result)] = (
            result,
            _Linear(b.base if a.base is None else a.base, scale, offset),
        )


def entries(run: Run, index: Any) -> list[Any]:
    """Those of a traced vector that the graph packed, some of which may be static. Else none."""
    found = run.indices.get(id(index), (None, None))[1]
    return found if isinstance(found, list) else []


def unpacked(run: Run, node: Node, inputs: list[Any]) -> list[Any]:
    """The inputs of a slice, with a list of entries for each traced vector of bounds."""
    inputs = [entries(run, x) or x for x in inputs]
    is_open = node.op == "StridedSlice" and all(isinstance(x, list) for x in inputs[1:3])
    return _with_windows_cut(run, node, *inputs) if is_open else inputs


def _with_windows_cut(
    run: Run, node: Node, x: Any, begin: list[Any], end: list[Any], strides: Any
) -> list[Any]:
    """Cuts each `start : start + size` out of `x`, and leaves the slice static bounds there."""
    x, begin, end = array(x), list(begin), list(end)

    def has(mask: str, i: int) -> int:
        return node.attrs.get(f"{mask}_mask", 0) >> i & 1

    axes = [1 - has("new_axis", i) for i in range(len(begin))]  # how many each entry stands for
    for i, start in enumerate(begin):
        if has("ellipsis", i):
            axes[i] += x.ndim - sum(axes)
        if any(has(mask, i) for mask in _MASKS) or not checks.is_traced(
            checks.value_if_known(start)
        ):
            continue
        low, high = _linear(run, start), _linear(run, end[i])
        size = high.offset - low.offset
        if low.base is high.base and low.scale == high.scale and size > 0 and strides[i] > 0:
            x = _window(run, x, start, size, sum(axes[:i]))
            begin[i], end[i] = np.zeros((), start.dtype), np.array(size, start.dtype)
    return [x, begin, end, strides]


def _window(run: Run, x: Any, start: Any, size: int, axis: int) -> Any:
    """TensorFlow shortens a window that passes the end. A traced one cannot be, so it is NaN."""

    def fits(start: Any) -> Any:
        length = x.shape[axis]
        return jnp.where(start < 0, (start >= -length) & (start < -size), start <= length - size)

    window = lax.dynamic_slice_in_dim(x, start, size, axis)
    if run.can_unroll:
        run.store[FITS] = run.stored(FITS) & fits(start)
        return window
    checks.data("begin", start, fits, f"leave room for {size} elements")
    return or_nan(fits(start), window)
