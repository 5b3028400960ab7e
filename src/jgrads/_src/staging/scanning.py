"""Runs a counted loop as a `scan` whose steps touch only their own part of a long array.

A recurrent layer reads `x[i]` and writes `y[i]` in each step. If the loop carried those arrays,
each step of its gradient would be as large as the whole of them, and the time would grow as the
square of the length. So the parts are read before the `scan` and written after it.
"""

import functools
from collections import Counter
from collections.abc import Container, Sequence
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import JaxprEqn, Var

from jgrads._src.arguments.traced import check_p, keep
from jgrads._src.jaxprs.now import computing_now
from jgrads._src.jaxprs.walk import Program, equations, evaluate, opened, rebind
from jgrads._src.staging.planning import Plan, advanced, holds_check, if_known, unchecked_counters

_MOST_REREAD = 16  # how many times over the parts of all steps may hold their array


def scan(step: Program, start: Sequence[jax.Array], plan: Plan) -> list[Any]:
    """The state after the steps of a counted plan. Its counters are NumPy's, and so static."""
    jaxpr, consts = opened(step)
    pairs = zip(jaxpr.constvars, consts, strict=True)
    outside = {v: x for v, x in pairs if isinstance(x, jax.core.Tracer)}
    tables = _only_written(jaxpr)
    reads: list[JaxprEqn] = []
    writes: list[JaxprEqn] = []
    checks: list[JaxprEqn] = []
    cheap: dict[int, bool] = {}

    def is_worth_reading(eqn: JaxprEqn) -> bool:
        if id(eqn) not in cheap:
            cheap[id(eqn)] = _is_part(eqn, eqn.outvars, plan) and _maps_cheaply(eqn, plan)
        return cheap[id(eqn)]

    def look_ahead(counters: list[Any], _: None) -> tuple[list[Any], Any]:
        """Finds the reads, writes and checks that the counters decide, with what they decide."""
        del reads[:], writes[:], checks[:]
        read_at, written_at, verdicts = [], [], []

        def watch(eqn: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
            at = operands[1:]
            if _is_check(eqn) and operands[0] is not None:
                checks.append(eqn)
                verdicts.append(operands[0].all())
            elif _reads(eqn, outside) and _is_place(at) and is_worth_reading(eqn):
                reads.append(eqn)
                read_at.append(at)
            elif id(eqn) in tables and _is_place(at[1:]) and _is_part(eqn, eqn.invars[1:2], plan):
                writes.append(eqn)
                written_at.append(at[1])
            return if_known(eqn, operands)

        return advanced(step, counters, watch), (read_at, written_at, verdicts)

    read_at, written_at, verdicts = jax.eval_shape(look_ahead, plan.start, None)[1]
    if reads or writes or checks:
        with computing_now():
            places = jax.lax.scan(look_ahead, plan.start, length=plan.steps)[1]
        read_at, written_at, verdicts = jax.tree.map(np.asarray, places)
    parts = [
        _all_parts(eqn, outside[eqn.invars[0]], *at) for eqn, at in zip(reads, read_at, strict=True)
    ]
    passed = {id(eqn) for eqn, oks in zip(checks, verdicts, strict=True) if oks.all()}
    written = [tables[id(eqn)] for eqn in writes]

    def advance(state: list[Any], current: list[Any]) -> tuple[list[Any], list[jax.Array]]:
        ready = dict(zip(map(id, reads), current, strict=True))
        rows: dict[int, Any] = dict.fromkeys(map(id, writes))

        def apply(eqn: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
            if id(eqn) in passed:
                return [np.True_]
            if id(eqn) in rows:
                rows[id(eqn)] = operands[1][0]
                return [None]
            return ready.get(id(eqn)) or rebind(eqn, operands)

        return evaluate(step, state, apply), list(rows.values())

    carried = [None if i in written else x for i, x in enumerate(start)]
    final, rows = jax.lax.scan(advance, carried, parts, length=plan.steps)
    for i, places, new in zip(written, written_at, rows, strict=True):
        final[i] = _with_rows(start[i], places, new)
    if any(holds_check(e) or (e.primitive is check_p and id(e) not in passed) for e in jaxpr.eqns):
        # Nothing reads the scan's own counters, so JAX would drop them, and their checks too.
        for counter in compress(final, unchecked_counters(step, plan, passed)):
            keep(counter)
    return [x if known is None else known for x, known in zip(final, plan.final, strict=True)]


def _is_check(eqn: JaxprEqn) -> bool:
    """A check that can be left out if it holds. The mark of `keep` in an inner loop must stay."""
    return eqn.primitive is check_p and bool(eqn.params["check"].message)


def _only_written(jaxpr: Any) -> dict[int, int]:
    """The equations that replace one row of an array of the state which nothing else reads.

    The result maps the `id` of each to the position of its array.
    """
    operands = [v for eqn in jaxpr.eqns for v in eqn.invars]
    uses = Counter(v for v in (*operands, *jaxpr.outvars) if isinstance(v, Var))
    found = {}
    for eqn in jaxpr.eqns:
        if eqn.primitive.name == "dynamic_update_slice" and eqn.invars[0] in jaxpr.invars:
            (table, row), i = eqn.invars[:2], jaxpr.invars.index(eqn.invars[0])
            is_alone = (
                jaxpr.outvars[i] is eqn.outvars[0] and uses[table] == uses[eqn.outvars[0]] == 1
            )
            if is_alone and row.aval.shape == (1, *table.aval.shape[1:]):
                found[id(eqn)] = i
    return found


def _with_rows(table: jax.Array, places: np.ndarray, rows: jax.Array) -> jax.Array:
    """`table` after each of `rows` was written to its place in turn, so that the last one stays."""
    places = np.maximum(places, 0)
    if isinstance(count := table.shape[0], int):  # `dynamic_update_slice` clamps its place
        places = np.minimum(places, count - 1)
    if table.shape == rows.shape and np.array_equal(places, np.arange(len(places))):
        return rows
    distinct, from_end = np.unique(places[::-1], return_index=True)
    last = rows[len(places) - 1 - from_end]
    return table.at[distinct].set(last, unique_indices=True, indices_are_sorted=True, mode="clip")


def _reads(eqn: JaxprEqn, arrays: Container[Var]) -> bool:
    first = eqn.invars[0] if eqn.invars else None
    if not isinstance(first, Var) or first not in arrays or eqn.effects:
        return False
    # The reads are mapped, and a check that is replayed under `vmap` would not raise.
    return not holds_check(eqn)


def _all_parts(eqn: JaxprEqn, whole: jax.Array, *places: Any) -> Sequence[Any]:
    return jax.vmap(lambda *at: rebind(eqn, [whole, *at]))(*places)


def _maps_cheaply(eqn: Any, plan: Plan) -> bool:
    """Whether `eqn` can run for all steps at once, and in little room.

    It may be any call of an array and a counter. A mapped `sort(x * i)[0]` would hold a copy of `x`
    for each step.
    """
    if eqn.primitive.name == "dynamic_slice":
        return True
    whole, *at = (v.aval for v in eqn.invars)
    places = [jax.ShapeDtypeStruct((plan.steps, *a.shape), a.dtype) for a in at]
    try:
        mapped = jax.make_jaxpr(functools.partial(_all_parts, eqn))(whole, *places)
    except NotImplementedError:  # it has no rule for `vmap`, as a `pure_callback` may not
        return False
    room = _MOST_REREAD * whole.size
    made = (v for e in equations(mapped) for v in e.outvars)
    return all(jax.core.max_dim(getattr(v.aval, "size", 0), room) == room for v in made)


def _is_place(operands: list[Any]) -> bool:
    return bool(operands) and all(
        x is not None and jnp.issubdtype(jax.typeof(x).dtype, np.integer) for x in operands
    )


def _is_part(eqn: Any, parts: Sequence[Any], plan: Plan) -> bool:
    """Whether `parts` are less than the array of `eqn`, and those of all steps not far more."""
    whole, size = eqn.invars[0].aval.size, sum(v.aval.size for v in parts)
    ahead, room = (plan.steps or 0) * size, _MOST_REREAD * whole
    larger = jax.core.max_dim  # unlike `>`, it takes symbolic sizes
    return bool(plan.steps) and larger(whole, size) != size and larger(ahead, room) == room
