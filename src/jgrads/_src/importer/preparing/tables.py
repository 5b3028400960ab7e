"""Turns each lookup table of numbers into a node of its keys and values.

TensorFlow fills a table in an initializer, which runs once and is no part of any call.
"""

import hashlib
from collections.abc import Collection, Mapping

import numpy as np

from jgrads._src.importer.model import Graph, Node, Ref
from jgrads._src.importer.preparing.order import ancestors, source_of

TABLES = (
    *("HashTable", "HashTableV2", "MutableHashTable", "MutableHashTableV2"),
    *("MutableHashTableOfTensors", "MutableHashTableOfTensorsV2"),
)
IMPORTS = ("LookupTableImport", "LookupTableImportV2", "InitializeTable", "InitializeTableV2")
LOOKUPS = {
    "LookupTableFind": "_Lookup",
    "LookupTableFindV2": "_Lookup",
    "LookupTableSize": "_TableSize",
    "LookupTableSizeV2": "_TableSize",
}
"""The importer's own op for each of TensorFlow's, where the table holds numbers."""

_NOT_CONSTANT = ("Placeholder", "Restore", "Var")


def holds_numbers(node: Node) -> bool:
    """Whether the table that `node` makes, fills or reads has no strings."""
    names = ("key_dtype", "value_dtype", "Tin", "Tout", "Tkey", "Tval")
    return all(isinstance(node.attrs[k], np.dtype) for k in names if k in node.attrs)


def filling(table: str, keys: np.ndarray, values: np.ndarray) -> dict[str, Node]:
    """The nodes that fill `table` with the keys and the values that it exported."""
    parts = {f"{table}:keys": keys, f"{table}:values": values}
    nodes = [Node(name, "Const", attrs={"value": value}) for name, value in parts.items()]
    nodes.append(Node(f"{table}:import", "LookupTableImportV2", tuple(map(Ref, (table, *parts)))))
    return {node.name: node for node in nodes}


def with_tables(graph: Graph, supplied: Collection[str]) -> Graph:
    """`graph`, whose calls are inlined, with the importer's own ops for its tables of numbers.

    It stays as it is if the user supplies those ops.
    """
    tables = {k: n for k, n in graph.nodes.items() if n.op in TABLES and holds_numbers(n)}
    if not tables or any(op in supplied for op in (*TABLES, *LOOKUPS)):
        return graph
    contents, nodes = _contents(graph.nodes, tables), _with_lookups(graph.nodes)
    for name, table in tables.items():
        if len(found := contents.get(_identity(table), ())) == 1:
            nodes[name] = Node(name, "_Table", *found)
    functions = {k: f._replace(nodes=_with_lookups(f.nodes)) for k, f in graph.functions.items()}
    return Graph(nodes, functions)


def digests(nodes: Mapping[str, Node]) -> set[str]:
    """For each table of a prepared function, a short name that follows from what it holds."""
    found = set()
    for table in (node for node in nodes.values() if node.op == "_Table"):
        keys, values = (nodes[source_of(nodes, r).node].attrs.get("value", 0) for r in table.inputs)
        if np.ndim(keys) == 1 and np.shape(keys) == np.shape(values)[:1]:
            order = keys.argsort()
            data = keys[order].tobytes() + values[order].tobytes()
            found.add(f"vocabulary_{hashlib.sha256(data).hexdigest()[:12]}")
    return found


def _identity(table: Node) -> str:
    return table.attrs.get("shared_name") or table.name


def _contents(
    nodes: Mapping[str, Node], tables: Mapping[str, Node]
) -> dict[str, set[tuple[Ref, ...]]]:
    """For each table, the constant keys and values that any node fills it with."""
    contents: dict[str, set[tuple[Ref, ...]]] = {}
    for node in nodes.values():
        if node.op in IMPORTS and len(node.inputs) == 3:
            handle, *pair = (source_of(nodes, ref) for ref in node.inputs)
            behind = ancestors(nodes, (ref.node for ref in pair)).values()
            if handle.node in tables and not any(n.op.startswith(_NOT_CONSTANT) for n in behind):
                contents.setdefault(_identity(tables[handle.node]), set()).add(tuple(pair))
    return contents


def _with_lookups(nodes: Mapping[str, Node]) -> dict[str, Node]:
    def own(node: Node) -> Node:
        is_own = node.op in LOOKUPS and holds_numbers(node) and bool(node.inputs)
        return node._replace(op=LOOKUPS[node.op]) if is_own else node

    return {name: own(node) for name, node in nodes.items()}
