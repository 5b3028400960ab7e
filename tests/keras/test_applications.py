"""The smallest model of each family in `keras.applications`, from a file, on small images."""

import jax
import numpy as np
import pytest
from flax import nnx

from jgrads.flax import from_keras, to_keras

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

SIZES = {"InceptionResNetV2": 75, "InceptionV3": 75, "Xception": 71}
OTHERS = """EfficientNetB0 MobileNet MobileNetV2 VGG16 VGG19 ResNet50 ResNet50V2 EfficientNetV2B0
    ConvNeXtTiny Xception InceptionV3 DenseNet121 NASNetMobile InceptionResNetV2"""


def error(got, expected):
    return np.linalg.norm(np.asarray(got, np.float64) - expected) / np.linalg.norm(expected)


def enliven(original, x, rng):
    """Untrained, a deep model's signal dies out. So each norm gets the scale of what reaches it."""

    def calibrating(layer):
        def call(inputs, **options):
            spread, shape = np.mean(np.square(inputs)) ** 0.5, layer.moving_mean.shape
            layer.moving_mean.assign(spread * rng.normal(0, 0.1, shape))
            layer.moving_variance.assign(spread**2 * rng.uniform(0.8, 1.2, shape))
            return type(layer).call(layer, inputs, **options)

        return call

    for weight in original.weights:
        if weight.name in ("gamma", "beta", "bias", "mean", "variance"):
            weight.assign(weight.numpy() + rng.uniform(0, 0.1, weight.shape))
    for layer in original.layers:
        if isinstance(layer, keras.layers.Normalization):
            layer.finalize_state()  # It computes with copies of its statistics.
    norms = [one for one in original.layers if isinstance(one, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.epsilon, layer.call = 1e-8, calibrating(layer)
    original(x, training=False)
    for layer in norms:
        del layer.call


def compare(name, folder, seed):
    """The errors in the logits, in the images' gradient and in the worst of the weights'."""
    keras.utils.set_random_seed(seed)
    size, rng = SIZES.get(name, 32), np.random.default_rng(seed)
    options = {"weights": None, "input_shape": (size, size, 3), "classes": 5}
    original = getattr(keras.applications, name)(classifier_activation=None, **options)
    x = tf.constant(rng.uniform(0, 255, (2, size, size, 3)), tf.float32)
    enliven(original, x, rng)
    original.save(path := folder / "model.keras")

    cotangent = rng.standard_normal((2, 5), np.float32)
    with tf.GradientTape() as tape:
        tape.watch(x)
        logits = original(x, training=False)
    dx, expected = tape.gradient(logits, [x, original.trainable_weights], tf.constant(cotangent))
    assert all(np.abs(one).max() > 1e-12 for one in (dx, *expected))

    def loss(model, x):
        y = model(x)
        return (y * cotangent).sum(), y

    model = from_keras(path)
    step = nnx.jit(nnx.grad(loss, argnums=(0, 1), has_aux=True))
    (gradients, got_dx), y = step(model, x.numpy())
    jax.clear_caches()
    # The gradients reach Keras's variables as weights do, so that Keras pairs them.
    nnx.update(model, gradients)
    to_keras(model, path, folder / "gradients.keras")
    original.load_weights(folder / "gradients.keras")
    pairs = zip(original.trainable_weights, expected, strict=True)
    return error(y, logits), error(got_dx, dx), max(error(a.numpy(), b) for a, b in pairs)


def check(name, folder):
    """Now and then rounding takes a value across a kink, or changes a pool's winner, and the two
    gradients then differ by up to 1%. A fault shows on every draw, so the next one decides."""
    for seed in range(2):
        logits, *gradients = compare(name, folder, seed)
        assert logits < 1e-4 and np.max(gradients) < 0.05
        if np.max(gradients) < 1e-3:
            return
        (folder / "gradients.keras").unlink()
    pytest.fail(f"the gradients in the images and the weights differ by {gradients}")


@pytest.mark.sample(0)
@pytest.mark.occasional
def test_a_small_application_matches_in_logits_and_gradients(tmp_path):
    check("MobileNetV3Small", tmp_path)


@pytest.mark.lengthy
@pytest.mark.parametrize("name", OTHERS.split())
def test_each_other_family_matches(name, tmp_path):
    check(name, tmp_path)
