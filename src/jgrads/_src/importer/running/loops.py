"""`While`. Outside `jit`, a long one is compiled once for all calls with the same shapes."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.importer.model import Function, Node, Ref
from jgrads._src.importer.running.branches import truth
from jgrads._src.importer.running.run import Run, plumbing
from jgrads._src.staging import carrying
from jgrads._src.staging.loops import Loop
from jgrads._src.staging.values import Value, is_static

_EAGER_STEPS = 32
"""Outside `jit`, steps are taken one by one. After this many, compiling a `scan` is quicker."""

_SAME = ("Identity", "_Argument", "LoopCond", "NextIteration", "RefNextIteration", "RefIdentity")
_KEY = ":key"


def _source(function: Function, ref: Ref) -> Ref:
    while ref.node in function.nodes and function.nodes[ref.node].op in _SAME:
        ref = function.nodes[ref.node].inputs[0]
    return ref


@plumbing("While", "StatelessWhile")
def _while(run: Run, node: Node, inputs: list[Any]) -> list[Value]:
    test, body = (run.functions[node.attrs[part].name] for part in ("cond", "body"))
    pairs = zip(body.parameters, body.results, strict=True)
    changes = [_source(body, result).node != parameter for parameter, result in pairs]

    def tested(run: Run, variables: list[Value]) -> list[Value]:
        holds = truth(run.evaluate(run, test, variables)[0])
        holds = holds if run.guard is None else run.guard & holds
        return [*variables, holds if checks.is_traced(holds) else np.array(holds)]

    loop: Loop[Run] = Loop(lambda run, xs: tested(run, run.evaluate(run, body, xs[:-1])), changes)
    start = [run.read(x) if change else x for x, change in zip(inputs, changes, strict=True)]
    values = loop.run(run, tested(run, start), _EAGER_STEPS)
    if values[-1]:
        values = _compiled(run, loop, (id(test), id(body)), values) or loop.run(run, values)
    return values[:-1]


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Rest:
    """What is static in the rest of a loop. Calls with an equal `identity` share one program."""

    identity: Hashable
    forms: carrying.State | None = field(compare=False)
    loop: Any = field(default=None, compare=False)
    run: Any = field(default=None, compare=False)


def _compiled(run: Run, loop: Loop[Run], name: Hashable, values: list[Value]) -> list[Value] | None:
    """The values after the rest of an eager loop, or None if its length is not known ahead."""
    state = dict(enumerate(values)) | run.store | {_KEY: run.key}
    forms = {key: carrying.opened(value, _may_be_a_size) for key, value in state.items()}
    identity = name, tuple(run.supplied.items()), run.trainable, run.x64, carrying.identity(forms)
    bare = replace(run, store={}, key=None, indices={}, narrowed={})  # no array is cached
    ends, arrays = _rest(_Rest(identity, forms, loop, bare), carrying.flat(forms, state))
    return None if ends.forms is None else carrying.keep(run, carrying.unflat(ends.forms, arrays))


@functools.partial(jax.jit, static_argnums=0)
def _rest(rest: _Rest, given: list[jax.Array]) -> tuple[_Rest, list[jax.Array]]:
    state = carrying.unflat(rest.forms or {}, given)
    run = replace(rest.run, store={}, key=state.pop(_KEY), indices={}, narrowed={})
    values = carrying.keep(run, state)
    if (results := rest.loop.staged(run, values, must_count=True)) is None:
        return _Rest(None, None), []
    ends = dict(enumerate(results)) | {k: v for k, v in run.store.items() if v is not state.get(k)}
    forms = {key: carrying.opened(value, is_static) for key, value in ends.items()}
    return _Rest(object(), forms), carrying.flat(forms, ends)


def _may_be_a_size(value: Any) -> bool:
    """Whether `value` has to stay static, as a counter, a shape or a string does."""
    if not is_static(value) or value.dtype == object:
        return is_static(value)
    return value.dtype.kind in "biu" and value.ndim <= 1 and value.size <= 8
