"""Every raw op and adapter takes a node as TensorFlow's registry of ops describes it."""

import inspect

import numpy as np
import pytest

from jgrads._src.api.raw.updates import UPDATES
from jgrads._src.arguments.registry import OPS
from jgrads._src.importer import calls
from jgrads._src.importer.model import Node
from jgrads._src.importer.support import is_supported
from tests.api.raw.support import definition
from tests.api.raw.unsupported import UNSUPPORTED, with_gradients
from tests.support.peers import tf

FUNCTIONS = {
    op: function for op in sorted(OPS) if (function := calls.function_of(op)) and definition(op)
} | UPDATES
FOR_PYTHON = {"name", "key", "size", "truncate", "num_segments", "max_label_length"}
"""Keywords that no node gives."""
NO_EFFECT = {"use_locking", "mesh", "layout", "sharding", "unspecified_dims", "_XlaSharding"}
"""Attributes that do not change a value."""


def is_list(argument):
    return bool(argument.number_attr or argument.type_list_attr)


def default_of(attribute):
    value = attribute.default_value
    if attribute.type.startswith("list"):
        return [*value.list.i, *value.list.f, *(s.decode() for s in value.list.s)]
    value = getattr(value, value.WhichOneof("value"))
    if attribute.type == "type":
        return np.dtype(tf.as_dtype(value).as_numpy_dtype)
    return value.decode() if attribute.type == "string" else value


def is_same(ours, theirs):
    if isinstance(theirs, float):
        return np.float32(ours) == np.float32(theirs)
    return list(ours) == theirs if isinstance(theirs, list) else theirs == ours


def faults(op, function):
    described, taken = definition(op), calls.parameters(function)
    arguments = [a for a in described.input_arg if a.name != "host_args"]
    inferred = {n for a in arguments for n in (a.type_attr, a.number_attr, a.type_list_attr)}
    inputs = [[object(), object()] if is_list(a) else object() for a in arguments]
    attrs = {a.name: a for a in described.attr if not a.HasField("default_value")}
    bound = calls.arguments(function, Node("node", op, attrs=attrs), tf.nest.flatten(inputs))
    inspect.signature(function).bind(**bound, **({"key": 0} if "key" in taken else {}))
    names = list(taken)[: len(arguments)]
    if [bound[name] for name in names] != inputs:
        yield "the inputs are misplaced"
    theirs = [a.name for a in arguments]
    if any(name != own and name in theirs for name, own in zip(names, theirs, strict=True)):
        yield "the inputs are in another order"

    every = Node("node", op, attrs={a.name: a for a in described.attr})
    given = calls.arguments(function, every, tf.nest.flatten(inputs))
    attributes = {name: a for name, a in given.items() if name not in names}
    if unset := taken.keys() - given.keys() - FOR_PYTHON:
        yield f"no node sets {unset}"
    ignored = {a.name for a in described.attr} - {a.name for a in attributes.values()} - inferred
    if not op.startswith(("Debug", "Copy", "_Fused")) and (ignored := ignored - NO_EFFECT):
        yield f"it ignores {ignored}"
    for name, attribute in attributes.items():
        has_default = attribute.HasField("default_value") and attribute.name not in inferred
        if has_default and not is_same(taken[name].default, default_of(attribute)):
            yield f"the default of `{name}` is not {default_of(attribute)!r}"

    fields = getattr(inspect.signature(function).return_annotation, "_fields", ())
    outputs = tuple(a.name for a in described.output_arg)
    if fields != (outputs if len(outputs) > 1 else ()):
        yield f"its outputs are not {outputs}"


def test_every_function_fits_its_definition():
    assert not [(op, fault) for op, f in FUNCTIONS.items() for fault in faults(op, f)]


def test_the_ops_with_a_gradient_that_cannot_be_run():
    listed = sorted(op for ops in UNSUPPORTED.values() for op in ops)
    assert listed == sorted(op for op in with_gradients() if not is_supported(op))


def test_only_ops_that_take_state_objects_are_left_out():
    left_out = {op for op in OPS if calls.function_of(op) is None}
    assert left_out == {
        op for op in OPS if any(word in op for word in ("Queue", "Stack", "Session"))
    }
    assert set(OPS) - left_out - FUNCTIONS.keys() == {
        "NewConv2D",
        "NewFullyConnected",
    }


@pytest.mark.parametrize(("op", "count"), [("Relu", 3), ("ConcatV2", 0), ("DynamicStitch", 3)])
def test_a_wrong_number_of_inputs_is_refused(op, count):
    with pytest.raises(ValueError, match=f"{op} cannot take {count} inputs"):
        calls.arguments(calls.function_of(op), Node("node", op), [1.0] * count)
