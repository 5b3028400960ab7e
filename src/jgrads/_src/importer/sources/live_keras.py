"""Finds a Keras model's variables, each with a path that follows from the model's structure.

Keras numbers its layers by how many the process has made, so "dense_7" says nothing of a layer's
place. Such names are numbered afresh, in the order in which data passes the layers. Layers of one
kind and one parent whose weights have equal shapes are named for their places, as in "dense_at_1".
No checkpoint whose keys were numbered in another order can then load into the wrong one of them.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

Path = tuple[str, ...]

_DIRECTIONS = ("forward_", "backward_")  # `Bidirectional` puts these before a layer's name


class Weight(NamedTuple):
    variable: Any
    path: Path
    counted_path: Path
    """With the layers ranked by Keras's numbers, as the first release's checkpoints have it."""
    is_by_place: bool


@dataclass
class _Branch:
    """A layer, with the weights that no layer before it has."""

    layer: Any
    weights: list[Any]
    children: list["_Branch"]

    def shapes(self) -> list[tuple[int, ...]]:
        own = [tuple(n or 0 for n in v.shape or ()) for v in self.weights]
        return sorted(own + [shape for child in self.children for shape in child.shapes()])


def is_keras(x: Any) -> bool:
    """Whether `x` is a layer or a model of Keras 3 or Keras 2."""
    return not isinstance(x, type) and hasattr(type(x), "_flatten_layers")


def _children(layer: Any) -> list[Any]:
    return list(layer._flatten_layers(include_self=False, recursive=False))


def own_weights(layer: Any) -> list[Any]:
    theirs = {id(v) for child in _children(layer) for v in child.weights}
    states = tf.nest.flatten(getattr(layer, "_states", []))  # Keras 2 has them apart
    # Keras 2 lists a lookup's vocabulary among its weights, in an object that is no variable.
    own = [v for v in layer.weights if id(v) not in theirs and hasattr(v, "shape")]
    return own + [v for v in states if isinstance(v, tf.Variable)]


def weights_of(model: Any) -> Iterator[Weight]:
    seen: set[int] = set()

    def branch(layer: Any) -> _Branch:
        weights = [v for v in own_weights(layer) if id(v) not in seen]
        seen.update(map(id, weights))
        return _Branch(layer, weights, list(map(branch, _children(layer))))

    ranked = _ranked(model)
    counted = _counted({id(x): (x.name, _usual_names(x)) for x in model._flatten_layers()})

    def visit(parent: _Branch, at: Weight) -> Iterator[Weight]:
        own = own_weights(parent.layer)
        ends = _counted({id(v): (_last_name(v), ["variable"]) for v in own})
        for v in parent.weights:
            end = ends[id(v)]
            yield Weight(v, (*at.path, end), (*at.counted_path, end), at.is_by_place)
        placed = _by_place(parent)
        for child in parent.children:
            key = id(child.layer)
            paths = (*at.path, placed.get(key, ranked[key])), (*at.counted_path, counted[key])
            yield from visit(child, Weight(None, *paths, at.is_by_place or key in placed))

    return visit(branch(model), Weight(None, (), (), False))


def _last_name(variable: Any) -> str:
    return variable.name.removesuffix(":0").rpartition("/")[2]


def _usual_names(layer: Any) -> list[str]:
    kind = type(layer).__name__.replace("_", "").lower()
    return [kind, "model"] if kind == "functional" else [kind]


def _made_up(name: str, usual: list[str]) -> tuple[str, int] | None:
    """The stem and the number of a name that Keras made up, such as "dense_7"."""
    match = re.fullmatch(r"(.*?)(?:_(\d+))?", name, re.S)
    is_usual = match and match[1].replace("_", "").lower() in usual
    return (match[1], int(match[2] or 0)) if match and is_usual else None


def _undirected(layer: Any) -> tuple[str, str]:
    direction = next(filter(layer.name.startswith, _DIRECTIONS), "")
    return direction, layer.name.removeprefix(direction)


def _numbered(stem: str, rank: int) -> str:
    return f"{stem}_{rank}" if rank else stem


def _counted(names: Mapping[int, tuple[str, list[str]]]) -> dict[int, str]:
    """Ranks made-up names by their numbers, which is the order in which they were made."""
    split = {key: parts for key, name in names.items() if (parts := _made_up(*name))}
    ranks: dict[str, dict[int, int]] = {}
    for stem, number in sorted(set(split.values())):
        ranks.setdefault(stem, {})[number] = len(ranks.get(stem, ()))
    renamed = {key: _numbered(stem, ranks[stem][n]) for key, (stem, n) in split.items()}
    return {key: name for key, (name, _) in names.items()} | renamed


def _ranked(model: Any) -> dict[int, str]:
    """Ranks made-up names by their layers' places, a model after the layers in it."""
    names: dict[int, str] = {}
    ranks: dict[str, dict[int, int]] = {}

    def visit(layer: Any) -> None:
        if id(layer) not in names:
            names[id(layer)] = layer.name
            for child in _in_order_of_use(layer):
                visit(child)
            direction, name = _undirected(layer)
            if parts := _made_up(name, _usual_names(layer)):
                known = ranks.setdefault(parts[0], {})
                rank = known.setdefault(parts[1], len(known))
                names[id(layer)] = direction + _numbered(parts[0], rank)

    visit(model)
    return names


def _is_graph(layer: Any) -> bool:
    return any(kind.__name__ in ("Functional", "Sequential") for kind in type(layer).__mro__)


def _in_order_of_use(layer: Any) -> list[Any]:
    """The inner layers. Those of a functional model come a branch at a time, as code makes them."""
    children = {id(child): child for child in _children(layer)}
    if not _is_graph(layer) or any(k.__name__ == "Sequential" for k in type(layer).__mro__):
        return list(children.values())
    used, seen = {}, {id(x) for x in layer.inputs}
    pending = [(y, False) for y in reversed(layer.outputs)]
    while pending:
        tensor, is_ready = pending.pop()
        maker, call, _ = tensor._keras_history
        if is_ready and id(maker) in children:
            used[id(maker)] = maker
        elif id(tensor) not in seen:
            seen.add(id(tensor))
            node = maker._inbound_nodes[call]
            inputs = node.keras_inputs if hasattr(node, "keras_inputs") else node.input_tensors
            pending += [(tensor, True), *((x, False) for x in reversed(inputs))]
    return list((used | children).values())


def _by_place(parent: _Branch) -> dict[int, str]:
    """Names for the children that nothing but their places tells apart."""
    kinds = {}
    for child in parent.children:
        parts = _made_up(child.layer.name, _usual_names(child.layer))
        if parts and (shapes := child.shapes()):
            kinds[id(child.layer)] = parts[0], tuple(shapes)
    counts = Counter(kinds.values())
    alike = {key: stem for key, (stem, shapes) in kinds.items() if counts[stem, shapes] > 1}
    if not alike:
        return {}
    attributes = {} if _is_graph(parent.layer) else _attributes(parent.layer)
    names, ranks = {}, Counter[str]()
    for key in (id(x) for x in _in_order_of_use(parent.layer) if id(x) in kinds):
        stem = kinds[key][0]
        if key in alike:
            names[key] = f"{stem}_at_{attributes.get(key, ranks[stem])}"
        ranks[stem] += 1
    return names


def _attributes(layer: Any) -> dict[int, str]:
    """Where a subclass keeps each inner layer, as "head" or "blocks_2"."""
    places: dict[int, str] = {}

    def visit(x: Any, place: str) -> None:
        if is_keras(x):
            places.setdefault(id(x), place)
        elif isinstance(x, Mapping | list | tuple):
            for key, item in x.items() if isinstance(x, Mapping) else enumerate(x):
                visit(item, f"{place}_{key}")

    for name, value in sorted(vars(layer).items()):
        if name not in ("_layers", "_self_tracked_trackables") and not name.startswith("_self_"):
            visit(value, name)
    return places


def is_adapted(layer: Any) -> bool:
    """A `Normalization` computes with constants, which it copies from these variables."""
    return all(hasattr(layer, k) for k in ("adapt_mean", "adapt_variance", "finalize_state"))
