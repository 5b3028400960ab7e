"""Names the arrays of a Keras file for the loader, with the reader that `from_keras` uses."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jgrads._src.keras.configs import attaching, packing, specs, versions
from jgrads._src.keras.configs.roles import RECURRENT, STATISTICS, roles
from jgrads._src.keras.files import opening
from jgrads._src.keras.files.archive import Group, Stored, Writer, naming
from jgrads._src.keras.weights.keras_layer import KerasLayer, from_config

Path = tuple[str, ...]


class Found(NamedTuple):
    """One array, each path that it may go by, and its layer and those around, if told."""

    paths: tuple[Path, ...]
    value: np.ndarray
    layers: tuple[KerasLayer, ...] = ()


def read(file: str | os.PathLike[str]) -> list[Found]:
    with opening.opened(file) as archive, naming(os.fspath(file)):
        writer, config = versions.writer_of(archive), archive.config
        if config and (isinstance(config["config"], list) or "layers" in config["config"]):
            model = specs.parse_model(config, writer)
            attaching.attach(model, archive, writer)
            return list(_of_model(model, (), writer))
        if archive.keyed_by == "class":
            return list(_by_shape(archive.weights, [()]))
        groups = {"": Group(archive.weights.arrays), **archive.weights.groups}
        return [_as_named(a, _split(name)) for name, one in groups.items() for a in one.arrays]


def _split(name: str) -> Path:
    return tuple(filter(None, re.sub(r":\d+$", "", name).split("/")))


def _as_named(array: Stored, scope: Path) -> Found:
    """A weight's own name may start with those of its layer and of the models around that."""
    parts = _split(array.name)
    if scope and scope[-1] in parts[:-1]:
        parts = parts[parts.index(scope[-1]) + 1 :]
    elif scope and len(parts) == 2 and re.fullmatch(rf"{re.escape(scope[-1])}_\d+", parts[0]):
        parts = parts[1:]  # TensorFlow 1 numbered a scope that was in use already.
    return Found(((*scope, *parts),), array.read())


def _of_model(model: specs.Spec, scope: Path, writer: Writer) -> Iterator[Found]:
    pads = {layer.name for layer in model.layers if layer.kind.startswith("ZeroPadding")}
    for layer in model.layers:
        before = specs.leaves([call.args for call in layer.calls], specs.Ref)
        layer.config["padded_before"] = any(ref.layer in pads for ref in before)
        if model.kind == "TimeDistributed" and not layer.layers:
            layer.name = ""  # It goes by its wrapper's name.
        yield from _of_layer(layer, scope + _split(layer.name), writer)


def _of_layer(spec: specs.Spec, scope: Path, writer: Writer) -> Iterator[Found]:
    yield from _of_model(spec, scope, writer)
    if not roles(spec):
        yield from (_as_named(array, scope) for array in spec.arrays)
        return
    label = "/".join(scope)
    layers: dict[Any, tuple[KerasLayer, ...]] = {}
    for role, weight in packing.weights_of(spec, writer).items():
        part = spec.parts.get(role.partition("/")[0], spec)
        if part not in layers:
            chain = [(f"{part.kind}Cell", part)] if part.kind in RECURRENT else []
            chain += [(one.kind, one) for one in dict.fromkeys((part, spec))]
            layers[part] = tuple(from_config(label, kind, one.config) for kind, one in chain)
        yield Found(((*scope, *role.split("/")),), weight.read(), layers[part])


def _by_shape(group: Group, scopes: list[Path], is_list: bool = False) -> Iterator[Found]:
    """A `.weights.h5` file numbers each layer's arrays, so their shapes must tell what they are."""
    names = _likely_names([len(array.shape) for array in group.arrays])
    for n, array in enumerate(group.arrays):
        choices = [*(names[n].split() if names else ()), str(n)]
        paths = tuple((*scope, name) for name in choices for scope in scopes)
        if choices[0] != "count":  # A `Normalization` needs it only to adapt.
            yield Found(paths, array.read())
    for key, inner in group.groups.items():
        # Under "layers", a key is a class with a counter, which may be another layer's name. So
        # it counts only in older files, which do not tell names. Any other key is an attribute.
        known = "" if key == "layers" else attaching.INNER_LAYERS.get(key.lstrip("_"))
        called = [inner.name or key, *([] if is_list else [key])] if known is None else [known]
        within = [(*scope, *_split(name)) for scope in scopes[:4] for name in called]
        yield from _by_shape(inner, list(dict.fromkeys(within)), key == "layers")


def _likely_names(ranks: list[int]) -> list[str]:
    """For each array, the names that it has in those of Keras's layers that have such arrays."""
    if ranks[:2] == [2, 2] and len(ranks) == 3:
        return ["kernel", "recurrent_kernel", "bias"]
    if len(ranks) in (2, 3) and ranks[0] == ranks[1] > 1:
        is_matrix = ranks[0] == 2
        pair = (
            ["kernel", "recurrent_kernel"]
            if is_matrix
            else ["depthwise_kernel", "pointwise_kernel"]
        )
        return [*pair, "bias"]
    if len(ranks) in (1, 2) and ranks[0] > 1:
        return ["kernel embeddings alpha" if len(ranks) == 1 else "kernel", "bias"]
    if len(ranks) == 3 and ranks[2] == 0:
        return ["mean", "variance", "count"]
    vectors = {
        1: ["gamma beta scale alpha"],
        2: ["gamma moving_mean", "beta moving_variance"],
        3: ["gamma beta", *STATISTICS],
        4: ["gamma", "beta", *STATISTICS],
    }
    return vectors.get(len(ranks), []) if set(ranks) == {1} else []
