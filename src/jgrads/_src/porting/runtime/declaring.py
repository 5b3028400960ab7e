"""Names, decorators and summaries, which have no bearing on a result."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from jgrads._src.api.control.scopes import name_scope
from jgrads._src.porting.runtime.stand_ins import unported


class Module:
    """`tf.Module` as a plain class with a name. It keeps no list of variables or submodules."""

    def __init__(self, name: str | None = None) -> None:
        words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__)
        self._name = words.lower() if name is None else name

    @property
    def name(self) -> str:
        """The name that was given, or that of the class in snake case."""
        return self._name

    @property
    def name_scope(self) -> AbstractContextManager[str]:
        """A scope of this name, which shows in profiles."""
        return name_scope(self._name)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        """`method` as it is."""
        return method

    @property
    def variables(self) -> Any:
        """Raises `NotImplementedError`, as the other lists of what a module holds do."""
        return unported.Module.variables()

    trainable_variables = non_trainable_variables = submodules = variables


def unchanged(*_args: Any, **_keywords: Any) -> Callable[[Any], Any]:
    """A decorator that changes nothing, for private ones such as `deprecated` and `tf_export`."""

    def decorator(function: Any) -> Any:
        return function

    decorator.export_constant = unchanged  # type: ignore[attr-defined]
    return decorator


class Gauge:
    """A counter of TensorFlow's usage statistics. It takes values, and keeps none."""

    def __init__(self, *_args: Any) -> None:
        pass

    def get_cell(self, *_labels: str) -> "Gauge":
        """The gauge itself, whatever the labels."""
        return self

    def set(self, value: Any) -> None:
        """Does nothing."""

    increase_by = set


def no_summary(*_args: Any, **_keywords: Any) -> bool:
    """`tf.summary.scalar` and its like, which give False if there is no writer, as here."""
    return False
