"""Writes a file's model again, with the values that its variables have now."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jgrads._src.importer import program as programs
from jgrads._src.importer.files.reading import read
from jgrads._src.importer.files.writing import write
from jgrads._src.importer.sources import stored_values
from jgrads._src.importer.sources.source import Source
from jgrads._src.importer.sources.stored import StoredSource


def save(
    source: Source,
    values: Mapping[str, np.ndarray],
    path: str | os.PathLike[str],
    original: str | os.PathLike[str] | None,
) -> None:
    if not isinstance(source, StoredSource):
        raise ValueError(
            "this model was not imported from a file. Call `copy_to_tensorflow`, and save the "
            "original with TensorFlow"
        )
    if source.origin is None and original is None:
        raise ValueError("this pickle does not say where its files are. Pass them as `original`")
    imported_from, tags = source.origin or ("", None)
    model = read(imported_from if original is None else original, tags=tags)
    graph = programs.expanded(model.graph)
    starts = stored_values.Starts(model, graph)
    named = {variable.name: node for node, variable in model.variables.items()}
    variables, constants = {}, {}
    for key, value in values.items():
        name = source.variables[key].name
        node = graph.nodes.get(named.get(name, name))
        stored = model.variables.get(node.name) if node else None
        is_constant = node is not None and node.op == "Const"
        shape = stored.spec.shape if stored else node and np.shape(node.attrs.get("value", ()))
        if node is None or ((stored or is_constant) and shape != value.shape):
            raise ValueError(
                f"{model.path} has no variable {name!r} of shape {value.shape}, so it is not the "
                "model that was imported. Pass that as `original`"
            )
        if is_constant:
            constants[node.name] = value
        elif stored and node.name not in starts.assigned:
            variables[node.name] = value
        elif (stored or source.variables[key].trainable) and not np.array_equal(
            starts.reader(node.name, source)(), value
        ):
            raise ValueError(
                f"TensorFlow sets {name!r} anew whenever it loads {model.path}, so a changed "
                "value cannot be saved"
            )
    adapted = stored_values.adapted_constants(model, graph)
    constants |= {k: variables[node] for k, node in adapted.items() if node in variables}
    write(model, variables, constants, Path(path))
