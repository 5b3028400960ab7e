"""Validation of shapes, attributes and data, and the wording of errors.

Every message reads "Op: `argument` must <what is needed>, got <what came>".
"""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import checkify

from jgrads._src import sharding

P = ParamSpec("P")
R = TypeVar("R")

Ints = int | Sequence[int] | np.integer | np.ndarray | jax.Array
"""Static integers: a number, a list or a concrete array."""

_running_op: ContextVar[str] = ContextVar("running_op", default="")


def op(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a public op: errors name it, and its `name` argument becomes a named scope.

    As in TensorFlow, passing None for an optional argument selects its default.
    """
    parameters = inspect.signature(function).parameters
    defaults = {k: p.default for k, p in parameters.items() if p.default is not p.empty}
    names = list(parameters)
    position = names.index("name")

    @functools.wraps(function)
    def wrapper(*given: Any, **keywords: Any) -> R:
        args: Any = [
            defaults.get(k) if v is None else v for k, v in zip(names, given, strict=False)
        ]
        args += given[len(args) :]  # too many, which the call reports
        kwargs: Any = {k: defaults.get(k) if v is None else v for k, v in keywords.items()}
        name = args[position] if len(args) > position else kwargs.get("name")
        with errors_from_outermost(function.__name__):
            if name is not None and not isinstance(name, str):
                raise type_error("name", "be a string or None", repr(name))
            with jax.named_scope(name) if name else nullcontext():
                return sharding.call(function, args, kwargs)

    return wrapper


@contextmanager
def errors_from(speaker: str) -> Iterator[None]:
    """Within this, errors start with `speaker`, also those of the ops that it calls."""
    token = _running_op.set(speaker)
    try:
        yield
    finally:
        _running_op.reset(token)


def errors_from_outermost(speaker: str) -> AbstractContextManager[None]:
    """As `errors_from`, unless a caller already speaks."""
    return errors_from(_running_op.get() or speaker)


def _message(argument: str, need: str, got: object) -> str:
    return f"{_running_op.get()}: `{argument}` must {need}, got {got}"


def value_error(argument: str, need: str, got: object) -> ValueError:
    return ValueError(_message(argument, need, got))


def type_error(argument: str, need: str, got: object) -> TypeError:
    return TypeError(_message(argument, need, got))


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
            result = np.broadcast_shapes(result, x.shape)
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


def _static(argument: str, value: Any, kinds: str, need: str) -> np.ndarray:
    if is_traced(value):
        need = "be static: a Python or NumPy value, or an array made outside `jit`"
        raise type_error(argument, need, "a traced value")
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
    return _static_scalar(argument, value, "b", "be True or False")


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


def data(argument: str, values: Any, valid: Callable[[Any], Any], need: str) -> None:
    """Requires `valid(values)` of every element: now if they are concrete, else under `checkify`.

    Pass `values` as the caller gave them: converting them can make a constant traced, or wrap a
    64-bit integer into range. `valid` gets a NumPy or a JAX array, and keeps its shape.
    """
    if not is_traced(values):
        array = np.asarray(values)
        bad = np.argwhere(~np.asarray(valid(array)))
        if len(bad):
            where = f" at index {bad[0].tolist()}" if array.ndim else ""
            raise value_error(argument, need, f"{array[tuple(bad[0])]}{where}")
        return
    traced = jax.lax.stop_gradient(jnp.asarray(values))
    if traced.size:
        ok = valid(traced).ravel()
        first_bad = traced.ravel()[jnp.argmin(ok)]
        checkify.debug_check(ok.all(), _message(argument, need, "{}"), first_bad)
