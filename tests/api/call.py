"""Describes a call of a function as a `Case`."""

import operator

import jax
import numpy as np

import jgrads
from jgrads import raw_ops
from tests.support.case import Case
from tests.support.peers import tf


def lookup(library, path):
    return operator.attrgetter(path)(library)


def call(path, *, _orders=3, _xla=False, _tf=None, **arguments):
    """A call of `path` in jgrads and in TensorFlow. NumPy arrays, also in lists, are traced.

    _orders: how many of value, gradient and second derivative TensorFlow gets right.
    _xla: whether TensorFlow needs `jit_compile`.
    _tf: `_tf(**arguments)` is TensorFlow's answer, where it spells the call otherwise.
    """

    def through(ops, **arguments):
        if ops is raw_ops:
            return lookup(jgrads, path)(**arguments)
        return (_tf or lookup(tf, path))(**arguments)

    def is_input(value):
        return any(isinstance(v, np.ndarray) for v in jax.tree.leaves(value))

    inputs = {k: v for k, v in arguments.items() if is_input(v)}
    attrs = {k: v for k, v in arguments.items() if k not in inputs}
    return Case(path, inputs, attrs, through, "xla" if _xla else "eager", _orders)
