"""Gives a node with a gradient of its own the form that the evaluator runs."""

from collections.abc import Iterator, Mapping

import numpy as np

from jgrads._src.importer import calls
from jgrads._src.importer.model import CustomGradient, Function, FunctionName, Node, Ref
from jgrads._src.importer.preparing.order import functions_named

Library = Mapping[str, Function]


def overridden(
    node: Node, count: int, gradient: CustomGradient, library: dict[str, Function]
) -> dict[str, Node]:
    """A node of `count` outputs and another op's gradient, as `tf.custom_gradient` would build it.

    That is the plain op, and then an `IdentityN` of its outputs and its inputs. The gradient's
    function in `library` gains a parameter for the cotangent of each of those inputs.
    """
    attrs = {k: v for k, v in node.attrs.items() if k != "_gradient_op_type"}
    plain = node._replace(name=f"{node.name}:value", attrs=attrs)
    function = library[gradient.function]
    unused = tuple(f":unused {i}" for i in range(len(node.inputs)))
    parameters = function.parameters[:count] + unused + function.parameters[count:]
    library[gradient.function] = function._replace(parameters=parameters)
    captures = (
        r._replace(node=plain.name) if r.node == node.name else r for r in gradient.captures
    )
    positions = tuple(count + i for i in gradient.positions)
    gradient = gradient._replace(captures=tuple(captures), positions=positions)
    outputs = tuple(Ref(plain.name, i) for i in range(count))
    end = Node(node.name, "IdentityN", outputs + node.inputs, gradient=gradient)
    return {plain.name: plain, end.name: end}


def with_gradient(node: Node, library: Library) -> Node:
    """An `IdentityN` with a custom gradient as a node whose inputs hold all that it needs."""
    if node.gradient is None:
        return node
    function, captures, positions = node.gradient
    inside = list(_nodes_in(function, library, set()))
    is_random = any(calls.is_random(n.op) for n in inside)
    if is_random and _is_recomputation(inside):
        # The second run would draw other noise than the first, so the first is differentiated.
        return Node(node.name, "IdentityN", node.inputs, node.controls)
    attrs = {"gradient": FunctionName(function), "count": len(node.inputs), "positions": positions}
    attrs |= {"is_random": True} if is_random else {}
    return Node(node.name, "_CustomGradient", node.inputs + captures, node.controls, attrs)


def _nodes_in(name: str, library: Library, seen: set[str]) -> Iterator[Node]:
    if name in library and name not in seen:
        seen.add(name)
        for node in library[name].nodes.values():
            yield node
            for inner in (node.op, *functions_named(node)):
                yield from _nodes_in(inner, library, seen)


def _is_recomputation(nodes: list[Node]) -> bool:
    """Whether these are the nodes of `tf.recompute_grad`, which runs the forward pass again.

    To have that wait for the cotangent g, it adds where(g == g, 0, NaN) to the inputs.
    """
    tests = {n.name for n in nodes if n.op == "Equal" and len(set(n.inputs)) == 1}
    nans = {n.name for n in nodes if _is_nan(n.attrs.get("value"))}
    selections = (n.inputs for n in nodes if n.op == "SelectV2" and len(n.inputs) == 3)
    return any(test.node in tests and other.node in nans for test, _, other in selections)


def _is_nan(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.shape == () and bool(value != value)
