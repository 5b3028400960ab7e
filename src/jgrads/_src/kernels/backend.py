"""The choice between a kernel tuned for CPU and XLA's plain op."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.interpreters import mlir

from jgrads._src.arguments import cpu_kernels
from jgrads._src.arguments.checks import is_symbolic
from jgrads._src.jaxprs.x64 import room_for

LANES = 16
"""The float32 elements in a cache line, and in the CPU's widest vector."""


def on_cpu(
    tuned: Callable[..., Any], portable: Callable[..., Any], *xs: jax.Array, **static: Any
) -> Any:
    """`tuned(*xs, **static)` where the program is compiled for CPU, and `portable` elsewhere.

    The choice is made at lowering, so one trace serves every platform and `jax.export`.
    """
    if cpu_kernels.chosen.value == "plain":
        return portable(*xs, **static)
    return jax.lax.platform_dependent(
        *xs, cpu=partial(tuned, **static), default=partial(portable, **static)
    )


def around_cpu_fault(safe: Callable[..., Any], native: Callable[..., Any], *xs: jax.Array) -> Any:
    """`safe(*xs)` on CPU, where XLA fails on `native`. It holds under the plain kernels too."""
    return jax.lax.platform_dependent(*xs, cpu=safe, default=native)


def lower_on_cpu(kernel: Callable[..., Any], *, multiple_results: bool) -> Callable[..., Any]:
    """A primitive's lowering rule, which traces `kernel` when the settings at its call are gone.

    So it keeps 64-bit operands whole even if x64 is off by then, and ignores a low default
    precision of matrix products, as XLA's convolution does on CPU.
    """

    def rule(context: Any, *operands: Any, **params: Any) -> Any:
        with room_for((*context.avals_in, *context.avals_out)), jax.default_matmul_precision(None):
            return mlir.lower_fun(kernel, multiple_results)(context, *operands, **params)

    return rule


def on_tpu(own: Callable[..., Any], native: Callable[..., Any], *xs: jax.Array) -> Any:
    """`own(*xs)` where the program is compiled for TPU, which lacks a library that others have."""
    return jax.lax.platform_dependent(*xs, tpu=own, default=native)


def only_if(needed: jax.Array, careful: Callable[[], Any], fast: Callable[[], Any]) -> Any:
    """As `careful_if`, where `careful()` costs so much that an accelerator branches too."""
    return jax.lax.cond(_for_any_example(needed), careful, fast)


def careful_if(needed: jax.Array, careful: Callable[[], Any], fast: Callable[[], Any]) -> Any:
    """`careful()`, which `fast()` equals unless `needed` is set.

    The CPU branches on `needed`. An accelerator would have to wait for it, and is always careful.
    """
    return on_cpu(lambda: only_if(needed, careful, fast), careful)


def redo_if(
    failed: Callable[[Any], jax.Array], careful: Callable[[], Any], fast: Callable[[], Any]
) -> Any:
    """As `careful_if`, where only the result of `fast()` shows whether it has `failed`.

    A loop that runs at most once overwrites that result in place, where a `cond` would copy it. JAX
    cannot take the loop's gradient.
    """

    def tuned() -> Any:
        result = fast()
        return jax.lax.while_loop(
            lambda state: state[0],
            lambda state: (jax.numpy.zeros_like(state[0]), careful()),
            (_for_any_example(failed(result)), result),
        )[1]

    return on_cpu(tuned, careful)


@jax.custom_batching.custom_vmap
def _for_any_example(needed: jax.Array) -> jax.Array:
    """One answer for a whole `vmap`. A mapped `cond` runs both branches, and has no transpose."""
    return needed


@_for_any_example.def_vmap
def _for_any_example_mapped(_size: int, _mapped: Any, needed: jax.Array) -> tuple[jax.Array, bool]:
    return _for_any_example(needed.any()), False


def at_most(size: Any, limit: int) -> bool:
    """Whether `size` is known to be so small. One that `jax.export` leaves open is not."""
    return not is_symbolic(size) and size <= limit


def most(size: Any) -> int:
    """`size`, or the largest that a symbolic one can be."""
    return 2**31 - 1 if is_symbolic(size) else size
