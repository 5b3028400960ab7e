"""Lets a function that is built on ops report errors under its own name and its own arguments'."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from jgrads._src import checks, sharding

F = TypeVar("F", bound=Callable[..., Any])


def reported_as(title: str) -> Callable[[F], F]:
    """Makes errors name `title`. Unlike `checks.op`, it needs no `name` parameter."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                with checks.errors_from_outermost(title):
                    return sharding.call(function, args, kwargs)
            except TypeError as error:
                if str(error).startswith(called := f"{function.__name__}()"):  # Python's own
                    error.args = (str(error).replace(called, f"{title}()", 1),)
                raise

        return cast(F, wrapper)

    return decorate


def alias(path: str, function: F) -> F:
    """`function` again, as the public `jgrads.<path>`."""
    module, _, name = path.rpartition(".")
    copy: Any = reported_as(name)(function)
    copy.__name__ = copy.__qualname__ = name
    copy.__module__ = f"jgrads.{module}"
    copy.__doc__ = f"{inspect.getdoc(function)}\n\nThis is another name for `{function.__name__}`."
    return copy


@contextmanager
def renaming(**names: str) -> Iterator[None]:
    """In the errors of `checks`, calls each of an op's arguments what the caller knows it as."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if re.match(r"\w+: `", str(error)):
            error.args = (re.sub(r"`(\w+)`", lambda m: f"`{names.get(m[1], m[1])}`", str(error)),)
        raise
