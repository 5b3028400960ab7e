"""Runs one node as a file would hold it, with no default attributes, here and in TensorFlow."""

import inspect
from typing import Any, NamedTuple

import jax
import numpy as np
from tensorflow.python.framework import op_def_registry

from jgrads._src.importer import calls
from jgrads._src.importer.model import Node
from tests.support.peers import tf


class Static:
    """An input that is a constant of the graph, and so is never traced."""

    def __init__(self, value, dtype=np.int32):
        self.value = np.asarray(value, dtype)


def i64(value):
    return Static(value, np.int64)


class Call(NamedTuple):
    """`inputs` are in the op's order. Arrays are traced, and a tuple is a list of tensors.

    With `eager`, the output's shape depends on the data. `oracle(*inputs)` stands in where
    TensorFlow has no kernel for the op.
    """

    op: str
    inputs: tuple
    attrs: dict
    eager: bool = False
    oracle: Any = None

    @property
    def arrays(self):
        return [x for x in jax.tree.leaves(self.inputs) if not isinstance(x, Static)]

    def filled(self, arrays):
        rest = iter(arrays)
        return jax.tree.map(lambda x: x.value if isinstance(x, Static) else next(rest), self.inputs)

    def ours(self, arrays, key=None):
        function = calls.function_of(self.op)
        node = Node("node", self.op, attrs=self.attrs)
        keywords = calls.arguments(function, node, jax.tree.leaves(self.filled(arrays)))
        if "key" in calls.parameters(function):
            given = jax.random.key(0) if key is None else key
            keywords["key"] = calls.key_for(function, lambda: given)
        return function(**keywords)

    def theirs(self, arrays):
        inputs = jax.tree.map(tf.convert_to_tensor, self.filled(arrays))
        if self.oracle:
            return self.oracle(*inputs)
        op = getattr(tf.raw_ops, self.op)
        names = inspect.signature(op).parameters
        return op(**dict(zip(names, inputs, strict=False)), **self.attrs)


def call(op, *inputs, eager=False, oracle=None, **attrs):
    """Python's integers, and lists of them, are int32 constants."""
    inputs = tuple(Static(x) if isinstance(x, int | list) else x for x in inputs)
    return Call(op, inputs, attrs, eager, oracle)


def definition(op):
    return op_def_registry.get(op)
