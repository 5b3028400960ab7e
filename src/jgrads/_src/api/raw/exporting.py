"""Makes a composed op a function of `jgrads.raw_ops` as well."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import jax
import numpy as np

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.constants import constant, is_staging
from jgrads._src.arguments.dtypes import ANY, operands
from jgrads._src.arguments.public import alias
from jgrads._src.arguments.registry import composed, op

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


def _as_tensor(y: Any) -> Any:
    """A static result as users get one: a JAX array, or under `jit` a constant of that dtype."""
    if not isinstance(y, np.ndarray | np.generic):
        return y
    if y.dtype == object:
        return constant(y)
    with checks.at_once(y):
        (x,) = operands(ANY, output=np.asarray(y))
    return constant(x) if is_staging() else x


def plain(function: Callable[P, R]) -> Callable[P, R]:
    """As `composed`, and exported. `function` takes a `name`, and has a `Gradient:` paragraph.

    A graph, or another op, gets its NumPy results as they are, with all their 64 bits.
    """

    @functools.wraps(function)
    def for_users(*args: P.args, **kwargs: P.kwargs) -> R:
        results = function(*args, **kwargs)
        is_outermost = errors.speaker() == function.__name__
        return jax.tree.map(_as_tensor, results) if is_outermost else results

    exported = op(for_users)
    composed()(function)
    return exported


def plain_as(name: str, function: F, gradient: str = "None.") -> F:
    """A friendly `function` that has the op's parameters, as the `plain` op `name`."""
    body = inspect.unwrap(alias(f"raw_ops.{name}", function))
    body.__doc__ = f"{inspect.getdoc(function)}\n\nGradient: {gradient}"
    return cast(F, plain(body))
