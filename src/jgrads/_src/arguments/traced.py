"""Checks of traced data, as two primitives that make a compiled program raise.

`check_p` takes the verdict on each element, and gives a token. JAX drops what no result depends on,
so the op's results pass through `after_p` with that token. It is the identity, and its derivatives
take the token too, so a gradient alone keeps the check. An assertion has no result, and is kept as
an effect instead. That costs more, since JAX dispatches a program with an effect from Python.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import checkify
from jax.extend.core import Primitive, get_opaque_trace_state
from jax.interpreters import ad, batching, mlir

from jgrads._src.arguments import raising
from jgrads._src.arguments.errors import holding
from jgrads._src.jaxprs.x64 import room_for

R = TypeVar("R")


@dataclass(frozen=True)
class Check:
    message: str
    """The error's text, up to the bad value."""
    everywhere: bool
    """Whether a GPU or TPU stops for it, as the CPU always does."""
    is_effect: bool = False
    can_raise: bool = True
    """False where it may be run for work that was not asked for. `checkify` still sees it."""


@dataclass(frozen=True)
class AssertionEffect(jax.debug.DebugEffect):
    """JAX allows a debugging effect in every loop and transform. This one can be serialized too."""


mlir.lowerable_effects.add_type(AssertionEffect)


class _CheckPrimitive(Primitive):
    def bind(self, *args: Any, **params: Any) -> Any:
        """`checkify` rewrites the parameter `call_jaxpr`, and passes it here to be run instead."""
        if "subfuns" in params:
            return params["subfuns"][0].call_wrapped(*args)
        return super().bind(*args, **params)


check_p, after_p = _CheckPrimitive("jgrads_check"), Primitive("jgrads_after")
check_p.multiple_results = True

_Added = list[tuple[jax.Array, Callable[[bool], jax.Array]]]
"""The token of each check of an op, and a function that adds that check again."""
_waiting: ContextVar[tuple[Any, _Added] | None] = ContextVar("waiting", default=None)
"""The trace in which the innermost op was called, and its checks, which wait for its results."""
_is_first_bind: ContextVar[bool] = ContextVar("is_first_bind", default=False)


def add(ok: jax.Array, values: jax.Array, message: str, everywhere: bool, now: bool) -> None:
    """Makes the program raise unless all of `ok` holds. With `now`, even if no result is used."""

    def bind(is_effect: bool) -> jax.Array:
        with holding(_is_first_bind, True):
            return _bind(ok, values, Check(message, everywhere, is_effect))

    waiting = _waiting.get()
    if now or waiting is None or waiting[0] != get_opaque_trace_state():
        bind(True)
    else:
        waiting[1].append((bind(False), bind))


def keep(x: jax.Array) -> None:
    """Makes the program compute `x`, and so run the checks that it depends on."""
    token = after_p.bind(np.True_, x)
    _bind(token, token, Check("", False, is_effect=True, can_raise=False))


def guarded(function: Callable[..., R]) -> Callable[..., R]:
    """`function`, whose results depend on the checks that it adds."""

    def run(*args: Any, **kwargs: Any) -> R:
        checks: _Added = []
        with holding(_waiting, (get_opaque_trace_state(), checks)):
            results = function(*args, **kwargs)
        if not checks:
            return results
        leaves, structure = jax.tree.flatten(results)
        is_traced = [isinstance(y, jax.core.Tracer) for y in leaves]
        tokens = [token if any(is_traced) else bind(True) for token, bind in checks]
        pairs = zip(leaves, is_traced, strict=True)
        return jax.tree.unflatten(
            structure, [after_p.bind(y, *tokens) if it else y for y, it in pairs]
        )

    return run


def _bind(ok: jax.Array, values: jax.Array, check: Check) -> jax.Array:
    x64 = jax.enable_x64.value
    for_checkify = _for_checkify(check.message, x64, jax.typeof(ok), jax.typeof(values))
    return check_p.bind(ok, values, check=check, call_jaxpr=for_checkify)[0]


@functools.lru_cache(maxsize=1024)
def _for_checkify(message: str, _x64: bool, *avals: Any) -> Any:
    """The check as `checkify` spells it. Its integers follow the x64 setting."""

    def check(ok: jax.Array, values: jax.Array) -> np.bool_:
        # `checkify` reads its message as a format string, and a layer's name may hold braces.
        text = message.replace("{", "{{").replace("}", "}}")
        checkify.debug_check(ok.all(), text + "{}", raising.first_bad(ok, values))
        return np.True_

    with room_for(avals):
        return jax.make_jaxpr(check)(*avals)


def _check_now(ok: jax.Array, values: jax.Array, *, check: Check, call_jaxpr: Any) -> list[Any]:
    if check.can_raise and not np.all(ok):
        raise ValueError(f"{check.message}{np.ravel(values)[np.argmin(ok)]}")
    return [jax.numpy.array(True)]


def _check_type(*_: Any, check: Check, call_jaxpr: Any) -> tuple[list[Any], set[Any]]:
    return [jax.core.ShapedArray((), bool)], {AssertionEffect()} if check.is_effect else set()


def _check_batch(_axis: Any, xs: Any, dims: Any, *, check: Check, call_jaxpr: Any) -> Any:
    """One check for the whole batch.

    To map a `cond` or a `while_loop`, JAX replays the recorded branches and steps for all examples,
    also for those that do not take them. A rule cannot tell that replay from the replay of a `jit`
    or a `scan`. So a check raises only if the op was called in the mapped function itself.
    """
    if not _is_first_bind.get():
        check = Check(check.message, False, check.is_effect, can_raise=False)
    if sizes := [x.shape[dim] for x, dim in zip(xs, dims, strict=True) if dim is not None]:
        with room_for(xs):
            xs = [batching.bdim_at_front(x, d, sizes[0]) for x, d in zip(xs, dims, strict=True)]
    return [_bind(xs[0], xs[1], check) if xs[0].size else np.True_], [None]


def _check_lowering(platform: str, context: Any, *xs: Any, check: Check, call_jaxpr: Any) -> Any:
    if check.can_raise:
        raising.lower(platform, context, *xs, message=check.message, everywhere=check.everywhere)
    return [mlir.ir_constant(np.True_)]


check_p.def_impl(_check_now)
check_p.def_effectful_abstract_eval(_check_type)
batching.fancy_primitive_batchers[check_p] = _check_batch
mlir.register_lowering(check_p, functools.partial(_check_lowering, "other"), cacheable=False)
mlir.register_lowering(check_p, functools.partial(_check_lowering, "cpu"), "cpu", cacheable=False)


def _after_jvp(xs: Any, tangents: Any) -> tuple[Any, Any]:
    is_zero = isinstance(tangent := tangents[0], ad.Zero)
    return after_p.bind(*xs), tangent if is_zero else after_p.bind(tangent, *xs[1:])


def _after_transpose(g: Any, _x: Any, *tokens: Any) -> list[Any]:
    return [g if isinstance(g, ad.Zero) else after_p.bind(g, *tokens), *[None] * len(tokens)]


after_p.def_impl(lambda x, *tokens: x)
after_p.def_abstract_eval(lambda x, *tokens: x)
ad.primitive_jvps[after_p] = _after_jvp
ad.primitive_transposes[after_p] = _after_transpose
batching.fancy_primitive_batchers[after_p] = lambda _, xs, dims: (after_p.bind(*xs), dims[0])
mlir.register_lowering(after_p, lambda context, x, *tokens: [x])
