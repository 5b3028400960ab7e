"""Carries values through `lax.switch` and `lax.scan`, which take only arrays.

A value's *form* says which arrays it is made of. The forms that a value has in two branches, or
before and after a step, are joined to one that holds both. What is the same in both needs no array,
so a handle or a shape stays static.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxpr_as_fun

from jgrads._src.arguments import checks
from jgrads._src.arguments.errors import NotStatic
from jgrads._src.staging import lists
from jgrads._src.staging.scope import Scope
from jgrads._src.staging.values import (
    Optional,
    Repeated,
    TensorList,
    array,
    is_static,
    scalar,
)


@dataclass(frozen=True)
class Slot:
    """The place of an array in a form. Under `shard_map` it varies over the axes `varying`."""

    shape: tuple[int, ...]
    dtype: np.dtype
    varying: frozenset[Any] = frozenset()
    is_weak: bool = False
    """Whether it takes on its neighbour's dtype, as a Python number passed to `jit` does."""


class Mismatch(NotStatic):
    """A value has one shape or dtype in one branch or step, and another in the next."""

    def __init__(self, first: str, second: str) -> None:
        super().__init__(first, second)
        self.first, self.second = first, second

    def __str__(self) -> str:
        return (
            f"a value is either {self.first} or {self.second}. "
            "A shape that depends on data works only outside `jit`"
        )


def _slot(value: Any) -> Slot:
    if isinstance(value, Slot):
        return value
    if isinstance(value, jax.Array):
        aval = jax.typeof(value)
        return Slot(value.shape, value.dtype, aval.manual_axis_type.varying, aval.weak_type)
    if not is_static(value):
        raise NotStatic(f"which {type(value).__name__} it gives depends on data")
    dtype = array(value).dtype if value.dtype == object else value.dtype
    return Slot(value.shape, jax.dtypes.canonicalize_dtype(dtype))


def _is_same(a: Any, b: Any) -> bool:
    if is_static(a) and is_static(b):
        is_equal = a is b or (a.dtype == b.dtype and np.array_equal(a, b))
        return is_equal and (a.dtype == object or a is b or a.tobytes() == b.tobytes())  # 0 and −0
    return a is b or (not isinstance(a, jax.Array | np.ndarray) and type(a) is type(b) and a == b)


def _table(xs: TensorList) -> Slot | None:
    """The slot of a list's rows, if the shape of its elements is known."""
    if isinstance(xs.items, Repeated):
        item = _slot(xs.items.value)
        return replace(item, shape=(xs.length if isinstance(xs.length, int) else 1, *item.shape))
    if not isinstance(xs.items, tuple):
        return replace(_slot(xs.items), is_weak=False)
    if all(x is None for x in xs.items):
        return None
    if len({_slot(x).shape for x in xs.items if x is not None}) > 1:
        raise NotStatic("a list's elements differ in shape, so no traced choice can carry it")
    item = _slot(next(x for x in xs.items if x is not None))
    return replace(item, shape=(xs.length, *item.shape), is_weak=False)


def _joined_lists(a: TensorList, b: TensorList) -> TensorList:
    length = a.length
    if not _is_same(a.length, b.length):
        length = Slot((), np.dtype(np.int32))
    used = [xs.items for xs in (a, b) if not _is_same(xs.length, 0)]
    if used and all(isinstance(x, Repeated) and _is_same(x.value, used[0].value) for x in used):
        return replace(a, items=used[0], length=length)
    if not (tables := list(filter(None, (_table(a), _table(b))))):
        return replace(a, length=length)
    counts = [t.shape[0] for t in tables] + [x.length for x in (a, b) if isinstance(x.length, int)]
    count = counts[0] if any(map(checks.is_symbolic, counts)) else max(counts)
    first, last = (replace(t, shape=(count, *t.shape[1:])) for t in (tables[0], tables[-1]))
    return replace(a, items=joined(first, last), length=length)


def joined(a: Any, b: Any) -> Any:
    """The form that holds both `a` and `b`, each of which is a value or a form."""
    if _is_same(a, b):
        return a
    if isinstance(a, TensorList) and isinstance(b, TensorList):
        return _joined_lists(a, b)
    if isinstance(a, Optional) and isinstance(b, Optional):
        pairs = zip(a.parts or b.parts or (), b.parts or a.parts or (), strict=True)
        return Optional(tuple(joined(x, y) for x, y in pairs))
    a, b = _slot(a), _slot(b)
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        raise Mismatch(*(f"{x.dtype}{list(x.shape)}" for x in (a, b)))
    return replace(a, varying=a.varying | b.varying, is_weak=a.is_weak and b.is_weak)


def opened(value: Any, is_kept: Callable[[Any], bool] = lambda _: False) -> Any:
    """The form of `value` with a slot for each of its arrays, but for those that `is_kept`."""
    if is_kept(value):
        return value
    if isinstance(value, Optional):
        return Optional(value.parts and tuple(opened(x, is_kept) for x in value.parts))
    if isinstance(value, TensorList):
        length = value.length
        length = replace(_slot(length), is_weak=False) if checks.is_traced(length) else length
        items = value.items if isinstance(value.items, Repeated) else _table(value) or ()
        return replace(value, items=items, length=length)
    return _slot(value) if is_static(value) or isinstance(value, jax.Array) else value


def slots(form: Any) -> list[Slot]:
    if isinstance(form, TensorList):
        return slots(form.items) + slots(form.length)
    if isinstance(form, Optional):
        return [slot for part in form.parts or () for slot in slots(part)]
    return [form] if isinstance(form, Slot) else []


def arrays(form: Any, value: Any) -> list[jax.Array]:
    """What `value` has for each slot of `form`. None gives zeros."""
    if not slots(form):
        return []
    if isinstance(form, Optional):
        parts = zip(form.parts or (), value.parts or [None] * len(form.parts or ()), strict=True)
        return [x for part, given in parts for x in arrays(part, given)]
    if isinstance(form, TensorList) and value is not None:
        table = form.items
        rows = lists.rows(value, table.shape[0], table.shape[1:]) if slots(table) else None
        return arrays(table, rows) + arrays(form.length, jnp.asarray(value.length, np.int32))
    if value is None:
        return [x for s in slots(form) for x in arrays(s, jnp.zeros(s.shape, s.dtype))]
    x = array(value)
    if x.dtype != form.dtype or (jax.typeof(x).weak_type and not form.is_weak):
        x = jax.lax.convert_element_type(x, form.dtype)
    more = tuple(sorted(form.varying - jax.typeof(x).manual_axis_type.varying))
    return [jax.lax.pcast(x, more, to="varying") if more else x]


def filled(form: Any, given: Iterator[Any]) -> Any:
    """The value of this form whose arrays are the next of `given`."""
    if isinstance(form, TensorList) and slots(form):
        items, length = filled(form.items, given), filled(form.length, given)
        return replace(form, items=items, length=scalar(length) if slots(form.length) else length)
    if isinstance(form, Optional) and slots(form):
        return Optional(tuple(filled(part, given) for part in form.parts or ()))
    return next(given) if isinstance(form, Slot) else form


def chosen(condition: Any, a: Any, b: Any) -> Any:
    """`a` if the traced `condition` holds, and otherwise `b`."""
    form = joined(a, b)
    pairs = zip(arrays(form, a), arrays(form, b), strict=True)
    return filled(form, (jnp.where(condition, x, y) for x, y in pairs))


State = dict[Any, Any]
"""Values by position, and variables by key."""


def flat(forms: State, values: State) -> list[jax.Array]:
    return [x for key, form in forms.items() for x in arrays(form, values[key])]


def unflat(forms: State, given: list[Any]) -> State:
    rest = iter(given)
    return {key: filled(form, rest) for key, form in forms.items()}


def identity(form: Any) -> Hashable:
    """A key that is equal for two forms, or states of forms, only if they are."""
    if is_static(form):
        return form.dtype, form.shape, *form.ravel().tolist()
    if isinstance(form, TensorList | Optional | Repeated):
        return type(form).__name__, identity(vars(form))
    if isinstance(form, dict):
        return identity(tuple(form.items()))
    return tuple(map(identity, form)) if isinstance(form, tuple) else form


def keep(scope: Scope, state: State) -> list[Any]:
    """Stores the variables of `state`, and returns its other values."""
    scope.store |= {key: value for key, value in state.items() if isinstance(key, str)}
    return [value for key, value in state.items() if not isinstance(key, str)]


class Traced(NamedTuple):
    """A function of a state, recorded once. Its results hold the variables that it changed."""

    program: Any
    forms: State

    def __call__(self, given: list[Any]) -> State:
        return unflat(self.forms, jaxpr_as_fun(self.program)(*given))


def traced(
    scope: Scope, function: Callable[..., list[Any]], forms: State, given: list[Any]
) -> Traced:
    """Records `function` of the values of a state, and leaves the store as it was."""
    outside, results = scope.store, {}

    def record(*given: Any) -> list[Any]:
        scope.store = dict(outside)
        state = unflat(forms, list(given))
        values: State = dict(enumerate(function(*keep(scope, state))))
        values |= {k: v for k, v in scope.store.items() if v is not outside.get(k)}
        kept = [form for form in forms.values() if not slots(form)]

        def is_kept(value: Any) -> bool:
            return is_static(value) or any(value is form for form in kept)

        results.update({key: opened(value, is_kept) for key, value in values.items()})
        return flat(results, values)

    try:
        return Traced(jax.make_jaxpr(record)(*given), results)
    finally:
        scope.store = outside
