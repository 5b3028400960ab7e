"""Converts a function that TensorFlow has traced, with its captures and its custom gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.ops import get_gradient_function

from jgrads._src.importer.calls import output_fields
from jgrads._src.importer.files.decoding import graph_from_bytes
from jgrads._src.importer.model import CustomGradient, Function, Graph, Node, Ref
from jgrads._src.importer.preparing.gradients import overridden
from jgrads._src.importer.preparing.order import functions_named
from jgrads._src.importer.sources.live_tables import add_tables

Capture = Callable[[str, Any], Node]
"""Makes the node of this name that stands for a captured variable's handle."""


def ref_of(tensor: Any) -> Ref:
    return Ref(tensor.op.name, tensor.value_index)


def converted(concrete: Any, handle: Capture) -> Graph:
    """The graph of a concrete function. Its captures are nodes, and its arguments placeholders."""
    graph = graph_from_bytes(concrete.graph.as_graph_def().SerializeToString())
    for outside, inside in concrete.graph.captures:
        if not tf.is_symbolic_tensor(outside):
            graph.nodes[inside.op.name] = _captured(inside.op.name, outside, handle)
    add_tables(graph, concrete.graph.captures)
    _add_gradients(concrete.graph, graph.nodes, [], graph.functions, handle)
    for name, function in concrete.graph._functions.items():
        if (body := graph.functions.get(name)) and any(map(_is_custom, body.nodes.values())):
            parameters = list(body.parameters)
            _add_gradients(function.graph, body.nodes, parameters, graph.functions, handle)
    return graph


def _captured(name: str, tensor: Any, handle: Capture) -> Node:
    if tensor.dtype == tf.resource:
        return handle(name, tensor)
    value = (
        None
        if tensor.dtype == tf.variant
        else np.asarray(tensor.numpy(), object if tensor.dtype == tf.string else None)
    )
    return Node(name, "Const", attrs={"value": value})


def _is_custom(node: Node) -> bool:
    """Whether `tf.custom_gradient` or `gradient_override_map` gave `node` another gradient."""
    is_changed = node.attrs.get("_gradient_op_type", node.op) != node.op and not node.gradient
    return is_changed and not any(functions_named(node)) and not output_fields(node.op)


def _add_gradients(
    live: Any,
    nodes: dict[str, Node],
    parameters: list[str],
    library: dict[str, Function],
    handle: Capture,
) -> None:
    """Traces the gradient of each custom node of `live`. One that cannot be is left without."""
    inside = {id(outer): inner for outer, inner in live.captures}
    arguments = {id(x): Ref(name) for x, name in zip(live.inputs, parameters, strict=False)}

    def beside(tensor: Any, name: str) -> Ref:
        if not tf.is_symbolic_tensor(tensor):
            nodes[name] = _captured(name, tensor, handle)
            return Ref(name)
        tensor = inside.get(id(tensor), tensor)
        if tensor.graph is not live:
            raise LookupError("the gradient uses a tensor of another graph")
        return arguments.get(id(tensor)) or ref_of(tensor)

    for node in list(filter(_is_custom, nodes.values())):
        try:
            concrete, positions = _traced_gradient(live.get_operation_by_name(node.name))
            captures = tuple(
                beside(x, f"{node.name}:capture {i}")
                for i, x in enumerate(concrete.captured_inputs)
            )
        except (LookupError, NotImplementedError, TypeError, ValueError):
            continue
        graph = graph_from_bytes(concrete.graph.as_graph_def().SerializeToString())
        names = tuple(x.op.name for x in concrete.inputs)
        body = {k: _open(concrete.graph, n) for k, n in graph.nodes.items() if k not in names}
        library |= graph.functions
        library[name := concrete.name.decode()] = Function(
            names, body, tuple(map(ref_of, concrete.outputs))
        )
        gradient = CustomGradient(name, captures, positions)
        if node.op == "IdentityN":
            nodes[node.name] = node._replace(gradient=gradient)
        else:
            nodes |= overridden(node, len(names) - len(captures), gradient, library)


def _open(live: Any, node: Node) -> Node:
    """`node` of a gradient, without the rule by which `tf.recompute_grad` forbids forward mode."""
    if _is_custom(node):
        op = live.get_operation_by_name(node.name)
        try:
            _traced_gradient(op)
        except (LookupError, NotImplementedError, TypeError, ValueError) as error:
            return node._replace(attrs={}) if "recompute_grad tried" in str(error) else node
    return node


def _traced_gradient(op: Any) -> tuple[Any, tuple[int, ...]]:
    rule = get_gradient_function(op)
    positions: list[int] = []

    def gradient(*cotangents: Any) -> list[Any]:
        grads = rule(op, *cotangents)
        grads = grads if isinstance(grads, list | tuple) else [grads]
        positions[:] = [i for i, grad in enumerate(grads) if grad is not None]
        return [tf.convert_to_tensor(grads[i]) for i in positions]

    specs = [tf.TensorSpec(y.shape, y.dtype) for y in op.outputs]
    return tf.function(gradient, autograph=False).get_concrete_function(*specs), tuple(positions)
