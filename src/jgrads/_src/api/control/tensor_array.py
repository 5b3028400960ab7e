"""`TensorArray`, which is a list of `staging/` with TensorFlow's methods."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import jax
from jax.typing import DTypeLike

from jgrads._src.api.tensors.creation import convert_to_tensor
from jgrads._src.api.tensors.dtypes import DType, named_dtype
from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.constants import constant
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.tensor_shape import TensorShape
from jgrads._src.staging import lists
from jgrads._src.staging.values import Shape, TensorList, array, scalar

Array = jax.Array


class _Change:
    """Notices that a changed array was thrown away unread, and tells the array that it came from.

    Eager TensorFlow changes an array in place, so code written for it may not keep the result.
    """

    def __init__(self, losses: list[str], method: str, earlier: "_Change | None") -> None:
        self.losses: list[str] | None = losses
        self.method, self.earlier = method, earlier

    def __del__(self) -> None:
        if self.losses is not None:
            self.losses.append(self.method)


def _stated(shape: TensorShape) -> Shape:
    return tuple(-1 if n is None else n for n in shape) if shape else None


@jax.tree_util.register_pytree_node_class
class TensorArray:
    """A list of `size` tensors of one `dtype`, which `while_loop` and `cond` can carry under `jit`.

    It never changes: `write`, `unstack`, `scatter` and `split` return a new array, as inside
    `tf.function`. To drop that result and go on with the old array is an error. Gradients pass
    through every method, and an element that was never written is zeros.

    `size` is static. With `dynamic_size`, a write past the end makes the array longer. Under `jit`
    that needs a static index, or a loop whose count constants decide. Elements must fit
    `element_shape`, and with `infer_shape` they must all have one shape. An element can be read
    any number of times, so `clear_after_read` has no effect, nor do the names and the colocation.

    It is a pytree. To be carried by `scan` or JAX's own loops, it needs a full `element_shape`.

    >>> import jax, jgrads as tf
    >>> def powers(x):
    ...     step = lambda i, ys: (i + 1, ys.write(i, x**i))
    ...     _, ys = tf.while_loop(lambda i, ys: i < 4, step, [0, tf.TensorArray(x.dtype, 4)])
    ...     return ys.stack()
    >>> jax.jit(powers)(2.0).tolist()
    [1.0, 2.0, 4.0, 8.0]
    """

    def __init__(
        self,
        dtype: DTypeLike,
        size: Ints | None = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: None = None,
        flow: None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        with errors.errors_from("TensorArray"), errors.renaming(dims="element_shape"):
            for argument, value in {"handle": handle, "flow": flow}.items():
                if value is not None:
                    raise errors.value_error(argument, "be None: pass the array itself", value)
            if size is None:
                raise errors.value_error("size", "be given. It may be 0 with `dynamic_size`", None)
            length = checks.integer("size", checks.value_if_known(size), least=0)
            stated, kind = _stated(TensorShape(element_shape)), named_dtype("dtype", dtype)
            empty = TensorList((), lists.checked_length(length), kind, stated, bool(dynamic_size))
        self._hold(empty, bool(infer_shape))

    def _hold(self, xs: TensorList, infers_shape: bool, rows: Shape = None) -> "TensorArray":
        """`rows` is the shape that JAX's transforms must leave the table of elements in."""
        self._list, self._infers_shape, self._rows = xs, infers_shape, rows
        self._losses: list[str] = []
        self._change: _Change | None = None
        return self

    def _check_intact(self) -> None:
        if self._losses:
            method = self._losses[0]
            raise ValueError(
                f"TensorArray: `{method}` returns a new array, and one was dropped unread. "
                f"Keep it, as in `array = array.{method}(...)`"
            )

    def _mark_read(self) -> None:
        self._check_intact()
        change, self._change = self._change, None
        while change is not None:
            change.losses, change.earlier, change = None, None, change.earlier

    @contextmanager
    def _speaking(self, method: str, *, reads: bool) -> Iterator[TensorList]:
        self._mark_read() if reads else self._check_intact()
        with errors.errors_from(f"TensorArray.{method}"):
            if self._rows is not None and (shape := self._list.items.shape) != self._rows:
                need = f"keep its shape {self._rows} in a map. Return its `stack()` instead"
                raise errors.value_error("self", need, shape)
            yield self._list

    def _changed(self, method: str, xs: TensorList) -> "TensorArray":
        result = _holding(xs, self._infers_shape)
        result._change = _Change(self._losses, method, self._change)
        return result

    def _value(self, value: Tensor, least_rank: int = 0) -> Array:
        x = convert_to_tensor(value, self._list.dtype)
        checks.min_rank("value", x, least_rank)
        return x

    def _admitting(self, *shapes: tuple[int, ...]) -> TensorList:
        """The list, with what elements of these shapes say of the others."""
        stated = self.element_shape
        for shape in shapes:
            if not stated.is_compatible_with(shape):
                raise errors.value_error("value", f"give elements of shape {stated}", shape)
            stated = TensorShape(shape) if self._infers_shape else stated
        return replace(self._list, element_shape=_stated(stated))

    @property
    def dtype(self) -> DType:
        """The elements' dtype."""
        return DType(self._list.dtype)

    @property
    def dynamic_size(self) -> bool:
        """Whether a write past the end makes the array longer."""
        return self._list.grows

    @property
    def element_shape(self) -> TensorShape:
        """What is known of the shape that every element has."""
        xs = self._list
        has_table = self._infers_shape and not isinstance(xs.items, tuple)
        shape = lists.known_shape(xs) if has_table else xs.element_shape
        return TensorShape(None if shape is None else [None if n == -1 else n for n in shape])

    def size(self, name: str | None = None) -> Any:
        """The number of elements, as an int32. It is static unless a traced value decided it."""
        with self._speaking("size", reads=True) as xs:
            length = lists.length_of(xs)
            return length if checks.is_traced(length) else constant(length)

    def read(self, index: Tensor, name: str | None = None) -> Array:
        """The element at `index`, which may be traced. It must not be negative."""
        with self._speaking("read", reads=True) as xs:
            return array(lists.read(xs, scalar(_indices("index", index, 0))))

    def gather(self, indices: Tensor, name: str | None = None) -> Array:
        """The elements at `indices`, stacked."""
        with self._speaking("gather", reads=True) as xs:
            return lists.gathered(xs, _indices("indices", indices, 1), None)

    def stack(self, name: str | None = None) -> Array:
        """All the elements, along a new first axis."""
        with self._speaking("stack", reads=True) as xs:
            return lists.stacked(xs, None)

    def concat(self, name: str | None = None) -> Array:
        """All the elements, joined along their first axis."""
        with self._speaking("concat", reads=True) as xs:
            if (shape := lists.known_shape(xs)) == ():
                raise errors.value_error("self", "hold elements of rank 1 or more", "scalars")
            return lists.concatenated(xs, shape).tensor

    def write(self, index: Tensor, value: Tensor, name: str | None = None) -> "TensorArray":
        """A new array that has `value` at `index`, which may be traced."""
        with self._speaking("write", reads=False) as xs:
            place, x = scalar(_indices("index", index, 0)), self._value(value)
            return self._changed(
                "write", lists.written(self._admitting(x.shape), place, x, xs.grows)
            )

    def scatter(self, indices: Tensor, value: Tensor, name: str | None = None) -> "TensorArray":
        """A new array that has row i of `value` at `indices[i]`. Of two at one place, the last."""
        with self._speaking("scatter", reads=False) as xs:
            places, x = _indices("indices", indices, 1), self._value(value, 1)
            checks.shape("indices", places, x.shape[:1], "one for each row of `value`")
            xs = self._admitting(x.shape[1:])
            return self._changed("scatter", lists.scattered(xs, places, x, xs.grows))

    def unstack(self, value: Tensor, name: str | None = None) -> "TensorArray":
        """A new array whose elements are the rows of `value`, however many this one has."""
        with self._speaking("unstack", reads=False):
            x = self._value(value, 1)
            xs = replace(self._admitting(x.shape[1:]), items=x, length=x.shape[0])
            return self._changed("unstack", xs)

    def split(self, value: Tensor, lengths: Ints, name: str | None = None) -> "TensorArray":
        """A new array whose elements are runs of rows of `value`, of the static `lengths`."""
        with self._speaking("split", reads=False) as xs:
            x, counts = self._value(value, 1), checks.integers("lengths", lengths, least=0)
            if sum(counts) != x.shape[0]:
                need = f"add up to the {x.shape[0]} rows of `value`"
                raise errors.value_error("lengths", need, list(counts))
            shapes = {(n, *x.shape[1:]) for n in counts}
            if len(shapes) > 1:  # there is no one shape to infer
                xs = self._admitting((None, *x.shape[1:]))  # type: ignore[arg-type]
            else:
                xs = self._admitting(*shapes)
            return self._changed("split", lists.split(xs, x, counts))

    def identity(self) -> "TensorArray":
        """This array."""
        return self

    def close(self, name: str | None = None) -> None:
        """Does nothing. The elements are freed with the array."""
        self._mark_read()

    def __repr__(self) -> str:
        xs = self._list
        return f"TensorArray({xs.dtype.name}, size={xs.length}, element_shape={xs.element_shape})"

    def tree_flatten(self) -> tuple[Any, Any]:
        """For JAX: the elements, as one table if they have one shape, and a traced length."""
        self._mark_read()
        xs, rows = self._list, self._rows
        is_counted = isinstance(xs.length, int) or checks.is_symbolic(xs.length)
        if rows is None and (
            not isinstance(xs.items, tuple) or lists.element_shape(xs) is not None
        ):
            is_even = not isinstance(xs.items, tuple) or self.element_shape.is_fully_defined()
            if is_even:
                table = lists.rows(xs, xs.length) if is_counted else xs.items
                xs = replace(xs, items=table, element_shape=_stated(self.element_shape))
                rows = table.shape
        fixed = xs.dtype, xs.element_shape, xs.grows, xs.has_room
        length = (None, xs.length) if is_counted else (xs.length, None)
        return (xs.items, length[0]), (length[1], fixed, self._infers_shape, rows)

    @classmethod
    def tree_unflatten(cls, static: Any, children: Any) -> "TensorArray":
        """For JAX: the inverse of `tree_flatten`."""
        (length, fixed, infers_shape, rows), (items, traced) = static, children
        xs = TensorList(items, traced if length is None else length, *fixed)
        return _holding(xs, infers_shape, rows)


def _holding(xs: TensorList, infers_shape: bool, rows: Shape = None) -> TensorArray:
    return object.__new__(TensorArray)._hold(xs, infers_shape, rows)


def _indices(argument: str, value: Tensor, rank: int) -> Any:
    places: Any = ids.read(argument, checks.value_if_known(value))
    checks.rank(argument, places, rank)
    return places


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Carried:
    """A `TensorArray` as a pytree whose one leaf is its list, which `staging/` can carry."""

    xs: TensorList
    infers_shape: bool = field(metadata={"static": True})


def is_tensor_array(value: Any) -> bool:
    return isinstance(value, TensorArray)


def with_lists(tree: Any) -> Any:
    """`tree` as a pytree in which the leaf of each `TensorArray` is a `TensorList`."""

    def carried(x: TensorArray) -> _Carried:
        with x._speaking("identity", reads=True) as xs:
            return _Carried(xs, x._infers_shape)

    return jax.tree.map(
        lambda x: carried(x) if is_tensor_array(x) else x, tree, is_leaf=is_tensor_array
    )


def with_arrays(tree: Any) -> Any:
    """The inverse of `with_lists`."""

    def is_carried(x: Any) -> bool:
        return isinstance(x, _Carried)

    return jax.tree.map(
        lambda x: _holding(x.xs, x.infers_shape) if is_carried(x) else x, tree, is_leaf=is_carried
    )
