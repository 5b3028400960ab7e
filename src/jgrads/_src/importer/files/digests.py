"""Tells whether two functions of a library are the same but for their names."""

import hashlib
from typing import Any

import numpy as np

from jgrads._src.importer.model import FunctionName, Graph

_DEEPEST = 30
"""Below this many calls, a function counts by its name, and so differs from every other."""


class Digests:
    def __init__(self, graph: Graph) -> None:
        self._functions = graph.functions
        self._known: dict[str, str] = {}

    def of(self, name: str, depth: int = 0) -> str:
        if name not in self._known:
            self._known[name] = name
            if name in self._functions and depth < _DEEPEST:
                function = self._functions[name]
                digest = hashlib.sha256(repr(function._replace(nodes={})).encode())
                for node in function.nodes.values():
                    attrs = {k: self._plain(node.attrs[k], depth) for k in sorted(node.attrs)}
                    attrs.pop("_gradient_op_type", None)  # It is numbered anew in each trace.
                    digest.update(repr(node._replace(attrs=attrs, gradient=None)).encode())
                self._known[name] = digest.hexdigest()
        return self._known[name]

    def _plain(self, value: Any, depth: int) -> Any:
        if isinstance(value, FunctionName):
            return self.of(value.name, depth + 1)
        if isinstance(value, list):
            return [self._plain(item, depth) for item in value]
        if isinstance(value, np.ndarray):
            held = value.reshape(-1) if any(value.strides) else value.flat[:1]
            if value.dtype.hasobject:  # Python remembers a string's hash, however often it repeats.
                return value.shape, hash(tuple(held))
            return value.dtype, value.shape, hashlib.sha256(held.tobytes()).digest()
        return value
