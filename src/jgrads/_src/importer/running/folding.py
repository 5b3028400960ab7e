"""Computes at once what depends only on constants and shapes, so that it can be a shape itself."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jgrads._src.arguments import constants
from jgrads._src.importer.model import Node
from jgrads._src.staging import limits
from jgrads._src.staging.values import holds_text, sizes

Attrs = Mapping[str, Any]


def _sliced(a: Attrs, x: Any, begin: Any, end: Any, strides: Any) -> Any:
    if a.get("ellipsis_mask") or a.get("new_axis_mask"):
        return None
    index = []
    for i, bounds in enumerate(zip(begin, end, strides, strict=True)):
        flags = (a.get(f"{mask}_mask", 0) >> i & 1 for mask in ("begin", "end", "shrink_axis"))
        no_begin, no_end, shrinks = flags
        span = slice(None if no_begin else bounds[0], None if no_end else bounds[1], bounds[2])
        index.append(bounds[0] if shrinks else span)
    return x[tuple(index)]


def _gathered(a: Attrs, x: Any, ids: Any, axis: Any = 0) -> Any:
    return None if a.get("batch_dims") or (ids < 0).any() else np.take(x, ids, axis)


def _product(a: Attrs, x: Any, axes: Any) -> Any:
    return np.prod(x, tuple(axes.flat), x.dtype, keepdims=a.get("keep_dims", False))


def _cast(a: Attrs, x: Any) -> Any:
    if x.dtype != object:
        return x.astype(a["DstT"])
    return x if np.issubdtype(a["DstT"], np.integer) else None


def _extreme(plain: Any, symbolic: Any) -> Any:
    on_sizes = np.frompyfunc(symbolic, 2, 1)
    return lambda a, x, y: (on_sizes if object in (x.dtype, y.dtype) else plain)(x, y)


def _exact(function: Any) -> Any:
    return lambda a, *xs: function(*xs)


def _equal(a: Attrs, x: Any, y: Any) -> Any:
    """Symbolic sizes that `==` calls unequal may yet be equal. `<=` says if it cannot tell."""
    return np.equal(np.less_equal(x, y), np.greater_equal(x, y))


# The ops that shapes are made with. NumPy runs them without compiling, and on symbolic sizes too.
_ON_SIZES: dict[str, Callable[..., Any]] = {
    "AddV2": _exact(np.add),
    "Add": _exact(np.add),
    "Sub": _exact(np.subtract),
    "Mul": _exact(np.multiply),
    "Neg": _exact(np.negative),
    "FloorDiv": _exact(np.floor_divide),
    "FloorMod": _exact(np.mod),
    "Maximum": _extreme(np.maximum, jax.core.max_dim),
    "Minimum": _extreme(np.minimum, jax.core.min_dim),
    "Less": _exact(np.less),
    "LessEqual": _exact(np.less_equal),
    "Greater": _exact(np.greater),
    "GreaterEqual": _exact(np.greater_equal),
    "Equal": _equal,
    "NotEqual": lambda a, x, y: ~_equal(a, x, y),
    "LogicalAnd": _exact(np.logical_and),
    "LogicalNot": _exact(np.logical_not),
    "SelectV2": _exact(np.where),
    "Cast": _cast,
    "Prod": _product,
    "Pack": lambda a, *xs: np.stack(xs, a.get("axis", 0)),
    "Unpack": lambda a, x: list(np.moveaxis(x, a.get("axis", 0), 0)),
    "ConcatV2": lambda a, *xs: np.concatenate(xs[:-1], xs[-1]),
    "Reshape": lambda a, x, shape: x.reshape(shape),
    "ExpandDims": lambda a, x, axis: np.expand_dims(x, axis.item()),
    "Squeeze": lambda a, x: x.squeeze(tuple(a.get("squeeze_dims", ())) or None),
    "StridedSlice": _sliced,
    "Slice": lambda a, x, begin, size: (
        x[begin[0] :][: None if size[0] == -1 else size[0]] if x.dtype == object else None
    ),
    "Gather": _gathered,
    "GatherV2": _gathered,
}


def _is_size(x: Any) -> bool:
    return x.dtype.kind in "biuO" and x.size <= 256 and not holds_text(x)


def _with_numpy(node: Node, inputs: list[Any]) -> Any:
    """The node's result, or None if it is left to the op, which also words any error."""
    if node.op not in _ON_SIZES or not all(map(_is_size, inputs)):
        return None
    try:
        with np.errstate(all="raise"):
            result = _ON_SIZES[node.op](node.attrs, *map(np.asarray, inputs))
    except (
        ArithmeticError,
        IndexError,
        TypeError,
        ValueError,
        jax.errors.InconclusiveDimensionOperation,
    ):
        return None
    dtype = node.attrs.get("DstT", node.attrs.get("T", node.attrs.get("Tparams", np.int32)))

    def tidy(y: Any) -> np.ndarray:
        is_plain = isinstance(y, np.ndarray | np.generic) and y.dtype != object
        return np.asarray(y) if is_plain else sizes(np.asarray(y).tolist(), dtype)

    return jax.tree.map(tidy, result)


def on_constants(node: Node, inputs: list[Any], call: Callable[[], Any]) -> Any:
    """`call()`, which computes `node` from static `inputs`, with its small results static."""
    if (result := _with_numpy(node, inputs)) is not None:
        return result
    shapes = jax.eval_shape(lambda: call())
    limits.check_size(shapes, limits.MOST_CONSTANT_ELEMENTS)
    has_symbolic = any(x.dtype == object for x in inputs)
    result = None if has_symbolic else constants.folded(call, shapes, inputs, np.asarray)
    return call() if result is None else result
