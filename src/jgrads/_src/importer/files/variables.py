"""Pairs a graph's variables with the tensors of its checkpoint."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np

from jgrads._src.importer.files import limits
from jgrads._src.importer.files.bundle import Bundle, box_of, read_box
from jgrads._src.importer.files.decoding import ref_of
from jgrads._src.importer.files.opening import naming
from jgrads._src.importer.files.restoring import Source
from jgrads._src.importer.files.schema import Message, as_dict, message_class
from jgrads._src.importer.model import VARIABLES, Graph, Node, Spec, StoredVariable
from jgrads._src.staging.values import Shape


def collection(meta: Message, name: str) -> dict[str, Source]:
    """The nodes of a TF1 collection, each with where a saver would store it by default."""
    listed = as_dict(meta.collection_def).get(name)
    if listed is None:
        return {}
    members = {(node := ref_of(text).node): Source(node) for text in listed.node_list.value}
    for data in listed.bytes_list.value:
        variable = message_class("VariableDef").FromString(data)
        node, part = ref_of(variable.variable_name).node, variable.save_slice_info_def
        extents = tuple(zip(part.var_offset, part.var_shape, strict=False))
        members[node] = Source(part.full_name or node, extents)
    return members


def _declared_shape(node: Node) -> Shape:
    """The oldest op for variables writes an unknown shape as a scalar's."""
    shape = node.attrs.get("shape")
    return shape if isinstance(shape, tuple) and (shape or node.op != "Variable") else None


def _fits(shape: tuple[int, ...], declared: Shape) -> bool:
    if declared is None:
        return True
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(d in (-1, size) for size, d in pairs)


def _refuse(index: Path, cause: str) -> NoReturn:
    with naming(index):
        raise ValueError(cause)


def _value(node: Node, source: Source, bundle: Bundle) -> tuple[Spec, Callable, int]:
    """A spec, a reader and a size. A missing or unfit value is an error only when it is read."""
    spec = Spec(node.attrs["dtype"], _declared_shape(node))
    cause = f"it lacks {source.key!r}, the value of the variable {node.name!r}"
    if source.key in bundle:
        stored = bundle.find(source.key)
        with naming(bundle.index):
            box = box_of(source.extents, stored.shape)
        shape = tuple(map(len, box))
        if str(stored.dtype) == str(spec.dtype) and _fits(shape, spec.shape):
            read = functools.partial(read_box, bundle.index, stored, box)
            return Spec(spec.dtype, shape), read, math.prod(shape) * node.attrs["dtype"].itemsize
        cause = (
            f"its {source.key!r} is {stored.dtype} of shape {shape}, but the graph's variable "
            f"{node.name!r} is {spec.dtype} of shape {spec.shape}"
        )
    return spec, functools.partial(_refuse, bundle.index, cause), 0


def numeric_variables(graph: Graph) -> list[Node]:
    nodes = [node for node in graph.nodes.values() if node.op in VARIABLES]
    return [node for node in nodes if isinstance(node.attrs.get("dtype"), np.dtype)]


def stored_variables(
    graph: Graph,
    bundle: Bundle,
    saved: dict[str, Source],
    defaults: dict[str, Source],
    trainable: set[str],
) -> dict[str, StoredVariable]:
    """`saved` is the saver's word. Any other variable is sought under its default key.

    One that is neither there nor trainable is local state, which starts from its initializer.
    """
    variables, claimed, size = {}, set(saved.values()), 0
    for node in numeric_variables(graph):
        default = defaults.get(node.name, Source(node.name))
        source = saved.get(node.name, default)
        unclaimed = default.key in bundle and default not in claimed
        if source.key not in bundle and unclaimed:
            source = default
        if node.name in saved or unclaimed or (node.name in trainable and default not in claimed):
            spec, read, taken = _value(node, source, bundle)
            variables[node.name] = StoredVariable(
                node.name, spec, node.name in trainable, read, (source.key,), source.extents
            )
            size += taken
    held = sum(bundle.shard_sizes.values())
    if size > limits.MAX_REUSE * held:
        _refuse(bundle.index, f"its variables claim {size:,} bytes, and its data has {held:,}")
    return variables
