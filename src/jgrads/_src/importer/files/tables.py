"""Reads the mutable lookup tables of a model, whose contents are in its checkpoint."""

from pathlib import Path

import numpy as np

from jgrads._src.importer.files.bundle import Bundle, box_of, read_box
from jgrads._src.importer.files.restoring import assigned
from jgrads._src.importer.model import Graph
from jgrads._src.importer.preparing.tables import IMPORTS, TABLES, filling, holds_numbers


def restore_tables(graph: Graph, restore_op: str, index: Path) -> None:
    """Adds nodes that fill each such table of numbers, as a static table's initializer would."""
    nodes = graph.nodes.values()
    tables = [n.name for n in nodes if n.op in TABLES and "Mutable" in n.op and holds_numbers(n)]
    restored = list(assigned(graph, restore_op, tables, IMPORTS)) if tables else []
    if not restored:
        return
    bundle = Bundle(index)

    def read(key: str) -> np.ndarray:
        stored = bundle.find(key)
        return read_box(index, stored, box_of((), stored.shape))

    for name, sources in restored:
        if len(sources) == 2 and all(source.key in bundle for source in sources):
            keys, values = (read(source.key) for source in sources)
            graph.nodes.update(filling(name, keys, values))
