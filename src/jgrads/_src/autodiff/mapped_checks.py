"""Keeps the checks of data exact in a branch or a loop under `vmap`.

To map a `cond` or a `while_loop`, JAX runs every branch and step for all examples, and selects.
A check in there would fail for an example that never asked for the work, and its own rule cannot
see the condition. So importing this file wraps JAX's two rules. They get the same programs, in
which each check also passes if its example is idle. A program with no check is passed on as it is.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
from jax import lax
from jax.extend.core import JaxprEqn, jaxpr_as_fun
from jax.extend.core.primitives import cond_p, while_p
from jax.interpreters import batching

from jgrads._src.arguments.traced import check_p
from jgrads._src.autodiff.forward_mode import with_derivatives_of
from jgrads._src.jaxprs import walk
from jgrads._src.jaxprs.walk import Program
from jgrads._src.jaxprs.x64 import room_for

Arrays = Sequence[Any]


def holds_check(eqn: JaxprEqn) -> bool:
    """Whether a check stands in one of the programs that `eqn` runs."""
    return any(map(_has_check, filter(None, [*walk.nested(eqn), _custom_body(eqn)])))


def _has_check(program: Program) -> bool:
    return any(eqn.primitive is check_p or holds_check(eqn) for eqn in program.eqns)


def _custom_body(eqn: JaxprEqn) -> Program | None:
    """The forward pass of a function with a custom rule, if `marking.py` has hidden it."""
    return eqn.params["original"].body if eqn.primitive.name == "jgrads_marked" else None


def quiet(program: Program) -> Program:
    """`program` with checks that do not raise."""
    return walk.with_equations(program, list(map(_quiet_equation, program.eqns)))


def _quiet_equation(eqn: JaxprEqn) -> JaxprEqn:
    if eqn.primitive is check_p:
        check = replace(eqn.params["check"], can_raise=False)
        return eqn.replace(params=eqn.params | {"check": check})
    return eqn.replace(params=walk.with_programs(eqn.params, quiet)) if holds_check(eqn) else eqn


def _only_if(program: Program, is_live: jax.Array, *xs: Any) -> list[Any]:
    """The results of `program`, whose checks can fail only if `is_live`."""
    return walk.evaluate(program, xs, partial(_apply, is_live))


def _apply(is_live: jax.Array, eqn: JaxprEqn, xs: list[Any]) -> Arrays:
    name, params = eqn.primitive.name, eqn.params
    if eqn.primitive is check_p:
        return walk.rebind(eqn, [lax.bitwise_or(xs[0], ~is_live), xs[1]])
    if not holds_check(eqn):
        return walk.rebind(eqn, xs)
    if name == "jit":
        return _only_if(params["jaxpr"], is_live, *xs)
    if name == "cond" and "branches_platforms" not in params:
        return lax.switch(
            xs[0], [partial(_only_if, b, is_live) for b in params["branches"]], *xs[1:]
        )
    if name == "while" and not params["cond_jaxpr"].out_avals[0].shape:
        tests, steps = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        return lax.while_loop(
            lambda state: _only_if(params["cond_jaxpr"], is_live, *xs[:tests], *state)[0],
            lambda state: _only_if(params["body_jaxpr"], is_live, *xs[tests:steps], *state),
            xs[steps:],
        )
    if name == "scan":
        return _scan(is_live, xs, **params)
    if name in ("checkpoint", "remat2"):
        settings = {key: params[key] for key in ("prevent_cse", "policy")}
        if isinstance(settings["prevent_cse"], bool):
            return jax.checkpoint(partial(_only_if, params["jaxpr"]), **settings)(is_live, *xs)
    if name in ("custom_jvp_call", "custom_vjp_call", "jgrads_marked"):
        # JAX traces a custom rule only when it is needed, by which time the branch is gone.
        value = partial(_only_if, _custom_body(eqn) or params["call_jaxpr"])
        return with_derivatives_of(
            lambda _, *xs: list(walk.rebind(eqn, xs)), value, is_live, *xs, run=_quietly
        )
    # How to give any other program one more operand is not known.
    return walk.rebind(_quiet_equation(eqn), xs)


def _scan(is_live: jax.Array, xs: list[Any], *, jaxpr: Program, **params: Any) -> Arrays:
    if "ft_in" in params:  # jax 0.12
        fixed, carried, _ = map(len, params["ft_in"].unpack())
    else:
        fixed, carried = params["num_consts"], params["num_carry"]

    def step(state: list[Any], rows: list[Any]) -> tuple[list[Any], list[Any]]:
        ys = _only_if(jaxpr, is_live, *xs[:fixed], *state, *rows)
        return ys[:carried], ys[carried:]

    settings = {key: params[key] for key in ("length", "reverse", "unroll")}
    state, rows = lax.scan(step, xs[fixed : fixed + carried], xs[fixed + carried :], **settings)
    return [*state, *rows]


def _quietly(function: Callable[[], Any]) -> Any:
    program, results = jax.make_jaxpr(function, return_shape=True)()
    return jax.tree.unflatten(jax.tree.structure(results), jaxpr_as_fun(quiet(program))())


def _traced(function: Callable[..., Any], types: Arrays) -> Program:
    with room_for(types):
        return jax.make_jaxpr(function)(*types)


def _cond(rule: Any, axis: Any, xs: Arrays, dims: Arrays, *, branches: Any, **params: Any) -> Any:
    """Each branch takes the index as one more operand."""
    if dims[0] is None or "branches_platforms" in params or not any(map(_has_check, branches)):
        return rule(axis, xs, dims, branches=branches, **params)

    def branch(i: int, index: jax.Array, *xs: Any) -> list[Any]:
        return _only_if(branches[i], index == i, *xs)

    index = jax.extend.core.mapped_aval(axis.size, dims[0], jax.typeof(xs[0]))
    guarded = (_traced(partial(branch, i), [index, *b.in_avals]) for i, b in enumerate(branches))
    return rule(axis, [xs[0], *xs], [dims[0], *dims], branches=tuple(guarded), **params)


def _while(rule: Any, axis: Any, xs: Arrays, dims: Arrays, **params: Any) -> Any:
    """The body takes the test's operands too, and makes the test again."""
    test, body = params["cond_jaxpr"], params["body_jaxpr"]
    tests, steps = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    # A test with axes is that of an inner `vmap`, which has done this already.
    if test.out_avals[0].shape or not _has_check(body):
        return rule(axis, xs, dims, **params)

    def step(*xs: Any) -> list[Any]:
        (is_live,) = jaxpr_as_fun(quiet(test))(*xs[:tests], *xs[steps:])
        return _only_if(body, is_live, *xs[tests:])

    guarded = _traced(step, [*test.in_avals[:tests], *body.in_avals])
    params |= {"body_jaxpr": guarded, "body_nconsts": steps}
    return rule(axis, [*xs[:tests], *xs], [*dims[:tests], *dims], **params)


_RULES = batching.fancy_primitive_batchers
_RULES[cond_p], _RULES[while_p] = partial(_cond, _RULES[cond_p]), partial(_while, _RULES[while_p])
