"""Walks over a graph's edges. None of them recurses, so a long chain is no trouble."""

import heapq
from collections.abc import Callable, Container, Iterable, Iterator, Mapping

from jgrads._src.importer.model import FunctionName, Node, Ref

Nodes = Mapping[str, Node]

_PASSING = ("Identity", "_Argument", "Enter")


def before(node: Node) -> list[str]:
    """The names of all that `node` waits for."""
    return [*(ref.node for ref in node.inputs), *node.controls]


def source_of(nodes: Nodes, ref: Ref, through: Container[str] = _PASSING) -> Ref:
    """The tensor that `ref` is a copy of, made by ops of `through`."""
    for _ in nodes:  # a malformed graph may have a cycle
        node = nodes.get(ref.node)
        if node is None or node.op not in through or not node.inputs:
            break
        ref = node.inputs[0]
    return ref


def reached(
    nodes: Nodes, roots: Iterable[str], edges: Callable[[Node], Iterable[str]] = before
) -> dict[str, Node]:
    """`roots` and all that they depend on. This takes no time for the rest of `nodes`."""
    found, waiting = {}, list(roots)
    while waiting:
        if (name := waiting.pop()) not in found and name in nodes:
            found[name] = nodes[name]
            waiting.extend(edges(nodes[name]))
    return found


def ancestors(
    nodes: Nodes, roots: Iterable[str], edges: Callable[[Node], Iterable[str]] = before
) -> dict[str, Node]:
    """What is `reached`, in the order of `nodes`."""
    found = reached(nodes, roots, edges)
    return {name: node for name, node in nodes.items() if name in found}


def in_order(nodes: Nodes, edges: Callable[[Node], Iterable[str]] = before) -> dict[str, Node]:
    """`nodes`, each after those that it waits for, and otherwise as they were written."""
    listed = list(nodes.values())
    waits = [{name for name in edges(node) if name in nodes} for node in listed]
    users: dict[str, list[int]] = {}
    for i, names in enumerate(waits):
        for name in names:
            users.setdefault(name, []).append(i)
    ready = [i for i, names in enumerate(waits) if not names]
    ordered = {}
    while ready:
        node = listed[heapq.heappop(ready)]
        ordered[node.name] = node
        for i in users.get(node.name, ()):
            waits[i].remove(node.name)
            if not waits[i]:
                heapq.heappush(ready, i)
    if stuck := [name for name in nodes if name not in ordered]:
        raise ValueError(f"node {stuck[0]!r} depends on a cycle that is not a loop")
    return ordered


def functions_named(node: Node) -> Iterator[str]:
    """The functions in the attributes of `node`, such as the branches of an `If`."""
    for value in node.attrs.values():
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, FunctionName):
                yield entry.name
