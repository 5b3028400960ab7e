"""NumPy's integer scalars, except that one times a list multiplies the entries, as a tensor does.

With NumPy's own, `shape(x)[0] * [1, 2]` would repeat the list.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_BINARY = ("add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift")
_UNARY = ("neg", "pos", "abs", "invert")


def as_size(value: Any) -> Any:
    """An int32 or int64 scalar as such a number. Any other value stays as it is."""
    kind = _KINDS.get(type(value))
    return value if kind is None else kind(value)


def _operator(base: type, name: str) -> Callable[..., Any]:
    def method(self: Any, *others: Any) -> Any:
        if others and isinstance(others[0], list | tuple):
            entries = np.asarray(others[0])
            entries = entries.astype(base) if entries.dtype.kind == "i" else entries
            return getattr(np.asarray(base(self)), name)(entries)
        return as_size(getattr(base, name)(base(self), *others))

    return method


def _kind(base: type) -> type:
    names = [f"__{name}__" for name in (*_BINARY, *(f"r{name}" for name in _BINARY), *_UNARY)]
    methods = {name: _operator(base, name) for name in names}
    return type(base.__name__, (base,), {"__slots__": (), **methods})


_KINDS = {base: _kind(base) for base in (np.int32, np.int64)}
