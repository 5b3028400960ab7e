"""The registry of every op, which the importer, the docs and the tests read.

Nothing is listed by hand. An op's family is its module, its outputs are the fields of the named
tuple that it returns, and its annotations say which of its parameters are static.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar

from jgrads._src.arguments import errors, traced
from jgrads._src.arguments.dtypes import Tensor, takes_tensors
from jgrads._src.arguments.public import public

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

StaticTensor: TypeAlias = Annotated[Tensor, "static"]
"""A tensor that decides the output's shape, and so cannot be traced."""

NewKey: TypeAlias = Callable[[], Any]
"""The `key` of a composed op that may draw nothing. It calls this for a key, if it needs one."""


@dataclass(frozen=True)
class Op:
    function: Callable[..., Any]
    family: str
    """The name of the module that defines it."""
    is_exported: bool
    """Whether `jgrads.raw_ops` has it. Imported graphs can use the others too."""
    in_graphs: Callable[..., Any] | None = None
    """What a graph's node calls in place of an exported op that takes an argument of our own."""

    @property
    def is_composed(self) -> bool:
        """Whether it is made of other functions, and so has no rule and no records of its own."""
        return ".api." in self.family

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of several outputs, or none for a single array or list."""
        return getattr(inspect.signature(self.function).return_annotation, "_fields", ())

    @property
    def arrays(self) -> tuple[str, ...]:
        """The parameters that take tensors or lists of them, and may be traced."""
        parameters = inspect.signature(self.function).parameters.values()
        return tuple(p.name for p in parameters if takes_tensors(p.annotation))


OPS: dict[str, Op] = {}


def op(function: Callable[P, R]) -> Callable[P, R]:
    """Marks a function of `jgrads.raw_ops`. It is `public`, and recorded in `OPS`."""
    function.__module__ = "jgrads.raw_ops"
    wrapper = public(function)
    OPS[function.__name__] = Op(wrapper, _module_being_run(), is_exported=True)
    return wrapper


def composed(*names: str) -> Callable[[F], F]:
    """Registers a function as the ops of these names, or else as the op of its own name.

    It has the signature of `tf.raw_ops`. An input that is a list of tensors is annotated
    `Sequence[Tensor]`. Several outputs are a named tuple with TensorFlow's field names, and a list
    of outputs is a list. A function with the keyword `key` gets a fresh random key.
    """

    def register(function: F) -> F:
        for name in names or [function.__name__]:
            entry = Op(_speaking_as(name, function), _module_being_run(), is_exported=False)
            OPS[name] = replace(OPS[name], in_graphs=entry.function) if name in OPS else entry
        return function

    return register


def exported() -> dict[str, Op]:
    """The ops of `jgrads.raw_ops`."""
    return {name: op for name, op in OPS.items() if op.is_exported}


def _speaking_as(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    guarded = traced.guarded(function)

    @functools.wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        with errors.errors_from_outermost(name):
            return guarded(*args, **keywords)

    return wrapper


def _module_being_run() -> str:
    """The module whose top level is making an op, perhaps through a factory in another."""
    frame: Any = sys._getframe()
    while frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals["__name__"]
