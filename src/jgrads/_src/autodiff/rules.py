"""Pairs a forward function with its gradient rule. This is the one place that calls `custom_vjp`.

    @differentiable                      # positional arguments are arrays, keywords are static
    def _conv(x, w, *, window): ...

    @_conv.gradient                      # (cotangent, output, *inputs, **static)
    def _conv_gradient(g: Array, y: Unsaved, x: Array, w: Array, *, window):
        return _conv_dx(g, w, window=window), _conv_dw(x, g, window=window)

A rule returns one entry for each input: an array of that input's shape, None for no gradient, or a
function without arguments that gives one of those, and is called only if the input is
differentiated. An entry may have a wider dtype, and is cast here. With several outputs, `g` is a
tuple with None for each output that is unused or an integer.

JAX never differentiates the forward function, which may therefore hold anything. It does
differentiate the rule: in `g` for forward mode, and in everything for higher orders. So a rule is
made of other differentiable functions, and of plain JAX code whose own derivative is right. That
code must be linear in `g`. A step that tests `g`, say for zero, needs a core of its own.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

import jax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import jaxpr_as_fun

from jgrads._src.arguments import cpu_kernels
from jgrads._src.arguments.dtypes import INEXACT, widen
from jgrads._src.autodiff import primitives

P = ParamSpec("P")
R = TypeVar("R")
Rule = TypeVar("Rule", bound=Callable[..., Sequence[Any]])

Unsaved: TypeAlias = jax.ShapeDtypeStruct
"""Annotates a rule's parameter whose array is not saved. The rule gets its shape and dtype."""


@dataclass(frozen=True, eq=False)
class _Call:
    """What a call fixes beside its arrays. JAX may take its derivatives much later."""

    forward: Callable[..., Any]
    """The forward pass, already traced."""
    keywords: dict[str, Any]
    matmul_precision: Any
    kernels: cpu_kernels.Kind

    @contextmanager
    def settings(self) -> Iterator[None]:
        with jax.default_matmul_precision(self.matmul_precision), cpu_kernels.chosen(self.kernels):
            yield


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Types:
    """What the backward pass knows of a call without saving any array."""

    output: Any
    inputs: tuple[Unsaved, ...]
    wanted: tuple[bool, ...]


class Differentiable(Generic[P, R]):
    """A function of arrays, whose derivatives of every order and in both modes come from a rule."""

    def __init__(self, forward: Callable[P, R], batched: bool, inert: Sequence[int]) -> None:
        self.name = forward.__name__.lstrip("_")
        self.rule: Callable[..., Sequence[Any]] | None = None

        def entry(static: tuple[tuple[str, Any], ...], *xs: jax.Array) -> Any:
            keywords = dict(static)
            traced = _traced(lambda *xs: _vary_with(forward(*xs, **keywords), xs), xs)
            precision = jax.config.jax_default_matmul_precision  # type: ignore[attr-defined]
            call = _Call(traced, keywords, precision, cpu_kernels.chosen.value)
            custom = partial(self._custom, call)

            def again(*xs: jax.Array) -> Any:
                with call.settings():
                    return self._compiled(static, *xs)

            return primitives.call(custom, *xs, any_batch=again if batched else None, inert=inert)

        def primal(call: _Call, *xs: jax.Array) -> Any:
            return call.forward(*xs)

        primal.__name__ = entry.__name__ = self.name
        self._custom = jax.custom_vjp(primal, nondiff_argnums=(0,))
        self._custom.defvjp(self._fwd, self._bwd, symbolic_zeros=True)
        self._entry = entry

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        """Eager calls run compiled kernels, and layers of one shape are traced once."""
        return jax.jit(self._entry, static_argnums=0)

    def gradient(self, rule: Rule) -> Rule:
        """Registers `rule` as the backward pass."""
        _, *parameters = inspect.signature(rule, eval_str=True).parameters.values()
        positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
        self.rule, self._saves = rule, [p.annotation is not Unsaved for p in positional]
        return rule

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self.rule is None:
            raise NotImplementedError(f"`{self.name}` has no gradient rule")
        return self._compiled(tuple(sorted(kwargs.items())), *vary_together(args))

    def _fwd(self, call: _Call, *primals: Any) -> tuple[Any, tuple[_Types, list[Any]]]:
        xs = tuple(p.value for p in primals)
        # The forward pass runs in the open, where a `jax.checkpoint` policy can see its products.
        # A higher derivative must not go through it, and takes the attached rule.
        y = call.forward(*jax.lax.stop_gradient(xs))
        y = primitives.attach(partial(self._custom, call), y, *xs)
        saves = self._saves + self._saves[-1:] * len(xs)  # `*xs` stands for all remaining inputs
        saved = [v if save else None for v, save in zip((y, *xs), saves, strict=False)]
        output, inputs = jax.tree.map(lambda v: Unsaved(v.shape, v.dtype), (y, xs))
        wanted = tuple(p.perturbed and INEXACT.allows(p.value.dtype) for p in primals)
        return y, (_Types(output, inputs, wanted), saved)

    def _bwd(self, call: _Call, record: tuple[_Types, list[Any]], g: Any) -> tuple[Any, ...]:
        types, saved = record
        g = jax.tree.map(lambda v: None if _is_zero(v) else v, g)
        needed = [w and 0 not in x.shape for x, w in zip(types.inputs, types.wanted, strict=True)]
        if not jax.tree.leaves(g) or not any(needed):
            return (None,) * len(needed)
        specs = (types.output, *types.inputs)
        values = [spec if v is None else v for v, spec in zip(saved, specs, strict=True)]
        with call.settings():
            entries = self.rule(g, *values, **call.keywords)  # type: ignore[misc]
            every = zip(entries, types.inputs, needed, strict=True)
            grads = tuple(self._conform(entry, x) if need else None for entry, x, need in every)
        return _vary_with(grads, jax.tree.leaves(g))

    def _conform(self, entry: Any, x: Unsaved) -> jax.Array | None:
        grad = entry() if callable(entry) else entry
        if grad is not None and grad.shape != x.shape:
            got = f"a gradient of shape {grad.shape} for an input of shape {x.shape}"
            raise ValueError(f"the rule of `{self.name}` gave {got}")
        return None if grad is None else grad.astype(x.dtype)


def differentiable(
    forward: Callable[P, R], *, batched: bool = False, inert: Sequence[int] = ()
) -> Differentiable[P, R]:
    """Makes `forward` the core of an op. Register its rule with `.gradient`.

    `batched` says that the first input and the result have a leading axis of independent examples.
    `vmap` then adds to those, and the other inputs' gradients are not stored for each example.

    `inert` has the places of inputs that the rule reads, and always gives None. JAX would turn that
    into zeros, and trace their way back through the ops that made those inputs.
    """
    return Differentiable(forward, batched, inert)


def unbroadcast(g: jax.Array, x: jax.Array | Unsaved) -> jax.Array:
    """The gradient of `x`, from the gradient `g` of what `x` was broadcast to."""
    aligned = (1,) * (g.ndim - x.ndim) + x.shape
    summed = tuple(axis for axis, n in enumerate(g.shape) if n != aligned[axis])
    if len(aligned) != g.ndim or any(aligned[axis] != 1 for axis in summed):
        raise ValueError(f"shape {x.shape} does not broadcast to {g.shape}")
    return (widen(g).sum(summed) if summed else g).reshape(x.shape)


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


def _traced(function: Callable[..., Any], xs: Sequence[Any]) -> Callable[..., Any]:
    """`function` for arrays like `xs`, as a replay of one trace."""
    jaxpr, result = jax.make_jaxpr(function, return_shape=True)(*xs)
    return lambda *xs: jax.tree.unflatten(jax.tree.structure(result), jaxpr_as_fun(jaxpr)(*xs))


def _vary_with(results: Any, xs: Sequence[Any]) -> Any:
    """Under `shard_map`, a result that is constant or empty must still vary as `xs` do."""
    return jax.tree.map(lambda y: vary_together([y, *xs[:1]])[0], results)


def _is_zero(value: Any) -> bool:
    return isinstance(value, SymbolicZero) or value.dtype == jax.dtypes.float0
