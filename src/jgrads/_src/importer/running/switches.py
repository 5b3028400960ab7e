"""Conditionals in TF1's form: a `Switch` sends a value down one of two ways, to a `Merge`.

If the condition is known, the other way is dead, and nothing on it runs. If it is traced, both ways
run, and the `Merge` selects. What is computed on the way not taken then reaches neither the
variables nor any gradient.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks
from jgrads._src.arguments.dtypes import INEXACT
from jgrads._src.importer.model import Node, Ref
from jgrads._src.importer.running.run import Run
from jgrads._src.staging import carrying
from jgrads._src.staging.values import Handle, scalar

SWITCHES, MERGES = ("Switch", "RefSwitch"), ("Merge", "RefMerge")
DEAD = type("Dead", (), {})()

Way = frozenset[tuple[int, bool]]
"""The traced conditions under which a value counts, by their `id`, and what each must be."""


class _Switched(NamedTuple):
    output_false: Any
    output_true: Any


class _Merged(NamedTuple):
    output: Any
    value_index: Any


class Ways:
    """Runs the nodes of one function, and knows which way each of their values is on."""

    def __init__(self, run: Run, compute: Callable[[Run, Node, list[Any]], Any]) -> None:
        self._run, self._compute = run, compute
        self._conditions: dict[int, Any] = {}
        self._switched: dict[str, int] = {}
        self._ways: dict[str, Way] = {}
        self._dead: set[str] = set()

    def step(self, node: Node, inputs: list[Any]) -> Any:
        ways = [self._way(ref) for ref in node.inputs]
        if node.op in MERGES:
            live = [(i, x, ways[i]) for i, x in enumerate(inputs) if x is not DEAD]
            if live:
                return self._merge(node, live)
        if any(x is DEAD for x in inputs) or not self._dead.isdisjoint(node.controls):
            self._dead.add(node.name)
            return DEAD
        way = frozenset().union(*ways, *(self._way(Ref(name)) for name in node.controls))
        self._ways[node.name] = way
        if node.op in SWITCHES:
            return self._switch(node, *inputs)
        return self._guarded(node, inputs, way) if way else self._compute(self._run, node, inputs)

    def _way(self, ref: Ref) -> Way:
        way = self._ways.get(ref.node, frozenset())
        if ref.node not in self._switched:
            return way
        return way | {(self._switched[ref.node], ref.position == 1 or ref.field == "output_true")}

    def _holds(self, way: Way) -> Any:
        conditions = self._conditions.items()
        parts = (c.reshape(()) == side for k, c in conditions for j, side in way if j == k)
        return functools.reduce(operator.and_, parts, True)

    def _switch(self, node: Node, value: Any, condition: Any) -> _Switched:
        value = self._run.read(value) if node.op == "Switch" else value
        condition = self._run.read(condition)
        if not checks.is_traced(holds := scalar(condition)):
            return _Switched(DEAD, value) if holds else _Switched(value, DEAD)
        self._conditions[id(condition)], self._switched[node.name] = condition, id(condition)
        return _Switched(_shielded(value, ~holds), _shielded(value, holds))

    def _merge(self, node: Node, live: list[tuple[int, Any, Way]]) -> _Merged:
        shared = frozenset.intersection(*(way for _, _, way in live))
        self._ways[node.name] = shared
        result = None
        for i, value, way in reversed(live):
            new = [value if len(live) == 1 else self._run.read(value), np.array(i, np.int32)]
            if result is not None and way != shared:
                holds = self._holds(way - shared)
                new = [carrying.chosen(holds, a, b) for a, b in zip(new, result, strict=True)]
            result = _Merged(*new)
        assert result is not None
        return result

    def _guarded(self, node: Node, inputs: list[Any], way: Way) -> Any:
        run, outer = self._run, self._run.guard
        holds, before = self._holds(way), dict(run.store)
        run.guard = holds if outer is None else holds & outer
        try:
            with checks.only_if(run.guard):
                result = self._compute(run, node, inputs)
        finally:
            run.guard = outer
        for key, old in before.items():
            run.store[key] = carrying.chosen(holds, run.store[key], old)
        if any(isinstance(x, Handle) for x in inputs):
            return jax.tree.map(lambda y: _shielded(y, holds), result)
        return result


def _shielded(x: Any, holds: Any) -> Any:
    """`x`, which gets a gradient only if `holds`. Otherwise that could be NaN."""
    if not checks.is_traced(x) or not INEXACT.allows(x.dtype):
        return x
    return jnp.where(holds, x, jax.lax.stop_gradient(x))
