"""Reads the lookup tables of numbers that a traced function has captured."""

from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from jgrads._src.importer.files.wiring import called, origin
from jgrads._src.importer.model import Graph, Node
from jgrads._src.importer.preparing.tables import filling, holds_numbers


def add_tables(graph: Graph, captures: Any) -> None:
    """Adds nodes that fill each table with what it holds now. `captures` are those of the trace."""
    for handle, inside in captures:
        name = inside.op.name
        if graph.nodes[name].op != "HashTableV2":
            continue
        # Only a lookup tells the table's dtypes, and an export with others ends the process.
        lookup = next(_lookups(graph, graph.nodes, name), None)
        if lookup is not None and holds_numbers(lookup):
            dtypes = {"Tkeys": lookup.attrs["Tin"], "Tvalues": lookup.attrs["Tout"]}
            keys, values = tf.raw_ops.LookupTableExportV2(table_handle=handle, **dtypes)
            if keys.ndim == 1:  # a dense table exports its buckets, the empty ones too
                graph.nodes.update(filling(name, keys.numpy(), values.numpy()))


def _lookups(graph: Graph, nodes: Mapping[str, Node], table: str) -> Iterator[Node]:
    """The nodes that look something up in `table`, in the functions that it is passed to too."""
    for node in nodes.values():
        if node.op == "LookupTableFindV2" and origin(nodes, node.inputs[0]).node == table:
            yield node
        for name, inputs in called(node):
            if (function := graph.functions.get(name)) is not None:
                for ref, parameter in zip(inputs, function.parameters, strict=False):
                    if origin(nodes, ref).node == table:
                        yield from _lookups(graph, function.nodes, parameter)
