"""What the functions share that call a user's function."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

from jgrads._src.api.control.tensor_array import is_tensor_array, with_arrays, with_lists
from jgrads._src.api.tensors.creation import convert_to_tensor
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.constants import constant, is_staging
from jgrads._src.arguments.dtypes import ANY, Tensor, operands

P = ParamSpec("P")
R = TypeVar("R")


def adapter(function: Callable[P, R]) -> Callable[P, R]:
    """`@public` for a function that runs the user's code, which must see its arrays unchanged."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        name = kwargs.get("name")
        scope = jax.named_scope(name) if isinstance(name, str) and name else nullcontext()
        with errors.errors_from(function.__name__), scope:
            return function(*args, **kwargs)

    return wrapper


def callback(argument: str, function: Any) -> Callable[..., Any]:
    """The user's `function`, in which ops speak for themselves again."""
    if not callable(function):
        raise errors.type_error(argument, "be a function", repr(function))

    def call(*args: Any) -> Any:
        with errors.errors_from(""):
            return function(*args)

    return call


def tensors(tree: Any) -> Any:
    """`tree` with Python's numbers as 32-bit tensors. They stay static under `jit`."""
    with errors.errors_from(""):
        return jax.tree.map(
            lambda x: convert_to_tensor(x) if type(x) in (bool, int, float, complex) else x,
            tree,
            is_leaf=is_tensor_array,
        )


def taken_apart(tree: Any) -> tuple[list[Any], Any]:
    """The values that `staging/` carries for `tree`, and the structure that holds them."""
    return jax.tree.flatten(with_lists(tensors(tree)))


def put_together(structure: Any, values: list[Any]) -> Any:
    return with_arrays(jax.tree.unflatten(structure, values))


def as_tensors(values: list[Any]) -> list[Any]:
    """The results of a branch or a loop. One that stayed static under `jit` acts as a JAX array."""
    return [constant(x) if type(x) is np.ndarray and is_staging() else x for x in values]


def predicate(argument: str, value: Tensor) -> bool | jax.Array:
    """A condition of one element, as a Python bool unless it is traced."""
    array = operands(ANY, **{argument: value})[0] if checks.is_traced(value) else np.asarray(value)
    if array.size != 1:
        raise errors.value_error(argument, "give a single truth value", f"shape {array.shape}")
    try:
        return bool(array.item() if isinstance(array, np.ndarray) else array.reshape(()))
    except jax.errors.ConcretizationTypeError:
        return jax.numpy.asarray(array, bool).reshape(())
