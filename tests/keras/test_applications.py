"""A model of `keras.applications`, from a file, on small images."""

import jax
import numpy as np
import pytest
from flax import nnx

from jgrads.flax import from_keras, pair_keras_weights

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")


def error(got, expected):
    got, expected = (np.concatenate([np.ravel(v) for v in side]) for side in (got, expected))
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def compare(name, folder):
    keras.utils.set_random_seed(0)
    size, rng = 32, np.random.default_rng(0)
    options = {"weights": None, "input_shape": (size, size, 3), "classes": 5}
    original = getattr(keras.applications, name)(classifier_activation=None, **options)
    x = rng.uniform(0, 255, (4, size, size, 3)).astype(np.float32)
    # Untrained, a deep model's signal dies out. Its norms get a batch's statistics, and then noise.
    for layer in original.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    original(x, training=True)
    for weight in original.weights:
        value = weight.numpy()
        if weight.name in ("gamma", "beta", "bias", "moving_mean", "moving_variance", "variance"):
            noise = rng.uniform(0, 0.2, value.shape)
            weight.assign(value * (1 + noise) + noise * (5 if "variance" in weight.name else 1))
    original.save(path := folder / "model.keras")

    cotangent = rng.standard_normal((4, 5), np.float32)
    with tf.GradientTape() as tape:
        logits = original(x, training=False)
    gradients = tape.gradient(logits, original.trainable_weights, tf.constant(cotangent))

    model = from_keras(path)

    def loss(model, x):
        y = model(x)
        return (y * cotangent).sum(), y

    got, y = nnx.jit(nnx.grad(loss, has_aux=True))(model, x)
    names = {layer.name: layer.name.replace("/", "_") for layer in original.layers if layer.weights}
    counts = {w.path: None for w in original.weights if w.name == "count"}
    expected = pair_keras_weights(model, original, names=names | counts).gradients(gradients)
    flat = {"/".join(path): v[...] for path, v in nnx.to_flat_state(got)}
    assert set(flat) == set(expected)
    jax.clear_caches()
    return error([y], [logits]), error([flat[key] for key in expected], expected.values())


@pytest.mark.sample(0)
@pytest.mark.parametrize("name", ["MobileNetV3Small"])
def test_an_application_matches_in_logits_and_gradients(name, tmp_path):
    logits, gradients = compare(name, tmp_path)
    assert logits < 1e-4 and gradients < 1e-3
