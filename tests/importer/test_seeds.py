"""Random ops that must draw alike do, and the others do not."""

import numpy as np
import pytest
from flax import nnx

from jgrads.flax import from_tensorflow

tf = pytest.importorskip("tensorflow")
keras, tf_keras = pytest.importorskip("keras"), pytest.importorskip("tf_keras")

from tests.importer.support import assert_near, jitted, saved  # noqa: E402

ONES = np.ones((4, 16), np.float32)


def test_layers_with_one_seed_draw_alike(tmp_path):
    x = keras.Input((16,))
    noises = (keras.layers.GaussianNoise(1.0, seed=seed) for seed in (5, 5, 6))
    original = keras.Model(
        x, {k: noise(x, training=True) for k, noise in zip("abc", noises, strict=True)}
    )
    archive = keras.export.ExportArchive()
    archive.track(original)
    archive.add_endpoint("serve", lambda x: original(x, training=True), [tf.TensorSpec([4, 16])])
    archive.write_out(str(tmp_path), verbose=False)
    for model in map(from_tensorflow, (original, tmp_path)):
        model.train()
        first, second = model(ONES), model(ONES)
        assert_near(first["a"], first["b"])
        assert (first["a"] != first["c"]).all()
        assert (first["a"] != second["a"]).all()


@pytest.fixture(params=[None, 3])
def global_seed(request):
    tf.random.set_seed(request.param)
    yield
    tf.random.set_seed(None)


def test_ops_with_one_seed_draw_alike_in_each_step(global_seed):
    def step(x):
        return tf.stack([x + tf.random.normal([16], seed=seed) for seed in (1, 1, None)])

    y = jitted(from_tensorflow(tf.function(lambda x: tf.map_fn(step, x))), ONES)
    assert_near(y[:, 0], y[:, 1])
    assert (y[:, 0] != y[:, 2]).all()
    assert (y[0] != y[1]).all()


def test_unseeded_ops_of_two_functions_draw_apart(global_seed):
    first, second = (tf.function(lambda x: x + tf.random.normal([16])) for _ in range(2))
    assert from_tensorflow(tf.function(lambda x: first(x) - second(x)))(ONES).all()


def value_and_slope(function):
    def total(model, x):
        return (y := model(x)).sum(), y

    return nnx.jit(nnx.grad(total, argnums=1, has_aux=True))(from_tensorflow(function), ONES)[::-1]


def test_a_recomputed_block_has_the_gradient_of_the_noise_that_it_drew():
    block = tf.recompute_grad(tf.function(lambda x: tf.nn.dropout(x * x, 0.5)))
    y, slope = value_and_slope(tf.function(lambda x: block(x) + block(x)))
    assert set(np.unique(y)) == {0, 2, 4}
    assert_near(slope, 2 * y)


def test_a_custom_gradient_may_draw_noise_of_its_own():
    @tf.custom_gradient
    def noisy(x):
        return x, lambda g: g + tf.random.uniform(g.shape)

    y, slope = value_and_slope(tf.function(lambda x: noisy(x)))
    assert_near(y, ONES)
    assert 1 <= slope.min() < 1.2 < 1.8 < slope.max() < 2


def test_a_stateless_op_draws_what_it_drew_in_tensorflow():
    @tf.function
    def noisy(x):
        seeds = tf.random.split(tf.cast(x[0, :2], tf.int32), 3)
        flat = tf.random.stateless_uniform([16], seeds[0], alg="philox")
        counts = tf.random.stateless_poisson([16], seeds[1], 3.0, tf.float32)
        return x * tf.random.stateless_normal([16], [1, 2]) + flat + counts

    assert_near(jitted(from_tensorflow(noisy), ONES), noisy(ONES))


def test_the_draws_of_a_generator_do_not_overlap():
    module = tf.Module()
    module.generator = tf.random.Generator.from_seed(1)
    draw = tf.function(lambda x: tf.stack([x * module.generator.uniform([16]) for _ in range(2)]))
    assert len(np.unique(from_tensorflow(draw)(ONES))) == 32


AUGMENTATIONS = {
    "RandomFlip": (),
    "RandomRotation": (0.2,),
    "RandomZoom": (0.3,),
    "RandomTranslation": (0.2, 0.2),
    "RandomCrop": (5, 5),
    "RandomContrast": (0.5,),
    "RandomBrightness": (0.3, (0, 1)),
}


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_the_augmentation_of_keras_2_under_jit(name, is_file, tmp_path):
    images = np.random.default_rng(0).random((16, 8, 8, 3), np.float32)
    x, kind = tf_keras.Input((8, 8, 3)), getattr(tf_keras.layers, name)
    outputs = {
        k: kind(*AUGMENTATIONS[name], seed=n, name=k)(x)
        for k, n in zip("abc", (3, 3, 4), strict=True)
    }
    original = tf_keras.Model(x, outputs)
    model = from_tensorflow(saved(original, tmp_path) if is_file else original)
    assert_near(model(images)["a"], original(images, training=False)["a"].numpy())
    model.train()
    run = nnx.jit(lambda model: model(images))
    ours, theirs = zip(
        *((run(model), original(images, training=True)) for _ in range(20)), strict=True
    )
    assert all(np.allclose(y["a"], y["b"]) for y in ours)
    assert not all(np.allclose(y["a"], y["c"]) for y in ours)
    spreads = (np.std([y["a"] for y in ys], 0).mean() for ys in (ours, theirs))
    np.testing.assert_allclose(*spreads, rtol=0.3)
