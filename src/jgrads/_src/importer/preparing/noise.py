"""A program for a call that has no random stream, as when `jax.jit` closes over the module.

Many graphs keep their dropout in inference and feed it a rate of 0. That needs no noise, so it is
replaced by a check of the rate. Any other random op remains, and is an error if it runs.
"""

from collections.abc import Iterator

import numpy as np

from jgrads._src.importer.model import Function, Node, Ref
from jgrads._src.importer.patterns.matching import Input, Match, Op, Scope, add, mul, sub
from jgrads._src.importer.running.run import NO_STREAM

_DRAW = Op("RandomUniform", Input("shape"), name="draw")
# TF1 scales a draw to the range from 0 to 1, which it already has.
_UNIFORM = _DRAW | add(mul(_DRAW, sub(1, 0)), 0)
_MASKS = (
    (Op("GreaterEqual", _UNIFORM, Input("setting")), 0),
    (Op("Floor", add(Input("setting"), _UNIFORM)), 1),
)
"""Each way to spell dropout's mask, and the rate or the share to keep at which it drops nothing."""


def without_idle_dropout(function: Function) -> Function:
    scope = Scope(function.nodes, {}, ())
    uses: dict[str, int] = {}
    for ref in (ref for node in function.nodes.values() for ref in node.inputs):
        uses[ref.node] = uses.get(ref.node, 0) + 1
    draws, checks = {}, {}
    for node in function.nodes.values():
        for pattern, idle in _MASKS:
            for match in pattern.at(scope, node, Match()):
                draw = match.named["draw"]
                if uses[draw.name] == 1:
                    draws[draw.name] = list(_constant_draw(draw))
                    checks[node.name] = [
                        *_check(node.name, match.named["setting"], idle, draw),
                        node,
                    ]
    new = draws | checks
    nodes = (n for name, node in function.nodes.items() for n in new.get(name, [node]))
    return function._replace(nodes={node.name: node for node in nodes})


def _constant(name: str, value: float, draw: Node) -> Node:
    return Node(name, "Const", attrs={"value": np.array(value, draw.attrs["dtype"])})


def _constant_draw(draw: Node) -> Iterator[Node]:
    yield (half := _constant(f"{draw.name}:half", 0.5, draw))
    yield Node(draw.name, "Fill", (*draw.inputs, Ref(half.name)), draw.controls)


def _check(mask: str, setting: Ref, idle: float, draw: Node) -> Iterator[Node]:
    yield (wanted := _constant(f"{mask}:idle", idle, draw))
    yield (equal := Node(f"{mask}:is idle", "Equal", (setting, Ref(wanted.name))))
    yield Node(f"{mask}:check", "Assert", (Ref(equal.name),), attrs={"message": NO_STREAM})
