"""Random Keras models go through a whole fine-tuning job, and agree with Keras at each stage."""

import importlib

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jgrads.flax import from_tensorflow
from tests.importer import random_models

tf = pytest.importorskip("tensorflow")
from tests.importer.support import assert_near, normal, only, saved, through_orbax  # noqa: E402

X = normal(5, 4, random_models.WIDTH)
RATE = 0.3


predict = nnx.jit(lambda model: only(model(X, training=False)))


def keras_steps(k, original, is_whole):
    """Keras 3's files hold inference alone, with no losses and no constraints."""
    weights = original.trainable_weights
    optimizer = k.optimizers.SGD(RATE, momentum=0.5)

    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.sin(original(X, training=is_whole)))
            loss += sum(original.losses) if is_whole else 0
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss.numpy()

    for weight in () if is_whole else weights:
        weight.constraint = None
    return [step() for _ in range(3)]


def jax_steps(model, is_whole):
    optimizer = nnx.Optimizer(model, optax.sgd(RATE, momentum=0.5), wrt=nnx.Param)

    @nnx.jit
    def step(model, optimizer):
        def loss(model):
            y = only(model(X, training=is_whole))
            return jnp.sin(y).mean() + (sum(model.losses) if is_whole else 0)

        value, grads = nnx.value_and_grad(loss)(model)
        optimizer.update(model, grads)
        return value

    return [step(model, optimizer) for _ in range(3)]


@pytest.mark.sample(0.04)
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("is_file", [False, True], ids=["live", "file"])
@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_a_random_model(library, is_file, seed, tmp_path):
    k, rng = importlib.import_module(library), np.random.default_rng(seed)
    steps = random_models.plan(rng)
    original, rebuilt = (random_models.build(k, steps, rng) for _ in range(2))
    is_whole = not is_file or library == "tf_keras"
    sources = original, rebuilt
    if is_file:
        sources = (saved(original, tmp_path),) * 2
    model, fresh = map(from_tensorflow, sources)

    assert_near(jax_steps(model, is_whole), keras_steps(k, original, is_whole))
    expected = original(X).numpy()
    assert_near(predict(through_orbax(model, fresh, tmp_path)), expected, 1e-3)

    fresh.copy_to_tensorflow(rebuilt)
    assert_near(rebuilt(X).numpy(), expected, 1e-3)
    if is_file:
        fresh.save_to_tensorflow(tmp_path / "trained")
        serve = tf.saved_model.load(tmp_path / "trained").signatures["serving_default"]
        assert_near(only(serve(tf.constant(X))).numpy(), expected, 1e-3)
    else:
        trained = original.get_weights()
        original.set_weights([w * 0 for w in trained])
        model.copy_to_tensorflow()
        assert_near(original.get_weights(), trained, 1e-3)
