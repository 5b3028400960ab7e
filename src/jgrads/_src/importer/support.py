"""Which ops the importer runs, and the one error about all those that it does not."""

from collections.abc import Iterable

from jgrads._src.importer.calls import function_of
from jgrads._src.importer.model import Node
from jgrads._src.importer.running.plumbing import PLUMBING
from jgrads._src.importer.running.switches import MERGES, SWITCHES

# These are gone before anything runs.
_PREPARED = ("PartitionedCall", "StatefulPartitionedCall", "Exit", "RefExit", "Placeholder")
_REASONS = {
    ("PyFunc", "EagerPyFunc"): "a model never runs Python",
    ("ReadFile", "WriteFile", "Save", "Restore"): "a model never reads or writes a file",
    ("String", "AsString", "Regex", "Substr", "Unicode", "Parse", "Decode"): "JAX has no strings",
    ("HashTable", "LookupTable", "MutableHashTable"): "lookup tables are not imported",
    ("XlaCallModule",): "it holds a compiled program, not TensorFlow's ops",
    ("Iterator", "OneShotIterator", "Queue", "FIFOQueue"): "it is part of an input pipeline",
}


def is_supported(op: str) -> bool:
    return op in PLUMBING or op in (*_PREPARED, *SWITCHES, *MERGES) or function_of(op) is not None


def listing(nodes: Iterable[Node]) -> list[str]:
    """A line for each op among `nodes`, with the name of its first node."""
    firsts: dict[str, str] = {}
    for node in nodes:
        firsts.setdefault(node.op, node.name)
    lines = []
    for op, name in sorted(firsts.items()):
        reasons = "".join(f": {why}" for starts, why in _REASONS.items() if op.startswith(starts))
        lines.append(f"{op!r}, as in node {name!r}{reasons}")
    return lines


def require_runnable(unsupported: list[Node]) -> None:
    if lines := "".join(f"\n  {line}" for line in listing(unsupported)):
        raise ValueError(
            f"the outputs need ops that are not supported:{lines}\n"
            "Either feed a later tensor, with `inputs=[name, ...]`, or supply the op as a JAX "
            "function, with `ops={op: function}`."
        )
