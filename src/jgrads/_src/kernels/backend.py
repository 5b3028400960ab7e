"""The choice between a kernel tuned for CPU and XLA's native op."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax


def on_cpu(
    tuned: Callable[..., Any], portable: Callable[..., Any], *xs: jax.Array, **static: Any
) -> Any:
    """`tuned(*xs, **static)` where the program is compiled for CPU, and `portable` elsewhere.

    The choice is made at lowering, so one trace serves every platform and `jax.export`.
    """
    return jax.lax.platform_dependent(
        *xs, cpu=partial(tuned, **static), default=partial(portable, **static)
    )
