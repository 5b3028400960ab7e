"""Walks a live Keras model, and gives it the form of an open file. Keras is not imported."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from jgrads._src.arguments import errors
from jgrads._src.keras.files.archive import Archive, Group, Stored, Writer
from jgrads._src.keras.files.opening import parse


@dataclass(eq=False)
class Node:
    """A live layer or model. A shared layer is one node.

    Attributes:
        weights: its variables, with those of the layers within it.
        within: the layers directly within it that have weights.
        listed: those that it lists in public, as a model does, with or without weights.
    """

    layer: Any
    name: str
    weights: list[Any]
    within: list["Node"]
    listed: list["Node"]

    @property
    def is_model(self) -> bool:
        return hasattr(self.layer, "to_json") or type(self.layer).__name__ == "Pipeline"


def walk(root: Any) -> Node:
    """The tree of a model of any kind, a subclassed one too, or of a single layer."""
    nodes: dict[int, Node] = {}

    def node(layer: Any) -> Node:
        if id(layer) not in nodes:
            listed = inner = getattr(layer, "layers", ())
            if hasattr(layer, "_flatten_layers"):  # Keras 2 and 3 have this for the other layers.
                inner = layer._flatten_layers(include_self=False, recursive=False)
            nodes[id(layer)] = Node(
                layer,
                getattr(layer, "name", ""),
                list(layer.weights),
                [node(one) for one in inner if getattr(one, "weights", None)],
                [node(one) for one in listed if hasattr(one, "weights")],
            )
        return nodes[id(layer)]

    return node(root)


def archive_of(model: Any) -> Archive:
    libraries = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    library = next((name for name in libraries if name in ("keras", "tf_keras")), None)
    if library is None or not hasattr(model, "to_json"):
        raise errors.type_error("source", "be a path or a Keras model", type(model).__name__)
    if not model.built:
        raise errors.value_error("source", "be built, so that it has weights", "an unbuilt model")
    try:
        config = parse(model.to_json())
    except (NotImplementedError, TypeError) as error:
        need = "be a model that Keras can describe. `from_tensorflow` takes any other"
        raise errors.value_error("source", need, f"one that it cannot ({error})") from error
    writer = Writer.named(config.get("keras_version") or sys.modules[library].__version__)
    return Archive(config, writer, _group(walk(model)), "name")


def _group(node: Node) -> Group:
    if node.is_model:
        return Group(groups={inner.name: _group(inner) for inner in node.listed})
    wrapped = getattr(node.layer, "layer", None)  # such as a model in a `TimeDistributed`
    if models := [inner for inner in node.within if inner.layer is wrapped and inner.is_model]:
        return Group(groups={models[0].name: _group(models[0])})
    fixed = (_stored(one)._replace(is_frozen=True) for one in node.layer.non_trainable_weights)
    return Group([*map(_stored, node.layer.trainable_weights), *fixed])


def name_of(weight: Any) -> str:
    return getattr(weight, "path", None) or weight.name


def _stored(weight: Any) -> Stored:
    shape = tuple(weight.shape)
    return Stored(name_of(weight), str(id(weight)), shape, lambda: np.array(weight.numpy()))
