"""Tensor lists, and TF1's `TensorArray`s, whose contents travel here along their `flow`."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks
from jgrads._src.importer.model import Node, Shape
from jgrads._src.importer.running import limits, slices
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.importer.running.values import (
    Optional,
    Repeated,
    TensorList,
    array,
    is_static,
    or_nan,
    scalar,
    sizes,
    static,
)

_MOST_GAP = 4096  # of elements that were never set. Past it, rows of one array are cheaper


class _Created(NamedTuple):
    handle: None
    flow: TensorList


class _Popped(NamedTuple):
    output_handle: TensorList
    tensor: Any


class _Joined(NamedTuple):
    tensor: Any
    lengths: Any


def _shape(value: Any) -> Shape:
    """An `element_shape` input. A scalar stands for an unknown rank."""
    return tuple(static(value, "the elements' shape")) if np.ndim(value) else None


def _dtype(dtype: Any) -> Any:
    return dtype if isinstance(dtype, str) else jax.dtypes.canonicalize_dtype(dtype)


def element_shape(xs: TensorList, hint: Shape = None) -> tuple[int, ...] | None:
    """The shape of the elements, if one was set or the graph states it in full."""
    if isinstance(xs.items, Repeated):
        return xs.items.value.shape
    if not isinstance(xs.items, tuple):
        return xs.items.shape[1:]
    shapes = [*(x.shape for x in xs.items if x is not None), hint, xs.element_shape]
    return next((s for s in shapes if s is not None and -1 not in s), None)


def _zeros(xs: TensorList, hint: Shape) -> jax.Array:
    if (shape := element_shape(xs, hint)) is None:
        raise ValueError("an element was never set, and its shape is not known")
    return jnp.zeros(shape, xs.dtype)


def _elements(xs: TensorList, hint: Shape = None) -> list[Any]:
    return [_get(xs, i, hint) for i in range(static(xs.length, "the list's length"))]


def rows(xs: TensorList, count: Any, hint: Shape = None) -> jax.Array:
    """The first `count` elements as one array, with zeros past the end."""
    if isinstance(xs.items, Repeated):
        return jnp.broadcast_to(array(xs.items.value), (count, *xs.items.value.shape))
    if not isinstance(xs.items, tuple):
        have = xs.items
    elif any(x is not None for x in xs.items):
        have = jnp.stack([array(_get(xs, i, hint)) for i in range(len(xs.items))])
    else:
        zeros = _zeros(xs, hint)
        return jnp.broadcast_to(zeros, (count, *zeros.shape))
    more = [(0, count - have.shape[0], 0)] + [(0, 0, 0)] * (have.ndim - 1)
    return have if count == have.shape[0] else lax.pad(have, jnp.zeros((), have.dtype), more)


def _is_inside(xs: TensorList, index: Any) -> Any:
    if checks.is_traced((index, xs.length)) or checks.is_symbolic(xs.length):
        return (jnp.asarray(index) >= 0) & (jnp.asarray(index) < xs.length)
    if not 0 <= index < xs.length:
        raise ValueError(f"index {index} is outside a list of {xs.length} elements")
    return True


def _as_array(xs: TensorList, hint: Shape) -> jax.Array:
    """A row for each element, and at least one, which a traced index needs."""
    if not isinstance(xs.items, tuple | Repeated):
        return xs.items if xs.items.shape[0] != 0 else rows(xs, 1)
    return rows(xs, 1 if checks.is_traced(xs.length) or xs.length == 0 else xs.length, hint)


def _get(xs: TensorList, index: Any, hint: Shape = None) -> Any:
    is_inside = _is_inside(xs, index)
    if isinstance(xs.items, Repeated):
        return xs.items.value
    if is_inside is True and isinstance(xs.items, tuple):
        item = xs.items[index] if index < len(xs.items) else None
        return _zeros(xs, hint) if item is None else item
    return or_nan(is_inside, lax.dynamic_index_in_dim(_as_array(xs, hint), index, keepdims=False))


def _resized(xs: TensorList, length: Any) -> TensorList:
    items = xs.items if isinstance(xs.items, tuple) else tuple(_elements(xs))
    return replace(xs, items=items[:length], length=_count(length))


def _set(xs: TensorList, index: Any, item: Any, grows: bool) -> TensorList:
    if grows and checks.is_traced((index, xs.length)):
        if not xs.has_room:
            raise TypeError("a list's length depends on data, so this runs only outside `jit`")
        xs = replace(xs, items=_as_array(xs, item.shape), length=jnp.maximum(xs.length, index + 1))
    elif grows and index >= xs.length:
        xs = _resized(xs, index + 1)
    is_inside = _is_inside(xs, index)
    if is_inside is True and isinstance(xs.items, tuple) and index <= len(xs.items) + _MOST_GAP:
        gap = (None,) * (index - len(xs.items))
        return replace(xs, items=(*xs.items[:index], *gap, item, *xs.items[index + 1 :]))
    item, table = or_nan(is_inside, array(item)), _as_array(xs, item.shape)
    if item.shape != table.shape[1:]:
        raise ValueError(f"an element of shape {item.shape} joins ones of {table.shape[1:]}")
    return replace(xs, items=lax.dynamic_update_index_in_dim(table, item, index, 0))


def _pushed(xs: TensorList, item: Any) -> TensorList:
    if is_static(item) and item.dtype.kind in "iO":
        is_first = isinstance(xs.length, int) and xs.length == 0
        if is_first or (isinstance(xs.items, Repeated) and np.array_equal(xs.items.value, item)):
            return replace(xs, items=Repeated(item) if is_first else xs.items, length=xs.length + 1)
    return _set(xs, xs.length, item, True)


def zeros_like(value: Any) -> Any:
    """The gradient of a list or an optional that nothing used."""
    if isinstance(value, Optional):
        return Optional(value.parts and tuple(map(zeros_like, value.parts)))
    if not isinstance(value, TensorList):
        return jnp.zeros_like(array(value))
    if isinstance(value.dtype, str):  # its elements are lists or optionals
        return replace(value, items=tuple(map(zeros_like, _elements(value))))
    return replace(value, items=(), element_shape=element_shape(value) or value.element_shape)


def stopped(value: Any) -> Any:
    """`value` with no gradient, be it an array, a list or an optional."""
    if isinstance(value, Optional):
        return Optional(stopped(value.parts))
    if isinstance(value, TensorList):
        return replace(value, items=stopped(value.items))
    if isinstance(value, tuple):
        return tuple(map(stopped, value))
    return lax.stop_gradient(value) if isinstance(value, jax.Array) else value


def added(a: Any, b: Any) -> Any:
    """The sum of two gradients of a list or an optional."""
    if isinstance(a, Optional):
        if a.parts and b.parts:
            return Optional(tuple(map(added, a.parts, b.parts)))
        return a if a.parts else b
    if not isinstance(a, TensorList):
        return a + b
    if isinstance(a.dtype, str):
        return replace(a, items=tuple(map(added, _elements(a), _elements(b))))
    if (shape := next((s for s in map(element_shape, (a, b)) if s is not None), None)) is None:
        return a
    table = _as_array(a, shape)
    return replace(a, items=table + rows(b, table.shape[0], shape))


def _stacked(xs: TensorList, hint: Shape) -> jax.Array:
    if (count := static(xs.length, "the list's length")) == 0 and element_shape(xs, hint) is None:
        shape = hint or xs.element_shape or ()
        return jnp.zeros((0, *(max(n, 0) for n in shape)), xs.dtype)
    return rows(xs, count, hint)


def _is_all(indices: Any, count: Any) -> bool:
    """Whether `indices` counts up from 0, as where a tensor is stacked or unstacked."""
    known = not checks.is_traced(indices) and indices.shape == (count,)
    return known and np.array_equal(indices, np.arange(count))


def _gathered(xs: TensorList, indices: Any, hint: Shape) -> jax.Array:
    if not checks.is_traced(xs.length) and _is_all(indices, xs.length):
        return _stacked(xs, hint)
    return jax.vmap(lambda i: _get(xs, i, hint))(array(indices))


def _scattered(xs: TensorList, indices: Any, tensor: Any, grows: bool) -> TensorList:
    count = tensor.shape[0]
    if _is_all(indices, count) and (xs.length == count or (grows and xs.length < count)):
        return replace(xs, items=array(tensor), length=count)
    for i in range(count):
        xs = _set(xs, scalar(indices[i]), tensor[i], grows)
    return xs


def _joined(xs: TensorList, hint: Shape) -> _Joined:
    parts = list(map(array, _elements(xs, hint)))
    tensor = jnp.concatenate(parts) if parts else jnp.zeros((0, *(hint or (0,))[1:]), xs.dtype)
    return _Joined(tensor, sizes([x.shape[0] for x in parts], np.int64))


def _split(xs: TensorList, tensor: Any, lengths: Any) -> TensorList:
    parts = lax.split(array(tensor), static(lengths, "`lengths`"))
    return replace(xs, items=tuple(parts), length=len(parts))


def _length(xs: TensorList) -> Any:
    return xs.length if checks.is_traced(xs.length) else sizes(xs.length)


def _popped(xs: TensorList, hint: Shape) -> _Popped:
    item = _get(xs, xs.length - 1, hint)
    items = xs.items[: xs.length - 1] if isinstance(xs.items, tuple) else xs.items
    return _Popped(replace(xs, items=items, length=xs.length - 1), item)


def _new(node: Node, shape: Any, length: Any = 0, items: Any = ()) -> TensorList:
    dtype = node.attrs["element_dtype"]
    if dtype == "string":
        raise TypeError("it makes a list of strings, and JAX has no strings")
    return TensorList(items, length, _dtype(dtype), _shape(shape))


def _count(value: Any) -> Any:
    count = static(value, "the list's length")
    if isinstance(count, int) and count > limits.MOST_STEPS:
        raise limits.PastLimit(f"a list of {count:,} is past the limit of {limits.MOST_STEPS:,}")
    return count


def _new_array(node: Node, size: Any) -> _Created:
    dtype, shape = _dtype(node.attrs["dtype"]), node.attrs.get("element_shape")
    grows = node.attrs.get("dynamic_size", False)
    return _Created(None, TensorList((), _count(size), dtype, shape, grows))


def _rest(node: Node) -> Shape:
    shape = node.attrs.get("element_shape_except0")
    return None if shape is None else (-1, *shape)


_OPS: dict[str, Any] = {
    "EmptyTensorList": lambda n, shape, _most: _new(n, shape),
    "TensorListReserve": lambda n, shape, count: _new(n, shape, _count(count)),
    "TensorListFromTensor": lambda n, x, shape: _new(n, shape, x.shape[0], array(x)),
    "TensorListScatter": lambda n, x, ids, shape: _scattered(_new(n, shape), ids, x, True),
    "TensorListScatterV2": lambda n, x, ids, shape, count: _scattered(
        _new(n, shape, max(_count(count), 0)), ids, x, True
    ),
    "TensorListScatterIntoExistingList": lambda n, xs, x, ids: _scattered(xs, ids, x, True),
    "TensorListSplit": lambda n, x, shape, lengths: _split(_new(n, shape), x, lengths),
    "TensorListGetItem": lambda n, xs, i, shape: _get(xs, scalar(i), _shape(shape)),
    "TensorListSetItem": lambda n, xs, i, x: _set(
        xs, scalar(i), x, n.attrs.get("resize_if_index_out_of_bounds", False)
    ),
    "TensorListPushBack": lambda n, xs, x: _pushed(xs, x),
    "TensorListPopBack": lambda n, xs, shape: _popped(xs, _shape(shape)),
    "TensorListResize": lambda n, xs, count: _resized(xs, _count(count)),
    "TensorListStack": lambda n, xs, shape: _stacked(xs, _shape(shape)),
    "TensorListGather": lambda n, xs, ids, shape: _gathered(xs, ids, _shape(shape)),
    "TensorListConcat": lambda n, xs: _joined(xs, n.attrs.get("element_shape")),
    "TensorListConcatV2": lambda n, xs, shape, _lengths: _joined(xs, _shape(shape)),
    "TensorListLength": lambda n, xs: _length(xs),
    "TensorListElementShape": lambda n, xs: sizes(
        next(s for s in (element_shape(xs), xs.element_shape, -1) if s is not None)
    ),
    "TensorArrayV3": _new_array,
    "TensorArrayReadV3": lambda n, _, i, xs: _get(xs, scalar(i)),
    "TensorArrayWriteV3": lambda n, _, i, x, xs: _set(xs, scalar(i), x, xs.grows),
    "TensorArrayGatherV3": lambda n, _, ids, xs: _gathered(xs, ids, n.attrs.get("element_shape")),
    "TensorArrayScatterV3": lambda n, _, ids, x, xs: _scattered(xs, ids, x, xs.grows),
    "TensorArrayConcatV3": lambda n, _, xs: _joined(xs, _rest(n)),
    "TensorArraySplitV3": lambda n, _, x, lengths, xs: _split(xs, x, lengths),
    "TensorArraySizeV3": lambda n, _, xs: _length(xs),
}


@plumbing(*_OPS)
def _list_op(run: Run, node: Node, inputs: list[Any]) -> Any:
    is_saved_in_scan = node.op == "TensorListPushBack" and checks.is_traced(inputs[0].length)
    if is_saved_in_scan and any(map(is_static, slices.entries(run, inputs[1]))):
        raise TypeError("it saves an index that is partly static, which only unrolling keeps so")
    return _OPS[node.op](node, *map(run.read, inputs))
