"""The choice between a kernel tuned for CPU and XLA's native op."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax

LANES = 16
"""The float32 elements in a cache line, and in the CPU's widest vector."""


def on_cpu(
    tuned: Callable[..., Any], portable: Callable[..., Any], *xs: jax.Array, **static: Any
) -> Any:
    """`tuned(*xs, **static)` where the program is compiled for CPU, and `portable` elsewhere.

    The choice is made at lowering, so one trace serves every platform and `jax.export`.
    """
    return jax.lax.platform_dependent(
        *xs, cpu=partial(tuned, **static), default=partial(portable, **static)
    )


def careful_if(needed: jax.Array, careful: Callable[[], Any], fast: Callable[[], Any]) -> Any:
    """`careful()`, which `fast()` equals unless `needed` is set.

    The CPU branches on `needed`. An accelerator would have to wait for it, and is always careful.
    """
    return on_cpu(lambda: jax.lax.cond(needed, careful, fast), careful)
