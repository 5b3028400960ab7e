"""`tf.function`, for code that passes it on, or calls it with arguments that it was given."""

from typing import Any


def function(func: Any = None, *_args: Any, **_options: Any) -> Any:
    """`func` as it is, or without one a decorator that changes nothing."""
    return function if func is None else func
