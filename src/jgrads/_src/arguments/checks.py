"""Validation of ranks, shapes, attributes and data."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import get_opaque_trace_state

from jgrads._src.arguments import traced
from jgrads._src.arguments.errors import (
    NotStatic,
    errors_from,
    holding,
    message,
    not_static,
    speaker,
    type_error,
    value_error,
)
from jgrads._src.jaxprs.now import computing_now

Ints = int | Sequence[int] | np.integer | np.ndarray | jax.Array
"""Static integers: a number, a list or a concrete array."""


def rank(argument: str, x: jax.Array, *allowed: int) -> None:
    if x.ndim not in allowed:
        need = f"have rank {' or '.join(map(str, allowed))}"
        raise value_error(argument, need, f"rank {x.ndim}, shape {x.shape}")


def min_rank(argument: str, x: jax.Array, least: int) -> None:
    if x.ndim < least:
        raise value_error(argument, f"have rank {least} or more", f"rank {x.ndim}, shape {x.shape}")


def shape(argument: str, x: jax.Array, expected: Sequence[int], why: str) -> None:
    if x.shape != tuple(expected):
        raise value_error(argument, f"have shape {tuple(expected)} ({why})", x.shape)


def broadcast(**operands: jax.Array) -> tuple[int, ...]:
    """The shape that the operands broadcast to."""
    result: tuple[int, ...] = ()
    seen: list[str] = []
    for argument, x in operands.items():
        try:
            result = jnp.broadcast_shapes(result, x.shape)
        except ValueError:
            need = f"broadcast with {' and '.join(seen)}"
            raise value_error(argument, need, f"shape {x.shape}") from None
        seen.append(f"`{argument}` of shape {x.shape}")
    return result


def choice(argument: str, value: str | bytes, options: Sequence[str]) -> str:
    """A string attribute. Graphs store these as bytes, so bytes are taken too."""
    text = value.decode() if isinstance(value, bytes) else value
    if not isinstance(text, str) or text not in options:
        raise value_error(argument, f"be one of {', '.join(map(repr, options))}", repr(value))
    return text


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


def value_if_known(x: Any) -> Any:
    """`x`, or its value if an eager derivative traces it, and so knows that."""
    value = x.to_concrete_value() if isinstance(x, jax.core.Tracer) else None
    return x if value is None else value


def known(*values: Any) -> list[Any]:
    """The values of inputs that decide an output's shape. An eager derivative knows them too."""
    found = jax.tree.map(value_if_known, list(values))
    if is_traced(found):
        raise NotStatic(
            f"{speaker()}: the shape of its output depends on data, so it runs only outside "
            "`jit`, `vmap` and compiled loops"
        )
    return found


def is_symbolic(size: Any) -> bool:
    """Whether `size` is one that `jax.export` leaves open, such as a batch size "b"."""
    return jax.export.is_symbolic_dim(size)


def at_once(*values: Any) -> AbstractContextManager[Any]:
    """Within this, what is computed from `values` is concrete if they all are, inside `jit` too."""
    is_open = is_traced(values) or any(map(is_symbolic, jax.tree.leaves(values)))
    return nullcontext() if is_open else computing_now()


def _static(argument: str, value: Any, kinds: str, need: str) -> np.ndarray:
    if is_traced(value):
        need = "be static: a Python or NumPy value, or an array made outside `jit`"
        raise not_static(argument, need)
    if "i" in kinds and any(map(is_symbolic, jax.tree.leaves(value))):
        _static(argument, jax.tree.map(lambda n: 1 if is_symbolic(n) else n, value), kinds, need)
        return np.array(value, object)
    try:
        array = np.asarray(value)
    except ValueError:
        raise type_error(argument, need, repr(value)) from None
    if array.size and array.dtype.kind not in kinds:
        raise type_error(argument, need, repr(value))
    return array


def _static_scalar(argument: str, value: Any, kinds: str, need: str) -> Any:
    array = _static(argument, value, kinds, need)
    if array.ndim:
        raise value_error(argument, need, f"shape {array.shape}")
    return array.item()


def flag(argument: str, value: bool) -> bool:
    result = _static_scalar(argument, value, "biu", "be True or False")
    if result not in (0, 1):
        raise type_error(argument, "be True or False", repr(value))
    return bool(result)


def number(argument: str, value: float) -> float:
    return float(_static_scalar(argument, value, "iuf", "be a real number"))


def numbers(argument: str, value: Sequence[float], length: int) -> tuple[float, ...]:
    result = _static(argument, value, "iuf", "hold real numbers").ravel().tolist()
    if len(result) != length:
        raise value_error(argument, f"have {length} entries", value)
    return tuple(result)


def integer(argument: str, value: Ints, *, least: int | None = None) -> int:
    result = _static_scalar(argument, value, "iu", "be an integer")
    if least is not None and result < least:
        raise value_error(argument, f"be at least {least}", result)
    return result


def integers(
    argument: str, value: Ints, *lengths: int, least: int | None = None
) -> tuple[int, ...]:
    """Static integers, as many as one of `lengths` if any is given."""
    result = _static(argument, value, "iu", "hold integers").ravel().tolist()
    if lengths and len(result) not in lengths:
        raise value_error(argument, f"have {' or '.join(map(str, lengths))} entries", value)
    if least is not None and any(n < least for n in result):
        raise value_error(argument, f"have entries of at least {least}", result)
    return tuple(result)


_checking = jax.make_user_context(True)  # a part of `jit`'s key, so a change makes it trace again


@contextmanager
def traced_checks(enabled: bool) -> Iterator[None]:
    """Within this, ops put their checks of traced labels, ids and divisors in a program, or not.

    The checks are on by default, and a failed one raises. Without them a bad index gives NaN, a
    scatter drops it, and an assertion does nothing. Concrete data is always checked. This works as
    a decorator too.

    >>> import jax, jax.numpy as jnp, jgrads
    >>> with jgrads.traced_checks(False):
    ...     jax.jit(jgrads.nn.embedding_lookup)(jnp.eye(2), jnp.array([1, 7])).tolist()
    [[0.0, 1.0], [nan, nan]]
    """
    with errors_from("traced_checks"):
        enabled = flag("enabled", enabled)
    with _checking(enabled):
        yield


class State(NamedTuple):
    """What the checks of a call depend on, for a rule that checks after the call has returned."""

    speaker: str
    enabled: bool

    @contextmanager
    def restored(self) -> Iterator[None]:
        with errors_from(self.speaker), _checking(self.enabled):
            yield


def current_state() -> State:
    return State(speaker(), _checking.value)


_may_not_run: ContextVar[bool] = ContextVar("may_not_run", default=False)
_guard: ContextVar[tuple[Any, jax.Array] | None] = ContextVar("guard", default=None)


def traced_branch() -> AbstractContextManager[None]:
    """Marks code that the program may never run, so a bad constant there fails only if it does."""
    return holding(_may_not_run, True)


def only_if(holds: jax.Array | None) -> AbstractContextManager[None]:
    """Marks code that always runs, but whose results count only if `holds`. So do its checks."""
    return holding(_guard, None if holds is None else (get_opaque_trace_state(), holds))


Valid = Callable[[Any], Any]


def data(argument: str, values: Any, valid: Valid, need: str) -> None:
    """Requires `valid(values)` of every element: now if they are concrete, and else when run.

    Pass `values` as the caller gave them: converting them can make a constant traced, or wrap a
    64-bit integer into range. `valid` gets a NumPy or a JAX array, and keeps its shape. An
    accelerator does not stop for this check, so the op should make a bad element's result NaN.
    """
    _require(argument, values, valid, need, everywhere=False, now=False)


def no_loss(argument: str, values: Any, valid: Valid, need: str) -> None:
    """As `data`, for a check without which data would be lost. An accelerator stops for it too."""
    _require(argument, values, valid, need, everywhere=True, now=False)


def assertion(argument: str, values: Any, valid: Valid, need: str) -> None:
    """As `no_loss`, for a check that the user asked for. It runs even if no result needs it."""
    _require(argument, values, valid, need, everywhere=True, now=True)


def _require(argument: str, values: Any, valid: Valid, need: str, **how: bool) -> None:
    if not is_traced(values):
        values = np.asarray(values)
        if not is_traced(ok := valid(values)):  # it is traced if the bound is a symbolic size
            if not len(bad := np.argwhere(~np.asarray(ok))):
                return
            if not (_may_not_run.get() or _guard.get()) or not _checking.value:
                where = f" at index {bad[0].tolist()}" if values.ndim else ""
                raise value_error(argument, need, f"{values[tuple(bad[0])]}{where}")
            values, valid = values[tuple(bad[0])], lambda _: jnp.array(False)
    if _checking.value and (array := jax.lax.stop_gradient(jnp.asarray(values))).size:
        ok, array = jnp.broadcast_arrays(valid(array), array)
        if guard := _guard.get():
            if guard[0] != get_opaque_trace_state():  # JAX may cache this trace, and `holds` in it
                return
            ok |= ~guard[1]
        traced.add(ok, array, message(argument, need, ""), **how)
