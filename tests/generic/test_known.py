"""Values known by hand: jgrads has them, and TensorFlow has them or its documented departure."""

import jax
import numpy as np
import pytest

from tests.support.harness import JGRADS, TENSORFLOW, cast
from tests.support.peers import HAS_TENSORFLOW, tf
from tests.support.records import KNOWN


def assert_value(got, expected, tolerance):
    got = jax.tree.map(lambda x: x.numpy() if hasattr(x, "numpy") else x, got)
    got = cast(np.asarray(got), np.float64)
    np.testing.assert_allclose(got.ravel(), np.ravel(expected), rtol=tolerance, strict=False)
    assert got.size == np.size(expected)


@pytest.mark.sample(0.015)  # each step of an eager call is compiled apart
@pytest.mark.parametrize("known", KNOWN, ids=[k.title for k in KNOWN])
def test_known_value_outside_jit(known):
    assert_value(known.compute(JGRADS), known.value, known.tolerance)


@pytest.mark.parametrize("known", KNOWN, ids=[k.title for k in KNOWN])
def test_known_value(known):
    assert_value(jax.jit(lambda: known.compute(JGRADS))(), known.value, known.tolerance)
    if not HAS_TENSORFLOW:
        return
    if isinstance(known.tensorflow, str):
        refusals = tf.errors.OpError, LookupError, NotImplementedError, TypeError, ValueError
        with pytest.raises(refusals):
            known.compute(TENSORFLOW)
    else:
        theirs = known.value if known.tensorflow is None else known.tensorflow
        assert_value(known.compute(TENSORFLOW), theirs, max(known.tolerance, 1e-4))
