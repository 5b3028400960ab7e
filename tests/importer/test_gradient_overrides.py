"""Nodes to which `gradient_override_map` gave the gradient of another op, or of Python code."""

import jax
import pytest

from jgrads.flax import from_tensorflow

tf = pytest.importorskip("tensorflow")

from tests.importer.support import assert_near, by_tensorflow, frozen, normal, v1, with_gradient  # noqa: E402

X = normal(2, 3)


@tf.RegisterGradient("GuidedReluInTests")
def _guided(op, g):
    return tf.where((g > 0) & (op.outputs[0] > 0), g, 0.0) + 0.5 * op.inputs[0]


def overriding(labels, body):
    def run(x):
        with v1.get_default_graph().gradient_override_map(labels):
            return body(x)

    return run


STRAIGHT = overriding({"Floor": "Identity", "Mul": "Add"}, lambda x: tf.floor(x) * tf.sin(x[0]))
GUIDED = overriding({"Relu": "GuidedReluInTests"}, lambda x: tf.nn.relu(x) - 2 * tf.nn.relu(-x))


@pytest.mark.parametrize(
    "body", [STRAIGHT, GUIDED, lambda x: tf.function(GUIDED)(3 * x)], ids=["ops", "code", "inner"]
)
def test_a_live_override(body):
    function = tf.function(body)
    assert_near(jax.jit(with_gradient(from_tensorflow(function)))(X), by_tensorflow(function, X))


def test_an_override_in_a_file(tmp_path):
    def build():
        x = v1.placeholder(tf.float32, [2, 3], "x")
        tf.identity(STRAIGHT(x), "y"), tf.identity(GUIDED(x), "z")

    path = frozen(tmp_path, build)
    straight, guided = (from_tensorflow(path, inputs="x", outputs=name) for name in "yz")
    assert_near(with_gradient(straight)(X)[1], by_tensorflow(tf.function(STRAIGHT), X)[1])
    with pytest.raises(LookupError, match="'GuidedReluInTests', which was not kept"):
        with_gradient(guided)(X)
