"""Makes XLA compute an array once, for a rule that looks for the elements equal to their maximum.

XLA copies cheap arithmetic, such as a norm's `x * a + b`, into each kernel that reads the result.
One copy may become a fused multiply-add and another not, and then no element equals the maximum.
"""

from collections.abc import Callable

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jgrads._src.arguments.dtypes import FLOAT

once_p = Primitive("jgrads_once")


def computed_once(x: jax.Array) -> jax.Array:
    """`x`, which every user then reads from memory."""
    return once_p.bind(x) if isinstance(x, jax.core.Tracer) and FLOAT.allows(x.dtype) else x


def comparing(core: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
    """`core` on inputs that are computed once, since its rule compares them with its result."""
    return lambda *xs, **static: core(*map(computed_once, xs), **static)


def kept_apart(function: Callable[..., jax.Array], *xs: jax.Array) -> jax.Array:
    """`function(*xs)` in a call that XLA does not inline. No fusion or layout crosses it."""
    with set_xla_metadata(inlineable="false"):
        return jax.jit(function)(*xs)


def _behind_a_call(x: jax.Array) -> jax.Array:
    """On CPU, jax 0.10.2 drops a barrier before it fuses."""
    return kept_apart(jax.lax.mul, jax.lax.optimization_barrier(x), jax.lax.full((), 1, x.dtype))


once_p.def_impl(lambda x: x)
once_p.def_abstract_eval(lambda x: x)
ad.defjvp(once_p, lambda tangent, _x: tangent)
batching.defvectorized(once_p)
mlir.register_lowering(once_p, mlir.lower_fun(jax.lax.optimization_barrier, False))
mlir.register_lowering(once_p, mlir.lower_fun(_behind_a_call, False), platform="cpu")
