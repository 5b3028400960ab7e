"""Whole networks: MobileNetV2's gradients, the demo, and the benchmark's command line."""

import jax
import numpy as np
import pytest

from benchmarks import contestants
from benchmarks.__main__ import main as benchmark
from benchmarks.peer_layers import TensorFlow
from examples import train_digits
from examples.layers import EPSILON, Jgrads
from examples.mobilenet import MOBILENET_V2
from tests.support.case import normal
from tests.support.harness import assert_close, cast
from tests.support.peers import tf


class DoubleTensorFlow(TensorFlow):
    """TensorFlow has no fused batch norm in float64."""

    def batch_norm(self, x, scale, offset):
        moments = tf.nn.moments(x, [0, 1, 2])
        return tf.nn.batch_normalization(x, *moments, offset, scale, EPSILON), moments


@pytest.mark.occasional
def test_mobilenet_v2_gradients_match_tensorflow():
    """In float64: in float32, rounding moves some activations across a kink of Relu6."""
    params = cast(MOBILENET_V2.init(np.random.default_rng(0)), np.float64)
    images, labels = normal(4, 64, 64, 3, dtype=np.float64), np.int32([3, 999, 0, 41])

    variables = jax.tree.map(tf.constant, params)
    with tf.GradientTape() as tape:
        tape.watch(variables)
        loss, _ = MOBILENET_V2.loss(DoubleTensorFlow(tf), variables, images, labels)
    expected = loss, tape.gradient(loss, variables)

    with jax.enable_x64(True):
        step = jax.value_and_grad(lambda p, *batch: MOBILENET_V2.loss(Jgrads(), p, *batch)[0])
        got = jax.jit(step)(params, images, labels)
    # An offset that the next batch norm removes gets only rounding noise, which is 0 by chance.
    assert_close(got, expected, tolerance=1e-8, exact_zeros=False)


@pytest.mark.sample(0)
@pytest.mark.occasional
def test_the_demo_learns(capsys):
    assert train_digits.main([]) >= 0.97
    printed = capsys.readouterr().out
    assert "held-out accuracy" in printed and "plain JAX" in printed


def test_the_benchmark_takes_names_and_skips_a_missing_peer(capsys, monkeypatch):
    monkeypatch.setattr(contestants, "installed", lambda peer: peer != "torch")
    benchmark(["conv1x1", "--rounds", "1"])
    lines = capsys.readouterr().out.splitlines()
    assert "torch is not installed, and is skipped" in lines
    tables = ([cell.strip() for cell in v.split("|")] for v in lines if v.startswith("|"))
    header, _, row, *_, means = tables
    cells = dict(zip(header, row, strict=True))
    assert (cells["Workload"], cells["× PyTorch"]) == ("conv1x1", "")
    assert all(
        float(cells[k]) > 0 for k in ("jgrads, ms", "Limit, ms", "× plain JAX", "× TensorFlow")
    )
    assert means[1:3] == ["All", cells["× plain JAX"]]
    assert cells["Saved, MB"] == "7.2 / 7.2"  # the input and the filter
    with pytest.raises(SystemExit):
        benchmark(["no-such-workload"])
