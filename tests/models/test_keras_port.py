"""Whole models against Keras on TensorFlow, in float64."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from benchmarks import stock_flax
from examples.keras_mobilenet_v2 import MobileNetV2
from jgrads import flax as layers
from jgrads import raw_ops as ops
from tests.support import keras_peer as peer
from tests.support.case import normal
from tests.support.harness import quick_jit
from tests.support.peers import keras, tf

# Halving gives 24×20, 12×10, 6×5, 3×3 and 2×2, so strides meet both odd and even sizes.
IMAGES = (3, 48, 40, 3)


@pytest.fixture(autouse=True)
def _double():
    with peer.double_precision():
        yield


def keras_mobilenet(alpha=1.0):
    keras.utils.set_random_seed(0)
    model = keras.applications.MobileNetV2(
        IMAGES[1:], alpha, weights=None, classifier_activation=None
    )
    peer.scramble(model)
    return model


def calibrate(model):
    """Sets the moving statistics to a batch's. Under the initial ones, the input fades away."""
    norms = [layer for layer in model.layers if hasattr(layer, "momentum")]
    for layer in norms:
        layer.momentum = 0.0
    model(normal(16, *IMAGES[1:], seed=7, dtype=np.float64), training=True)
    for layer in norms:
        layer.momentum = 0.999


@pytest.mark.sample(0)
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.occasional
def test_mobilenet_v2_matches_keras(training):
    original = keras_mobilenet()
    if not training:
        calibrate(original)
    model = peer.port(MobileNetV2, original)
    (model.train if training else model.eval)()
    images, g = normal(*IMAGES, dtype=np.float64), normal(3, 1000, seed=1, dtype=np.float64)

    expected = peer.keras_pass(original, images, g, training=training)
    assert len(expected["gradients"]) == 158 and len(expected["statistics"]) == 104
    assert expected["output"].std(0).mean() > 0.01, "the logits must depend on the image"
    assert np.abs(expected["gradients"]["Conv1/kernel"]).max() > 0.01
    peer.assert_same(peer.flax_pass(model, images, g), expected, 1e-8)


@pytest.mark.sample(0)
@pytest.mark.occasional
def test_the_stock_flax_twin_is_the_same_function():
    original = keras_mobilenet(alpha=0.35)
    peer.port(lambda **common: MobileNetV2(0.35, **common), original)  # the widths fit the port too
    twin = nnx.eval_shape(lambda: stock_flax.MobileNetV2(0.35, rngs=nnx.Rngs(0), **peer.DOUBLE))
    twin.load(jax.device_put(peer.keras_weights(original.weights)))
    images = normal(*IMAGES, dtype=np.float64)
    logits = quick_jit(lambda twin, images: twin(images))(twin, images)
    peer.assert_same({"logits": logits}, {"logits": original(images, training=True)}, 1e-8)


@pytest.mark.sample(0)
def test_the_layers_the_loader_and_the_port_need_no_tensorflow():
    program = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras"]))
from flax import nnx
import examples.keras_mobilenet_v2
from jgrads.flax import Dense, load_keras_weights
layer = Dense(1, 1, use_bias=False, kernel_initializer="ones", rngs=nnx.Rngs(0))
load_keras_weights(layer, {"dense/kernel:0": [[3.0]]})
assert layer([2.0]) == 6
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


def keras_every_layer():
    k = keras.layers
    volumes, ids = keras.Input((3, 7, 6, 2)), keras.Input((4,), dtype="int32")
    x = k.Conv3D(4, (3, 2, 2), activation="tanh", name="volume")(volumes)
    x = k.Conv2D(6, 3, 2, "same", use_bias=False, name="conv")(k.Reshape((6, 5, 4))(x))
    x = k.ReLU(6)(k.BatchNormalization(momentum=0.9, name="norm")(x))
    x = k.DepthwiseConv2D(3, 1, "same", 2, name="depthwise")(x)
    x = k.Conv2DTranspose(4, 3, 2, "same", activation="elu", name="up")(x)
    x = k.AveragePooling2D(3, 2, "same")(x)
    x = k.SeparableConv2D(5, 2, activation="silu", name="separable")(x)
    bag = k.GlobalAveragePooling1D()(k.Embedding(9, 3, mask_zero=True, name="bag")(ids))
    x = k.BatchNormalization(name="flat_norm")(k.Concatenate()([k.Flatten()(x), bag]))
    return keras.Model([volumes, ids], k.Dense(3, name="head")(x))


class EveryLayer(nnx.Module):
    def __init__(self, **common):
        self.volume = layers.Conv3D(2, 4, (3, 2, 2), activation="tanh", name="volume", **common)
        self.conv = layers.Conv2D(4, 6, 3, 2, "same", use_bias=False, name="conv", **common)
        self.norm = layers.BatchNormalization(6, momentum=0.9, name="norm", **common)
        self.depthwise = layers.DepthwiseConv2D(6, 3, 1, "same", 2, name="depthwise", **common)
        self.up = layers.Conv2DTranspose(12, 4, 3, 2, "same", activation="elu", name="up", **common)
        self.separable = layers.SeparableConv2D(
            4, 5, 2, activation="silu", name="separable", **common
        )
        self.bag = layers.EmbeddingBag(9, 3, mask_zero=True, name="bag", **common)
        self.flat_norm = layers.BatchNormalization(23, name="flat_norm", **common)
        self.head = layers.Dense(23, 3, name="head", **common)

    def __call__(self, volumes, ids):
        x = self.conv(self.volume(volumes).reshape(-1, 6, 5, 4))
        x = self.up(self.depthwise(ops.Relu6(self.norm(x))))
        x = self.separable(ops.AvgPool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"))
        x = jax.numpy.concatenate([x.reshape(len(x), -1), self.bag(ids)], axis=1)
        return self.head(self.flat_norm(x))


def test_every_layer_matches_keras_after_five_sgd_steps():
    keras.utils.set_random_seed(0)
    original = keras_every_layer()
    peer.scramble(original)
    model = peer.port(EveryLayer, original)
    start = peer.keras_weights(original.weights)
    rate = 0.125  # Keras keeps it in float32
    keras_sgd, sgd = (
        keras.optimizers.SGD(rate),
        nnx.Optimizer(model, optax.sgd(rate), wrt=nnx.Param),
    )

    @nnx.jit
    def step(model, sgd, inputs, labels):
        def loss(model):
            return ops.SparseSoftmaxCrossEntropyWithLogits(model(*inputs), labels).loss.mean()

        sgd.update(model, nnx.grad(loss)(model))

    rng = np.random.default_rng(0)
    for _ in range(5):
        ids = rng.integers(0, 9, (8, 4), np.int32)
        ids[:, 0] = ids[:, 0].clip(1)  # Keras's mean of an empty bag is NaN
        inputs, labels = [rng.normal(size=(8, 3, 7, 6, 2)), ids], rng.integers(0, 3, 8)
        step(model, sgd, inputs, labels)
        with tf.GradientTape() as tape:
            logits = original(inputs, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        grads = map(tf.convert_to_tensor, tape.gradient(loss, original.trainable_variables))
        keras_sgd.apply(list(grads), original.trainable_variables)

    expected = peer.keras_weights(original.weights)
    assert all(np.abs(expected[path] - start[path]).max() > 1e-5 for path in start)
    peer.assert_same(peer.by_keras_path(model), expected, 1e-9)
    model.eval()
    logits = quick_jit(lambda model, inputs: model(*inputs))(model, inputs)
    peer.assert_same({"logits": logits}, {"logits": original(inputs)}, 1e-9)
