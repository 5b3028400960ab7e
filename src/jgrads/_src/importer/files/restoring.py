"""Finds what a graph's saver restores into each variable, by following its nodes."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.bundle import Extents
from jgrads._src.importer.files.wiring import callee, origin
from jgrads._src.importer.model import VARIABLES, Graph, Node, Ref


class Source(NamedTuple):
    """A checkpoint's key, and the slice of it that a part of a partitioned variable holds."""

    key: str
    extents: Extents = ()


def _ancestors(nodes: Mapping[str, Node], name: str) -> list[Node]:
    found, pending = set(), [name]
    while pending:
        if (name := pending.pop()) in nodes and name not in found:
            found.add(name)
            pending += [*nodes[name].controls, *(ref.node for ref in nodes[name].inputs)]
    return [node for name, node in nodes.items() if name in found]


def _string(nodes: Mapping[str, Node], ref: Ref, position: int) -> str:
    value = nodes[ref.node].attrs.get("value") if ref.node in nodes else None
    if isinstance(value, np.ndarray) and value.dtype.hasobject and position < value.size:
        text = value.flat[position]
        if len(text) > limits.MAX_KEY_BYTES:
            raise ValueError(
                f"its saver has a key beyond the limit of {limits.MAX_KEY_BYTES} bytes"
            )
        return text.decode(errors="replace")
    return ""


def _extents(text: str) -> Extents:
    """Parses "10 3 0,5:-", which is the whole shape and then the slice on each axis."""
    axes = text.rpartition(" ")[2].split(":") if text else []
    try:
        pairs = [("0", "-1") if axis == "-" else axis.split(",") for axis in axes]
        return tuple((int(start), int(length)) for start, length in pairs)
    except ValueError:
        raise ValueError(f"its saver has the malformed slice {text[:100]!r}") from None


def _source(nodes: Mapping[str, Node], value: Ref) -> Source | None:
    ref = origin(nodes, value, ("Identity", "Reshape"))
    node = nodes.get(ref.node)
    if node is None or node.op not in ("RestoreV2", "RestoreSlice", "Restore"):
        return None
    texts = [_string(nodes, names, ref.position) for names in node.inputs[1:3]]
    key, part = [*texts, "", ""][:2]
    return Source(key, _extents(part)) if key else None


def assigned(
    graph: Graph, restore_op: str, resources: Iterable[str], ops: Container[str]
) -> Iterator[tuple[str, list[Source]]]:
    """Each of the nodes `resources` that the saver writes to with one of `ops`, and what it writes.

    TF2's saver does its work inside functions.
    """
    pending = [(graph.nodes, _ancestors(graph.nodes, restore_op), {k: k for k in resources})]
    entered = set()
    while pending:
        nodes, run, handles = pending.pop()
        for node in run:
            if node.op in ops and node.inputs:
                if resource := handles.get(origin(nodes, node.inputs[0]).node):
                    sources = (_source(nodes, ref) for ref in node.inputs[1:])
                    yield resource, list(filter(None, sources))
            elif (name := callee(node)) in graph.functions and name not in entered:
                entered.add(name)
                function = graph.functions[name]
                passed = zip(function.parameters, node.inputs, strict=False)
                inner = {p: handles[ref.node] for p, ref in passed if ref.node in handles}
                pending.append((function.nodes, list(function.nodes.values()), inner))


def restored(graph: Graph, restore_op: str) -> Iterator[tuple[str, Source]]:
    """Each variable's node with its source."""
    variables = [name for name, node in graph.nodes.items() if node.op in VARIABLES]
    found = assigned(graph, restore_op, variables, ("Assign", "AssignVariableOp"))
    return ((name, sources[0]) for name, sources in found if len(sources) == 1)
