"""Queues, stacks and session handles: immutable pytrees, through which no gradient passes.

An op that cannot proceed raises.
Unchecked, it leaves the state as it was, and what it reads is NaN, or 0 in a dtype without NaN.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, dtypes, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor, operands
from jgrads._src.arguments.registry import op
from jgrads._src.kernels import rows
from jgrads._src.kernels.backend import careful_if

Array = jax.Array


@dataclass(frozen=True, eq=False)
class _Ring:
    """A buffer for each component, whose `size` elements start at row `head` and wrap around."""

    buffers: tuple[Array, ...]
    head: Array
    size: Array
    closed: Array

    @property
    def capacity(self) -> int:
        return len(self.buffers[0])


@jax.tree_util.register_dataclass
class QueueState(_Ring):
    """What `Queue` returns."""


@jax.tree_util.register_dataclass
class StackState(_Ring):
    """What `Stack` returns."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SessionHandle:
    """What `GetSessionHandle` returns."""

    value: Array
    deleted: Array


class Dequeued(NamedTuple):
    handle: QueueState
    components: list[Array]


class DequeuedUpTo(NamedTuple):
    handle: QueueState
    components: list[Array]
    size: Array


class Popped(NamedTuple):
    handle: StackState
    elem: Array


Ring = TypeVar("Ring", bound=_Ring)
_MAKERS = {QueueState: "Queue", StackState: "Stack", SessionHandle: "GetSessionHandle"}


def _expect(handle: Any, kind: type) -> None:
    if not isinstance(handle, kind):
        raise errors.type_error("handle", f"come from `{_MAKERS[kind]}`", type(handle).__name__)


def _listed(argument: str, value: Any, length: int | None = None) -> Sequence[Any]:
    need = "be a list with an entry for each component"
    if not isinstance(value, list | tuple):
        raise errors.type_error(argument, need, type(value).__name__)
    if not value or length not in (None, len(value)):
        raise errors.value_error(argument, f"{need} ({length or 'one or more'})", len(value))
    return value


def _expect_dtype(argument: str, given: DTypeLike | None, held: Array) -> None:
    if given is not None and (dtype := dtypes.attribute(argument, given, ANY)) != held.dtype:
        raise errors.type_error(argument, f"match what `handle` holds, {held.dtype}", dtype)


def _expect_open(handle: _Ring) -> None:
    checks.no_loss("handle", handle.closed, lambda closed: ~closed, "have `closed` False")


def _expect_elements(handle: _Ring, n: int) -> None:
    need = f"not be empty: to give {n}, it needs a size of at least {n}"
    checks.no_loss("handle", handle.size, lambda size: size >= n, need)


def _empty(
    kind: type[Ring], types: Sequence[np.dtype], shapes: Sequence[Sequence[int]], capacity: Ints
) -> Ring:
    length = checks.integer("capacity", capacity, least=1)
    buffers = tuple(jnp.zeros((length, *s), t) for s, t in zip(shapes, types, strict=True))
    return kind(buffers, jnp.int32(0), jnp.int32(0), jnp.bool_(False))


def _closed(handle: Ring) -> Ring:
    return replace(handle, closed=jnp.ones_like(handle.closed))


def _add(handle: Ring, values: dict[str, Tensor], *, many: bool) -> Ring:
    """Checks the components of one element, or of `many`, and appends them."""
    xs: list[Array] = []
    for (argument, value), buffer in zip(values.items(), handle.buffers, strict=True):
        _, x = operands(ANY, **{"handle": buffer, argument: value})
        if many:
            checks.min_rank(argument, x, 1)
        batch = (xs[0] if xs else x).shape[:1] if many else ()
        checks.shape(argument, x, batch + buffer.shape[1:], "to match the elements of `handle`")
        xs.append(x if many else x[None])
    n, capacity = len(xs[0]), handle.capacity
    if n > capacity:
        raise errors.value_error("components", f"fit the capacity, {capacity}", f"{n} elements")
    _expect_open(handle)
    need = f"not be full: to take {n} more, it needs a size of at most {capacity - n}"
    checks.no_loss("handle", handle.size, lambda size: size <= capacity - n, need)
    return _write(handle, xs)


def _slots(ring: _Ring, start: Any, wanted: Array) -> Array:
    """The buffers' rows for the elements from `start` on, with −1 where one is not `wanted`."""
    slots = (ring.head + start + lax.iota(np.int32, len(wanted))) % ring.capacity
    return jnp.where(wanted, slots, -1)


@jax.jit
def _write(ring: Ring, xs: list[Array]) -> Ring:
    ring, xs = lax.stop_gradient((ring, xs))
    n = len(xs[0])
    fits = ~ring.closed & (ring.size <= ring.capacity - n)
    slots = _slots(ring, ring.size, jnp.full(n, fits))
    buffers = tuple(rows.put("set", b, slots, x) for b, x in zip(ring.buffers, xs, strict=True))
    return replace(ring, buffers=buffers, size=jnp.where(fits, ring.size + n, ring.size))


def _remove(ring: Ring, slots: Array, count: Array, *, padded: bool) -> tuple[Ring, list[Array]]:
    """`ring` with `count` elements fewer, and the rows in `slots`. −1 gives 0 if they are `padded`.

    The new size comes out of one step with the rows, and every later write depends on the size. So
    the rows are read first. Otherwise XLA puts the read off, and copies the buffers to keep them.
    """

    def read(slots: Array) -> list[Array]:
        return [rows.take(b, slots, 0 if padded else rows.missing(b.dtype)) for b in ring.buffers]

    size, xs = careful_if(
        count > 0,
        lambda: lax.optimization_barrier((ring.size - count, read(slots))),
        lambda: (ring.size, read(jnp.full_like(slots, -1))),
    )
    return replace(ring, size=size), xs


@jax.jit(static_argnums=(1, 2))
def _read_front(queue: QueueState, n: int, up_to: bool) -> DequeuedUpTo:
    queue = lax.stop_gradient(queue)
    taken = jnp.where(queue.size >= n, n, queue.size if up_to else jnp.int32(0))
    slots = _slots(queue, 0, lax.iota(np.int32, n) < taken)
    queue, xs = _remove(queue, slots, taken, padded=up_to)
    return DequeuedUpTo(replace(queue, head=(queue.head + taken) % queue.capacity), xs, taken)


@jax.jit
def _read_back(stack: StackState) -> Popped:
    stack = lax.stop_gradient(stack)
    able = ~stack.closed & (stack.size > 0)
    slots = _slots(stack, stack.size - 1, able[None])
    stack, (x,) = _remove(stack, slots, able.astype(np.int32), padded=False)
    return Popped(stack, x[0])


def _dequeue(
    handle: QueueState, n: Ints, component_types: Sequence[DTypeLike] | None, *, up_to: bool
) -> DequeuedUpTo:
    _expect(handle, QueueState)
    if component_types is not None:
        given = _listed("component_types", component_types, len(handle.buffers))
        for dtype, buffer in zip(given, handle.buffers, strict=True):
            _expect_dtype("component_types", dtype, buffer)
    n = checks.integer("n", n, least=0)
    if n > handle.capacity and not up_to:
        raise errors.value_error("n", f"be at most the capacity, {handle.capacity}", n)
    _expect_elements(handle, min(n, 1) if up_to else n)
    return _read_front(handle, n, up_to)


def _enqueue(handle: QueueState, components: Sequence[Tensor], *, many: bool) -> QueueState:
    _expect(handle, QueueState)
    values = _listed("components", components, len(handle.buffers))
    return _add(handle, {f"components[{i}]": v for i, v in enumerate(values)}, many=many)


@op
def Queue(
    component_types: Sequence[DTypeLike],
    shapes: Sequence[Ints],
    capacity: Ints,
    name: str | None = None,
) -> QueueState:
    """An empty first-in, first-out queue with room for `capacity` elements.

    An element is a list of arrays, its components, of the given dtypes and shapes. The queue is an
    immutable pytree: each op returns the new one, and it can be the carry of a loop.

    Gradient: None.
    """
    given = _listed("component_types", component_types)
    types = [dtypes.attribute("component_types", dtype, ANY) for dtype in given]
    sizes = [checks.integers("shapes", s, least=0) for s in _listed("shapes", shapes, len(types))]
    return _empty(QueueState, types, sizes, capacity)


@op
def QueueEnqueue(
    handle: QueueState, components: Sequence[Tensor], name: str | None = None
) -> QueueState:
    """The queue with one more element at its back. It must be open, and not full.

    Gradient: None.
    """
    return _enqueue(handle, components, many=False)


@op
def QueueEnqueueMany(
    handle: QueueState, components: Sequence[Tensor], name: str | None = None
) -> QueueState:
    """The queue with one more element for each row of `components`. All go in, or none does.

    Gradient: None.
    """
    return _enqueue(handle, components, many=True)


@op
def QueueDequeue(
    handle: QueueState, component_types: Sequence[DTypeLike] | None = None, name: str | None = None
) -> Dequeued:
    """The queue without its oldest element, and that element's `components`.

    Gradient: None.
    """
    handle, components, _ = _dequeue(handle, 1, component_types, up_to=False)
    return Dequeued(handle, [x[0] for x in components])


@op
def QueueDequeueMany(
    handle: QueueState,
    n: Ints,
    component_types: Sequence[DTypeLike] | None = None,
    name: str | None = None,
) -> Dequeued:
    """The queue without its `n` oldest elements, and their `components`, stacked. `n` is static.

    Gradient: None.
    """
    return Dequeued(*_dequeue(handle, n, component_types, up_to=False)[:2])


@op
def QueueDequeueUpTo(
    handle: QueueState,
    n: Ints,
    component_types: Sequence[DTypeLike] | None = None,
    name: str | None = None,
) -> DequeuedUpTo:
    """`QueueDequeueMany`, but a queue that holds fewer than `n`, and at least one, gives them all.

    `components` are padded with zeros to `n` rows, of which the first `size` are elements.

    Gradient: None.
    """
    return _dequeue(handle, n, component_types, up_to=True)


@op
def QueueClose(handle: QueueState, name: str | None = None) -> QueueState:
    """The queue, closed: it takes no more elements, but gives those that it holds.

    Gradient: None.
    """
    _expect(handle, QueueState)
    return _closed(handle)


@op
def QueueSize(handle: QueueState, name: str | None = None) -> Array:
    """How many elements the queue holds, as an int32.

    Gradient: None.
    """
    _expect(handle, QueueState)
    return jnp.asarray(handle.size)


@op
def Stack(elem_type: DTypeLike, shape: Ints, capacity: Ints, name: str | None = None) -> StackState:
    """An empty last-in, first-out stack with room for `capacity` arrays of one dtype and shape.

    The stack is an immutable pytree: each op returns the new one, and it can be a loop's carry.

    Gradient: None.
    """
    dtype = dtypes.attribute("elem_type", elem_type, ANY)
    return _empty(StackState, [dtype], [checks.integers("shape", shape, least=0)], capacity)


@op
def StackPush(handle: StackState, elem: Tensor, name: str | None = None) -> StackState:
    """The stack with `elem` on top. It must be open, and not full.

    Gradient: None.
    """
    _expect(handle, StackState)
    return _add(handle, {"elem": elem}, many=False)


@op
def StackPop(
    handle: StackState, elem_type: DTypeLike | None = None, name: str | None = None
) -> Popped:
    """The stack without its top, and that `elem`. It must be open, and not empty.

    Gradient: None.
    """
    _expect(handle, StackState)
    _expect_dtype("elem_type", elem_type, handle.buffers[0])
    _expect_open(handle)
    _expect_elements(handle, 1)
    return _read_back(handle)


@op
def StackClose(handle: StackState, name: str | None = None) -> StackState:
    """The stack, closed: it can be neither pushed nor popped.

    Gradient: None.
    """
    _expect(handle, StackState)
    return _closed(handle)


def _expect_live(handle: SessionHandle) -> None:
    _expect(handle, SessionHandle)
    checks.no_loss("handle", handle.deleted, lambda deleted: ~deleted, "have `deleted` False")


@op
def GetSessionHandle(value: Tensor, name: str | None = None) -> SessionHandle:
    """A handle from which `GetSessionTensor` reads `value`. It is a pytree that holds the value.

    Gradient: None.
    """
    return SessionHandle(lax.stop_gradient(*operands(ANY, value=value)), jnp.bool_(False))


@op
def GetSessionHandleV2(value: Tensor, name: str | None = None) -> SessionHandle:
    """`GetSessionHandle`.

    Gradient: None.
    """
    return GetSessionHandle(value)


@op
def GetSessionTensor(
    handle: SessionHandle, dtype: DTypeLike | None = None, name: str | None = None
) -> Array:
    """The value that `handle` was made from. The handle must not be deleted.

    Gradient: None.
    """
    _expect_live(handle)
    _expect_dtype("dtype", dtype, handle.value)
    value = lax.stop_gradient(handle.value)
    return jnp.where(handle.deleted, np.array(rows.missing(value.dtype), value.dtype), value)


@op
def DeleteSessionTensor(handle: SessionHandle, name: str | None = None) -> SessionHandle:
    """The handle, deleted: it can be neither read nor deleted again.

    Gradient: None.
    """
    _expect_live(handle)
    return replace(handle, deleted=jnp.ones_like(handle.deleted))
