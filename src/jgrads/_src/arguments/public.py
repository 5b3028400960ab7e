"""What every public function does on entry: defaults, its name in errors, scopes and sharding."""

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterator, ValuesView
from contextlib import nullcontext
from typing import Any, ParamSpec, TypeVar, cast

import jax
from jax.typing import DTypeLike

from jgrads._src.arguments import constants, errors, sharding, traced
from jgrads._src.arguments.dtypes import takes_tensors, weakened

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


@functools.cache  # read at the first call, which keeps `import jgrads` quick
def _signature(function: Callable[..., Any]) -> tuple[list[str], dict[str, Any], list[str]]:
    """The parameters' names, their defaults, and the tensors that decide the result's dtype."""
    parameters = inspect.signature(function).parameters
    defaults = {k: p.default for k, p in parameters.items() if p.default is not p.empty}
    defaults = {k: default for k, default in defaults.items() if not inspect.isfunction(default)}
    tensors = [k for k, p in parameters.items() if takes_tensors(p.annotation)]
    if any(p.annotation in (DTypeLike, DTypeLike | None) for p in parameters.values()):
        tensors = []  # the caller chooses the result's dtype
    return list(parameters), defaults, tensors


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a public function: errors name it, and a `name` argument becomes a named scope.

    As in TensorFlow, passing None for an optional argument selects its default, and an iterator
    or a dict's values may stand for a list. A user's call on integer constants is not traced.
    Where the default is a function, such as a window, None means no function.
    """

    guarded = traced.guarded(function)

    def taken(name: str, value: Any) -> Any:
        if isinstance(value, Iterator | ValuesView):
            return list(value)
        return _signature(function)[1].get(name) if value is None else constants.listed(value)

    @functools.wraps(function)
    def wrapper(*given: Any, **keywords: Any) -> R:
        names, _, tensors = _signature(function)
        args = [*map(taken, names, given), *given[len(names) :]]  # the call reports any too many
        kwargs = {k: taken(k, v) for k, v in keywords.items()}
        bound = dict(zip(names, args, strict=False), **kwargs)
        name = bound.get("name")

        def run() -> R:
            with errors.errors_from_outermost(function.__name__):
                if name is not None and not isinstance(name, str):
                    raise errors.type_error("name", "be a string or None", repr(name))
                with jax.named_scope(name) if name else nullcontext():
                    results = sharding.call(guarded, args, kwargs)
            return weakened(results, [bound.get(k) for k in tensors])

        return run() if errors.speaker() else constants.keeping_static(run, (args, kwargs))

    return wrapper


def alias(path: str, function: F) -> F:
    """A public `function` again, as `jgrads.<path>`."""
    module, _, name = path.rpartition(".")
    # A copy, so that Python's own error about a missing argument has the new name too.
    body: Any = function.__wrapped__  # type: ignore[attr-defined]
    copy = types.FunctionType(
        body.__code__, body.__globals__, name, body.__defaults__, body.__closure__
    )
    copy.__kwdefaults__, copy.__annotations__ = body.__kwdefaults__, body.__annotations__
    copy.__qualname__, copy.__module__ = name, f"jgrads.{module}".rstrip(".")
    copy.__doc__ = f"{inspect.getdoc(function)}\n\nThis is another name for `{function.__name__}`."
    return cast(F, public(copy))


def claim(module: str) -> None:
    """Makes the functions that a public module exports call that module their own.

    A pickle names a function by its module, so this leaves their private files free to move.
    """
    for name, member in vars(sys.modules[module]).items():
        is_private = inspect.isfunction(member) and member.__module__.startswith("jgrads._src")
        if is_private and member.__qualname__ == name:
            member.__module__ = module
