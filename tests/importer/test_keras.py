"""Keras models give Keras's outputs, and the same weights after five steps of SGD."""

import importlib

import jax
import jax.numpy as jnp
import keras
import numpy as np
import orbax.checkpoint as ocp
import pytest
import tensorflow as tf
from flax import nnx

import jgrads.testing
from jgrads.flax import from_tensorflow
from tests.importer.support import assert_near, normal, parameters

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* does not support masking")

IDS = np.array([[3, 1, 4, 0, 0], [0, 2, 0, 5, 1], [2, 2, 6, 1, 3], [0, 0, 0, 0, 0]], np.int32)
IMAGES, SERIES = normal(4, 6, 6, 2), normal(4, 5, 3)


def text(k, cell):
    embedded = [k.Input((None,), dtype="int32"), k.layers.Embedding(7, 4, mask_zero=True)]
    both = k.layers.Bidirectional(cell(3, return_sequences=True))
    return k.Sequential([*embedded, both, cell(2)]), IDS


def masked_lstm(k):
    return text(k, k.layers.LSTM)


def masked_gru(k):
    return text(k, k.layers.GRU)


def stateful(k):
    start = k.Input((5, 3), batch_size=4)
    return k.Model(start, k.layers.LSTM(2, stateful=True)(start)), SERIES


def attention(k):
    ids = k.Input((5,), dtype="int32")
    x = k.layers.Embedding(7, 4, mask_zero=True)(ids)
    x = k.layers.LayerNormalization()(
        x + k.layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)
    )
    return k.Model(ids, k.layers.Dense(2, "gelu")(x)), IDS[:3]


def frozen_base(k):
    base = k.Sequential([k.Input((6, 6, 2)), k.layers.Conv2D(3, 3), k.layers.BatchNormalization()])
    base.trainable = False
    head = [
        k.layers.Conv2D(2, 2, activation="swish", kernel_regularizer="l2"),
        k.layers.BatchNormalization(momentum=0.5),
    ]
    last = k.layers.Dense(2, activity_regularizer="l1")
    return k.Sequential([k.Input((6, 6, 2)), base, *head, k.layers.Flatten(), last]), IMAGES


@tf.custom_gradient
def clipped(x):
    return tf.identity(x), lambda g: tf.clip_by_value(g, -0.01, 0.01)


def custom(k):
    class Iterated(k.Model):
        def __init__(self):
            super().__init__()
            self.first, self.cell = k.layers.Dense(3), k.layers.Dense(3)

        @tf.function
        def iterate(self, x):
            state = x[:, 0]
            for i in tf.range(tf.shape(x)[1]):
                state = tf.tanh(self.cell(state) + x[:, i])
            return state

        def call(self, x):
            return self.iterate(clipped(self.first(x)))

    model = Iterated()
    model.cell.build((None, 3))
    model(SERIES)
    return model, SERIES


def case(build, library, share):
    return pytest.param(
        build, library, marks=pytest.mark.sample(share), id=f"{build.__name__}-{library}"
    )


BUILDERS = [masked_lstm, masked_gru, stateful, attention, frozen_base, custom]
CASES = [case(build, "keras", build in (masked_gru, frozen_base, custom)) for build in BUILDERS]
CASES += [case(build, "tf_keras", build is frozen_base) for build in BUILDERS]


@pytest.mark.parametrize(("build", "library"), CASES)
def test_five_steps(build, library):
    k = importlib.import_module(library)
    k.utils.set_random_seed(0)
    original, x = build(k)
    model = from_tensorflow(original)
    assert len(parameters(model)) == len(original.trainable_weights)

    @nnx.jit
    def step(model, x):
        def loss(model):
            return jnp.sin(model(x)).mean() + sum(model.losses)

        value, grads = nnx.value_and_grad(loss)(model)
        nnx.update(
            model, jax.tree.map(lambda w, g: w - 0.1 * g, nnx.state(model, nnx.Param), grads)
        )
        return value

    @tf.function
    def expected_step(x):
        with tf.GradientTape() as tape:
            value = tf.reduce_mean(tf.sin(original(x, training=True))) + sum(original.losses)
        weights = original.trainable_weights
        for w, g in zip(weights, tape.gradient(value, weights), strict=True):
            w.assign_sub(0.1 * tf.convert_to_tensor(g))
        return value

    model.train()
    for _ in range(5):
        assert_near(step(model, x), expected_step(x).numpy())
    trained = original.get_weights()
    model.eval()
    expected = tf.function(original)(x).numpy()
    assert_near(nnx.jit(lambda model, x: model(x))(model, x), expected)
    original.set_weights([w * 0 for w in trained])
    model.copy_to_tensorflow()
    assert_near(original.get_weights(), trained)


def small():
    layers = keras.layers.Dense(8, name="hidden"), keras.layers.Dropout(0.5), keras.layers.Dense(2)
    return keras.Sequential([keras.Input((3,)), *layers])


def test_dropout_draws_from_rngs():
    original = keras.Sequential([keras.Input((400,)), keras.layers.Dropout(0.25)])
    x, run = np.ones((2, 400), np.float32), nnx.jit(lambda model, x: model(x))
    first, same, other = (from_tensorflow(original, rngs=nnx.Rngs(seed)) for seed in (1, 1, 2))
    assert_near(first(x), x)
    assert not first.variables
    for model in (first, same, other):
        model.train()
    y = run(first, x)
    assert set(np.unique(y)) == {0, np.float32(4 / 3)} and abs((y == 0).mean() - 0.25) < 0.05
    assert (same(x) == y).all() and (other(x) != y).any() and (run(first, x) != y).any()


def test_a_random_crop():
    original = keras.Sequential([keras.Input((6, 6, 2)), keras.layers.RandomCrop(3, 4)])
    crop = nnx.jit(lambda model: model(IMAGES, training=True))(from_tensorflow(original))
    assert any((crop == IMAGES[:, i : i + 3, j : j + 4]).all() for i, j in np.ndindex(4, 3))


def test_added_losses_are_never_left_out():
    original = keras.Sequential([keras.Input((3,)), keras.layers.ActivityRegularization(1.0)])
    model, call = from_tensorflow(original), nnx.remat(lambda model: model(SERIES[0]))
    assert model.losses == []
    with pytest.raises(ValueError, match="Read `losses` in the function that makes the call"):
        nnx.jit(lambda model: call(model).sum() + sum(model.losses))(model)


def test_a_checkpoint_opens_in_a_model_that_keras_numbered_otherwise(tmp_path):
    first, second = from_tensorflow(small()), from_tensorflow(small())
    assert list(first.variables) != list(second.variables)
    assert set(second.weights) == {"hidden", "dense"}
    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(tmp_path / "saved", nnx.state(first))
        checkpointer.wait_until_finished()
        nnx.update(second, checkpointer.restore(tmp_path / "saved", nnx.state(second)))
    assert_near(second(SERIES[0]), first(SERIES[0]))


def test_layers_and_tensors_by_name():
    original, x = small(), SERIES[0]
    expected = {"hidden": original.layers[0](x).numpy()}
    assert jgrads.testing.compare(expected, from_tensorflow(original, outputs="hidden")(x))
    name = next(
        k for k in from_tensorflow(original).tensor_names() if k.endswith("hidden/BiasAdd:0")
    )
    assert_near(from_tensorflow(original, outputs=name)(x)[name], expected["hidden"])
    assert_near(from_tensorflow(original, inputs=name)(expected["hidden"]), original(x).numpy())


def test_several_inputs_of_any_size():
    a, b = keras.Input((None, None, 2), name="a"), keras.Input((2,), name="b")
    pooled = keras.layers.GlobalMaxPool2D()(
        keras.layers.Conv2D(2, 2, dilation_rate=2, padding="same")(a)
    )
    original = keras.Model({"a": a, "b": b}, {"sum": pooled + b, "parts": [pooled, b]})
    model = from_tensorflow(original)
    for images in (IMAGES, IMAGES[:1, :5, :3]):
        inputs = {"a": images, "b": images[:, 0, 0]}
        assert_near(jax.jit(model)(inputs), jax.tree.map(np.asarray, original(inputs)))


def test_an_unbuilt_model():
    original = keras.Sequential([keras.layers.Dense(2)])
    with pytest.raises(ValueError, match="no weights yet"):
        from_tensorflow(original)
    model = from_tensorflow(original, inputs=[tf.TensorSpec([None, 3])])
    assert_near(model(SERIES[0]), original(SERIES[0]).numpy())


def test_a_text_layer_is_refused_by_name():
    layer = keras.layers.Hashing(4)
    with pytest.raises(ValueError, match=r"'AsString', as in node .*JAX has no strings"):
        from_tensorflow(keras.Sequential([keras.Input((2,), dtype="int64"), layer]))


@pytest.mark.sample(0)
@pytest.mark.parametrize("library", ["keras", "tf_keras"])
@pytest.mark.parametrize("build", [masked_lstm, frozen_base])
@pytest.mark.occasional
def test_a_saved_model_of_keras(build, library, tmp_path):
    original, x = build(importlib.import_module(library))
    if library == "keras":
        original.export(tmp_path, verbose=False)
    else:
        original.save(tmp_path)
    model = from_tensorflow(tmp_path)
    assert len(parameters(model)) == len(original.trainable_weights)

    def loss(model):
        (y,) = model(x).values()
        return jnp.sin(y).sum()

    for training in (False, True)[: 1 + (library == "tf_keras")]:
        with tf.GradientTape() as tape:
            expected = tf.reduce_sum(tf.sin(original(x, training=training)))
        grads = tape.gradient(expected, original.trainable_weights)
        value, got = nnx.jit(nnx.value_and_grad(loss))(nnx.view(model, deterministic=not training))
        assert_near(value, expected.numpy())
        norms = [jnp.linalg.norm(g) for g in jax.tree.leaves(got)]
        assert_near(sorted(norms), sorted(tf.norm(tf.convert_to_tensor(g)).numpy() for g in grads))
