"""Runs one of several functions: in Python if the choice is known, and else with `lax.switch`."""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.staging import carrying
from jgrads._src.staging.scope import Scope
from jgrads._src.staging.values import Value

Branch = Callable[[], list[Value]]


def choose(scope: Scope, index: int | jax.Array, branches: Sequence[Branch]) -> list[Value]:
    """The results of `branches[index]`. What all branches agree on stays static."""
    if not isinstance(index, jax.core.Tracer):
        return branches[int(index)]()
    with checks.traced_branch():
        records = [carrying.traced(scope, branch, {}, []) for branch in branches]
    keys = {key: None for record in records for key in record.forms}

    def complete(state: carrying.State) -> carrying.State:
        """`state`, with the variables that only another branch assigns."""
        return {key: state[key] if key in state else scope.stored(key) for key in keys}

    each = [complete(record.forms) for record in records]
    forms = {key: functools.reduce(carrying.joined, (one[key] for one in each)) for key in keys}
    runs = [lambda record=record: carrying.flat(forms, complete(record([]))) for record in records]
    chosen = jax.lax.switch(index.astype(np.int32), runs)
    return carrying.keep(scope, carrying.unflat(forms, chosen))
