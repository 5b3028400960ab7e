"""Where a native kernel may take the place of XLA's ops. That is decided at lowering.

Until then a call is the primitive `jgrads_either`, which holds both functions. JAX's transforms see
only the portable one, so a native kernel needs no rules of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jgrads._src.arguments import cpu_kernels
from jgrads._src.arguments.checks import is_symbolic
from jgrads._src.autodiff.primitives import in_some
from jgrads._src.kernels.backend import lower_on_cpu
from jgrads._src.kernels.simd import compiler

Arrays = Sequence[Any]


def is_wanted(*xs: Any) -> bool:
    """Whether a native kernel may get these operands, as far as is known while tracing."""
    return (
        cpu_kernels.chosen.value == "native"
        and all(x.dtype in (np.float32, np.int32) for x in xs)
        and any(x.dtype == np.float32 for x in xs)
        and not any(is_symbolic(n) or n == 0 for x in xs for n in x.shape)
        and compiler.host_lanes() > 0
    )


def can_run(context: Any) -> bool:
    """Whether the program that is being lowered runs in this process, on arrays that are whole.

    The compiler would gather a sharded array for a custom call. Inside a `shard_map` over all axes
    of the mesh, each device has arrays of its own.
    """
    module = context.module_context
    axes = module.axis_context
    if hasattr(axes, "manual_axes"):
        is_whole = all(n == 1 or name in axes.manual_axes for name, n in axes.mesh.shape.items())
    else:
        is_whole = getattr(axes, "num_devices", None) == 1
    platforms = {
        *(context.platforms or module.platforms),
        getattr(module.backend, "platform", "cpu"),
    }
    return is_whole and platforms == {"cpu"} and not module.lowering_parameters.for_export


def either(
    native: Callable[..., Any],
    portable: Callable[..., Any],
    *xs: Any,
    suits: Callable[[], bool] = lambda: True,
    like: Any = None,
    **static: Any,
) -> Any:
    """`native(*xs, **static)` where it can run, and otherwise `portable`, which gives the same.

    `suits` is asked only about float32 or int32 operands, with sizes that are known and not 0.
    Derivatives and `vmap` are those of `portable`. If arrays `like` the results are given,
    `portable` is traced only where it is used.
    """
    if not is_wanted(*xs) or not suits():
        return portable(*xs, **static)
    functions = {"native": _Bound(native, tuple(static.items()))}
    functions["portable"] = replace(functions["native"], function=portable)
    if like is None:
        program, like = jax.make_jaxpr(partial(portable, **static), return_shape=True)(*xs)
        types = tuple(program.out_avals)
    else:
        types = tuple(jax.typeof(y).update(weak_type=False) for y in jax.tree.leaves(like))
    return jax.tree.unflatten(jax.tree.structure(like), _either_p.bind(*xs, **functions, out=types))


@dataclass(frozen=True, repr=False)
class _Bound:
    """A function with its keywords, whose results come as a list."""

    function: Callable[..., Any]
    static: tuple[tuple[str, Any], ...]

    def __call__(self, *xs: Any) -> list[Any]:
        return jax.tree.leaves(self.function(*xs, **dict(self.static)))

    def __repr__(self) -> str:
        return self.function.__name__


def _lower(context: Any, *operands: Any, native: _Bound, portable: _Bound, out: Arrays) -> Any:
    kernel = native if can_run(context) else portable
    return lower_on_cpu(kernel, multiple_results=True)(context, *operands)


def _jvp(xs: Arrays, tangents: Arrays, *, portable: _Bound, **_: Any) -> tuple[Any, Any]:
    moved = [not isinstance(t, ad.Zero) for t in tangents]
    point, direction = (list(compress(v, moved)) for v in (xs, tangents))
    return jax.jvp(in_some(portable, xs, moved), (point,), (direction,))


def _batch(xs: Arrays, dims: Arrays, *, portable: _Bound, out: Arrays, **_: Any) -> tuple[Any, Any]:
    return jax.vmap(portable, tuple(dims))(*xs), [0] * len(out)


_either_p = Primitive("jgrads_either")
_either_p.multiple_results = True
_either_p.def_impl(lambda *xs, portable, **_: portable(*xs))
_either_p.def_abstract_eval(lambda *xs, out, **_: out)
mlir.register_lowering(_either_p, _lower)
ad.primitive_jvps[_either_p] = _jvp
batching.primitive_batchers[_either_p] = _batch
