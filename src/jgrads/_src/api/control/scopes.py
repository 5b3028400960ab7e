"""Names and dependencies. JAX orders a program by its data, so the second have nothing to do."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import jax

from jgrads._src.arguments import errors
from jgrads._src.arguments.constants import is_staging


@contextmanager
def name_scope(name: str) -> Iterator[str]:
    """A `jax.named_scope`, which shows in profiles. `as` gives the name and a slash."""
    if not isinstance(name, str):
        with errors.errors_from("name_scope"):
            raise errors.type_error("name", "be a string", repr(name))
    bare = name.rstrip("/")
    with jax.named_scope(bare) if bare else nullcontext():
        yield bare and f"{bare}/"


def control_dependencies(control_inputs: Sequence[Any] | None) -> AbstractContextManager[None]:
    """A context that does nothing. An assertion takes effect where it is called."""
    return nullcontext()


def group(*inputs: Any, **kwargs: Any) -> None:
    """Does nothing, as in eager TensorFlow."""


def no_op(name: str | None = None) -> None:
    """Does nothing."""


def executing_eagerly() -> bool:
    """False while operations are being recorded, as under `jit` and in a `scan`."""
    return not is_staging()


def inside_function() -> bool:
    """The opposite of `executing_eagerly`: whether operations are being recorded."""
    return is_staging()


def tuple(
    tensors: Sequence[Any], control_inputs: Sequence[Any] | None = None, name: str | None = None
) -> list[Any]:
    """`tensors`, as a list. As with `control_dependencies`, there is nothing to wait for."""
    return list(tensors)
