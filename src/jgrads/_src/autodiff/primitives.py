"""Two JAX primitives, which give a `custom_vjp` function forward mode and derivatives of any order.

`call_p` computes a traced program, and is differentiated as the Python `function` that it holds.
Its JVP takes that function's pullback with `jax.vjp`, and hands it to `tangent_p`.

`tangent_p` is the linear map from input tangents to output tangents. Reverse mode transposes it,
which just calls the pullback, and so `bwd`. Forward mode evaluates it, by transposing the pullback.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive, jaxpr_as_fun, unmapped_aval
from jax.interpreters import ad, batching, mlir

from jgrads._src.autodiff.linearity import is_linear
from jgrads._src.jaxprs.walk import Program

Arrays = Sequence[Any]
Flat = Callable[..., list[Any]]
"""A function from arrays to a list of arrays."""
Pull = Callable[[Arrays, Arrays], list[Any]]
"""From residuals and the outputs' cotangents, with None for zero, to the inputs' cotangents."""

call_p = Primitive("jgrads_call")
tangent_p = Primitive("jgrads_tangent")  # its operands are `n` residuals, and then the tangents
call_p.multiple_results = tangent_p.multiple_results = True


def call(
    function: Callable[..., Any],
    *xs: Any,
    value: Callable[..., Any] | None = None,
    any_batch: Callable[..., Any] | None = None,
    inert: Sequence[int] = (),
) -> Any:
    """`function(*xs)` as one primitive. `value` may give the same result in another way.

    `any_batch` is the same function for any length of the leading axis of `xs[0]` and of its one
    result. `vmap` over `xs[0]` alone then only lengthens that axis. `inert` has the places of
    inputs whose gradient is always 0.

    The traced program is never differentiated. JAX keeps one structure of residuals for a traced
    `custom_vjp`, the latest, so a cached one would mix up gradients in different arguments.
    """
    jaxpr, result = jax.make_jaxpr(value or function, return_shape=True)(*xs)
    flattened = _Flattened(function)
    flattened.any_batch, flattened.inert = any_batch, inert
    ys = _bind(call_p, *xs, jaxpr=jaxpr, function=flattened)
    return jax.tree.unflatten(jax.tree.structure(result), ys)


def attach(function: Callable[..., Any], result: Any, *xs: Any) -> Any:
    """`result`, which holds the value of `function(*xs)`, with the derivatives of that call."""
    (ys, tree), n = jax.tree.flatten(result), len(xs)  # a program must not keep hold of `xs`
    return call(
        lambda *operands: function(*operands[:n]),
        *xs,
        *ys,
        value=lambda *operands: jax.tree.unflatten(tree, operands[n:]),
    )


class _Flattened(partial):
    """A function whose results come as a list. It prints without an address, as jaxprs should."""

    any_batch: Callable[..., Any] | None = None
    inert: Sequence[int] = ()

    def __call__(self, /, *xs: Any) -> list[Any]:
        return jax.tree.leaves(super().__call__(*xs))

    def __repr__(self) -> str:
        return "op"


def merge(values: Iterable[Any], flags: Iterable[bool], chosen: Iterable[Any]) -> list[Any]:
    """`values`, with `chosen` in the flagged places."""
    rest = iter(chosen)
    return [next(rest) if flag else v for v, flag in zip(values, flags, strict=True)]


def in_some(function: Flat, xs: Arrays, flags: Sequence[bool]) -> Callable[[Arrays], list[Any]]:
    """`function` of a list of its flagged arguments. The others stay at `xs`."""
    return lambda chosen: function(*merge(xs, flags, chosen))


def _bind(primitive: Primitive, *operands: Any, **params: Any) -> list[Any]:
    return primitive.bind(*operands, **params, x64=jax.enable_x64.value)


def _as_called(rule: Callable[..., Any]) -> Callable[..., Any]:
    """`rule`, under the x64 setting that `_bind` saw.

    JAX may transform or lower an op long after a `with jax.enable_x64(True)` around it has ended.
    """

    def run(*args: Any, x64: bool, **params: Any) -> Any:
        with jax.enable_x64(x64):
            return rule(*args, **params)

    return run


def _nonzero(tangents: Arrays) -> list[bool]:
    return [not isinstance(t, ad.Zero) for t in tangents]


def _call_value(*xs: Any, jaxpr: Program, function: Flat) -> Arrays:
    return jaxpr_as_fun(jaxpr)(*xs)


def _call_jvp(xs: Arrays, tangents: Arrays, *, jaxpr: Program, function: _Flattened) -> Any:
    zeros: list[Any] = [ad.Zero(aval.to_tangent_aval()) for aval in jaxpr.out_avals]
    moved = [moves and i not in function.inert for i, moves in enumerate(_nonzero(tangents))]
    inexact = [z.aval.dtype != jax.dtypes.float0 for z in zeros]
    if not any(moved) or not any(inexact):
        return _bind(call_p, *xs, jaxpr=jaxpr, function=function), zeros
    ys, pullback = jax.vjp(in_some(function, xs, moved), list(compress(xs, moved)))
    residuals, tree = jax.tree.flatten(pullback)

    def pull(residuals: Arrays, gs: Arrays) -> list[Any]:
        gs = [z if g is None else g for g, z in zip(gs, compress(zeros, inexact), strict=True)]
        return jax.tree.unflatten(tree, residuals)(merge(zeros, inexact, gs))[0]

    out = tuple(zero.aval for zero in compress(zeros, inexact))
    dys = _bind(
        tangent_p, *residuals, *compress(tangents, moved), pull=pull, n=len(residuals), out=out
    )
    return ys, merge(zeros, inexact, dys)


def _call_transpose(gs: Arrays, *xs: Any, jaxpr: Program, function: Flat) -> list[Any]:
    """A function that is linear in some inputs has the same pullback at any value of them."""
    linear = [ad.is_undefined_primal(x) for x in xs]
    origin = [ad.zeros_like_aval(x.aval) for x in compress(xs, linear)]
    if not all(jnp.issubdtype(x.dtype, jnp.inexact) for x in origin):
        raise NotImplementedError("cannot transpose a jgrads op in an input of integers")

    def pull(point: Arrays, given: Arrays) -> list[Any]:
        return jax.vjp(in_some(function, xs, linear), point)[1](merge(gs, used, given))[0]

    used = _nonzero(gs)
    given = list(compress(gs, used))
    if not given:
        return [None] * len(xs)
    if not is_linear(jaxpr, linear, jax.make_jaxpr(pull)(origin, given)):
        raise NotImplementedError(
            "cannot transpose a jgrads op in an input that it is not linear in"
        )
    return merge([None] * len(xs), linear, pull(origin, given))


def _call_batch(
    _axis: Any, xs: Arrays, dims: Arrays, *, jaxpr: Program, function: _Flattened
) -> Any:
    if all(dim is None for dim in dims):
        return _bind(call_p, *xs, jaxpr=jaxpr, function=function), [None] * len(jaxpr.out_avals)
    if function.any_batch and all(dim is None for dim in dims[1:]):
        x = jnp.moveaxis(xs[0], dims[0], 0)
        y = function.any_batch(jax.lax.collapse(x, 0, 2), *xs[1:])
        return [y.reshape(*x.shape[:2], *y.shape[1:])], [0]
    # All outputs are mapped. The cotangent of one that is not would arrive summed over the batch,
    # and a rule would add that sum to each example's.
    mapped, value = (jax.vmap(f, tuple(dims)) for f in (function, jaxpr_as_fun(jaxpr)))
    return call(mapped, *xs, value=value), [0] * len(jaxpr.out_avals)


call_p.def_impl(_as_called(_call_value))
call_p.to_lojax = _as_called(_call_value)  # type: ignore[method-assign]  # for the flag `jax_custom_vjp3`
call_p.def_abstract_eval(lambda *xs, jaxpr, **_: jaxpr.out_avals)
mlir.register_lowering(call_p, mlir.lower_fun(_as_called(_call_value), multiple_results=True))
ad.primitive_jvps[call_p] = _as_called(_call_jvp)
ad.primitive_transposes[call_p] = _as_called(_call_transpose)
batching.fancy_primitive_batchers[call_p] = _as_called(_call_batch)


def _push_forward(*operands: Any, pull: Pull, n: int, out: Arrays) -> list[Any]:
    """The value of `tangent_p`, in other primitives."""
    # `pull` is linear, so any point will do but zero, where it may mask a derivative.
    ones = [jnp.ones_like(ad.zeros_like_aval(aval)) for aval in out]
    return jax.vjp(partial(pull, operands[:n]), ones)[1](list(operands[n:]))[0]


def _tangent_jvp(operands: Arrays, tangents: Arrays, **params: Any) -> tuple[Any, Any]:
    n, moved = params["n"], _nonzero(tangents)
    terms = []
    if any(moved[n:]):  # it is linear in these, and stays a map whose transpose is `bwd`
        terms += [
            _bind(tangent_p, *operands[:n], *map(ad.instantiate_zeros, tangents[n:]), **params)
        ]
    if any(residuals := [m and i < n for i, m in enumerate(moved)]):
        point, direction = (list(compress(v, residuals)) for v in (operands, tangents))
        pushed = in_some(partial(_push_forward, **params), operands, residuals)
        terms += [jax.jvp(pushed, (point,), (direction,))[1]]
    total = [sum(ts[1:], ts[0]) for ts in zip(*terms, strict=True)]
    return _bind(tangent_p, *operands, **params), total or [ad.Zero(a) for a in params["out"]]


def _tangent_transpose(gs: Arrays, *operands: Any, pull: Pull, n: int, out: Arrays) -> list[Any]:
    grads = pull(operands[:n], [None if isinstance(g, ad.Zero) else g for g in gs])
    pairs = zip(grads, operands[n:], strict=True)
    return [None] * n + [grad if ad.is_undefined_primal(t) else None for grad, t in pairs]


def _tangent_batch(
    axis: Any, operands: Arrays, dims: Arrays, *, pull: Pull, n: int, out: Arrays
) -> Any:
    if all(dim is None for dim in dims):
        return _bind(tangent_p, *operands, pull=pull, n=n, out=out), [None] * len(out)
    size, mesh_axis = axis.size, axis.explicit_mesh_axis
    pairs = zip(operands[n:], dims[n:], strict=True)
    tangents = [batching.bdim_at_front(t, dim, size, mesh_axis) for t, dim in pairs]
    mapped = jax.vmap(pull, (tuple(dims[:n]), 0), axis_size=size)
    out = tuple(unmapped_aval(size, 0, aval, mesh_axis) for aval in out)
    return _bind(tangent_p, *operands[:n], *tangents, pull=mapped, n=n, out=out), [0] * len(out)


push_forward = _as_called(_push_forward)
tangent_p.def_impl(push_forward)
tangent_p.def_abstract_eval(lambda *operands, out, **_: out)
mlir.register_lowering(tangent_p, mlir.lower_fun(push_forward, multiple_results=True))
ad.primitive_jvps[tangent_p] = _as_called(_tangent_jvp)
ad.primitive_transposes[tangent_p] = _as_called(_tangent_transpose)
batching.fancy_primitive_batchers[tangent_p] = _as_called(_tangent_batch)
