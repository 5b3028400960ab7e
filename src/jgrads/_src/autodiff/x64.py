"""Keeps a region's 64-bit steps whole when JAX transforms or lowers them, with x64 off by then.

Some of JAX's own rules make new arrays, as that of `scatter` does, and would narrow them.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import compress
from typing import Any

import jax
from jax.extend.core import JaxprEqn

from jgrads._src.arguments.constants import is_staging
from jgrads._src.autodiff.marking import Original, run_marked
from jgrads._src.autodiff.primitives import attach, merge
from jgrads._src.jaxprs.x64 import any_wide

_HOLD_PROGRAMS = (
    "jit",
    "scan",
    "while",
    "cond",
    "checkpoint",
    "remat2",
    "shard_map",
    "closed_call",
)
_MAKE_NO_ARRAY = ("convert_element_type", "reshape", "squeeze", "transpose", "pvary", "device_put")
_CHECKS = ("jgrads_check", "jgrads_after")  # these keep their own width


class _Wide(Original):
    @staticmethod
    def wants(eqn: JaxprEqn) -> bool | None:
        name = eqn.primitive.name
        if "x64" in eqn.params:  # one of our ops, which may have 64-bit steps inside
            return bool(eqn.params["x64"] and not eqn.effects)
        if name in _CHECKS:
            return False
        if name in _HOLD_PROGRAMS or eqn.effects:
            return None
        types = (v.aval for v in (*eqn.invars, *eqn.outvars))
        return (name not in _MAKE_NO_ARRAY and any_wide(types)) or None

    def settings(self) -> AbstractContextManager[Any]:
        return jax.enable_x64(True)


def keeping_x64(function: Callable[..., Any], *args: Any, has_floats: bool) -> Any:
    """`function(*args)`, which turns x64 on for some steps. `has_floats` says if on floats too."""
    if is_staging():
        return run_marked(lambda: function(*args), _Wide)
    leaves, structure = jax.tree.flatten(args)
    flags = [isinstance(x, jax.core.Tracer) for x in leaves]
    if not has_floats or not any(flags):
        return function(*args)

    # An eager derivative has values, which shapes may depend on, so `function` is not traced.
    def of_tracers(*xs: Any) -> Any:
        return function(*jax.tree.unflatten(structure, merge(leaves, flags, xs)))

    tracers = list(compress(leaves, flags))
    leaves = merge(leaves, flags, [None] * len(tracers))
    result = of_tracers(*jax.lax.stop_gradient(tracers))
    with jax.enable_x64(True):
        return attach(of_tracers, result, *tracers)
