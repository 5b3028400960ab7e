"""Reads named weights from a Keras model, a mapping or a file, and writes an .npz file."""

import dataclasses
import json
import os
import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.npyio import NpzFile

from jgrads._src.arguments import errors
from jgrads._src.keras.files import live
from jgrads._src.keras.weights import archives, from_files
from jgrads._src.keras.weights.archives import DESCRIPTION
from jgrads._src.keras.weights.keras_layer import KerasLayer, describe

Path = tuple[str, ...]
Layout = Literal["keras", "flax"]

# The names that tell the loader what a weight is for.
_TELLING = re.compile(
    r"((recurrent|depthwise|pointwise)_)?kernel|bias|g_idx"
    r"|(lora_)?(kernel|(reverse_)?embeddings)(_a|_b|_scale|_zero)?"
)


@dataclasses.dataclass(frozen=True, eq=False)
class Weight:
    """One weight of a source. A plain mapping tells only a path and a value.

    Attributes:
        paths: one for each place where the model uses the weight.
        value: anything that `as_array` takes.
        layers: the layer that owns it, and then those around that one.
        position: its index in the model's `trainable_weights`, if it is there.
        numbered: whether its key ended in ":0", as the names of Keras 2 do.
        lost: the names of its layer's weights that a description lists and the source lacks.
        renamed: its path after `names`, if no layer describes it.
        layout: what the caller says of it, if no layer describes it.
    """

    paths: tuple[Path, ...]
    value: Any
    layers: tuple[KerasLayer, ...] = ()
    position: int | None = None
    numbered: bool = False
    lost: frozenset[str] = frozenset()
    renamed: Path | None = None
    layout: Layout | None = None

    @property
    def label(self) -> str:
        return "/".join(self.paths[0])

    @property
    def name(self) -> str:
        """What Keras calls it. For a key such as "arr_0", only `names` tells."""
        own = "".join(self.paths[0][-1:])
        return self.renamed[-1] if self.renamed and not _TELLING.fullmatch(own) else own

    @property
    def is_live(self) -> bool:
        """Whether its value is a variable of Keras 3, or of TensorFlow as those of Keras 2 are."""
        return any(
            kind.__module__.split(".")[0] in ("keras", "tf_keras", "tensorflow")
            and kind.__name__.endswith("Variable")
            for kind in type(self.value).__mro__
        )

    @property
    def kind(self) -> str | None:
        return self.layers[0].kind if self.layers else None

    @property
    def settings(self) -> dict[str, Any]:
        return self.layers[0].settings if self.layers else {}


def split(name: Any) -> Path:
    """The parts of a name such as "block/conv/kernel:0", less TensorFlow's output number."""
    return tuple(part for part in re.sub(r":\d+$", "", str(name)).split("/") if part)


def as_array(value: Any) -> Any:
    """`value` as a JAX or NumPy array, which holds objects if `value` is ragged."""
    if isinstance(value, jax.Array):
        return value
    try:
        array = np.asarray(value.numpy() if hasattr(value, "numpy") else value)
    except ValueError:
        return np.empty((), object)
    # NumPy's files have no name for bfloat16, and give it back as pairs of raw bytes.
    return array.view(jnp.bfloat16) if array.dtype == np.dtype("V2") else array


def families(weights: list[Weight]) -> dict[Weight, Mapping[str, Weight]]:
    """For each weight, all the weights of its layer, by name.

    Where no layer describes them, those are the weights in its scope, before or after `names`.
    """
    before: dict[Any, dict[str, Weight]] = defaultdict(dict)
    after: dict[Path, dict[str, Weight]] = defaultdict(dict)
    found: dict[Weight, Mapping[str, Weight]] = {}
    for weight in weights:
        first = before[weight.layers[:1] or weight.paths[0][:-1]]
        first["".join(weight.paths[0][-1:])] = weight
        second: dict[str, Weight] = {}
        if weight.renamed:
            second = after[weight.renamed[:-1]]
            second[weight.renamed[-1]] = weight
        found[weight] = ChainMap(first, second)
    return found


def read(source: Any) -> list[Weight]:
    """Every weight in `source`. Paths may repeat."""
    if isinstance(source, str | os.PathLike):
        if not os.fspath(source).endswith(".npz"):
            return [Weight(*found, layout="keras") for found in from_files.read(source)]
        return _from_mapping(archives.read(source), os.fspath(source))
    if isinstance(source, Mapping):
        return _from_mapping(source, _file_of(source))
    if not hasattr(source, "weights"):
        need = "be a Keras model or layer, a mapping of names to arrays, or a path"
        raise errors.type_error("source", need, type(source).__name__)
    return _from_model(source)


def save_keras_weights(model: Any, file: str | os.PathLike[str]) -> None:
    """Writes a live Keras model's weights to an .npz file, for `load_keras_weights`.

    Each array is stored under the names of the nested models, the layer and the weight. One more
    entry describes the layers, so the file loads as the live model does, with the same conversions
    and warnings. Nothing is pickled, and reading it needs no Keras.
    """
    with errors.errors_from("save_keras_weights"):
        if not hasattr(model, "weights"):
            raise errors.type_error("model", "be a Keras model or layer", type(model).__name__)
        if not isinstance(file, str | os.PathLike) or not os.fspath(file).endswith(".npz"):
            raise errors.value_error("file", "be a path that ends in .npz", repr(file))
        weights = _from_model(model)
        if not weights:
            raise errors.value_error("model", "be built, and have weights", "none")
        if repeated := [k for k, n in Counter(w.label for w in weights).items() if n > 1]:
            raise errors.value_error("model", "give each weight its own path", f"{repeated} again")
    layers = dict.fromkeys(layer for weight in weights for layer in weight.layers)
    index = {layer: n for n, layer in enumerate(layers)}
    description = {
        "version": archives.VERSION,
        "layers": [dataclasses.asdict(layer) for layer in layers],
        "weights": {
            w.label: {
                "paths": w.paths,
                "layers": [index[layer] for layer in w.layers],
                "position": w.position,
            }
            for w in weights
        },
    }
    arrays = {weight.label: as_array(weight.value) for weight in weights}
    arrays[DESCRIPTION] = np.array(json.dumps(description).encode())
    np.savez(file, **arrays)


def _from_mapping(mapping: Mapping[Any, Any], file: str | None) -> list[Weight]:
    entries = list(_flatten(mapping, ()))
    present = {path for path, _, _ in entries}
    # A description is looked for in every scope, since saved files may be nested in one mapping.
    known = {}
    lost: dict[tuple[KerasLayer, ...], set[str]] = defaultdict(set)
    for path, _, text in entries:
        if path[-1:] == (DESCRIPTION,):
            scope = path[:-1]
            for label, about in archives.description(text, file, "/".join(path)).items():
                paths = tuple(scope + own for own in about.paths)
                position = None if scope else about.position
                known[scope + split(label)] = paths, about.layers, position
                if about.layers and scope + split(label) not in present:
                    lost[about.layers[:1]].update(split(label)[-1:])
    weights = []
    for path, key, value in entries:
        if path[-1:] != (DESCRIPTION,):
            paths, owners, position = known.get(path, ((path,), (), None))
            numbered, lacking = key.endswith(":0"), frozenset(lost[owners[:1]])
            weights.append(Weight(paths, value, owners, position, numbered, lacking))
    return weights


def _file_of(mapping: Mapping[Any, Any]) -> str | None:
    return getattr(mapping.zip, "filename", None) if isinstance(mapping, NpzFile) else None


def _flatten(mapping: Mapping[Any, Any], scope: Path) -> Iterator[tuple[Path, str, Any]]:
    """Each value, with its path and its own key."""
    if isinstance(mapping, NpzFile):
        mapping = archives.arrays(mapping, _file_of(mapping))
    for name, value in mapping.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, scope + split(name))
        else:
            yield scope + split(name), str(name), value


def _from_model(model: Any) -> list[Weight]:
    root = live.walk(model)
    scope = () if hasattr(model, "layers") else split(root.name)
    uses = defaultdict(list)
    for variable, path, layers in _uses(root, scope, (), {}):
        uses[id(variable)].append((path, layers))
    positions = {id(v): n for n, v in enumerate(getattr(model, "trainable_weights", ()))}
    weights = []
    for path, variable in _first_paths(root, scope, set()):
        places = uses[id(variable)]
        shared = [other for other, _ in places] if len(places) > 1 else []
        paths = tuple(dict.fromkeys([path, *shared]))
        # A layer may borrow another's variable. The variable's own path names the one that made it.
        maker = _own_path(variable)[-2:]
        layers = min(places, key=lambda place: place[0][-2:] != maker, default=((), ()))[1]
        weights.append(Weight(paths, variable, layers, positions.get(id(variable))))
    return weights


def _own_path(variable: Any) -> Path:
    return split(live.name_of(variable))


def _first_paths(node: live.Node, scope: Path, seen: set[int]) -> Iterator[tuple[Path, Any]]:
    """Follows the models' nesting, since a weight's own path can leave out the models around it."""
    for inner in node.listed:
        yield from _first_paths(inner, scope + split(inner.name), seen)
    for variable in node.weights:
        if id(variable) not in seen:
            seen.add(id(variable))
            path = _own_path(variable)
            start = path.index(node.name) + 1 if node.name in path[:-1] else 0
            yield scope + path[start:], variable


def _uses(
    node: live.Node,
    scope: Path,
    around: tuple[KerasLayer, ...],
    described: dict[live.Node, KerasLayer],
) -> Iterator[tuple[Any, Path, tuple[KerasLayer, ...]]]:
    """Each variable, once for every chain of layers that leads to it, with its path and chain."""
    if node not in described:
        described[node] = describe(node.layer, "/".join(scope))
    chain = (described[node], *around)
    for inner in node.within:
        yield from _uses(inner, scope + split(inner.name), chain, described)
    inherited = {id(variable) for inner in node.within for variable in inner.weights}
    for variable in node.weights:
        if id(variable) not in inherited:
            yield variable, scope + _own_path(variable)[-1:], chain
