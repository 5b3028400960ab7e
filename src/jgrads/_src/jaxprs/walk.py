"""The one walk over a jaxpr: its equations, the programs inside them, and what it reads."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
from jax.extend import core

Program = Any
"""A `Jaxpr` or a `ClosedJaxpr`. Newer versions of JAX have one class for both."""

# Primitives that only call a program on their operands, and the parameter that holds it.
_CALLS = {
    "checkpoint": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
    "eval_jaxpr": "call_jaxpr",
    "jgrads_call": "jaxpr",
    "jit": "jaxpr",
    "remat2": "jaxpr",
}
# Those that hold a Python function instead. A native kernel is read as its portable twin.
_UNTRACED = {"jgrads_either": "portable", "jgrads_marked": "original"}


def is_program(value: Any) -> bool:
    return isinstance(value, core.Jaxpr | core.ClosedJaxpr)


def opened(program: Program) -> tuple[Any, Sequence[Any]]:
    """The bare jaxpr, and the values of its constants."""
    closed = isinstance(program, core.ClosedJaxpr)
    return (program.jaxpr, program.consts) if closed else (program, ())


def called(eqn: core.JaxprEqn) -> Program | None:
    """The program that `eqn` runs on its operands, if that is all it does."""
    if eqn.primitive.name == "call_hi_primitive":
        return _expanded(eqn)
    if parameter := _UNTRACED.get(eqn.primitive.name):
        return jax.make_jaxpr(eqn.params[parameter])(*(v.aval for v in eqn.invars))
    return eqn.params[_CALLS[eqn.primitive.name]] if eqn.primitive.name in _CALLS else None


def _expanded(eqn: core.JaxprEqn) -> Program | None:
    """The program of a `jax.experimental.hijax` primitive on arrays.

    `checkpoint` and `custom_vjp` become those under the flags `jax_remat3` and `jax_custom_vjp3`.
    """
    if not all(isinstance(v.aval, jax.core.ShapedArray) for v in (*eqn.invars, *eqn.outvars)):
        return None
    primitive = eqn.params["_prim"]

    def expand(*xs: Any) -> Any:
        return primitive.expand(*jax.tree.unflatten(primitive.in_tree, xs))

    return jax.make_jaxpr(expand)(*(v.aval for v in eqn.invars))


def nested(eqn: core.JaxprEqn) -> Iterator[Program]:
    """The programs among `eqn`'s parameters, such as the body of a loop."""
    for value in eqn.params.values():
        yield from filter(is_program, value if isinstance(value, tuple) else (value,))


def with_programs(params: dict[str, Any], change: Callable[[Program], Program]) -> dict[str, Any]:
    """An equation's parameters, with `change` applied to each program among them."""

    def changed(value: Any) -> Any:
        if isinstance(value, tuple) and any(map(is_program, value)):
            return getattr(value, "_make", tuple)(map(changed, value))
        return change(value) if is_program(value) else value

    return {key: changed(value) for key, value in params.items()}


def with_equations(program: Program, eqns: Sequence[core.JaxprEqn]) -> Program:
    """`program` with other equations, which have the same variables."""
    jaxpr, _ = opened(program)
    new = jaxpr.replace(eqns=eqns)
    return new if jaxpr is program else program.replace(jaxpr=new)


def equations(program: Program) -> Iterator[core.JaxprEqn]:
    """Every equation, those inside calls, loops and branches included."""
    for eqn in program.eqns:
        yield eqn
        for inner in nested(eqn):
            yield from equations(inner)


def bind(eqn: core.JaxprEqn, args: Sequence[Any], params: dict[str, Any]) -> Sequence[Any]:
    """The outputs of `eqn`'s primitive on other operands and parameters."""
    result = eqn.primitive.bind(*args, **params)
    return result if eqn.primitive.multiple_results else [result]


def rebind(eqn: core.JaxprEqn, args: Sequence[Any]) -> Sequence[Any]:
    """The outputs of `eqn` on other operands, with its custom rules and its context kept."""
    with eqn.ctx.manager:
        return bind(eqn, args, eqn.primitive.get_bind_params(eqn.params))


def evaluate(
    program: Program,
    args: Sequence[Any],
    apply: Callable[[core.JaxprEqn, list[Any]], Sequence[Any]],
    literal: Callable[[Any], Any] = lambda v: v.val,
    consts: Sequence[Any] | None = None,
) -> list[Any]:
    """Runs `program` with `apply(eqn, operands)` for each equation, and `literal` for each one.

    `consts` take the place of the program's own constants.
    """
    jaxpr, own = opened(program)
    consts = own if consts is None else consts
    values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*consts, *args), strict=True))

    def read(v: Any) -> Any:
        return literal(v) if isinstance(v, core.Literal) else values[v]

    for eqn in jaxpr.eqns:
        values.update(zip(eqn.outvars, apply(eqn, [read(v) for v in eqn.invars]), strict=True))
    return [read(v) for v in jaxpr.outvars]


def inputs_read(program: Program, outputs: Sequence[bool] | None = None) -> list[bool]:
    """Which inputs the flagged `outputs`, or all of them, are computed from.

    A loop or a branch counts as reading all its operands.
    """
    jaxpr, _ = opened(program)
    live: set[Any] = set()

    def keep(variables: Sequence[Any], flags: Sequence[bool] | None) -> None:
        pairs = zip(variables, flags or [True] * len(variables), strict=True)
        live.update(v for v, flag in pairs if flag and not isinstance(v, core.Literal))

    keep(jaxpr.outvars, outputs)
    for eqn in reversed(jaxpr.eqns):
        if any(used := [v in live for v in eqn.outvars]):
            inner = called(eqn)
            keep(eqn.invars, None if inner is None else inputs_read(inner, used))
    return [v in live for v in jaxpr.invars]
