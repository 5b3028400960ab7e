"""The composed ops that `raw_ops` has too, called as users call them."""

import inspect

import jax
import numpy as np
import pytest

from jgrads import raw_ops
from jgrads._src.arguments.registry import exported
from tests.api.raw.cases import CASES
from tests.api.raw.test_random import STATELESS
from tests.api.test_names import parameters
from tests.support.harness import assert_close, quick_jit
from tests.support.peers import tf
from tests.support.records import ids

PLAIN = [name for name, op in exported().items() if op.is_composed]
FIRST = list({case.op: case for case in reversed(CASES) if case.op in PLAIN}.values())


@pytest.mark.parametrize("name", PLAIN)
def test_signature_is_tensorflows(name):
    assert parameters(getattr(raw_ops, name)) == parameters(getattr(tf.raw_ops, name))


def called(case, inputs):
    names = inspect.signature(op := getattr(raw_ops, case.op)).parameters
    return op(**dict(zip(names, inputs, strict=False)), **case.attrs, name="node")


def as_python(x):
    return x.tolist() if x.dtype in (np.float32, np.int32, np.bool_) else x


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("case", FIRST, ids=ids(FIRST))
def test_on_lists_and_under_jit(case):
    expected = tf.nest.flatten(case.theirs(case.arrays))
    dtypes = [jax.dtypes.canonicalize_dtype(y.dtype.as_numpy_dtype) for y in expected]
    results = [called(case, jax.tree.map(as_python, case.filled(case.arrays)))]
    if not case.eager:
        results.append(quick_jit(lambda xs: called(case, case.filled(xs)))(case.arrays))
    for result in map(jax.tree.leaves, results):
        assert_close(result, expected, exact_zeros=False)
        assert [y.dtype for y in result] == dtypes and all(isinstance(y, jax.Array) for y in result)


@pytest.mark.lengthy
def test_the_stateless_ones_take_a_list_for_a_seed():
    for case in (case for case in STATELESS if case.op in PLAIN):
        inputs = jax.tree.map(as_python, case.filled(case.arrays))
        ours = jax.eval_shape(lambda case=case, inputs=inputs: called(case, inputs))
        assert ours.shape == case.theirs(case.arrays).shape


def test_a_shape_stays_static_under_jit():
    def zeros(x):
        return jax.numpy.zeros(raw_ops.BroadcastArgs(raw_ops.Shape(x), [3, 1])[:2])

    assert jax.jit(zeros)(np.ones(2)).shape == (3, 2)
