"""A description as JSON text, which is the form that a module holds and that its pickle keeps.

Text is quick for `jit` to compare, and names no class of ours. Every later release must read it:
nodes keep their names and the order of their fields, or else `VERSION` goes up with a migration.
"""

import dataclasses
import functools
import json

from jgrads._src.keras.models import description as d

VERSION = 1

_NODES = {kind.__name__: kind for kind in d.Node.__subclasses__()}


def to_text(model: d.Model) -> str:
    return json.dumps([VERSION, _encoded(model)], separators=(",", ":"))


@functools.lru_cache(256)
def from_text(text: str) -> d.Model:
    version, model = json.loads(text)
    if version > VERSION:
        raise ValueError(f"The model has format {version}, from a newer jgrads. Upgrade jgrads.")
    return _decoded(model)


def _encoded(tree: d.Tree) -> object:
    """A constant as it is, and anything else as a list of its kind and its parts."""
    if isinstance(tree, d.Node):
        parts = [getattr(tree, field.name) for field in dataclasses.fields(tree)]  # type: ignore[arg-type]
    elif isinstance(tree, slice):
        parts = [tree.start, tree.stop, tree.step]
    elif isinstance(tree, dict | list | tuple):
        parts = list(tree.items() if isinstance(tree, dict) else tree)
    else:
        return ["ellipsis"] if tree is ... else tree
    return [type(tree).__name__, *map(_encoded, parts)]


def _decoded(value: object) -> d.Tree:
    if not isinstance(value, list):
        return value
    kind, parts = value[0], [_decoded(part) for part in value[1:]]
    if kind in _NODES or kind == "slice":
        return _NODES.get(kind, slice)(*parts)
    return ... if kind == "ellipsis" else {"dict": dict, "list": list, "tuple": tuple}[kind](parts)
