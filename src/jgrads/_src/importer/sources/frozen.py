"""Finds the weights among the constants of a frozen graph."""

import numpy as np

from jgrads._src.arguments.dtypes import INEXACT
from jgrads._src.importer.model import Function, Node
from jgrads._src.importer.preparing.order import ancestors

_MEASURES = ("Shape", "ShapeN", "Size", "Rank")


def weights(function: Function) -> dict[str, bool]:
    """The constants that were variables, and whether each is trained, and not a moving statistic.

    A frozen variable is still read through a node of its own. In a graph that was optimized since,
    that node is gone, and any constant with an axis counts, unless a shape is computed from it.
    """
    nodes = function.nodes
    floats = {k: n.attrs["value"] for k, n in nodes.items() if _holds_floats(n)}
    users: dict[str, list[Node]] = {}
    for node in nodes.values():
        for ref in node.inputs:
            users.setdefault(ref.node, []).append(node)

    def was_variable(name: str) -> bool:
        is_read = any(user.name == f"{name}/read" for user in users.get(name, ()))
        return is_read or name.endswith(("/resource", "/ReadVariableOp"))

    found = list(filter(was_variable, floats))
    if not found:
        sizing = _behind_shapes(function)
        found = [k for k, value in floats.items() if value.ndim and k not in sizing]
    norms = [n for n in nodes.values() if n.op.startswith("FusedBatchNorm")]
    statistics = ancestors(nodes, (ref.node for n in norms for ref in n.inputs[3:]), _if_identity)
    statistics |= _spelled_statistics(function)
    return {k: k not in statistics and "moving_" not in k for k in found}


def _holds_floats(node: Node) -> bool:
    value = node.attrs.get("value")
    return node.op == "Const" and isinstance(value, np.ndarray) and INEXACT.allows(value.dtype)


def _if_identity(node: Node) -> list[str]:
    return [node.inputs[0].node] if node.op in ("Identity", "Switch", "Cast", "_Argument") else []


def _spelled_statistics(function: Function) -> dict[str, Node]:
    """What feeds the mean and the variance of a batch norm that is spelled in small ops."""
    ends = ("batchnorm/add", "batchnorm/mul_2")
    roots = [n.inputs[0].node for k, n in function.nodes.items() if k.endswith(ends) and n.inputs]
    return ancestors(function.nodes, roots, _if_identity)


def _behind_shapes(function: Function) -> dict[str, Node]:
    """The nodes behind each integer that is computed from floats, and not from data."""
    data = {*function.parameters}
    for name, node in function.nodes.items():
        if node.op not in _MEASURES and any(ref.node in data for ref in node.inputs):
            data.add(name)
    casts = [k for k, node in function.nodes.items() if node.op == "Cast" and k not in data]
    integers = [k for k in casts if not INEXACT.allows(function.nodes[k].attrs["DstT"])]
    return ancestors(
        function.nodes, integers, lambda n: [] if n.op in _MEASURES else [r.node for r in n.inputs]
    )
