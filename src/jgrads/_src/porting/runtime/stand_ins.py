"""Stand-ins for what could not be ported. They let a module import, and raise when it is run."""

import inspect
import numbers
import re
import warnings
from typing import Any, Union, get_origin

import jax
import numpy as np

_OPERATORS = "add sub mul truediv floordiv mod pow matmul and xor lshift rshift"

# What Python, NumPy and `copy` look for. `__internal__` and `__git_version__` are TensorFlow's.
_PROBES = re.compile(r"__(?!internal|operators|\w*version)\w+__|dtype|_StandIn\w+")

# TensorFlow has no devices here, so "none" is the true answer to these.
ABOUT_DEVICES = re.compile(
    r"\b(list_\w+_devices|get_visible_devices|gpu_device_name|is_gpu_available|is_built_with_\w+)$"
)


def _is_importing() -> bool:
    """Whether the innermost module that runs is being imported.

    A script is not. Its name is "__main__", or another such in the workers of a parallel run.
    """
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_name == "<module>":
            return not frame.f_globals.get("__name__", "").startswith("__")
        frame = frame.f_back
    return False


def _refusal(path: str) -> str:
    return f"`{path}` was not ported from TensorFlow. A PORT comment beside it says what to use"


def _use(path: str) -> "StandIn":
    if not _is_importing():
        raise NotImplementedError(_refusal(path))
    warnings.warn(f"{_refusal(path)}. The import goes on without it", RuntimeWarning, stacklevel=3)
    return StandIn(path, is_result=True)


def _require_empty(path: str) -> None:
    """Refuses to give a length or a truth, since the program would go on with a made-up one."""
    if not ABOUT_DEVICES.search(path):
        raise NotImplementedError(_refusal(path))
    _use(path)


class StandIn:
    """The names that have no counterpart in JAX, such as `unported.Variable`.

    One may be an annotation or a base class, and nothing is an instance of it. To call one, or to
    compute with it, raises `NotImplementedError`. While a module is being imported that only warns,
    and gives another stand-in. To branch on one, count it or loop over it raises even then, unless
    it lists TensorFlow's devices, of which there are none.
    """

    __array_ufunc__ = None  # NumPy's operators then leave the work to those below

    def __init__(self, path: str = "", is_result: bool = False) -> None:
        self.__path, self.__is_result = path, is_result
        self.__name__ = self.__qualname__ = path or "unported"

    def __getattr__(self, name: str) -> "StandIn":
        if _PROBES.fullmatch(name):
            raise AttributeError(_refusal(f"{self!r}.{name}"))
        if name == "__version__":  # a parser of versions would raise an error of its own
            raise NotImplementedError(_refusal(f"{self.__path}.{name}"))
        return StandIn(f"{self.__path}.{name}".lstrip("."), self.__is_result)

    def __call__(self, *_args: Any, **_keywords: Any) -> "StandIn":
        return _use(self.__path)

    def __mro_entries__(self, _bases: Any) -> tuple[type]:
        path = self.__path

        class Base:
            get_config = from_config = self  # Keras registers only a class that has these

            def __new__(cls, *_args: Any, **_keywords: Any) -> Any:
                return _use(path)

            def __init_subclass__(cls, **_keywords: Any) -> None:
                pass

        return (Base,)

    def __instancecheck__(self, _value: Any) -> bool:
        return False

    __subclasscheck__ = __instancecheck__

    def __or__(self, other: Any) -> Any:
        is_type = other is None or isinstance(other, type | StandIn) or get_origin(other)
        return Union[self, other] if is_type else _use(self.__path)  # noqa: UP007

    __ror__ = __or__

    def __len__(self) -> int:
        _require_empty(self.__path)
        return 0

    def __iter__(self) -> Any:
        _require_empty(self.__path)
        return iter(())

    def __array__(self, *_args: Any, **_keywords: Any) -> Any:
        raise NotImplementedError(_refusal(self.__path))

    def __enter__(self) -> "StandIn":
        return _use(self.__path)

    def __exit__(self, *_error: Any) -> None:
        pass

    def __eq__(self, other: object) -> Any:
        is_data = self.__is_result and isinstance(other, list | tuple | np.ndarray | jax.Array)
        if is_data or isinstance(other, str | numbers.Number):  # it may stand for just that value
            return _use(self.__path)
        return isinstance(other, StandIn) and self.__path == other.__path

    def __ne__(self, other: object) -> Any:
        is_equal = self == other
        return is_equal if isinstance(is_equal, StandIn) else not is_equal

    def __hash__(self) -> int:
        return hash(self.__path)

    def __str__(self) -> str:
        if self.__is_result:
            _use(self.__path)
        return repr(self)

    def __repr__(self) -> str:
        return f"unported.{self.__path}".rstrip(".")


for _name in (
    *(side + operator for operator in _OPERATORS.split() for side in ("", "r")),
    *("lt", "le", "gt", "ge", "neg", "abs", "invert", "getitem", "setitem"),
):
    setattr(StandIn, f"__{_name}__", StandIn.__call__)

unported = StandIn()
