"""Keys for a file's variables, such that a checkpoint of another file cannot swap alike layers.

A key is TensorFlow's name. But Keras numbers its layers as they are made, so "dense_1" may be the
second layer of one file and the first of another. If alike layers are not numbered in the order in
which data passes them, they are named for their places instead, as in "dense_at_0".
"""

import re
from collections import Counter
from collections.abc import Iterator

from jgrads._src.importer.model import Signature, StoredModel
from jgrads._src.importer.preparing import parts


def names_by_place(model: StoredModel, nodes: parts.Nodes, signature: Signature) -> dict[str, str]:
    """The name that takes the place of a variable's own in its key, for those that need one."""
    layers: dict[str, dict[str, object]] = {}
    for node in _in_order_of_use(nodes, signature) if model.has_objects else ():
        if variable := model.variables.get(node):
            layer, _, last = variable.name.rpartition("/")
            layers.setdefault(layer, {})[last] = variable.spec.shape
    alike: dict[tuple[str, frozenset[object]], list[str]] = {}
    places, counts = {}, Counter[str]()
    for layer, shapes in layers.items():
        stem = re.sub(r"_\d+(?=/|$)", "", layer)
        alike.setdefault((stem, frozenset(shapes.items())), []).append(layer)
        places[layer] = f"{stem}_at_{counts[stem]}"
        counts[stem] += 1
    if all(group == sorted(group, key=_numbers) for group in alike.values()):
        return {}
    moved = (layer for group in alike.values() if len(group) > 1 for layer in group)
    return {f"{k}/{last}": f"{places[k]}/{last}" for k in moved for last in layers[k]}


def _numbers(layer: str) -> list[tuple[int, str]]:
    """The layer's own number, and then those of the models around it, as keys to sort by."""
    found = (re.search(r"(?<=_)\d+$|$", part) for part in reversed(layer.split("/")))
    return [(len(number[0]), number[0]) for number in found if number]


def _in_order_of_use(nodes: parts.Nodes, signature: Signature) -> Iterator[str]:
    """The nodes behind the outputs, a branch at a time. A node's data comes before its weights."""
    data = parts.ahead(nodes, (ref.node for ref in signature.inputs.values()))
    pending = [ref for _, ref in sorted(signature.outputs.items(), reverse=True)]
    seen = set()
    while pending:
        if (name := parts.maker(nodes, pending.pop()).node) in nodes and name not in seen:
            seen.add(name)
            yield name
            inputs = nodes[name].inputs[::-1]
            pending += sorted(inputs, key=lambda ref: parts.maker(nodes, ref).node in data)
