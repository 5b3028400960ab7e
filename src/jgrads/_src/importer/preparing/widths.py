"""Finds which nodes, variables and results of a program have 64 bits in TensorFlow."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jgrads._src.importer import calls
from jgrads._src.importer.files.wiring import called
from jgrads._src.importer.model import VARIABLES, Function, Node, Ref
from jgrads._src.importer.patterns.rewriting import unfused
from jgrads._src.importer.preparing.order import source_of

NARROWER = {
    np.dtype(wide): np.dtype(narrow)
    for wide, narrow in {"i8": "i4", "u8": "u4", "f8": "f4", "c16": "c8"}.items()
}
"""The dtypes that JAX has only with x64 on, and what it has in their place."""

MOVES = (
    *("_Argument", "Identity", "Snapshot", "StopGradient", "EnsureShape", "Reshape", "Squeeze"),
    *("ExpandDims", "Transpose", "Slice", "StridedSlice", "Unpack", "GatherV2", "GatherNd", "Tile"),
)
"""Ops whose results hold only entries of their first input."""

_GIVE_INDICES = ("Where", "CTCBeamSearchDecoder", "CTCGreedyDecoder", "Fractional")
"""These give int64, and have no attribute that says so."""
_GIVE_POSITIONS = (*_GIVE_INDICES, "ArgM", "Shape", "Size", "Multinomial", "StatelessMultinomial")


class Widths(NamedTuple):
    is_wide: bool
    """Whether any tensor has 64 bits."""
    has_floats: bool
    """Whether any of those is real or complex."""
    variables: dict[str, np.dtype]
    """By key, the dtype of each variable that has."""
    may_not_fit: list[bool]
    """For each result, whether 32 bits may be too few. They are enough for a position."""


def widths_of(main: Function, functions: Mapping[str, Function]) -> Widths:
    nodes = [n for f in (main, *functions.values()) for n in unfused(f.nodes).values()]
    if not any(map(states_wide, nodes)):
        return Widths(False, False, {}, [])
    keys = {k: n.attrs["key"] for k, n in main.nodes.items() if n.op in VARIABLES}
    variables = dict(_wide_variables(main, keys, functions))
    stated = (v for node in nodes for v in node.attrs.values() if isinstance(v, np.dtype))
    has_floats = any(is_wide(dtype) and dtype.kind in "fc" for dtype in stated)
    return Widths(
        True, has_floats, variables, [_may_not_fit(main.nodes, ref) for ref in main.results]
    )


def is_wide(value: Any) -> bool:
    """Whether `value` is a dtype of 64 bits, or has one."""
    dtype = value if isinstance(value, np.dtype) else getattr(value, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype in NARROWER


def states_wide(node: Node) -> bool:
    """Whether the node's op, or its attributes, say that it takes or gives 64 bits."""
    values = (x for v in node.attrs.values() for x in (v if isinstance(v, list) else [v]))
    defaults = _wide_defaults(node.op) - node.attrs.keys()
    return node.op.startswith(_GIVE_INDICES) or bool(defaults) or any(map(is_wide, values))


@functools.lru_cache(maxsize=4096)
def _wide_defaults(op: str) -> frozenset[str]:
    """A SavedModel leaves out an attribute that has its default."""
    function = calls.function_of(op)
    parameters = calls.parameters(function) if function else {}
    return frozenset(k for k, p in parameters.items() if p.default in (np.int64, np.uint64))


def _wide_variables(
    function: Function, keys: Mapping[str, str], functions: Mapping[str, Function]
) -> Iterator[tuple[str, np.dtype]]:
    """The nodes that use a variable state its dtype. `keys` has the nodes that are variables."""
    nodes = function.nodes
    for node in nodes.values():
        key = keys.get(source_of(nodes, node.inputs[0]).node) if node.inputs else None
        if key and is_wide(dtype := node.attrs.get("dtype", node.attrs.get("T"))):
            yield key, dtype
        for name, inputs in called(node):
            if name in functions:
                sources = (keys.get(source_of(nodes, ref).node) for ref in inputs)
                inner = {
                    p: k for p, k in zip(functions[name].parameters, sources, strict=False) if k
                }
                yield from _wide_variables(functions[name], inner, functions) if inner else ()


def _may_not_fit(nodes: Mapping[str, Node], result: Ref) -> bool:
    node = nodes.get(source_of(nodes, result, MOVES).node)
    if node is not None and node.op == "Cast":
        source, target = node.attrs.get("SrcT", np.float64), node.attrs.get("DstT", "")
        return not (is_wide(target) and np.can_cast(source, NARROWER[target]))
    return node is None or not node.op.startswith(_GIVE_POSITIONS)
