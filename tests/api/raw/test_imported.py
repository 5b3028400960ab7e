"""Each op's cases as real graphs, with the nodes that TensorFlow adds for their gradients."""

import jax
import numpy as np
import pytest
from flax import nnx

from jgrads._src.importer import calls
from jgrads.flax import from_tensorflow
from tests.api.raw import cases
from tests.support import records
from tests.support.harness import Probe, assert_close, quick_jit, tf_vjp
from tests.support.peers import tf


def is_traceable(case):
    if case.op in cases.FRACTIONAL:  # their records need a grid that TensorFlow does not draw
        return False
    return calls.function_of(case.op) and hasattr(tf.raw_ops, case.op) and case.tf_orders


OF_OPS = list({c.op: c for c in reversed(records.CASES) if is_traceable(c)}.values())[::-1]
OF_ADAPTERS = list({c.op: c for c in cases.CASES if c.oracle is None}.values())
# TensorFlow's gradient of IsotonicRegression counts its segments.
EAGER = {"IsotonicRegression", *(case.op for case in cases.CASES if case.eager)}


def assert_imports(function, arrays, *, is_eager, needs_xla=False):
    oracle = tf.function(function, jit_compile=True, autograph=False) if needs_xla else function
    expected = oracle(*map(tf.constant, arrays))
    signature = [tf.TensorSpec(x.shape, x.dtype) for x in arrays]  # `jit` would narrow an int64
    model = from_tensorflow(tf.function(function, signature, autograph=False))
    # A random op, such as an unseeded fractional pool, needs a stream that it can advance.
    found = model(*arrays) if is_eager else quick_jit(lambda xs: nnx.clone(model)(*xs))(arrays)
    expected = jax.tree.map(np.asarray, expected)
    assert_close(found, expected, exact_zeros=False)
    assert [y.dtype for y in jax.tree.leaves(found)] == [
        jax.dtypes.canonicalize_dtype(y.dtype) for y in jax.tree.leaves(expected)
    ]


@pytest.mark.sample(0.02)
@pytest.mark.parametrize("case", OF_OPS, ids=lambda case: case.op)
def test_a_raw_op_and_its_gradient(case):
    probe = Probe(case)
    leaves, gs, _ = probe.arguments

    def call(inputs):
        if callable(case.tf):
            return case.tf(tf, **inputs, **case.attrs)
        return case.call(tf.raw_ops, inputs)

    def function(*arrays):
        inputs, cotangents = list(arrays[: len(leaves)]), list(arrays[len(leaves) :])
        return probe.evaluate(call, tf_vjp, min(case.tf_orders, 2), inputs, cotangents, None)

    assert_imports(function, leaves + gs, is_eager=case.op in EAGER, needs_xla=case.tf == "xla")


@pytest.mark.sample(0.02)
@pytest.mark.parametrize("case", OF_ADAPTERS, ids=lambda case: case.op)
def test_an_adapter(case):
    def function(*arrays):
        return tf.nest.flatten(case.theirs(arrays))

    assert_imports(function, case.arrays, is_eager=case.eager)
