"""Gives a live Keras model the form of an open file, with no import of Keras."""

import sys
from typing import Any

import numpy as np

from jgrads._src.arguments import errors
from jgrads._src.keras.files.archive import Archive, Group, Stored, Writer
from jgrads._src.keras.files.opening import parse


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
    return Archive(config, writer, _group(model), "name")


def _group(layer: Any) -> Group:
    if hasattr(layer, "to_json"):
        return Group(groups={inner.name: _group(inner) for inner in layer.layers})
    if hasattr(getattr(layer, "layer", None), "to_json"):  # a model in a `TimeDistributed`
        return Group(groups={layer.layer.name: _group(layer.layer)})
    weights = (*layer.trainable_weights, *layer.non_trainable_weights)
    return Group([_stored(weight) for weight in weights])


def _stored(weight: Any) -> Stored:
    name = getattr(weight, "path", weight.name)
    return Stored(name, str(id(weight)), tuple(weight.shape), lambda: np.array(weight.numpy()))
