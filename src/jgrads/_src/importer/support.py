"""Which ops the importer runs, and the one error about all those that it does not."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from jgrads._src.importer.calls import function_of
from jgrads._src.importer.model import Function, Node
from jgrads._src.importer.preparing.order import ancestors, source_of
from jgrads._src.importer.preparing.tables import LOOKUPS
from jgrads._src.importer.running.plumbing import PLUMBING
from jgrads._src.importer.running.switches import MERGES, SWITCHES

# These are gone before anything runs.
_PREPARED = ("PartitionedCall", "StatefulPartitionedCall", "Exit", "RefExit", "Placeholder")
_REASONS = {
    ("PyFunc", "EagerPyFunc"): "a model never runs Python",
    ("ReadFile", "WriteFile", "Save", "Restore"): "a model never reads or writes a file",
    ("String", "AsString", "Regex", "Substr", "Unicode", "Parse", "Decode"): "JAX has no strings",
    ("HashTable", "LookupTable", "MutableHashTable", "MutableDenseHashTable"): (
        "a table is imported if it holds numbers, and is filled from neither a file nor a call"
    ),
    ("XlaCallModule",): "it holds a compiled program, not TensorFlow's ops",
    ("Iterator", "OneShotIterator", "Queue", "FIFOQueue"): "it is part of an input pipeline",
}


def is_supported(op: str) -> bool:
    return op in PLUMBING or op in (*_PREPARED, *SWITCHES, *MERGES) or function_of(op) is not None


@dataclass(frozen=True)
class Obstacles:
    """The `nodes` that cannot run, and the names of the tensors to feed to get past them all."""

    nodes: list[Node]
    feeds: list[str]

    def __bool__(self) -> bool:
        return bool(self.nodes)


def tensors_to_feed(main: Function, is_blocked: Callable[[Node], bool]) -> list[str]:
    """The last tensors on the way to the results that come from a blocked node, or from strings."""
    nodes = main.nodes

    def is_stuck(node: Node | None) -> bool:
        if node is not None and node.op in LOOKUPS.values():
            return is_stuck(nodes.get(source_of(nodes, node.inputs[0]).node))
        return node is not None and (is_blocked(node) or str(node.attrs.get("T")) == "string")

    def needs(node: Node) -> list[str]:
        return [] if is_stuck(node) else [ref.node for ref in node.inputs]

    after = ancestors(nodes, (ref.node for ref in main.results), needs).values()
    used = [ref for node in after if not is_stuck(node) for ref in node.inputs]
    feeds = list(dict.fromkeys(ref for ref in used if is_stuck(nodes.get(ref.node))))
    fields = Counter(node for node, _ in {(ref.node, ref.field) for ref in feeds})
    return [
        f"{ref.node}:{ref.field}:{ref.position}"
        if fields[ref.node] > 1
        else f"{ref.node}:{ref.position}"
        for ref in feeds
    ]


def listing(obstacles: Obstacles) -> list[str]:
    """A line for each op that cannot run, with the name of its first node."""
    firsts: dict[str, str] = {}
    counts = Counter(node.op for node in obstacles.nodes)
    for node in obstacles.nodes:
        firsts.setdefault(node.op, node.name)
    lines = []
    for op, name in sorted(firsts.items()):
        others = f" and {counts[op] - 1} more" if counts[op] > 1 else ""
        reasons = "".join(f": {why}" for starts, why in _REASONS.items() if op.startswith(starts))
        lines.append(f"{op!r}, as in node {name!r}{others}{reasons}")
    return lines


def require_runnable(obstacles: Obstacles) -> None:
    if lines := "".join(f"\n  {line}" for line in listing(obstacles)):
        raise ValueError(
            f"the outputs need ops that are not supported:{lines}\n"
            "Either supply each op as a JAX function, with `ops={op: function}`, or feed the "
            "tensors that come after them, beside any other inputs that the model needs:\n"
            f"  `inputs={obstacles.feeds or '[name, ...]'}`"
        )
