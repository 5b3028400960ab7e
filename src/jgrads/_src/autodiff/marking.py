"""Marks some equations of a program, so that they and their derivatives are handled in our way.

A marked equation is the primitive `marked_p`, holding the original. Every transform applies JAX's
own rule to that original, and marks what comes out. So ties, dtypes and custom rules stay JAX's,
and a backward pass is marked too. A subclass of `Original` says which equations to mark,
and what the mark does.
"""

import functools
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn, Literal, Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir

from jgrads._src.autodiff.primitives import in_some, merge
from jgrads._src.jaxprs import walk

Arrays = Sequence[Any]

_CUSTOM_RULES = ("custom_jvp_call", "custom_vjp_call")
_FILLS = ("broadcast_in_dim", "convert_element_type", "pvary")

marked_p = Primitive("jgrads_marked")
marked_p.multiple_results = True


@dataclass(frozen=True, repr=False)
class Original:
    """An equation without its variables. Equal ones are lowered once."""

    primitive: Primitive
    params: dict[str, Any] = field(hash=False)
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]

    def __call__(self, *xs: Any) -> list[Any]:
        result = self.primitive.bind(*xs, **self.primitive.get_bind_params(dict(self.params)))
        return list(result) if self.primitive.multiple_results else [result]

    def __repr__(self) -> str:
        return self.primitive.name

    @property
    def body(self) -> walk.Program | None:
        """The marked forward pass, if this is the call of a function with a custom rule."""
        has_one = self.primitive.name in _CUSTOM_RULES
        return marked(self.params["call_jaxpr"], type(self)) if has_one else None

    @staticmethod
    def equations(program: walk.Program) -> Sequence[JaxprEqn]:
        """Those of `program`, in which several may first be replaced by one."""
        return program.eqns

    @staticmethod
    def wants(eqn: JaxprEqn) -> bool | None:
        """Whether to mark `eqn`, or None to look at the programs inside it instead."""
        raise NotImplementedError

    def settings(self) -> AbstractContextManager[Any]:
        """The context in which the equation is run, transformed and lowered."""
        raise NotImplementedError

    def eagerly(self, *xs: Any) -> list[Any]:
        return self(*xs)

    def lower_on_cpu(self, context: Any, *operands: Any) -> Any:
        return mlir.lower_fun(self)(context, *operands)


def run_marked(
    function: Callable[[], Any], kind: type[Original], observe: Callable[[Any], None] | None = None
) -> Any:
    """`function()`, traced and then run with its equations marked. `observe` gets that program."""
    outputs: list[Any] = []

    def traced_outputs() -> list[Any]:
        leaves, structure = jax.tree.flatten(function())
        traced = [isinstance(y, jax.core.Tracer) for y in leaves]
        outputs[:] = merge(leaves, traced, [None] * len(leaves)), traced, structure
        return list(compress(leaves, traced))

    program = marked(jax.make_jaxpr(traced_outputs)(), kind)
    if observe:
        observe(program)
    static, traced, structure = outputs
    ys = map(_as_jax, jaxpr_as_fun(program)())
    return jax.tree.unflatten(structure, merge(static, traced, ys))


def _as_jax(x: Any) -> Any:
    """A program's constant outputs, and the operands of an eager `vmap`, may be NumPy's."""
    return x if isinstance(x, jax.Array | jax.core.Tracer | jax.Ref) else jax.device_put(x)


_rewritten: weakref.WeakKeyDictionary[Any, dict[type, Any]] = weakref.WeakKeyDictionary()


def marked(program: walk.Program, kind: type[Original]) -> walk.Program:
    """The same program gives the same object, by which JAX finds what it has compiled before."""
    known = _rewritten.setdefault(program, {})
    if kind not in known:
        eqns = [_marked_equation(eqn, kind) for eqn in kind.equations(program)]
        is_same = list(map(id, eqns)) == list(map(id, program.eqns))
        known[kind] = None if is_same else walk.with_equations(program, eqns)
    return known[kind] or program


def _marked_equation(eqn: JaxprEqn, kind: type[Original]) -> JaxprEqn:
    is_wanted = eqn.primitive is not marked_p and kind.wants(eqn)
    if is_wanted is False:
        return eqn
    if is_wanted is None:
        if all(marked(inner, kind) is inner for inner in walk.nested(eqn)):
            return eqn
        if eqn.primitive.name not in _CUSTOM_RULES or eqn.effects:
            params = walk.with_programs(eqn.params, functools.partial(marked, kind=kind))
            if params.get("policy"):
                params["policy"] = functools.partial(_saves_original, params["policy"])
            return eqn.replace(params=params)
    inputs, outputs = (tuple(v.aval for v in variables) for variables in (eqn.invars, eqn.outvars))
    original = kind(eqn.primitive, eqn.params, inputs, outputs)
    return eqn.replace(primitive=marked_p, params={"original": original})


def _saves_original(policy: Callable[..., Any], primitive: Any, *avals: Any, **params: Any) -> Any:
    """The policy of a `jax.checkpoint`, asked about the equation that a marked one stands for."""
    if primitive is marked_p:
        primitive, params = params["original"].primitive, params["original"].params
    return policy(primitive, *avals, **params)


def _with_zeros(
    function: Callable[[], Arrays], kind: type[Original]
) -> tuple[list[Any], list[bool]]:
    """The arrays of `function()`, run marked, and which of them are filled with a constant 0.

    `jax.jvp` and `jax.linear_transpose` fill in the symbolic zeros of a rule. Passed on as arrays,
    those would make NaN of an infinite slope, such as that of `sqrt` at 0.
    """
    program = jax.make_jaxpr(function)()
    sources = {e.outvars[0]: e.invars[0] for e in program.eqns if e.primitive.name in _FILLS}

    def is_zero(v: Any) -> bool:
        if isinstance(v, Literal):
            return np.asarray(v.val).dtype == jax.dtypes.float0 or not np.any(v.val)
        return v in sources and is_zero(sources[v])

    ys = map(_as_jax, jaxpr_as_fun(marked(program, kind))())
    return list(ys), list(map(is_zero, program.jaxpr.outvars))


def _jvp(xs: Arrays, tangents: Arrays, *, original: Original) -> tuple[Any, Any]:
    moved, n = [not isinstance(t, ad.Zero) for t in tangents], len(original.outputs)
    point, direction = (list(compress(v, moved)) for v in (xs, tangents))
    types = [aval.to_tangent_aval() for aval in original.outputs]
    inexact = [t.dtype != jax.dtypes.float0 for t in types]

    def pushed_forward() -> list[Any]:
        ys, dys = jax.jvp(in_some(original, xs, moved), (point,), (direction,))
        return [*ys, *compress(dys, inexact)]

    ys, is_zero = _with_zeros(pushed_forward, type(original))
    found = zip(compress(types, inexact), ys[n:], is_zero[n:], strict=True)
    dys = [ad.Zero(t) if zero else dy for t, dy, zero in found]
    return ys[:n], merge(map(ad.Zero, types), inexact, dys)


def _transpose(gs: Arrays, *xs: Any, original: Original) -> list[Any]:
    linear, used = [ad.is_undefined_primal(x) for x in xs], [not isinstance(g, ad.Zero) for g in gs]
    function = in_some(lambda *xs: list(compress(original(*xs), used)), xs, linear)
    if not any(used):
        return [None] * len(xs)

    def pulled_back() -> list[Any]:
        origin = [ad.zeros_like_aval(x.aval) for x in compress(xs, linear)]
        return jax.linear_transpose(function, origin)(list(compress(gs, used)))[0]

    grads = [
        None if zero else g
        for g, zero in zip(*_with_zeros(pulled_back, type(original)), strict=True)
    ]
    return merge([None] * len(xs), linear, grads)


def _batch(axis: Any, xs: Arrays, dims: Arrays, *, original: Original) -> tuple[Any, Any]:
    """A custom rule may hold collectives over `axis`, and may leave some outputs unbatched."""
    if original.body is None and all(dim is None for dim in dims):
        return marked_p.bind(*xs, original=original), [None] * len(original.outputs)

    def split_outputs(*xs: Any) -> tuple[list[Any], list[Any]]:
        ys = original(*xs)
        is_shared = [getattr(y, "batch_dim", 0) is None for y in ys]
        return merge(ys, is_shared, [None] * len(ys)), list(compress(ys, is_shared))

    names = {"axis_name": axis.name, "spmd_axis_name": axis.spmd_name}
    mapped = jax.vmap(split_outputs, tuple(dims), (0, None), axis_size=axis.size, **names)
    ys, shared = run_marked(lambda: mapped(*map(_as_jax, xs)), type(original))
    return merge(ys, [y is None for y in ys], shared), [None if y is None else 0 for y in ys]


def _in_settings(rule: Callable[..., Any]) -> Callable[..., Any]:
    def run(*args: Any, original: Original) -> Any:
        with original.settings():
            return rule(*args, original=original)

    return run


marked_p.def_impl(_in_settings(lambda *xs, original: original.eagerly(*xs)))
marked_p.def_abstract_eval(lambda *xs, original: original.outputs)
mlir.register_lowering(
    marked_p, _in_settings(lambda *args, original: mlir.lower_fun(original)(*args))
)
mlir.register_lowering(
    marked_p, _in_settings(lambda *args, original: original.lower_on_cpu(*args)), platform="cpu"
)
ad.primitive_jvps[marked_p] = _in_settings(_jvp)
ad.primitive_transposes[marked_p] = _in_settings(_transpose)
batching.fancy_primitive_batchers[marked_p] = _in_settings(_batch)
