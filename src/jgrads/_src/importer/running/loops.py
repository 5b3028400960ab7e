"""`While`, as a `scan` wherever the number of steps is known or bounded while tracing."""

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import jaxpr_as_fun

from jgrads._src.arguments import checks
from jgrads._src.arguments.constants import is_staging
from jgrads._src.importer.model import Function, Node, Ref
from jgrads._src.importer.running import carrying, limits
from jgrads._src.importer.running.branches import truth
from jgrads._src.importer.running.carrying import State
from jgrads._src.importer.running.run import FITS, Run, plumbing
from jgrads._src.importer.running.values import TensorList
from jgrads._src.jaxprs.trip_count import counts_inner_loop, forecast, scan_reading_ahead

_EAGER_STEPS = 32
"""Outside `jit`, steps are taken one by one. After this many, compiling a `scan` is quicker."""
_UNROLLED_FOR_INNER = 100
"""A loop of up to this many steps is unrolled if its counter decides an inner loop's length."""

_SAME = ("Identity", "_Argument", "LoopCond", "NextIteration", "RefNextIteration", "RefIdentity")
Step = Callable[..., list[Any]]


def _source(function: Function, ref: Ref) -> Ref:
    while ref.node in function.nodes and function.nodes[ref.node].op in _SAME:
        ref = function.nodes[ref.node].inputs[0]
    return ref


def _is_and(node: Node, function: Function, functions: Mapping[str, Function]) -> bool:
    """Whether `node` is a branch that is false if its condition is, as `and` and `break` become."""
    if node.op not in ("If", "StatelessIf"):
        return False
    branch = functions[node.attrs["else_branch"].name]
    if len(branch.results) != 1:
        return False
    result = _source(branch, branch.results[0]).node
    if result in branch.parameters:
        given = node.inputs[1 + branch.parameters.index(result)]
        return _source(function, given) == _source(function, node.inputs[0])
    return (
        branch.nodes[result].op == "Const" and branch.nodes[result].attrs["value"].item() is False
    )


def _conditions(function: Function, functions: Mapping[str, Function]) -> Function:
    """The loop's test, with a result for each side of an `and`. One may be a bound on the steps."""
    results, waiting = {}, [function.results[0]]
    while waiting:
        ref = _source(function, waiting.pop())
        node = function.nodes.get(ref.node)
        if ref in results:
            continue
        results[ref] = node is None or node.op != "LogicalAnd"
        if node and node.op == "LogicalAnd":
            waiting.extend(node.inputs)
        elif node and _is_and(node, function, functions):
            waiting.append(node.inputs[0])
    return function._replace(results=tuple(ref for ref, is_flag in results.items() if is_flag))


@plumbing("While", "StatelessWhile")
def _while(run: Run, node: Node, inputs: list[Any]) -> Any:
    test = _conditions(run.functions[node.attrs["cond"].name], run.functions)
    body, count = run.functions[node.attrs["body"].name], len(inputs)
    pairs = zip(body.parameters, body.results, strict=True)
    changes = [_source(body, result).node != parameter for parameter, result in pairs]

    def tested(run: Run, values: list[Any]) -> list[Any]:
        """The loop's variables, and after them the conditions that must all hold to go on."""
        flags = [*map(truth, run.evaluate(run, test, values))]
        flags += [] if run.guard is None else [run.guard]
        return values + [flag if checks.is_traced(flag) else np.array(flag) for flag in flags]

    def step(run: Run, *values: Any) -> list[Any]:
        return tested(run, run.evaluate(run, body, list(values[:count])))

    values = tested(
        run, [run.read(x) if change else x for x, change in zip(inputs, changes, strict=True)]
    )
    changes += [True] * (len(values) - count)
    is_staged, taken = is_staging(), 0
    while all(checks.is_traced(flag) or flag for flag in values[count:]):
        if checks.is_traced(values[count:]):
            return _traced_loop(run, step, values, changes, count, must=True)[:count]
        if taken == (0 if is_staged else _EAGER_STEPS):
            # This run has a store of its own, since a loop around it has its own `FITS`.
            store = {key: value for key, value in run.store.items() if key != FITS}
            trial = replace(run, store=store, can_unroll=True)
            try:
                values = _traced_loop(trial, step, values, changes, count, must=is_staged)
            except limits.PastLimit:
                raise
            except (TypeError, ValueError):
                pass  # shapes change, or depend on the counter. A real fault is raised again below
            else:
                run.store |= {key: value for key, value in trial.store.items() if key != FITS}
                break
        if is_staged and taken == limits.MOST_UNROLLED_STEPS:
            raise limits.PastLimit(
                f"it cannot be a `scan`, and is past the limit of {taken:,} unrolled steps"
            )
        values, taken = step(run, *values), taken + 1
    return values[:count]


def _settled(run: Run, step: Step, start: State, forms: State) -> tuple[State, Any]:
    """Widens `forms` until a step keeps them, and returns them with that step's program."""
    while True:
        given = carrying.flat(forms, start)
        record = carrying.traced(run, functools.partial(step, run), forms, given)
        start |= {key: carrying.stored(run, key) for key in record.forms if key not in start}
        wider = {k: carrying.joined(forms.get(k, start[k]), v) for k, v in record.forms.items()}
        if all(carrying.slots(form) == carrying.slots(forms.get(k)) for k, form in wider.items()):
            return forms, jax.make_jaxpr(lambda *xs: carrying.flat(forms, record(list(xs))))(*given)  # noqa: B023
        forms = wider


def _traced_loop(
    run: Run, step: Step, values: list[Any], changes: list[bool], count: int, must: bool
) -> list[Any]:
    """The rest of the loop as one of JAX's. Unless it `must` be, it has to have a known length."""
    start: State = dict(enumerate(values))
    forms = {i: carrying.opened(_roomy(x, True)) if changes[i] else x for i, x in start.items()}
    forms, program = _settled(run, step, start, forms)
    first = sum(len(carrying.slots(forms[i])) for i in range(count))
    flags = range(first, first + len(values) - count)

    plan = forecast(
        program, _known(forms, start), flags, limits.MOST_BOUNDED_STEPS, limits.MOST_STEPS
    )
    if plan.steps == limits.MOST_STEPS:
        raise limits.PastLimit(f"the loop has not ended at the limit of {plan.steps:,} steps")
    is_short = plan.is_exact and (plan.steps or 0) <= _UNROLLED_FOR_INNER
    if is_short and run.can_unroll and counts_inner_loop(program, plan):
        raise TypeError("an inner loop has a gradient only if this one is unrolled")
    if not (must or plan.is_exact):
        raise TypeError("the loop's length depends on data")
    ends = carrying.unflat(forms, plan.final)
    if not ends.get(FITS, True):
        raise TypeError("a slice may pass the end of its array, and so be shorter")
    if roomy := _with_room(forms, ends, plan.steps):
        forms, program = _settled(run, step, start, forms | roomy)
    given, advance = carrying.flat(forms, start), jaxpr_as_fun(program)

    def goes_on(xs: list[Any]) -> Any:
        return functools.reduce(operator.and_, (xs[i] for i in flags))

    def advance_if_needed(xs: list[Any], _: None) -> tuple[list[Any], None]:
        return lax.cond(goes_on(xs), advance, lambda *xs: list(xs), *xs), None

    if plan.is_exact:
        final = scan_reading_ahead(program, given, plan)
    elif plan.steps is not None:
        final = lax.scan(advance_if_needed, given, length=plan.steps)[0]
    else:
        final = lax.while_loop(goes_on, lambda xs: advance(*xs), given)
    results = carrying.keep(run, carrying.unflat(forms, final))
    return [_roomy(y, getattr(x, "has_room", False)) for x, y in zip(values, results, strict=True)]


def _roomy(value: Any, has_room: bool) -> Any:
    return replace(value, has_room=has_room) if isinstance(value, TensorList) else value


def _known(forms: State, start: State) -> list[Any]:
    """The arrays of the first state that are static, and None for the others."""
    known: list[Any] = []
    for key, form in forms.items():
        value, count = start[key], len(carrying.slots(form))
        if isinstance(form, TensorList) and carrying.slots(form.length):
            known += [None] * (count - 1)
            value, count = value.length, 1
        is_known = (
            isinstance(value, int | np.ndarray | np.generic) and np.asarray(value).dtype != object
        )
        dtype = carrying.slots(form)[-1].dtype if count else None
        known += [np.asarray(value, dtype) if is_known and count else None] * count
    return known


def _with_room(forms: State, final: State, steps: int | None) -> State:
    """The forms of the lists that the loop makes longer, with a row for each element to come."""
    roomy = {}
    for key, form in forms.items():
        if isinstance(form, TensorList) and len(carrying.slots(form)) == 2:
            if steps is None or final[key].length is None:
                raise TypeError("a list's length depends on data, so this runs only outside `jit`")
            if final[key].length > form.items.shape[0]:
                table = replace(form.items, shape=(final[key].length, *form.items.shape[1:]))
                roomy[key] = replace(form, items=table)
    return roomy
