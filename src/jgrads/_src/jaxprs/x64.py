"""A program may hold 64-bit values from a region that had x64 on, and outlive that setting."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import jax

_WIDE = ("float64", "int64", "uint64", "complex128")


def any_wide(types: Iterable[Any]) -> bool:
    """Whether any of these arrays or their types has a dtype that needs x64."""
    return any(str(getattr(t, "dtype", None)) in _WIDE for t in types)


def room_for(types: Iterable[Any]) -> AbstractContextManager[Any]:
    """Turns x64 on if any of `types` needs it."""
    return jax.enable_x64(any_wide(types) or jax.enable_x64.value)
