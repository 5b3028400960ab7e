"""Rewrites TF1's loops, which are cycles of `Merge`, `Switch` and `NextIteration`, as `While`."""

import itertools

from jgrads._src.importer.model import Function, FunctionName, Node, Ref
from jgrads._src.importer.preparing.inlining import MOST_NESTING
from jgrads._src.importer.preparing.order import before, in_order

Frame = tuple[str, ...]
"""The names of the loops around a node, outermost first."""


def _is(node: Node | None, op: str) -> bool:
    return node is not None and node.op in (op, f"Ref{op}")


def without_frames(nodes: dict[str, Node], library: dict[str, Function]) -> dict[str, Node]:
    """`nodes` with a `While` for each loop. Its condition and body are added to `library`."""
    if not any(_is(node, "Enter") for node in nodes.values()):
        return nodes

    def forward(node: Node) -> list[str]:
        return [name for name in before(node) if not _is(nodes.get(name), "NextIteration")]

    seen_in: dict[str, Frame] = {}  # where a node's outputs can be used
    members: dict[Frame, dict[str, Node]] = {(): {}}
    for name, node in in_order(nodes, forward).items():
        frame = max((seen_in.get(k, ()) for k in forward(node)), key=len, default=())
        members.setdefault(frame, {})[name] = node
        if _is(node, "Enter"):
            members[frame][name] = node._replace(op="_Argument")
            frame = (*frame, node.attrs.get("frame_name", ""))
        if len(frame) > MOST_NESTING:
            raise ValueError(f"loops nest more than {MOST_NESTING} deep at node {name!r}")
        seen_in[name] = frame[:-1] if _is(node, "Exit") else frame
    for frame in sorted(members, key=len, reverse=True)[:-1]:
        members.setdefault(frame[:-1], {}).update(_as_while(members[frame], library))
    return members[()]


def _as_while(inside: dict[str, Node], library: dict[str, Function]) -> dict[str, Node]:
    """The nodes that stand for a loop in the frame around it."""
    tests = [node for node in inside.values() if node.op == "LoopCond"]
    if len(tests) != 1:
        name = next(iter(inside))
        raise ValueError(f"node {name!r} is inside a loop that the graph does not leave")
    name = tests[0].name

    def is_next(ref: Ref) -> bool:
        return _is(inside.get(ref.node), "NextIteration")

    merges = [n for n in inside.values() if _is(n, "Merge") and any(map(is_next, n.inputs))]
    if any(sorted(map(is_next, n.inputs)) != [False, True] for n in merges):
        raise ValueError(f"the loop of node {name!r} has a variable with no start")
    places = {merge.name: i for i, merge in enumerate(merges)}
    switches = {
        n.name: n.inputs[0]
        for n in inside.values()
        if _is(n, "Switch") and [ref.node for ref in n.inputs[1:]] == [name]
    }
    outer: dict[Ref, Ref] = {}  # what the loop reads from outside, and its parameter

    def within(ref: Ref) -> Ref:
        if ref.node in inside:
            return switches.get(ref.node, ref)
        return outer.setdefault(ref, Ref(f"{name}:{len(outer)}"))

    body = {
        k: n._replace(
            inputs=tuple(map(within, n.inputs)),
            controls=tuple(c for c in n.controls if c in inside and c not in switches),
        )
        for k, n in inside.items()
        if k not in places and k not in switches and not _is(n, "Exit")
    }
    parameters = (*places, *(ref.node for ref in outer.values()))
    nexts = (*(next(filter(is_next, n.inputs)) for n in merges), *outer.values())
    starts = (*(next(itertools.filterfalse(is_next, n.inputs)) for n in merges), *outer)
    cond, step = (FunctionName(f"{name}:{len(library)}:{part}") for part in ("cond", "body"))
    library[cond.name] = Function(parameters, body, (Ref(name),))
    library[step.name] = Function(parameters, body, nexts)

    controls = {c: None for n in inside.values() for c in n.controls if c not in inside}
    result = {name: Node(name, "While", starts, tuple(controls), {"cond": cond, "body": step})}
    for node in filter(lambda n: _is(n, "Exit"), inside.values()):
        merge = switches.get(node.inputs[0].node) if node.inputs else None
        if merge is None or merge.node not in places:
            raise ValueError(f"node {node.name!r} leaves its loop with no variable of it")
        result[node.name] = Node(node.name, "_Argument", (Ref(name, places[merge.node]),))
    return result
