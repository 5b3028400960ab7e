"""Keeps the nodes that a call needs: those behind its results, its updates and its assertions."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from jgrads._src.importer.model import Function, Node, Ref
from jgrads._src.importer.preparing.order import ancestors, before, in_order, source_of

# Unsupported ones match too, so that an update is refused and never just left out.
WRITES = re.compile(r"Assign|(Resource|Sparse|ResourceSparse)?Apply|ResourceScatter|CountUpTo$")
_TABLE_WRITES = ("LookupTableInsert", "LookupTableRemove")
_REF_WRITES = re.compile(r"Scatter(Nd)?(Update|Add|Sub|Mul|Div|Min|Max)$|.*SliceAssign$")
_CHECKS = ("Assert", "CheckNumerics", "CheckNumericsV2")
# Ops whose later inputs are only for a log, or say how TensorFlow's own generator advances.
_INPUTS_USED = {"Assert": 1, "Print": 1, "RngReadAndSkip": 1, "DebugIdentityV2": 1}


def writes(op: str) -> bool:
    return bool(WRITES.match(op) or _REF_WRITES.match(op) or op.startswith(_TABLE_WRITES))


def trimmed(nodes: Mapping[str, Node]) -> dict[str, Node]:
    """`nodes`, where a call's result is taken from the node that made it, and logs take nothing."""

    def source(ref: Ref) -> Ref:
        for _ in nodes:
            call = nodes.get(ref.node)
            if call is None or call.op != "_Results" or ref.position >= len(call.inputs):
                break
            ref = call.inputs[ref.position]
        return ref

    def trim(node: Node) -> Node:
        inputs = node.inputs[: _INPUTS_USED.get(node.op)]
        if node.op == "Assert":
            values = (nodes[r.node].attrs.get("value") for r in node.inputs if r.node in nodes)
            texts = [v.item() for v in values if isinstance(v, np.ndarray) and v.shape == ()]
            words = b" ".join(text for text in texts if isinstance(text, bytes))
            node = node._replace(attrs={"message": words.decode(errors="replace")})
        direct = tuple(map(source, inputs))
        calls = tuple(old.node for old, new in zip(inputs, direct, strict=True) if old != new)
        return node._replace(inputs=direct, controls=node.controls + calls)

    return {name: trim(node) for name, node in nodes.items()}


def reachable(function: Function) -> dict[str, Node]:
    roots = [*(ref.node for ref in function.results), *function.controls]
    nodes = ancestors(function.nodes, roots)
    known = {*nodes, *function.parameters}
    for user, names in [("", roots), *((k, before(node)) for k, node in nodes.items())]:
        if missing := [name for name in names if name not in known]:
            where = f"node {user!r}" if user else "a function"
            raise ValueError(f"{where} needs the node {missing[0]!r}, which the graph lacks")
    return nodes


def pruned(
    nodes: dict[str, Node],
    results: Sequence[Ref],
    ops_in: Callable[[Node], Collection[str]],
    can_run: Callable[[str], bool],
) -> dict[str, Node]:
    """What is needed of `nodes`, in an order to run them in.

    A node that is only waited for is left out, unless it has an effect. So is an assertion that
    cannot run, as one about a string that the caller has bypassed. `ops_in` gives a node's op and
    those of its functions. An update of a frozen variable has an effect only if that is read.
    """
    nodes = in_order(nodes)
    blocked: set[str] = set()
    roots = [ref.node for ref in results]
    frozen: dict[str, str] = {}
    for name, node in nodes.items():
        ops = ops_in(node)
        if not all(map(can_run, ops)) or any(ref.node in blocked for ref in node.inputs):
            blocked.add(name)
        if constant := _frozen_target(node, nodes):
            frozen[name] = constant
        elif any(map(writes, ops)) or (name not in blocked and any(op in _CHECKS for op in ops)):
            roots.append(name)

    def is_pivot(name: str) -> bool:
        """In TF1, waiting for such a node is what puts a constant inside a branch."""
        node = nodes.get(name)
        source = nodes.get(node.inputs[0].node) if node and node.inputs else None
        return bool(node and source and node.op == "Identity" and source.op == "Switch")

    def needs(node: Node) -> list[str]:
        return [*(ref.node for ref in node.inputs), *filter(is_pivot, node.controls)]

    kept = ancestors(nodes, roots, needs)
    if felt := [name for name, constant in frozen.items() if constant in kept]:
        kept = ancestors(nodes, roots + felt, needs)
    if any(writes(op) for node in kept.values() for op in ops_in(node)):
        kept |= {k: n._replace(op="RefIdentity") for k, n in kept.items() if _is_alias(n, kept)}
    return {k: n._replace(controls=tuple(filter(is_pivot, n.controls))) for k, n in kept.items()}


def _frozen_target(node: Node, nodes: Mapping[str, Node]) -> str | None:
    """The constant that `node` would update, since freezing put that in a variable's place."""
    if not node.inputs or not writes(node.op):
        return None
    through = ("Identity", "_Argument", "RefIdentity", "RefSwitch", "Switch")
    target = nodes.get(source_of(nodes, node.inputs[0], through).node)
    return target.name if target and target.op == "Const" else None


def _is_alias(node: Node, nodes: Mapping[str, Node]) -> bool:
    """The one read of a TF1 variable shares its memory, so its users see any earlier update."""
    variable = nodes.get(node.inputs[0].node) if node.op == "Identity" and node.inputs else None
    is_reference = variable is not None and variable.op in ("Variable", "VariableV2")
    return is_reference and node.name.rpartition("/")[2] == "read"
