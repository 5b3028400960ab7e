"""Parses a config into layers and the calls between them, whichever Keras wrote it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import UnionType
from typing import Any, NamedTuple

import numpy as np

from jgrads._src.keras.configs import spellings
from jgrads._src.keras.files.archive import Refused, Stored, Writer

MODELS = ("Sequential", "Functional")


@dataclass(frozen=True)
class Ref:
    """One output of one call of a layer. It is no tuple, so that it is a leaf among lists."""

    layer: str
    call: int
    output: int
    rank: int | None = field(default=None, compare=False)


class Invocation(NamedTuple):
    """One call of a layer. Its arguments hold a `Ref` for each tensor."""

    args: list[Any]
    kwargs: dict[str, Any]


@dataclass(eq=False)
class Spec:
    """A layer or a model, in the spelling of Keras 3.

    Attributes:
        kind: its class. For a `keras.ops` node that is "ops.", and then the class.
        key: what a zip calls its group, before any counter.
        layers: those of a model, or the one in a `TimeDistributed`.
        parts: layers that are settings of this one, as the two of a `Bidirectional` are.
        inputs, outputs: the `Ref`s of a model, in the structure that it takes and returns.
        identity: the same for each mention of a layer that several nested models share.
        is_custom: whether the file says that the class is not one of Keras's own.
    """

    name: str
    kind: str
    key: str
    config: dict[str, Any]
    calls: list[Invocation] = field(default_factory=list)
    layers: list["Spec"] = field(default_factory=list)
    parts: dict[str, "Spec"] = field(default_factory=dict)
    inputs: Any = None
    outputs: Any = None
    identity: Any = None
    is_custom: bool = False
    arrays: list[Stored] = field(default_factory=list)

    @property
    def trainable(self) -> bool:
        return bool(self.config.get("trainable", True))

    def leaves(self) -> list["Spec"]:
        return [leaf for inner in self.layers for leaf in inner.leaves()] or [self]


def snake_case(name: str) -> str:
    """The name of a class as Keras writes it in paths: "conv2d_transpose", "re_lu"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()


def leaves(tree: Any, kind: type) -> list[Any]:
    """Everything of `kind` within nested lists, tuples and dicts. Dicts go by key, as in Keras."""
    if isinstance(tree, kind):
        return [tree]
    if isinstance(tree, dict):
        tree = [tree[key] for key in sorted(tree)]
    is_nest = isinstance(tree, list | tuple)
    return [leaf for item in tree for leaf in leaves(item, kind)] if is_nest else []


def mapped(function: Callable[[Any], Any], tree: Any, kind: type | UnionType) -> Any:
    """`tree`, with `function` of each leaf of `kind`."""
    if isinstance(tree, kind):
        return function(tree)
    if isinstance(tree, dict):
        return {key: mapped(function, item, kind) for key, item in tree.items()}
    is_nest = isinstance(tree, list | tuple)
    return type(tree)(mapped(function, item, kind) for item in tree) if is_nest else tree


def parse_model(config: Any, writer: Writer) -> Spec:
    if config is None:
        raise Refused(
            "it holds weights and no architecture. Pass the model's JSON file with this one as "
            "`weights`, or write the module and use `load_keras_weights`"
        )
    if not isinstance(config, dict) or not {"class_name", "layers"} & set(config):
        raise Refused("it holds JSON, but no Keras model")
    spec = _parse(_unwrapped(config), writer, "model")
    if spec.kind not in MODELS:
        raise Refused(
            f"it holds a subclassed model, {spec.kind!r}, whose steps are code that is not in the "
            "file. Build the model with that code, and pass it to `from_tensorflow`"
        )
    return spec


def _unwrapped(value: Any) -> Any:
    """Plain values in place of the records that stand for tuples, arrays, slices and tensors."""
    if isinstance(value, list):
        return [_unwrapped(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind, config = value.get("class_name"), value.get("config")
    if kind == "__keras_tensor__":
        (layer, call, output), shape = value["config"]["keras_history"], value["config"]["shape"]
        return Ref(layer, call, output, len(shape))
    if kind == "__tuple__":
        return tuple(_unwrapped(value["items"] if config is None else config["value"]))
    if kind in ("__numpy__", "__tensor__"):
        # NumPy would also take a record or an array of any size as the type of one element.
        if not re.fullmatch(r"[a-z]+\d{0,2}", dtype := value["config"]["dtype"]):
            raise TypeError(f"an array is of type {dtype!r:.60}")
        return np.array(value["config"]["value"], dtype)
    if kind == "TensorShape":
        return _unwrapped(value["items"])
    if kind == "__ellipsis__":
        return ...
    if kind == "__slice__" or set(value) == {"start", "stop", "step"}:
        return slice(*(_unwrapped((config or value)[end]) for end in ("start", "stop", "step")))
    if value.get("type") == "ndarray" and "value" in value:
        return value["value"]
    return {key: _unwrapped(item) for key, item in value.items()}


def _parse(entry: dict[str, Any], writer: Writer, default_name: str) -> Spec:
    if "class_name" not in entry:  # Keras 0 has a layer's class and its settings side by side.
        settings = {key: value for key, value in entry.items() if key != "name"}
        entry = {"class_name": entry["name"], "config": settings}
        default_name = f"{snake_case(entry['class_name'])}_{default_name.rpartition('_')[2]}"
    written, config = entry["class_name"], entry["config"]
    config = {"layers": config} if isinstance(config, list) else dict(config)
    name = entry.get("name") or config.get("name") or default_name
    if not isinstance(name, str) or not isinstance(written, str):
        raise TypeError(f"a layer is called {name!r}, and its class {written!r}")
    module = entry.get("module", "keras") or ""
    kind, config = spellings.modern(written, config, writer)
    spec = Spec(name, kind, snake_case(written.rpartition(">")[2]), config)
    spec.identity = entry.get("shared_object_id", config.pop("shared_object_id", None))
    spec.is_custom = not module.startswith(("keras", "tf_keras", "tensorflow"))
    if "input_layers" in config:
        spec.kind, spec.is_custom = "Functional", False
        _parse_functional(spec, writer)
    elif kind == "Sequential" and _has_branches(config["layers"]):
        spec.kind = "Functional"
        spec.inputs, spec.outputs = _parse_branches(spec, config.pop("layers"), writer)
    elif kind == "Sequential":
        _parse_sequential(spec, writer, entry.get("build_config") or {})
    elif kind == "TimeDistributed":
        spec.layers = [_parse(config.pop("layer"), writer, "layer")]
    elif writer.version >= (3,) and _is_operation(entry, kind):
        spec.kind = f"ops.{kind}"
    else:
        _parse_parts(spec, writer)
    if not spec.trainable:
        for inner in (*spec.leaves(), *spec.parts.values()):
            # Keras 3 lets a layer be unfrozen within a frozen model, and Keras 2 does not.
            if writer.version < (3,) or spec.kind not in MODELS:
                inner.config["trainable"] = False
    return spec


def _is_operation(entry: dict[str, Any], kind: str) -> bool:
    """HDF5 does not tell the module. There, only a layer has `trainable`, but for these two."""
    if "module" in entry:
        return ".ops" in (entry["module"] or "")
    return "trainable" not in entry["config"] and kind not in ("InputLayer", "ReLU")


def _parse_parts(spec: Spec, writer: Writer) -> None:
    config = spec.config
    if spec.kind == "Bidirectional":
        forward, backward = config.pop("layer"), config.pop("backward_layer", None)
        spec.parts = {
            "forward_layer": _parse(forward, writer, "forward"),
            "backward_layer": _parse(backward or forward, writer, "backward"),
        }
        if backward is None:
            settings = spec.parts["backward_layer"].config
            settings["go_backwards"] = not settings.get("go_backwards")
    if spec.kind == "RNN" and config["cell"]["class_name"] == "StackedRNNCells":
        cells = enumerate(config.pop("cell")["config"]["cells"])
        spec.parts = {f"cell_{n}": _parse(cell, writer, "cell") for n, cell in cells}
    activation = config.get("activation")
    if isinstance(activation, dict) and isinstance(activation.get("config"), dict):
        spec.parts["activation"] = _parse(config.pop("activation"), writer, "activation")


def _parse_layers(spec: Spec, writer: Writer) -> list[dict[str, Any]]:
    entries = spec.config.pop("layers")
    spec.layers = [_parse(entry, writer, f"layer_{n}") for n, entry in enumerate(entries)]
    if not spec.layers:
        raise Refused(f"the model {spec.name!r} has no layers")
    return entries


def _parse_sequential(spec: Spec, writer: Writer, build: dict[str, Any]) -> None:
    """Writes out the calls, so that a `Sequential` is from here on a functional model too."""
    _parse_layers(spec, writer)
    chain, named = spec.layers, dict[str, Spec]()
    if chain[0].kind != "InputLayer":
        first = chain[0].leaves()[0].config if chain[0].kind in MODELS else chain[0].config
        shapes = first.get("batch_shape"), spec.config.get("build_input_shape")
        settings = {"batch_shape": shapes[0] or shapes[1] or build.get("input_shape")}
        settings["dtype"] = first.get("input_dtype")
        chain = [Spec(f"{chain[0].name}_input", "InputLayer", "", settings), *chain]
    spec.inputs = spec.outputs = Ref(chain[0].name, 0, 0)
    named[chain[0].name] = chain[0]
    for layer in chain[1:]:
        layer = named.setdefault(layer.name, layer)  # A layer that is added twice is shared.
        layer.calls.append(Invocation([spec.outputs], {}))
        spec.outputs = Ref(layer.name, len(layer.calls) - 1, 0)
    spec.layers = list(named.values())


def _has_branches(entries: list[Any]) -> bool:
    return any(
        one.get("class_name") == "Merge" and "layers" in one["config"] for one in entries[:1]
    )


def _parse_branches(whole: Spec, entries: list[Any], writer: Writer) -> tuple[list[Ref], Ref]:
    """In Keras 1, a `Sequential` may start with a `Merge` of other such models.

    Its file lists the layers of all as its own, so they go into `whole`. This gives their ends.
    """
    if not _has_branches(entries):
        chain = _parse({"class_name": "Sequential", "config": entries}, writer, "branch")
        known = {layer.name for layer in whole.layers}  # One branch may be merged with itself.
        whole.layers += [layer for layer in chain.layers if layer.name not in known]
        return [chain.inputs], chain.outputs
    branches = (one["config"] for one in entries[0]["config"]["layers"])
    ends = [_parse_branches(whole, branch, writer) for branch in branches]
    last: Any = [output for _, output in ends]
    for entry in entries:
        whole.layers.append(layer := _parse(entry, writer, f"layer_{len(whole.layers)}"))
        layer.calls, last = [Invocation([last], {})], Ref(layer.name, 0, 0)
    return list(dict.fromkeys(ref for inputs, _ in ends for ref in inputs)), last


def _parse_functional(spec: Spec, writer: Writer) -> None:
    entries = _parse_layers(spec, writer)
    for layer, entry in zip(spec.layers, entries, strict=True):
        layer.calls = [_invocation(node, layer) for node in entry.get("inbound_nodes", ())]
    spec.inputs = _one_or_all(_with_refs(spec.config.pop("input_layers")))
    spec.outputs = _one_or_all(_with_refs(spec.config.pop("output_layers")))

    # The calls of a nested model count from 1 in some places of some versions, since its own graph
    # was call 0. Its last call is always used, so the highest number tells where they start.
    counts = {layer.name: len(layer.calls) for layer in spec.layers if layer.calls}
    nested = {layer.name for layer in spec.layers if layer.kind in MODELS}
    inner = leaves([list(call) for layer in spec.layers for call in layer.calls], Ref)

    def renumbered(tree: Any, among: list[Ref], starts_at_one: set[str]) -> Any:
        late = {r.layer for r in among if r.layer in nested and r.call >= counts.get(r.layer, 0)}
        late |= starts_at_one - {r.layer for r in among if r.call == 0}

        def number(ref: Ref) -> Ref:
            call = 0 if counts.get(ref.layer, 1) == 1 else ref.call - (ref.layer in late)
            return Ref(ref.layer, call, ref.output, ref.rank)

        return mapped(number, tree, Ref)

    ends = leaves(spec.outputs, Ref)
    if writer.version < (3,):
        inner = ends = inner + ends
    functional = {layer.name for layer in spec.layers if layer.kind == "Functional"}
    spec.inputs = renumbered(spec.inputs, [], set())
    spec.outputs = renumbered(spec.outputs, ends, functional)
    for layer in spec.layers:
        layer.calls = [Invocation(*renumbered(list(call), inner, set())) for call in layer.calls]


def _one_or_all(tree: Any) -> Any:
    return tree[0] if isinstance(tree, list | tuple) and len(tree) == 1 else tree


def _with_refs(tree: Any, keywords: dict[str, Any] | None = None) -> Any:
    """Before Keras 3 a tensor is [layer, call, output], with perhaps the call's keywords after."""
    if isinstance(tree, dict):
        return {key: _with_refs(item, keywords) for key, item in tree.items()}
    if not isinstance(tree, list | tuple):
        return tree
    if len(tree) in (3, 4) and isinstance(tree[0], str) and isinstance(tree[1], int):
        if keywords is not None and len(tree) == 4:
            keywords |= _with_refs(tree[3] or {})
        return tree[2] if tree[0] == "_CONSTANT_VALUE" else Ref(*tree[:3])
    return type(tree)(_with_refs(item, keywords) for item in tree)


def _invocation(node: Any, layer: Spec) -> Invocation:
    if isinstance(node, dict) and isinstance(node.get("args"), list | tuple):
        return Invocation(list(node["args"]), dict(node.get("kwargs", {})))
    keywords: dict[str, Any] = {}
    first = _with_refs(node, keywords)
    return Invocation([first if layer.kind.endswith("OpLambda") else _one_or_all(first)], keywords)
