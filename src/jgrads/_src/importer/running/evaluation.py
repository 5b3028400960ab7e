"""Runs a program's nodes in order, each by its jgrads op."""

import functools
import inspect
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from jgrads._src.arguments import checks, errors, traced
from jgrads._src.importer import calls
from jgrads._src.importer.model import Function, Node, Ref
from jgrads._src.importer.running import slices, switches, width
from jgrads._src.importer.running.folding import on_constants
from jgrads._src.importer.running.gradients import with_other_gradient
from jgrads._src.importer.running.plumbing import PLUMBING
from jgrads._src.importer.running.run import Run
from jgrads._src.staging import limits, lists
from jgrads._src.staging.values import Optional, TensorList, holds_text, is_static, operand

# What a malformed node can cause. Any other exception is passed on as it is.
_FAULTS = (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError)
_KEPT = (errors.NotStatic, limits.PastLimit, TypeError)  # any other becomes a ValueError


def evaluate(run: Run, function: Function, arguments: Sequence[Any]) -> list[Any]:
    """The results of `function`. A value is dropped after its last use, which matters eagerly."""
    values = {name: [x] for name, x in zip(function.parameters, arguments, strict=True)}
    last_use = {ref.node: name for name, node in function.nodes.items() for ref in node.inputs}
    last_use |= dict.fromkeys((ref.node for ref in function.results), "")
    has_switches = any(n.op in switches.SWITCHES + switches.MERGES for n in function.nodes.values())
    step = switches.Ways(run, _compute).step if has_switches else functools.partial(_compute, run)
    is_wide = run.x64 is not None
    for name, node in function.nodes.items():
        speaker = f"node {name!r} ({node.op})"
        try:
            with errors.errors_from(speaker):
                inputs = [_picked(values[ref.node], ref) for ref in node.inputs]
                compute = functools.partial(step, node)
                values[name] = (
                    width.step(run, node, inputs, compute) if is_wide else compute(inputs)
                )
        except (*_FAULTS, jax.errors.JaxRuntimeError) as error:
            if str(error).startswith("node "):
                raise
            kind = next((k for k in _KEPT if isinstance(error, k)), ValueError)
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise kind(f"{speaker}: {cause}") from error
        for ref in node.inputs:
            if last_use[ref.node] == name:
                values.pop(ref.node, None)
    results = [_picked(values[ref.node], ref) for ref in function.results]
    if any(result is switches.DEAD for result in results):
        raise ValueError("an output lies in a branch that these inputs do not take")
    return results


class _Unnamed(tuple[Any, ...]):
    """The outputs of a supplied op, whose names are not known."""


def _picked(result: Any, ref: Ref) -> Any:
    if (
        isinstance(result, _Unnamed)
        and len(result) > 1
        and ref.field not in ("", "output", "outputs")
    ):
        raise ValueError(
            f"it needs the output {ref.field!r} of {ref.node!r}, and its place is not known. "
            "Have the supplied op return a named tuple, with the names that `tf.raw_ops` gives"
        )
    if result is switches.DEAD:
        return result
    if ref.field in getattr(result, "_fields", ()):
        result = getattr(result, ref.field)
    outputs = result if isinstance(result, list | tuple) else [result]
    if hasattr(result, "_fields"):  # a position counts each tensor of an output that is a list
        outputs = [y for field in result for y in (field if isinstance(field, list) else [field])]
    if ref.position >= len(outputs):
        raise ValueError(
            f"it needs output {ref.position} of {ref.node!r}, which has no such output"
        )
    return outputs[ref.position]


def _compute(run: Run, node: Node, inputs: list[Any]) -> Any:
    if node.op in run.supplied:
        return _call_supplied(run.supplied[node.op], node, list(map(run.read, inputs)))
    if node.op in PLUMBING:
        result = traced.guarded(PLUMBING[node.op])(run, node, inputs)
    else:
        result = _call_op(run, node, list(map(run.read, inputs)))
    is_own = node.attrs.get("_gradient_op_type", node.op) == node.op
    return result if is_own else with_other_gradient(node, list(map(run.read, inputs)), result)


def _call_supplied(function: Callable[..., Any], node: Node, inputs: list[Any]) -> Any:
    """Gives `function` the node's inputs, and those of its attributes that it has keywords for."""
    try:
        taken: Mapping[str, inspect.Parameter] = inspect.signature(function).parameters
    except ValueError:  # a built-in function may have no signature
        taken = {}
    takes_all = any(p.kind is p.VAR_KEYWORD for p in taken.values())
    attrs = {k: v for k, v in node.attrs.items() if takes_all or k in taken}
    with errors.in_users_trace(checks.is_traced(inputs)):
        result = function(*map(operand, inputs), **attrs)
    if not isinstance(result, list | tuple) or hasattr(result, "_fields"):
        return result
    fields = calls.output_fields(node.op)
    return (
        namedtuple("Outputs", fields)(*result) if len(fields) == len(result) else _Unnamed(result)
    )


def _call_op(run: Run, node: Node, inputs: list[Any]) -> Any:
    function = calls.function_of(node.op)
    if function is None:
        raise ValueError("the op is not supported. Supply it with `ops={op: function}`")
    if any(map(holds_text, inputs)):
        raise TypeError("it works on strings, and JAX has none. Feed a later tensor with `inputs`")
    if any(isinstance(x, TensorList | Optional) for x in inputs):
        if node.op == "ZerosLike":
            return lists.zeros_like(inputs[0])
        if node.op == "AddN":
            return functools.reduce(lists.added, inputs)
        raise TypeError("it takes a tensor list, which only the ops of lists can")
    given = slices.unpacked(run, node, inputs) if node.op in slices.SLICES else inputs
    arguments = calls.arguments(function, node, jax.tree.map(operand, given))
    if calls.takes_key(function):
        draw = functools.partial(run.next_key, node.name, node.attrs.get("_seed", ()))
        arguments["key"] = calls.key_for(function, draw)
    elif all(map(is_static, inputs)):
        return on_constants(node, inputs, lambda: function(**arguments))
    result = function(**arguments)
    if checks.is_traced(result):
        limits.check_size(result, limits.MOST_ELEMENTS)
        slices.remember(run, node, inputs, result)
    return result
