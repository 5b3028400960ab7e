"""Marks the convolutions and pools of a program, which then compile to tuned kernels on CPU.

A marked equation is the primitive `tuned_p`, holding the original. Every transform applies JAX's
own rule to that original, and marks what comes out. So ties, dtypes and custom rules stay JAX's, a
backward pass is marked too, and other platforms compile the original program.
"""

import functools
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import jax
import numpy as np
from jax.extend.core import JaxprEqn, Literal, Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir

from jgrads._src.accelerate import convolutions, norms, pools
from jgrads._src.accelerate.replacement import Replacement
from jgrads._src.arguments import sharding
from jgrads._src.autodiff.primitives import in_some, merge
from jgrads._src.jaxprs import walk
from jgrads._src.kernels.backend import lower_on_cpu, room_for

Arrays = Sequence[Any]

MATCHERS: dict[str, Callable[..., Replacement | None]] = {
    "conv_general_dilated": convolutions.convolution,
    "reduce_window_max": pools.window_maximum,
    "reduce_window_sum": pools.window_sum,
    "select_and_scatter_add": pools.maximum_gradient,
}
# These have no kernel, but their transposes may: a max pool's tangent, and a `custom_vjp`'s.
_TANGENTS = ("select_and_gather_add", "custom_lin")
_CUSTOM_RULES = ("custom_jvp_call", "custom_vjp_call")
_FILLS = ("broadcast_in_dim", "convert_element_type", "pvary")

tuned_p = Primitive("jgrads_tuned")
tuned_p.multiple_results = True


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
        return marked(self.params["call_jaxpr"]) if has_one else None

    @property
    def replacement(self) -> Replacement | None:
        matcher = MATCHERS.get(self.primitive.name)
        return matcher(*self.inputs, *self.outputs, **self.params) if matcher else None


def run_marked(function: Callable[[], Any], observe: Callable[[Any], None] | None = None) -> Any:
    """`function()`, traced and then run with its equations marked. `observe` gets that program."""
    outputs: list[Any] = []

    def traced_outputs() -> list[Any]:
        leaves, structure = jax.tree.flatten(function())
        traced = [isinstance(y, jax.core.Tracer) for y in leaves]
        outputs[:] = merge(leaves, traced, [None] * len(leaves)), traced, structure
        return list(compress(leaves, traced))

    program = marked(jax.make_jaxpr(traced_outputs)())
    if observe:
        observe(program)
    static, traced, structure = outputs
    ys = map(_as_jax, jaxpr_as_fun(program)())
    return jax.tree.unflatten(structure, merge(static, traced, ys))


def _as_jax(x: Any) -> Any:
    """A program's constant outputs, and the operands of an eager `vmap`, may be NumPy's."""
    return x if isinstance(x, jax.Array | jax.core.Tracer | jax.Ref) else jax.device_put(x)


_rewritten: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


def marked(program: walk.Program) -> walk.Program:
    """The same program gives the same object, by which JAX finds what it has compiled before."""
    if program not in _rewritten:
        eqns = list(map(_marked_equation, norms.fused(program)))
        is_same = list(map(id, eqns)) == list(map(id, program.eqns))
        _rewritten[program] = None if is_same else walk.with_equations(program, eqns)
    return _rewritten[program] or program


def _marked_equation(eqn: JaxprEqn) -> JaxprEqn:
    name = eqn.primitive.name
    if name == "jgrads_call" or eqn.params.get("branches_platforms"):
        return eqn  # its author chose kernels for each platform
    if name not in MATCHERS and name not in _TANGENTS:
        if all(marked(inner) is inner for inner in walk.nested(eqn)):
            return eqn
        if name not in _CUSTOM_RULES or eqn.effects:
            params = walk.with_programs(eqn.params, marked)
            if params.get("policy"):
                params["policy"] = functools.partial(_saves_original, params["policy"])
            return eqn.replace(params=params)
    inputs, outputs = (tuple(v.aval for v in variables) for variables in (eqn.invars, eqn.outvars))
    original = Original(eqn.primitive, eqn.params, inputs, outputs)
    return eqn.replace(primitive=tuned_p, params={"original": original})


def _saves_original(policy: Callable[..., Any], primitive: Any, *avals: Any, **params: Any) -> Any:
    """The policy of a `jax.checkpoint`, asked about the equation that a marked one stands for."""
    if primitive is tuned_p:
        primitive, params = params["original"].primitive, params["original"].params
    return policy(primitive, *avals, **params)


def _on_cpu(*xs: Any, original: Original) -> list[Any]:
    if original.body is not None:
        return jaxpr_as_fun(original.body)(*xs)
    if (replacement := original.replacement) is None:
        return original(*xs)
    return [sharding.like(sharding.call(replacement.run, xs, {}), original.outputs[0])]


@functools.partial(jax.jit, static_argnames="original")
def _compiled(*xs: Any, original: Original) -> list[Any]:
    return tuned_p.bind(*xs, original=original)


def _eagerly(*xs: Any, original: Original) -> list[Any]:
    if original.primitive.name not in MATCHERS:
        return _on_cpu(*xs, original=original)
    with jax.disable_jit(False):
        return _compiled(*xs, original=original)


def _with_zeros(function: Callable[[], Arrays]) -> tuple[list[Any], list[bool]]:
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

    ys = map(_as_jax, jaxpr_as_fun(marked(program))())
    return list(ys), list(map(is_zero, program.jaxpr.outvars))


def _jvp(xs: Arrays, tangents: Arrays, *, original: Original) -> tuple[Any, Any]:
    moved, n = [not isinstance(t, ad.Zero) for t in tangents], len(original.outputs)
    point, direction = (list(compress(v, moved)) for v in (xs, tangents))
    types = [aval.to_tangent_aval() for aval in original.outputs]
    inexact = [t.dtype != jax.dtypes.float0 for t in types]

    def pushed_forward() -> list[Any]:
        ys, dys = jax.jvp(in_some(original, xs, moved), (point,), (direction,))
        return [*ys, *compress(dys, inexact)]

    ys, is_zero = _with_zeros(pushed_forward)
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

    grads = [None if zero else g for g, zero in zip(*_with_zeros(pulled_back), strict=True)]
    return merge([None] * len(xs), linear, grads)


def _batch(axis: Any, xs: Arrays, dims: Arrays, *, original: Original) -> tuple[Any, Any]:
    """A custom rule may hold collectives over `axis`, and may leave some outputs unbatched."""
    if original.body is None and all(dim is None for dim in dims):
        return tuned_p.bind(*xs, original=original), [None] * len(original.outputs)

    def split_outputs(*xs: Any) -> tuple[list[Any], list[Any]]:
        ys = original(*xs)
        is_shared = [getattr(y, "batch_dim", 0) is None for y in ys]
        return merge(ys, is_shared, [None] * len(ys)), list(compress(ys, is_shared))

    names = {"axis_name": axis.name, "spmd_axis_name": axis.spmd_name}
    mapped = jax.vmap(split_outputs, tuple(dims), (0, None), axis_size=axis.size, **names)
    ys, shared = run_marked(lambda: mapped(*map(_as_jax, xs)))
    return merge(ys, [y is None for y in ys], shared), [None if y is None else 0 for y in ys]


def _in_own_width(rule: Callable[..., Any]) -> Callable[..., Any]:
    """`rule`, with x64 on if the equation was traced in a region that had 64-bit arrays."""

    def run(*args: Any, original: Original) -> Any:
        with room_for((*original.inputs, *original.outputs)):
            return rule(*args, original=original)

    return run


tuned_p.def_impl(_in_own_width(_eagerly))
tuned_p.def_abstract_eval(lambda *xs, original: original.outputs)
mlir.register_lowering(tuned_p, mlir.lower_fun(lambda *xs, original: original(*xs)))
mlir.register_lowering(tuned_p, lower_on_cpu(_on_cpu, multiple_results=True), platform="cpu")
ad.primitive_jvps[tuned_p] = _in_own_width(_jvp)
ad.primitive_transposes[tuned_p] = _in_own_width(_transpose)
batching.fancy_primitive_batchers[tuned_p] = _in_own_width(_batch)
