"""Turns a node into a call of the registry's op of the same name.

An op has the signature of `tf.raw_ops`: the node's inputs, and then its attributes. So a default
that a file left out is the function's own, and no table of TensorFlow's ops is needed.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from jgrads._src.api import raw as _composed  # noqa: F401
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.registry import OPS, NewKey
from jgrads._src.importer.model import Node

_RENAMED = {"squeeze_dims": "axis"}
"""Attributes that `tf.raw_ops` calls by another name."""

_SORTED_SEGMENTS = ("Max", "Mean", "Min", "Prod", "Sum")
_DECIDES_SHAPE = {
    "DynamicPartition": "partitions",
    "DynamicStitch": "indices",
    "ParallelDynamicStitch": "indices",
    **{f"Segment{kind}": "segment_ids" for kind in _SORTED_SEGMENTS},
    **{f"SparseSegment{kind}": "segment_ids" for kind in ("Mean", "SqrtN", "Sum")},
}
"""The input whose values decide an op's output shape.

A user who traces that input passes the size as a keyword. A graph has no such keyword.
"""


def function_of(op: str) -> Callable[..., Any] | None:
    # The raw ops of queues, stacks and sessions take jgrads' own objects, not a graph's handles.
    if op not in OPS or OPS[op].family.endswith(".state"):
        return None
    return OPS[op].in_graphs or OPS[op].function


@functools.cache
def parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(function).parameters)


def is_list(parameter: inspect.Parameter) -> bool:
    return parameter.annotation == Sequence[Tensor]


def _inputs(function: Callable[..., Any], node: Node, inputs: list[Any]) -> dict[str, Any]:
    """A node's inputs are flat. Lists share equally what the single inputs leave over."""
    slots = [p for p in parameters(function).values() if p.kind is not p.KEYWORD_ONLY]
    if lists := sum(map(is_list, slots)):
        slots = [p for p in slots if p.default is p.empty and p.name not in node.attrs]
        length = max(len(inputs) - len(slots) + lists, 0) // lists
    bound, rest = {}, iter(inputs)
    for slot in slots[: None if lists else len(inputs)]:
        bound[slot.name] = list(islice(rest, length)) if is_list(slot) else next(rest, None)
    if sum(length if is_list(p) else 1 for p in slots[: len(bound)]) != len(inputs):
        raise ValueError(f"{node.op} cannot take {len(inputs)} inputs")
    return bound


def arguments(function: Callable[..., Any], node: Node, inputs: list[Any]) -> dict[str, Any]:
    """The keywords with which `function` computes `node`."""
    taken, bound = parameters(function), _inputs(function, node, inputs)
    if node.op in _DECIDES_SHAPE and (name := _DECIDES_SHAPE[node.op]) in bound:
        with errors.errors_from_outermost(node.op):
            (bound[name],) = checks.known(bound[name])
    attributes = {_RENAMED.get(k, k): v for k, v in node.attrs.items()}
    return {k: v for k, v in attributes.items() if k in taken and k != "name"} | bound


def attribute_names(function: Callable[..., Any]) -> set[str]:
    """The attributes that `arguments` passes on."""
    taken = parameters(function)
    return {*taken, *(old for old, new in _RENAMED.items() if new in taken)}


def takes_key(function: Callable[..., Any]) -> bool:
    """Whether `function` is random. Stateless random ops have an input named `key` instead."""
    key = parameters(function).get("key")
    return key is not None and key.kind is key.KEYWORD_ONLY


def is_random(op: str) -> bool:
    """Whether `op` draws at random, from a fresh key or from a seed that is its input."""
    function = function_of(op)
    return function is not None and (takes_key(function) or OPS[op].family.endswith(".stateless"))


def key_for(function: Callable[..., Any], draw: NewKey) -> Any:
    """The `key` of a random op. One that draws only for some attributes calls `draw` itself."""
    return draw if parameters(function)["key"].annotation == NewKey else draw()


def output_fields(op: str) -> tuple[str, ...]:
    """The names of the outputs of an op that has several."""
    function = function_of(op)
    return getattr(function and inspect.signature(function).return_annotation, "_fields", ())
