"""The LSTMs' gradients where TensorFlow's are right, their masks, and their tails."""

import jax
import numpy as np
import pytest
from jax.experimental import checkify

from jgrads import raw_ops
from jgrads.testing import check_grads
from tests.ops.lstm import shapes, tensors
from tests.support.case import Case, f32
from tests.support.harness import Probe, assert_close, assert_orders, quick_jit


@pytest.mark.sample(0.15)
def test_the_gradient_of_unclipped_states_is_tensorflows():
    def states(ops, **arguments):
        outputs = ops.BlockLSTM(seq_len_max=3, cell_clip=-1, use_peephole=True, **arguments)
        return outputs.cs, outputs.h

    probe = Probe(Case("BlockLSTM", tensors(3, 2, 1, 2), through=states, tf_orders=2))
    ours = quick_jit(lambda *a: probe.jgrads(*a, orders=2))(*probe.arguments)
    assert_orders(ours, probe.tensorflow(*probe.arguments))


@pytest.mark.sample(0.15)
def test_a_traced_length_masks_nan_and_is_checked():
    @quick_jit
    @checkify.checkify
    def run(length, given):
        return jax.value_and_grad(lambda given: raw_ops.BlockLSTM(length, **given).h.sum())(given)

    given = tensors(3, 2, 1, 2)
    error, got = run(2, given | {"x": given["x"] * f32([1, 1, np.nan])[:, None, None]})
    assert error.get() is None and np.isfinite(got[1]["w"]).all()
    assert_close(got, run(2, given)[1])
    for length in (-1, 4):
        error, (value, _) = run(length, given)
        assert "`seq_len_max` must lie in [0, 3]" in error.get() and np.isnan(value)


@pytest.mark.sample(0.15)
def test_a_saturated_gate_keeps_its_slope():
    def kept(bias):
        zeros = {k: np.zeros(shape, np.float32) for k, shape in shapes(1, 1, 1, 1).items()}
        return raw_ops.BlockLSTMV2(1, **zeros | {"cs_prev": f32([[1]]), "b": bias}).cs.sum()

    np.testing.assert_allclose(quick_jit(jax.grad(kept))(f32([0, 30, 0, 0]))[1], np.exp(-30), 1e-5)


@pytest.mark.sample(0.05)
@pytest.mark.parametrize("sizes", [(0, 2, 1, 2), (2, 0, 1, 2), (2, 2, 0, 2), (2, 2, 1, 0)], ids=str)
def test_an_empty_axis(sizes):
    def total(given):
        outputs = raw_ops.BlockLSTM(sizes[0], **given, use_peephole=True)
        assert {y.shape for y in outputs} == {(*sizes[:2], sizes[3])}
        return sum(y.sum() for y in outputs)

    gradients = quick_jit(jax.grad(total))(tensors(*sizes))
    assert gradients["b"].any() == (sizes[2] == 0)


@pytest.mark.sample(0)
@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("BlockLSTM", {"forget_bias": 0.5}),
        ("BlockLSTMV2", {"cell_clip": 0.4, "use_peephole": True}),
    ],
    ids=["v1", "v2"],
)
@pytest.mark.occasional
def test_against_finite_differences(op, attrs):
    check_grads(lambda given: getattr(raw_ops, op)(2, **given, **attrs), (tensors(3, 2, 1, 2),), 2)
