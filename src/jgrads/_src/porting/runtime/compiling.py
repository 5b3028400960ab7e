"""What is left of `tf.function` and `tf.device`."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np


def function(func: Any = None, *_args: Any, **_options: Any) -> Any:
    """`func` as it is, or without one a decorator that changes nothing."""
    return function if func is None else func


def own_copy(x: Any) -> Any:
    """`x`, or a copy if it is NumPy's array. `tf.function` kept `x += 1` from the caller's."""
    return x.copy() if isinstance(x, np.ndarray) else x


def device(device_name: Any) -> AbstractContextManager[None]:
    """A context that does nothing. JAX computes where the operands are."""
    return nullcontext()
