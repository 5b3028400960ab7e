"""The operations on a `TensorList`. Each gives a new list, and leaves the old one as it was."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks, ids
from jgrads._src.arguments.errors import NotStatic
from jgrads._src.staging import limits
from jgrads._src.staging.values import (
    Optional,
    Repeated,
    Shape,
    TensorList,
    array,
    is_static,
    or_nan,
    scalar,
    sizes,
    static,
)

_MOST_GAP = 4096  # of elements that were never set. Past it, rows of one array are cheaper
_MOST_WRITES = 8  # of a scatter that is done one by one, which keeps a static element static


class _Popped(NamedTuple):
    output_handle: TensorList
    tensor: Any


class _Joined(NamedTuple):
    tensor: Any
    lengths: Any


def known_shape(xs: TensorList, hint: Shape = None) -> Shape:
    """What is known of the elements' shape. A size in which they differ is -1."""
    if isinstance(xs.items, Repeated):
        return xs.items.value.shape
    if not isinstance(xs.items, tuple):
        return xs.items.shape[1:]
    stated = _merged(hint, xs.element_shape)
    shapes = list(dict.fromkeys(x.shape for x in xs.items if x is not None))
    if len(set(map(len, shapes))) != 1:
        return stated
    shared = tuple(ns[0] if len(set(ns)) == 1 else -1 for ns in zip(*shapes, strict=True))
    return _merged(stated, shared)


def _merged(first: Shape, second: Shape) -> Shape:
    """`first`, with the sizes of `second` where it has none."""
    if first is None or second is None or len(first) != len(second):
        return second if first is None else first
    return tuple(m if n == -1 else n for n, m in zip(first, second, strict=True))


def element_shape(xs: TensorList, hint: Shape = None) -> tuple[int, ...] | None:
    """The shape of the elements, if it is known in full."""
    shape = known_shape(xs, hint)
    return None if shape is None or -1 in shape else shape


def _is_even(xs: TensorList) -> bool:
    """Whether the elements can be the rows of one array."""
    return not isinstance(xs.items, tuple) or len({x.shape for x in xs.items if x is not None}) < 2


def _zeros(xs: TensorList, hint: Shape) -> jax.Array:
    if (shape := element_shape(xs, hint)) is None:
        raise ValueError("an element was never set, and its shape is not known")
    return jnp.zeros(shape, xs.dtype)


def _elements(xs: TensorList, hint: Shape = None) -> list[Any]:
    return [read(xs, i, hint) for i in range(static(xs.length, "the list's length"))]


def rows(xs: TensorList, count: Any, hint: Shape = None) -> jax.Array:
    """The first `count` elements as one array, with zeros past the end."""
    if isinstance(xs.items, Repeated):
        return jnp.broadcast_to(array(xs.items.value), (count, *xs.items.value.shape))
    if not isinstance(xs.items, tuple):
        have = xs.items
    elif any(x is not None for x in xs.items):
        have = jnp.stack([array(read(xs, i, hint)) for i in range(len(xs.items))])
    else:
        zeros = _zeros(xs, hint)
        return jnp.broadcast_to(zeros, (count, *zeros.shape))
    more = [(0, count - have.shape[0], 0)] + [(0, 0, 0)] * (have.ndim - 1)
    return have if count == have.shape[0] else lax.pad(have, jnp.zeros((), have.dtype), more)


def _is_inside(xs: TensorList, index: Any) -> Any:
    if checks.is_traced((index, xs.length)) or checks.is_symbolic(xs.length):
        is_inside = (jnp.asarray(index) >= 0) & (jnp.asarray(index) < xs.length)
        checks.no_loss("index", jnp.asarray(index), lambda _: is_inside, "lie inside the list")
        return is_inside
    if not 0 <= index < xs.length:
        raise ValueError(f"index {index} is outside a list of {xs.length} elements")
    return True


def _as_array(xs: TensorList, hint: Shape) -> jax.Array:
    """A row for each element, and at least one, which a traced index needs."""
    if not isinstance(xs.items, tuple | Repeated):
        return xs.items if xs.items.shape[0] != 0 else rows(xs, 1)
    return rows(xs, 1 if checks.is_traced(xs.length) or xs.length == 0 else xs.length, hint)


def read(xs: TensorList, index: Any, hint: Shape = None) -> Any:
    is_inside = _is_inside(xs, index)
    if isinstance(xs.items, Repeated):
        return xs.items.value
    if is_inside is True and isinstance(xs.items, tuple):
        item = xs.items[index] if index < len(xs.items) else None
        return _zeros(xs, hint) if item is None else item
    return or_nan(is_inside, lax.dynamic_index_in_dim(_as_array(xs, hint), index, keepdims=False))


def resized(xs: TensorList, length: Any) -> TensorList:
    items = xs.items if isinstance(xs.items, tuple) else tuple(_elements(xs))
    return replace(xs, items=items[:length], length=checked_length(length))


def written(xs: TensorList, index: Any, item: Any, grows: bool) -> TensorList:
    if grows and checks.is_traced((index, xs.length)):
        if not xs.has_room:
            raise NotStatic("a list's length depends on data, so this runs only outside `jit`")
        xs = replace(xs, items=_as_array(xs, item.shape), length=jnp.maximum(xs.length, index + 1))
    elif grows and index >= xs.length:
        xs = resized(xs, index + 1)
    is_inside = _is_inside(xs, index)
    if is_inside is True and isinstance(xs.items, jax.Array) and item.shape != xs.items.shape[1:]:
        xs = replace(xs, items=tuple(_elements(xs)))
    if is_inside is True and isinstance(xs.items, tuple) and index <= len(xs.items) + _MOST_GAP:
        gap = (None,) * (index - len(xs.items))
        return replace(xs, items=(*xs.items[:index], *gap, item, *xs.items[index + 1 :]))
    item, table = or_nan(is_inside, array(item)), _as_array(xs, item.shape)
    if item.shape != table.shape[1:]:
        raise ValueError(f"an element of shape {item.shape} joins ones of {table.shape[1:]}")
    # `scanning.py` knows this spelling, and moves it out of a loop.
    return replace(xs, items=lax.dynamic_update_slice_in_dim(table, item[None], index, 0))


def pushed(xs: TensorList, item: Any) -> TensorList:
    if is_static(item) and item.dtype.kind in "iO":
        is_first = isinstance(xs.length, int) and xs.length == 0
        if is_first or (isinstance(xs.items, Repeated) and np.array_equal(xs.items.value, item)):
            return replace(xs, items=Repeated(item) if is_first else xs.items, length=xs.length + 1)
    return written(xs, xs.length, item, True)


def zeros_like(value: Any) -> Any:
    """The gradient of a list or an optional that nothing used."""
    if isinstance(value, Optional):
        return Optional(value.parts and tuple(map(zeros_like, value.parts)))
    if not isinstance(value, TensorList):
        return jnp.zeros_like(array(value))
    if isinstance(value.dtype, str):  # its elements are lists or optionals
        return replace(value, items=tuple(map(zeros_like, _elements(value))))
    if not _is_even(value):
        return replace(value, items=tuple(x if x is None else zeros_like(x) for x in value.items))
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
    if isinstance(a.items, tuple) and isinstance(b.items, tuple):  # their shapes may vary
        pairs = itertools.zip_longest(a.items, b.items)
        return replace(
            a, items=tuple(x if y is None else y if x is None else x + y for x, y in pairs)
        )
    if (shape := next((s for s in map(element_shape, (a, b)) if s is not None), None)) is None:
        return a
    table = _as_array(a, shape)
    return replace(a, items=table + rows(b, table.shape[0], shape))


def stacked(xs: TensorList, hint: Shape) -> jax.Array:
    if (count := static(xs.length, "the list's length")) == 0 and element_shape(xs, hint) is None:
        shape = hint or xs.element_shape or ()
        return jnp.zeros((0, *(max(n, 0) for n in shape)), xs.dtype)
    return rows(xs, count, hint)


def _is_all(indices: Any, count: Any) -> bool:
    """Whether `indices` counts up from 0, as where a tensor is stacked or unstacked."""
    known = not checks.is_traced(indices) and indices.shape == (count,)
    return known and np.array_equal(indices, np.arange(count))


def gathered(xs: TensorList, indices: Any, hint: Shape) -> jax.Array:
    if not checks.is_traced(xs.length) and _is_all(indices, xs.length):
        return stacked(xs, hint)
    if not checks.is_traced(indices) and len(indices) and not _is_even(xs):
        return jnp.stack([array(read(xs, i, hint)) for i in np.asarray(indices).tolist()])
    if not checks.is_traced((indices, xs.length)) and len(indices):
        _is_inside(xs, int(indices.min())), _is_inside(xs, int(indices.max()))
    return jax.vmap(lambda i: read(xs, i, hint))(array(indices))


def scattered(xs: TensorList, indices: Any, tensor: Any, grows: bool) -> TensorList:
    count = tensor.shape[0]
    if _is_all(indices, count) and (xs.length == count or (grows and xs.length < count)):
        return replace(xs, items=array(tensor), length=count)
    is_alike = element_shape(xs, tensor.shape[1:]) == tensor.shape[1:] and _is_even(xs)
    is_traced = checks.is_traced(indices)
    if (is_traced or count > _MOST_WRITES) and is_alike and not checks.is_traced(xs.length):
        return _scattered_at_once(xs, indices, array(tensor), grows)
    for i in range(count):
        xs = written(xs, scalar(indices[i]), tensor[i], grows)
    return xs


def _scattered_at_once(xs: TensorList, indices: Any, tensor: jax.Array, grows: bool) -> TensorList:
    """A list cannot grow by traced indices, so those must lie inside it."""
    count = xs.length
    if grows and not checks.is_traced(indices):
        count = max(count, checked_length(indices.max() + 1))
    elif grows and count == 0:
        raise NotStatic("a list's length depends on data, so this runs only outside `jit`")
    ids.check_range("indices", indices, count)
    # Of several writes to one place the last one stays, which a scatter does not promise.
    places = jnp.where(array(indices) < 0, count, array(indices))
    last = jnp.full(count, -1).at[places].max(jnp.arange(tensor.shape[0]), mode="drop")
    is_new = (last >= 0).reshape(count, *[1] * (tensor.ndim - 1))
    items = jnp.where(is_new, tensor[last], rows(xs, count, tensor.shape[1:]))
    return replace(xs, items=items, length=count)


def concatenated(xs: TensorList, hint: Shape, lengths: Sequence[int] = ()) -> _Joined:
    """`lengths` are the leading sizes of the elements, for those that were never set."""
    count = static(xs.length, "the list's length")
    if isinstance(xs.items, jax.Array) and xs.items.ndim > 1:
        table = xs.items[:count]
        return _Joined(lax.collapse(table, 0, 2), sizes([table.shape[1]] * count, np.int64))
    shape = known_shape(xs, hint) or (-1,)
    hints = [(n, *shape[1:]) for n in lengths] if len(lengths) == count else [hint] * count
    parts = [array(read(xs, i, own)) for i, own in enumerate(hints)]
    tensor = jnp.concatenate(parts) if parts else jnp.zeros((0, *(hint or (0,))[1:]), xs.dtype)
    return _Joined(tensor, sizes([x.shape[0] for x in parts], np.int64))


def split(xs: TensorList, tensor: Any, lengths: Any) -> TensorList:
    parts = lax.split(array(tensor), static(lengths, "`lengths`"))
    return replace(xs, items=tuple(parts), length=len(parts))


def length_of(xs: TensorList) -> Any:
    return xs.length if checks.is_traced(xs.length) else sizes(xs.length)


def popped(xs: TensorList, hint: Shape) -> _Popped:
    item = read(xs, xs.length - 1, hint)
    items = xs.items[: xs.length - 1] if isinstance(xs.items, tuple) else xs.items
    return _Popped(replace(xs, items=items, length=xs.length - 1), item)


def checked_length(value: Any) -> Any:
    count = static(value, "the list's length")
    if isinstance(count, int) and count > limits.MOST_STEPS:
        raise limits.PastLimit(f"a list of {count:,} is past the limit of {limits.MOST_STEPS:,}")
    return count
