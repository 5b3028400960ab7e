"""Holds a Keras model, its import and its converted source equal, before and after training."""

import runpy

import jax
import numpy as np
import optax
from flax import nnx

from jgrads._src.importer.keras_models import convert
from jgrads.flax import from_keras, regularization_loss, to_keras

RATE = 0.05


def load_converted(source, folder, weights=None):
    convert(source, folder, weights)
    return runpy.run_path(str(folder / "model.py"))["load"]()


@nnx.jit
def predict(model, x):
    return model(x)


def assert_close(got, expected, tolerance=1e-4):
    got, expected = jax.tree.leaves(got), [np.asarray(y) for y in jax.tree.leaves(expected)]
    assert [y.shape for y in got] == [y.shape for y in expected]
    for a, b in zip(got, expected, strict=True):
        assert np.isfinite(b).all()
        np.testing.assert_allclose(np.asarray(a, b.dtype), b, rtol=tolerance, atol=tolerance)


def randomize(original, rng):
    """No weight stays at 0 or 1, where a slip could hide."""
    for weight in original.weights:
        value = weight.numpy()
        if value.dtype.kind == "f":
            is_positive = "variance" in weight.name or "gamma" in weight.name
            change = (
                rng.uniform(0, 0.5, value.shape) if is_positive else rng.normal(0, 0.2, value.shape)
            )
            weight.assign((value + change).astype(value.dtype))


def save(original, container, folder):
    """The arguments of `from_keras` for `original` in a container."""
    path = folder / f"model.{container}"
    if container == "json":
        weights = folder / ("model.weights.h5" if is_keras_3(original) else "weights.h5")
        path.write_text(original.to_json(), "utf-8")
        original.save_weights(str(weights))
        return path, weights
    original.save(str(path), **({"save_format": "tf"} if container == "folder" else {}))
    return path, None


def is_keras_3(original):
    return type(original).__module__.startswith("keras.")


@nnx.jit
def _step(model, optimizer, x, targets):
    def loss(model):
        pairs = zip(jax.tree.leaves(model(x)), targets, strict=True)
        return sum(((y - target) ** 2).mean() for y, target in pairs) + regularization_loss(model)

    value, grads = nnx.value_and_grad(loss)(model)
    optimizer.update(model, grads)
    return value


def train(model, x, targets):
    model.train()
    optimizer = nnx.Optimizer(model, optax.sgd(RATE), wrt=nnx.Param)
    losses = [_step(model, optimizer, x, targets) for _ in range(3)]
    model.eval()
    return losses


def train_original(keras, original, x, targets):
    import tensorflow as tf

    optimizer, losses = keras.optimizers.SGD(RATE), []
    for _ in range(3):
        with tf.GradientTape() as tape:
            outputs = tf.nest.flatten(
                original(tf.nest.map_structure(tf.constant, x), training=True)
            )
            errors = (tf.reduce_mean((y - t) ** 2) for y, t in zip(outputs, targets, strict=True))
            losses.append(sum(errors) + sum(original.losses))
        if weights := original.trainable_weights:
            grads = tape.gradient(losses[-1], weights, unconnected_gradients="zero")
            optimizer.apply_gradients(zip(map(tf.convert_to_tensor, grads), weights, strict=True))
    return losses


def check(keras, original, x, container, folder, trains_source=True):
    """Outputs, three steps' losses, and then every weight in the file that `to_keras` writes."""
    import tensorflow as tf

    rng = np.random.default_rng(0)
    randomize(original, rng)
    path, weights = save(original, container, folder)
    imported = from_keras(path, weights=weights)
    converted = load_converted(path, folder / "out", weights)
    expected = original(tf.nest.map_structure(tf.constant, x), training=False)
    assert_close([predict(imported, x), predict(converted, x)], [expected] * 2)

    targets = [rng.standard_normal(tuple(y.shape), np.float32) for y in jax.tree.leaves(expected)]
    losses = train_original(keras, original, x, targets)
    assert_close(train(imported, x, targets), losses, 1e-3)
    if trains_source:
        assert_close(train(converted, x, targets), losses, 1e-3)
        assert_close(*(nnx.state(model, nnx.Not(nnx.RngState)) for model in (converted, imported)))
    trained, copy = original.get_weights(), folder / f"trained_{(weights or path).name}"
    to_keras(imported, path, copy, weights=weights)
    original.set_weights([np.zeros_like(weight) for weight in trained])
    original.load_weights(str(copy))
    assert_close(original.get_weights(), trained, 1e-3)
