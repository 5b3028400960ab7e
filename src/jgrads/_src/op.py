"""The op mechanism, and the one place that calls `jax.custom_vjp`.

    @differentiable                      # positional arguments are arrays, keywords are static
    def _conv(x, w, *, window): ...

    @_conv.gradient                      # (cotangent, output, *inputs, **static)
    def _conv_gradient(g, _y, x, w, *, window):
        return _conv_dx(g, w, window=window), _conv_dw(x, g, window=window)

A rule returns one entry per input: an array, None for no gradient, or a function without arguments
that is called only if that input is differentiated. An entry may keep a broadcast shape or a wider
dtype; it is summed back and cast here. With several outputs, `g` is a tuple with None for each
output that is unused or an integer. A rule's parameter whose name starts with an underscore is not
saved for the backward pass, and arrives as a `jax.ShapeDtypeStruct`.

`jax.hessian` runs forward mode over `fwd` and `bwd`, which a nested `custom_vjp` would refuse. So
there, an op is a `custom_jvp` whose tangent is the transpose of its rule, and the rule's choice at
a tie holds at every order. Transposing a rule differentiates it in `g`. For that to end, a rule
passes `g` only to plain JAX code, to `chain` and to `transparent` ops.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero, zero_from_primal

from jgrads._src.dtypes import INEXACT
from jgrads._src.shapes import sum_to

P = ParamSpec("P")
R = TypeVar("R")
Rule = TypeVar("Rule", bound=Callable[..., Sequence[Any]])
Static = tuple[tuple[str, Any], ...]

_nested: ContextVar[bool] = ContextVar("nested", default=False)


@contextmanager
def nested() -> Iterator[None]:
    """Within this, ops take the form that forward mode can differentiate."""
    token = _nested.set(True)
    try:
        yield
    finally:
        _nested.reset(token)


def shield(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(static, *xs)`, safe from jax 0.10.2, which drops a bare `custom_jvp` in `scan`.

    Under `vmap` this moves the batch axis of the result. JAX takes a function and its custom rule
    to agree on that axis, and does not check, so shield both or neither.
    """
    return jax.checkpoint(function, prevent_cse=False, static_argnums=0)


def with_tangent(function: Callable[..., Any], rule: Callable[..., Any]) -> Callable[..., Any]:
    """`function(static, *xs)` as a shielded `custom_jvp`, which `rule` must call for its value."""
    custom = jax.custom_jvp(shield(function), nondiff_argnums=(0,))
    custom.defjvp(rule, symbolic_zeros=True)
    return shield(custom)


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Call:
    """What the backward pass knows of a call without saving any array."""

    output: Any
    inputs: tuple[jax.ShapeDtypeStruct, ...]
    wanted: tuple[bool, ...]


class Differentiable(Generic[P, R]):
    """A function of arrays, with a registered gradient."""

    def __init__(self, forward: Callable[P, R], *, transparent: bool = False) -> None:
        @nested()
        def primal(static: Static, *xs: jax.Array) -> Any:
            y = forward(*xs, **dict(static))  # type: ignore[call-arg, arg-type]
            return _vary_with(_batch_together(y, xs), xs)

        primal.__name__ = primal.__qualname__ = forward.__name__.lstrip("_")
        if transparent:
            self._inner, self._forward = primal, shield(primal)
        else:
            self._inner = self._forward = with_tangent(primal, self._jvp)
        with_vjp = jax.custom_vjp(self._forward, nondiff_argnums=(0,))
        with_vjp.defvjp(self._fwd, self._bwd, symbolic_zeros=True)
        # Eager calls run compiled kernels, and layers of one shape are traced once.
        self._outer = jax.jit(with_vjp, static_argnums=0)

    def gradient(self, rule: Rule) -> Rule:
        """Registers `rule` as the backward pass."""
        self._rule = rule
        self._parameters = list(inspect.signature(rule).parameters.values())[1:]
        return rule

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        form = self._inner if _nested.get() else self._outer
        return form(tuple(sorted(kwargs.items())), *vary_together(args))

    def _record(self, y: Any, xs: Sequence[Any], wanted: Sequence[bool]) -> tuple[_Call, list[Any]]:
        names = [p.name for p in self._parameters if p.kind is not p.KEYWORD_ONLY]
        names += names[-1:] * len(xs)  # `*xs` names all the remaining inputs
        saved = [None if n.startswith("_") else v for n, v in zip(names, (y, *xs), strict=False)]
        output, inputs = jax.tree.map(lambda v: jax.ShapeDtypeStruct(v.shape, v.dtype), (y, xs))
        wanted = [w and INEXACT.allows(x.dtype) for w, x in zip(wanted, xs, strict=True)]
        return _Call(output, tuple(inputs), tuple(wanted)), saved

    def _fwd(self, static: Static, *primals: Any) -> tuple[Any, tuple[_Call, list[Any]]]:
        xs = [p.value for p in primals]
        y = self._forward(static, *xs)
        return y, self._record(y, xs, [p.perturbed for p in primals])

    @nested()
    def _bwd(self, static: Static, record: tuple[_Call, list[Any]], g: Any) -> tuple[Any, ...]:
        call, saved = record
        g = jax.tree.map(lambda v: None if _is_zero(v) else v, g)
        sizes = [spec.size for spec, wanted in zip(call.inputs, call.wanted, strict=True) if wanted]
        if not jax.tree.leaves(g) or not any(sizes):
            return (None,) * len(call.inputs)
        specs = (call.output, *call.inputs)
        values = [spec if v is None else v for v, spec in zip(saved, specs, strict=True)]
        entries = self._rule(g, *values, **dict(static))
        grads = tuple(
            _conform(entry, spec) if wanted else None
            for entry, spec, wanted in zip(entries, call.inputs, call.wanted, strict=True)
        )
        return _vary_with(grads, jax.tree.leaves(g))

    def _jvp(self, static: Static, xs: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
        y = self._inner(static, *xs)
        record = self._record(y, xs, [not _is_zero(t) for t in tangents])
        # The rule is linear in `g`, so any point will do but zero, where it may mask a derivative.
        ones = jax.tree.map(lambda v: jnp.ones_like(v) if INEXACT.allows(v.dtype) else None, y)
        grads, transposed = jax.vjp(functools.partial(self._bwd, static, record), ones)
        used = tuple(None if d is None else t for d, t in zip(grads, tangents, strict=True))
        return y, jax.tree.map(_tangent_of, y, transposed(used)[0])


def differentiable(forward: Callable[P, R]) -> Differentiable[P, R]:
    """Makes `forward` an op whose derivatives of every order come from its rule."""
    return Differentiable(forward)


def transparent(forward: Callable[P, R]) -> Differentiable[P, R]:
    """Makes `forward` an op that rules may pass their cotangent to.

    Rules call it bare, so JAX's own derivative of `forward` must be right, as it is for a function
    that is linear in each input.
    """
    return Differentiable(forward, transparent=True)


def vary_together(xs: Sequence[Any]) -> list[Any]:
    """Under `shard_map`, makes all inputs vary over the same mesh axes.

    JAX then sums a replicated input's gradient across devices, outside the rule.
    """
    varying = [jax.typeof(x).manual_axis_type.varying for x in xs]
    every = frozenset().union(*varying)
    return [
        x if own == every else jax.lax.pcast(x, tuple(sorted(every - own)), to="varying")
        for x, own in zip(xs, varying, strict=True)
    ]


def _vary_with(results: Any, xs: Sequence[Any]) -> Any:
    """Under `shard_map`, a result that is constant or empty must still vary as `xs` do."""
    return jax.tree.map(lambda y: vary_together([y, *xs[:1]])[0], results)


def _batch_together(y: Any, xs: Sequence[jax.Array]) -> Any:
    """Under `vmap`, maps all outputs if any input is mapped. XLA compiles this to nothing.

    The cotangent of an output that is not mapped arrives summed over the batch. A rule would add it
    to every example's, and so count it once for each.
    """
    if not isinstance(y, tuple) or len(xs) < 2:
        return y
    nothing = [jax.lax.slice(x[None], (0,) * (x.ndim + 1), (0,) * (x.ndim + 1)) for x in xs]
    mapped = functools.reduce(operator.or_, ((v != v).any() for v in nothing))
    return jax.tree.map(lambda v: jax.lax.select(mapped, v, v), y)


def _is_zero(value: Any) -> bool:
    return isinstance(value, SymbolicZero) or value.dtype == jax.dtypes.float0


def _conform(entry: Any, spec: jax.ShapeDtypeStruct) -> jax.Array | None:
    grad = entry() if callable(entry) else entry
    return None if grad is None else sum_to(grad, spec.shape).astype(spec.dtype)


def _tangent_of(output: jax.Array, tangent: jax.Array | None) -> Any:
    return zero_from_primal(output, symbolic_zeros=True) if tangent is None else tangent
