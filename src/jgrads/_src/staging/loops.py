"""Runs a loop in Python while its condition is known, and otherwise as `planning.py` decides."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import jax
import numpy as np
from jax import lax

from jgrads._src.arguments import checks
from jgrads._src.arguments.constants import is_staging
from jgrads._src.arguments.errors import NotStatic
from jgrads._src.autodiff.forward_mode import with_derivatives_of
from jgrads._src.autodiff.primitives import call
from jgrads._src.jaxprs.walk import Program, evaluate, opened, rebind
from jgrads._src.staging import carrying, limits, planning, scanning
from jgrads._src.staging.carrying import State
from jgrads._src.staging.planning import Strategy
from jgrads._src.staging.scope import FITS, Scope
from jgrads._src.staging.values import TensorList, Value

S = TypeVar("S", bound=Scope)

_UNROLLED_FOR_INNER = 100
"""A loop of up to this many steps is unrolled if its counter decides an inner loop's length."""


@dataclass(frozen=True)
class Loop(Generic[S]):
    """A loop's values are its variables and, last, a flag that says whether a step follows."""

    step: Callable[[S, list[Value]], list[Value]]
    """Runs the body and then the test. It gives the next values."""
    changes: Sequence[bool]
    """For each variable, whether a step may change it. The others keep what is static in them."""
    most_steps: int = limits.MOST_STEPS
    most_bounded_steps: int = limits.MOST_BOUNDED_STEPS

    def run(self, scope: S, values: list[Value], most_known: int | None = None) -> list[Value]:
        """The values after the loop. Outside `jit` it may pause, after `most_known` steps."""
        is_staged, taken = is_staging(), 0
        if is_staged and not checks.is_traced(values[-1]) and values[-1]:
            values = self.staged(scope, values) or values
        while not checks.is_traced(values[-1]):
            if not values[-1] or (taken == most_known and not is_staged):
                return values
            if is_staged and taken == limits.MOST_UNROLLED_STEPS:
                raise limits.PastLimit(
                    f"the loop cannot be a `scan`, and passes the limit of {taken:,} unrolled steps"
                )
            values, taken = self.step(scope, values), taken + 1
        with checks.traced_branch(), checks.only_if(None):  # a step runs only if the flag holds
            return self._traced(scope, values, must_count=False)

    def staged(self, scope: S, values: list[Value], must_count: bool = False) -> list[Value] | None:
        """The values after the loop has run as one of JAX's, or None if it has to be unrolled.

        It has to if shapes change from step to step, or depend on the counter as that of `x[:i]`.
        """
        store = {key: value for key, value in scope.store.items() if key != FITS}
        trial = replace(scope, store=store, can_unroll=True)  # a loop around it has its own `FITS`
        try:
            values = self._traced(trial, values, must_count)
        except NotStatic:
            return None
        scope.store |= {key: value for key, value in trial.store.items() if key != FITS}
        return values

    def _traced(self, scope: S, values: list[Value], must_count: bool) -> list[Value]:
        start: State = dict(enumerate(values))
        pairs = zip(values, [*self.changes, True], strict=True)
        forms = dict(enumerate(carrying.opened(_roomy(x, True)) if c else x for x, c in pairs))
        forms, program = self._settled(scope, start, forms)
        flag = sum(len(carrying.slots(forms[i])) for i in range(len(values) - 1))
        known = _known(forms, start)
        plan = planning.plan(program, known, flag, self.most_bounded_steps, self.most_steps)
        is_counted = plan.strategy is Strategy.COUNTED
        if plan.steps == self.most_steps:
            raise limits.PastLimit(f"the loop has not ended at the limit of {plan.steps:,} steps")
        is_short = is_counted and (plan.steps or 0) <= _UNROLLED_FOR_INNER
        if is_short and scope.can_unroll and planning.counts_inner_loop(program, plan):
            raise NotStatic("an inner loop has a gradient only if this one is unrolled")
        if must_count and not is_counted:
            raise NotStatic("the loop's length depends on data")
        ends = carrying.unflat(forms, plan.final)
        if not ends.get(FITS, True):
            raise NotStatic("a slice may pass the end of its array, and so be shorter")
        if roomy := _with_room(forms, ends, plan.steps):
            forms, program = self._settled(scope, start, forms | roomy)
        final = _carried_out(plan, program, carrying.flat(forms, start), flag)
        results = carrying.keep(scope, carrying.unflat(forms, final))[:-1]
        rooms = (getattr(x, "has_room", False) for x in values)
        return [*map(_roomy, results, rooms), np.False_]

    def _settled(self, scope: S, start: State, forms: State) -> tuple[State, Program]:
        """Widens `forms` until a step keeps them, and returns them with that step's program."""
        while True:
            given = carrying.flat(forms, start)
            record = carrying.traced(scope, lambda *xs: self.step(scope, list(xs)), forms, given)
            start |= {key: scope.stored(key) for key in record.forms if key not in start}
            wider = {k: carrying.joined(forms.get(k, start[k]), v) for k, v in record.forms.items()}
            if all(carrying.slots(v) == carrying.slots(forms.get(k)) for k, v in wider.items()):
                return forms, jax.make_jaxpr(functools.partial(_in_forms, forms, record))(*given)
            forms = wider


def _in_forms(forms: State, record: carrying.Traced, *given: jax.Array) -> list[jax.Array]:
    return carrying.flat(forms, record(list(given)))


def _carried_out(
    plan: planning.Plan, step: Program, start: list[jax.Array], flag: int
) -> list[Any]:
    if plan.strategy is Strategy.COUNTED:
        return scanning.scan(step, start, plan)
    jaxpr, consts = opened(step)

    def advance(consts: list[Any], xs: list[jax.Array]) -> list[jax.Array]:
        return evaluate(jaxpr, xs, rebind, consts=consts)

    def until_done(consts: list[Any], xs: list[jax.Array]) -> list[jax.Array]:
        return lax.while_loop(lambda xs: xs[flag], functools.partial(advance, consts), xs)

    def up_to_the_bound(consts: list[Any], xs: list[jax.Array]) -> list[jax.Array]:
        def advance_if_needed(xs: list[jax.Array], _: None) -> tuple[list[jax.Array], None]:
            return lax.cond(xs[flag], functools.partial(advance, consts), list, xs), None

        return lax.scan(advance_if_needed, xs, length=plan.steps)[0]

    def as_one_op(consts: list[Any], xs: list[jax.Array]) -> list[jax.Array]:
        """JAX cannot transpose the tangent of a `cond` that was mapped after it was taken."""
        count = len(consts)
        return call(lambda *ys: up_to_the_bound(list(ys[:count]), list(ys[count:])), *consts, *xs)

    if plan.strategy is Strategy.OPEN:
        return until_done(list(consts), start)
    if jaxpr.effects:  # JAX refuses most of them under a custom derivative
        return up_to_the_bound(list(consts), start)
    # Only a derivative needs the idle steps, and under `vmap` they cost as much as real ones.
    return with_derivatives_of(as_one_op, until_done, list(consts), start)


def _roomy(value: Value, has_room: bool) -> Value:
    return replace(value, has_room=has_room) if isinstance(value, TensorList) else value


def _known(forms: State, start: State) -> list[Any]:
    """For each array of the first state, its value if that is not traced, and otherwise None."""
    known: list[Any] = []
    for key, form in forms.items():
        value, slots = start[key], carrying.slots(form)
        known += [None] * len(slots)
        if isinstance(form, TensorList):  # the last of its arrays may be its length
            value = value.length if carrying.slots(form.length) else None
        if slots and isinstance(value, jax.Array):
            known[-1] = planning.untraced(value)
        elif slots and isinstance(value, int | np.ndarray | np.generic):
            is_symbolic = np.asarray(value).dtype == object
            known[-1] = None if is_symbolic else np.asarray(value, slots[-1].dtype)
    return known


def _with_room(forms: State, final: State, steps: int | None) -> State:
    """The forms of the lists that the loop makes longer, with a row for each element to come."""
    roomy = {}
    for key, form in forms.items():
        if isinstance(form, TensorList) and len(carrying.slots(form)) == 2:
            if steps is None or final[key].length is None:
                raise NotStatic("a list's length depends on data, so this runs only outside `jit`")
            if final[key].length > form.items.shape[0]:
                table = replace(form.items, shape=(final[key].length, *form.items.shape[1:]))
                roomy[key] = replace(form, items=table)
    return roomy
