"""Every case against JAX's autodiff of a naive definition, and against TensorFlow."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.support.harness import Probe, assert_close, assert_orders, cast, is_inexact, quick_jit
from tests.support.peers import HAS_TENSORFLOW
from tests.support.records import CASES, FIRST_CASES, ids


@pytest.mark.parametrize(
    "case",
    [pytest.param(c, marks=pytest.mark.sample(1 if c in FIRST_CASES else 0.1)) for c in CASES],
    ids=ids(CASES),
)
def test_case(case):
    """Value, gradient and second derivative in reverse mode, and both derivatives in forward."""
    probe = Probe(case)
    expected = probe.naive(*probe.arguments)

    @quick_jit
    def compiled(*arguments):
        results = probe.jgrads(*arguments)
        return results, probe.forward_mode(*arguments) if results[1:] else None

    results, forward = compiled(*probe.arguments)
    assert_orders(results, expected, "against naive")
    if forward:
        assert_close(forward, expected[2], "forward mode against naive")
    if case.tf_orders and HAS_TENSORFLOW:
        theirs = probe.tensorflow(*probe.arguments)
        assert_orders(results, theirs, "against TensorFlow")
        wanted = [jax.dtypes.canonicalize_dtype(y.dtype) for y in theirs[0]]
        assert [y.dtype for y in results[0]] == wanted


FLOAT_CASES = [c for c in FIRST_CASES if any(map(is_inexact, jax.tree.leaves(c.inputs)))]


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("case", FLOAT_CASES, ids=ids(FLOAT_CASES))
def test_precisions(case):
    """Each op's first case in float64 and, if it is real, in bfloat16: value and gradient."""
    is_real = not any(np.iscomplexobj(x) for x in jax.tree.leaves(case.inputs))
    with jax.enable_x64(True):
        double = Probe(case, np.float64)
    for dtype in (np.float64, jnp.bfloat16) if is_real else (np.float64,):
        with jax.enable_x64(dtype == np.float64):
            probe = Probe(case, dtype)
            got = quick_jit(lambda *a, probe=probe: probe.jgrads(*a, orders=2))(*probe.arguments)
        expected = double.naive(*cast(probe.arguments, np.float64))
        # Numbers as coarse as bfloat16's can cancel by chance.
        assert_orders(got, expected, np.dtype(dtype).name, exact_zeros=dtype == np.float64)
