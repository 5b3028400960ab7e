"""Rewrites two sizes that TensorFlow computes from data, in forms that can run under `jit`."""

from collections.abc import Collection, Mapping

import numpy as np

from jgrads._src.importer.model import Node


def with_plain_sizes(nodes: Mapping[str, Node], supplied: Collection[str]) -> dict[str, Node]:
    def plain(node: Node) -> Node:
        inner = nodes.get(node.inputs[-1].node) if node.inputs else None
        if inner is None or node.op in supplied or inner.op in supplied:
            return node
        if (node.op, inner.op) == ("Size", "Where"):
            # `IntegerLookup` asserts that size(where(is_unknown)) is 0.
            return node._replace(op="_SizeOfWhere", inputs=inner.inputs)
        if (node.op, inner.op) == ("Minimum", "Maximum") and _is_of_integers(node):
            # `bincount` has min(maxlength, max(minlength, the largest id + 1)) bins.
            return node._replace(op="_Clamped", inputs=node.inputs[:1] + inner.inputs)
        return node

    return {name: plain(node) for name, node in nodes.items()}


def _is_of_integers(node: Node) -> bool:
    dtype = node.attrs.get("T")
    return isinstance(dtype, np.dtype) and dtype.kind == "i"
