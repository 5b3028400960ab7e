"""The wording of errors: "Op: `argument` must <what is needed>, got <what came>".

A function that is built on ops speaks for them, under its own name and its own arguments' names.
"""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")


class NotStatic(TypeError, ValueError):
    """A value that decides a shape is traced. A loop that meets this is unrolled if it can be."""


_speaker: ContextVar[str] = ContextVar("speaker", default="")
_renamings: ContextVar[tuple[dict[str, str], ...]] = ContextVar("renamings", default=())


@contextmanager
def holding(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def errors_from(speaker: str) -> AbstractContextManager[None]:
    """Within this, errors start with `speaker`, also those of the ops that it calls."""
    return holding(_speaker, speaker)


def errors_from_outermost(speaker: str) -> AbstractContextManager[None]:
    """As `errors_from`, unless a caller already speaks."""
    return errors_from(_speaker.get() or speaker)


@contextmanager
def in_users_trace(is_traced: bool) -> Iterator[None]:
    """Within this, an error by which JAX may be asking for a static value becomes `NotStatic`.

    JAX has no one class for that: with `i` traced, `x[:i]` is an IndexError and `jnp.zeros(i)` a
    TypeError. A loop is then unrolled, so a real fault in its body is raised again, as it was.
    """
    try:
        yield
    except (IndexError, TypeError, ValueError) as error:
        if not is_traced or isinstance(error, NotStatic):
            raise
        raise NotStatic(*error.args) from error


def speaker() -> str:
    """The name that an error would now start with. It is empty in a user's own code."""
    return _speaker.get()


@contextmanager
def renaming(**names: str) -> Iterator[None]:
    """Within this, errors call an op's argument by the name that the caller knows it as."""
    with holding(_renamings, (names, *_renamings.get())):
        yield


def _known_as(argument: str) -> str:
    for names in _renamings.get():
        argument = names.get(argument, argument)
    return argument


def message(argument: str, need: str, got: object) -> str:
    """`need` may name other arguments, in backticks."""
    demand = re.sub(r"`(\w+)`", lambda m: f"`{_known_as(m[1])}`", f"`{argument}` must {need}")
    return f"{_speaker.get()}: {demand}, got {got}"


def value_error(argument: str, need: str, got: object) -> ValueError:
    return ValueError(message(argument, need, got))


def not_static(argument: str, need: str, got: object = "a traced value") -> NotStatic:
    return NotStatic(message(argument, need, got))


def type_error(argument: str, need: str, got: object) -> TypeError:
    return TypeError(message(argument, need, got))
