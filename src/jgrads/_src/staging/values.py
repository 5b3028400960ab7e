"""The values that branches and loops carry, and that flow along a graph's edges.

A NumPy array is static: it is known while tracing, so it can be a shape. A JAX array is data.
Beside these there are a variable's `Handle`, a `TensorList` and an `Optional`.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.arguments.dtypes import INEXACT
from jgrads._src.arguments.errors import NotStatic

Shape = tuple[int, ...] | None
"""A size of -1 is unknown, and None is an unknown rank."""


@dataclass(frozen=True)
class Handle:
    """A variable. One of TF1's references stands for its value too, where an op needs that."""

    key: str
    is_reference: bool = False


@dataclass(frozen=True, eq=False)
class Repeated:
    """The elements of a list that are all one static value, as the shapes that a loop saves are."""

    value: np.ndarray


@dataclass(frozen=True, eq=False)
class TensorList:
    """A `TensorArray`, of `length` elements. An element that was never set reads as zeros.

    `items` is an array with an element in each row, or `Repeated`, or a tuple of the elements. In
    the tuple an unset element is None, or lies past the end. A traced loop that appends to a list
    gives it rows past `length` to grow into, and sets `has_room` while it runs.
    """

    items: Any
    length: Any
    dtype: np.dtype
    element_shape: Shape = None
    grows: bool = False
    has_room: bool = False


@dataclass(frozen=True, eq=False)
class Optional:
    """How a branch hands its intermediates to its gradient. The other branch gives no `parts`."""

    parts: tuple[Any, ...] | None


Value = np.ndarray | np.generic | jax.Array | Handle | TensorList | Optional


def is_static(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def holds_text(value: Any) -> bool:
    return is_static(value) and value.dtype == object and isinstance(next(value.flat, b""), bytes)


def operand(value: Any) -> Any:
    """`value` as an op takes it. Under `jax.export`, sizes that are symbolic come as a list."""
    is_open = is_static(value) and value.dtype == object and not holds_text(value)
    return value.tolist() if is_open else value


def array(value: Any) -> jax.Array:
    if holds_text(value):
        raise TypeError("it needs a string as data, and JAX has no strings")
    if not is_static(value) and not isinstance(value, jax.Array):
        raise TypeError(f"it needs an array, and got a {type(value).__name__}")
    return jnp.asarray(operand(value))


def or_nan(is_inside: Any, x: jax.Array) -> jax.Array:
    """A traced index out of range cannot raise. It gives NaN, never a neighbour's value."""
    if is_inside is True or not INEXACT.allows(x.dtype):
        return x
    return jnp.where(is_inside, x, np.nan)


def scalar(value: Any) -> Any:
    """A tensor of one element as a Python number or a symbolic size, unless it is traced."""
    value = checks.value_if_known(value)
    return value.reshape(()) if checks.is_traced(value) else np.asarray(value).item()


def static(value: Any, what: str) -> Any:
    """`value` as Python numbers, which it must be to decide a shape."""
    if checks.is_traced(value := checks.value_if_known(value)):
        raise NotStatic(f"{what} depends on data, so this runs only outside `jit`")
    return np.asarray(value).tolist()


def sizes(shape: Any, dtype: Any = np.int32) -> np.ndarray:
    """A size, or a sequence of them, as a static tensor."""
    return np.array(
        shape, object if any(map(checks.is_symbolic, jax.tree.leaves(shape))) else dtype
    )
