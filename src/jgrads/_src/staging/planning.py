"""Decides how a loop runs under `jit`, from what constants alone say about its steps.

A loop is a `step` program from one state to the next. One entry of the state, its *flag*, says
whether another step follows. The planner runs only the counters: the integers of the state that no
data has a part in. In a list of values here, None stands for one that depends on data.
"""

import enum
import operator
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn

from jgrads._src.arguments.traced import after_p, check_p
from jgrads._src.jaxprs.now import computing_now
from jgrads._src.jaxprs.walk import (
    Program,
    bind,
    called,
    equations,
    evaluate,
    inputs_read,
    nested,
    opened,
    with_equations,
    with_programs,
)

Apply = Callable[[JaxprEqn, list[Any]], Sequence[Any]]

_OPEN = ("dim_as_value", "pvary", "axis_index")  # a symbolic size, or a value for each device
_KEEP_TRUTH = ("reshape", "squeeze", "broadcast_in_dim", "convert_element_type", "clamp", "copy")


class Strategy(enum.Enum):
    COUNTED = "a `scan` of exactly the steps that the loop takes"
    BOUNDED = "a `while_loop`, whose derivative is a `scan` of the most steps that it can take"
    OPEN = "a `while_loop`, which has no gradient in reverse mode"


class Plan(NamedTuple):
    strategy: Strategy
    steps: int | None
    start: list[Any]
    """The counters before the first step."""
    final: list[Any]
    """The counters after `steps` steps."""


class _AtMost(NamedTuple):
    """A condition that depends on data, but is false wherever `bound` is.

    In `i < 5 and sum(y) < 100` the bound is `i < 5`, so the loop takes five steps at most.
    """

    bound: Any


def plan(step: Program, start: Sequence[Any], flag: int, most_bounded: int, most: int) -> Plan:
    """How to run `step` from `start` while the entry `flag` of the state holds.

    A bound counts only if it is below `most_bounded`. An exact count stops at `most`.
    """
    start = _counters(step, start, flag)
    is_exact, is_open = (
        start[flag] is not None,
        Plan(Strategy.OPEN, None, start, [None] * len(start)),
    )

    def advance(loop: Any) -> Any:
        count, _, state = loop
        later = _partly(step, state, _with_bounds)
        return count + 1, _bound(later[flag]), _like(state, later)

    def goes_on(loop: Any) -> Any:
        return loop[1] & (loop[0] < (most if is_exact else most_bounded))

    first = np.int32(0), np.asarray(start[flag] if is_exact else True), start
    if jax.eval_shape(advance, first)[1] is None:
        return is_open
    with computing_now():
        count, _, final = jax.lax.while_loop(goes_on, advance, first)
    if not is_exact and int(count) == most_bounded:
        return is_open
    strategy = Strategy.COUNTED if is_exact else Strategy.BOUNDED
    return Plan(strategy, int(count), start, jax.tree.map(_in_numpy, final))


def _in_numpy(x: jax.Array) -> Any:
    """NumPy has no dtype for a random key, which an integer of the state may be drawn from."""
    return x if jnp.issubdtype(x.dtype, jax.dtypes.extended) else np.asarray(x)


def _counters(step: Program, start: Sequence[Any], flag: int) -> list[Any]:
    """`start` with only the integers that stay known in each step, and what they are made from."""
    start = list(start)
    while True:
        later = jax.eval_shape(lambda xs: advanced(step, xs), start)
        if all((x is None) == (y is None) for x, y in zip(start, later, strict=True)):
            break
        start = [None if y is None else x for x, y in zip(start, later, strict=True)]
    wanted = [isinstance(x, np.ndarray) and not x.ndim and x.dtype.kind in "biu" for x in start]
    wanted[flag] = True  # a float that bounds the flag, as in `t < 1 and …`, is a counter too
    return [x if n else None for x, n in zip(start, _with_sources(step, wanted), strict=True)]


def counts_inner_loop(step: Program, plan: Plan) -> bool:
    """Whether a step has a `while_loop` whose length follows from the counters of `plan` alone."""
    found = []

    def watch(eqn: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
        if eqn.primitive.name == "while" and not eqn.params["cond_nconsts"]:
            body, fixed = eqn.params["body_jaxpr"], eqn.params["body_nconsts"]
            needed = _with_sources(body, [False] * fixed + inputs_read(eqn.params["cond_jaxpr"]))
            found.append(all(x is not None for x in compress(operands, needed)))
        return if_known(eqn, operands)

    if any(eqn.primitive.name == "while" for eqn in step.eqns):
        jax.eval_shape(lambda state: advanced(step, state, watch), plan.start)
    return any(found)


def _with_sources(step: Program, needed: list[bool]) -> list[bool]:
    """The `needed` inputs of a step, and all those that later steps compute them from.

    The state is the last of the inputs. Any before it are the same in each step.
    """
    fixed = len(needed) - len(opened(step)[0].outvars)
    while (more := list(map(operator.or_, needed, inputs_read(step, needed[fixed:])))) != needed:
        needed = more
    return needed


def if_known(eqn: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    """The equation's outputs, where they can be known. Nothing with an effect is run."""
    if (inner := called(eqn)) is not None:
        return _partly(inner, operands, if_known)
    if eqn.primitive in (check_p, after_p):  # a step that is idle must not raise
        return operands[:1] if eqn.primitive is after_p else [np.True_]
    sizes = (n for v in eqn.outvars for n in getattr(v.aval, "shape", ()))
    is_open = eqn.primitive.name in _OPEN or any(map(jax.export.is_symbolic_dim, sizes))
    if is_open or eqn.effects or not eqn.outvars or any(x is None for x in operands):
        return [None] * len(eqn.outvars)
    params = with_programs(eqn.params, _quiet) if holds_check(eqn) else eqn.params
    return bind(eqn, operands, params)


def holds_check(eqn: JaxprEqn) -> bool:
    """Whether a check stands in one of the programs that `eqn` runs."""
    return any(e.primitive is check_p for inner in nested(eqn) for e in equations(inner))


def _quiet(program: Program) -> Program:
    """`program` with checks that do not raise."""

    def params(eqn: JaxprEqn) -> dict[str, Any]:
        if eqn.primitive is check_p:
            return eqn.params | {"check": replace(eqn.params["check"], can_raise=False)}
        return with_programs(eqn.params, _quiet) if holds_check(eqn) else eqn.params

    return with_equations(program, [eqn.replace(params=params(eqn)) for eqn in program.eqns])


def unchecked_counters(step: Program, plan: Plan, passed: Container[int]) -> list[bool]:
    """Which counters come from an op whose check may fail, as `n + gather(table, i)` does.

    `passed` has the `id` of each check that is known to hold in all steps.
    """

    def watch(eqn: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
        if (inner := called(eqn)) is not None:
            return _partly(inner, operands, watch)
        may_fail = id(eqn) not in passed if eqn.primitive is check_p else holds_check(eqn)
        if may_fail or any(x is None for x in operands):
            return [None] * len(eqn.outvars)
        return if_known(eqn, operands)

    later = jax.eval_shape(lambda state: advanced(step, state, watch), plan.start)
    return [x is not None and y is None for x, y in zip(plan.start, later, strict=True)]


def advanced(step: Program, state: Sequence[Any], apply: Apply = if_known) -> list[Any]:
    """The next state, with None wherever `state` has."""
    return _like(state, _partly(step, state, apply))


def _like(state: Sequence[Any], later: Sequence[Any]) -> list[Any]:
    return [None if old is None else new for old, new in zip(state, later, strict=True)]


def _partly(program: Program, inputs: Sequence[Any], apply: Apply) -> list[Any]:
    return evaluate(program, inputs, apply, _literal, list(map(untraced, opened(program)[1])))


def _with_bounds(eqn: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
    """As `if_known`, with an `_AtMost` for a condition of which only a part is known."""
    if (inner := called(eqn)) is not None:
        return _partly(inner, operands, _with_bounds)
    results = if_known(eqn, [None if isinstance(x, _AtMost) else x for x in operands])
    if all(y is not None for y in results):
        return results
    name, is_truth = eqn.primitive.name, [_is_truth(v) for v in eqn.outvars]
    if name == "and" and is_truth[0]:
        bounds = [b for b in map(_bound, operands) if b is not None]
        return [_AtMost(jnp.all(jnp.array(bounds))) if bounds else None]
    if name == "pvary" and is_truth[0]:  # under `shard_map`, one bound holds on all devices
        return [None if (bound := _bound(operands[0])) is None else _AtMost(bound)]
    if name == "cond" and len(eqn.params["branches"]) == 2:
        sides = (_partly(branch, operands[1:], _with_bounds) for branch in eqn.params["branches"])
        pairs = zip(is_truth, *sides, strict=True)
        return [_branch_bound(operands[0], no, yes) if is_it else None for is_it, no, yes in pairs]
    if name in _KEEP_TRUTH and sum(x is None or isinstance(x, _AtMost) for x in operands) == 1:
        return [_passed_on(eqn, operands)]
    return results


def _passed_on(eqn: JaxprEqn, operands: list[Any]) -> _AtMost | None:
    """The bound of a condition that is only reshaped, or made the index of a branch."""
    condition = operands[1 if eqn.primitive.name == "clamp" else 0]
    aval: Any = eqn.outvars[0].aval
    if not isinstance(condition, _AtMost) or aval.size != 1:
        return None
    if eqn.primitive.name == "clamp":  # a lower limit above 0 would make a false index true
        return _AtMost(condition.bound | _bound(operands[0]))
    return condition


def _branch_bound(index: Any, no: Any, yes: Any) -> _AtMost | None:
    """The bound of `yes if index else no`, which is how AutoGraph spells `and` and `break`."""
    no, yes = (True if b is None else b for b in map(_bound, (no, yes)))
    if no is True and yes is True:
        return None
    if index is None:
        return _AtMost(no | yes)
    if isinstance(index, _AtMost):
        return _AtMost(no | (index.bound & yes))
    return _AtMost(jnp.where(_bound(index), yes, no))


def _bound(condition: Any) -> Any:
    """A scalar that holds wherever `condition` does, or None if nothing is known of it."""
    if isinstance(condition, _AtMost):
        return condition.bound
    return None if condition is None else jnp.any(condition)


def _is_truth(v: Any) -> bool:
    return v.aval.dtype == bool and v.aval.size == 1


def untraced(x: Any) -> Any:
    """`x` unless it is traced. A scalar becomes NumPy's, which belongs to no mesh."""
    if isinstance(x, jax.core.Tracer):
        return None
    is_scalar = isinstance(x, jax.Array) and not x.ndim and getattr(x.dtype, "kind", "O") in "biuf"
    return np.asarray(x) if is_scalar else x


def _literal(v: Any) -> Any:
    return np.array(v.val, v.aval.dtype) if not v.aval.shape else v.val
