"""What a SavedModel holds of Keras beyond the graph: constraints, penalties and adapted layers."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.objects import Objects
from jgrads._src.importer.files.opening import contents, naming
from jgrads._src.importer.files.schema import Message, message_class
from jgrads._src.importer.model import StoredModel

_EXPORTED = ("_all_variables", "_inbound_nodes")
"""The root has one of these if `model.export` wrote it, or `tf.saved_model.save` in Keras 3."""


def describe_layers(model: StoredModel, objects: Objects) -> None:
    """Adds to `model` what its layers say of their variables."""
    model.is_export = any(name in objects.attributes for name in _EXPORTED)
    model.is_keras = model.is_export or "keras_api" in objects.attributes
    model.shows_noise = "_inbound_nodes" not in objects.attributes
    layers = metadata(model.file.with_name("keras_metadata.pb"), objects.saved)
    for number in objects.saved:
        children = objects.children(number)
        nodes = {k: objects.tensors[n].node for k, n in children.items() if n in objects.tensors}
        nodes = {name: node for name, node in nodes.items() if node in model.variables}
        layer = layers.get(number, {})
        for name, constraint in _constraints(layer.get("config")):
            for node in _constrained(name, nodes, model):
                model.variables[node] = model.variables[node]._replace(constraint=constraint)
        for node in (nodes[k] for k in ("adapt_mean", "adapt_variance") if k in nodes):
            model.variables[node] = model.variables[node]._replace(
                statistic_of=layer.get("name", "")
            )
    # An export has no layers. There the names show a `Normalization`.
    names = {variable.name for variable in model.variables.values()}
    for node, variable in model.variables.items() if model.is_export else ():
        folder, _, last = variable.name.rpartition("/")
        if last in ("mean", "variance") and variable.name.removesuffix(last) + "count" in names:
            model.variables[node] = variable._replace(statistic_of=folder.rpartition("/")[2])


def metadata(file: Path, objects: dict[int, Message]) -> dict[int, dict[str, Any]]:
    """Keras 2's description of each layer, by its object. Until 2.5 it stood in the objects."""
    texts = {number: saved.user_object.metadata for number, saved in objects.items()}
    with naming(file):
        if file.exists() and file.stat().st_size:
            data = contents(file, limits.MAX_MESSAGE_BYTES, "Keras's metadata")
            listed = message_class("SavedMetadata").FromString(data).nodes
            texts |= {node.node_id: node.metadata for node in listed}
        layers = {number: json.loads(text) for number, text in texts.items() if text[:1] == "{"}
    return layers


def _constraints(config: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in config.items() if isinstance(config, dict) else ():
        if key.endswith("_constraint") and value:
            described = value if isinstance(value, dict) else {"class_name": value}
            yield key.removesuffix("_constraint"), described


def _constrained(name: str, nodes: dict[str, str], model: StoredModel) -> list[str]:
    """The variables that a layer's argument `<name>_constraint` is for, by attribute or by name."""
    wanted = name, f"{name}_kernel"
    named = (n for n in nodes.values() if model.variables[n].name.rpartition("/")[2] in wanted)
    return [nodes[attribute] for attribute in wanted if attribute in nodes] or list(named)


def penalty_functions(objects: Objects) -> list[int]:
    """The objects of the regularizers of Keras 2's layers, or of a model from TensorFlow Hub."""
    found, seen, pending = {}, set(), [0] if objects.saved else []
    while pending:
        children = objects.children(number := pending.pop())
        # A layer that wraps a loaded SavedModel lists that model's regularizers as its own.
        if number not in seen and (number == 0 or "signatures" not in children):
            seen.add(number)
            found.update(
                dict.fromkeys(objects.children(children.get("regularization_losses")).values())
            )
            pending += reversed(children.values())
    return list(found)
