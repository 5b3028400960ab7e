"""`load_keras_weights` on Keras's own files, and into the layers that `from_keras` uses."""

import numpy as np
import pytest
from flax import nnx

from jgrads import flax as layers
from tests.keras.support import assert_close, predict, randomize

pytest.importorskip("tensorflow")


class Port(nnx.Module):
    def __init__(self, rngs, gate="sigmoid"):
        def gru(**options):
            return layers.GRU(4, 2, "tanh", gate, return_sequences=True, rngs=rngs, **options)

        self.words = layers.Embedding(7, 4, rngs=rngs)
        self.both = layers.Bidirectional(gru(), gru(go_backwards=True))
        self.attention = layers.MultiHeadAttention(4, 2, 2, rngs=rngs)
        self.dense = layers.LayerNormalization(4, rngs=rngs)  # named like another layer's class
        self.conv = layers.DepthwiseConv1D(4, 2, rngs=rngs)
        self.norm = layers.BatchNormalization(4, scale=False, rngs=rngs)
        self.last = layers.LSTM(4, 3, rngs=rngs)
        self.head = nnx.Linear(3, 2, rngs=rngs)

    def __call__(self, x):
        x = self.both(self.words(x))
        return self.head(self.last(self.norm(self.conv(self.dense(self.attention(x, x))))))


def original_in(keras):
    L, x = keras.layers, keras.Input((5,))
    y = L.Embedding(7, 4, name="words")(x)
    y = L.Bidirectional(L.GRU(2, return_sequences=True), name="both")(y)
    y = L.LayerNormalization(name="dense")(L.MultiHeadAttention(2, 2, name="attention")(y, y))
    y = L.BatchNormalization(scale=False, name="norm")(L.DepthwiseConv1D(2, name="conv")(y))
    original = keras.Model(x, L.Dense(2, name="head")(L.LSTM(3, name="last")(y)))
    randomize(original, np.random.default_rng(0))
    return original


@pytest.mark.sample(0.25)
@pytest.mark.filterwarnings("error:load_keras_weights")
@pytest.mark.parametrize(
    ("library", "name"),
    [("keras", name) for name in (None, "model.keras", "model.h5", "model.weights.h5")]
    + [("tf_keras", name) for name in (None, "model.keras", "model.h5", "weights.h5")],
)
def test_each_file_loads_as_the_live_model_does(library, name, tmp_path):
    source = original = original_in(pytest.importorskip(library))
    if name:
        source = tmp_path / name
        (original.save_weights if "weights" in name else original.save)(str(source))
    model = nnx.eval_shape(lambda: Port(nnx.Rngs(0)))
    layers.load_keras_weights(model, source)
    model.eval()
    x = np.arange(10).reshape(2, 5) % 7
    assert_close(predict(model, x), original(x))


def test_a_file_tells_the_settings_that_differ(tmp_path):
    original_in(pytest.importorskip("keras")).save(tmp_path / "model.keras")
    model = nnx.eval_shape(lambda: Port(nnx.Rngs(0), gate="hard_sigmoid"))
    with pytest.warns(UserWarning, match="both has recurrent_activation='sigmoid' in Keras"):
        layers.load_keras_weights(model, tmp_path / "model.keras")


@pytest.mark.sample(0.3)
@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_a_module_gets_the_weights_of_a_custom_layer(name, tmp_path):
    keras = pytest.importorskip("keras")

    class Block(keras.layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(shape=(4,), name="gain")
            self.second, self.first = keras.layers.Dense(4), keras.layers.Dense(4)
            self.att = keras.layers.MultiHeadAttention(1, 4)
            self.ffn = keras.Sequential([keras.layers.Dense(4, "tanh"), keras.layers.Dense(4)])

        def call(self, x):
            return self.ffn(self.att(self.first(x), self.second(x))) * self.gain

    class Ported(nnx.Module):
        def __init__(self, rngs):
            self.gain = nnx.Param(np.zeros(4, np.float32))
            self.second, self.first = (layers.Dense(4, 4, rngs=rngs) for _ in range(2))
            self.att = layers.MultiHeadAttention(4, 1, 4, rngs=rngs)
            self.ffn = nnx.Sequential(*(layers.Dense(4, 4, f, rngs=rngs) for f in ("tanh", None)))

        __call__ = Block.call

    original = keras.Sequential([keras.Input((3, 4)), Block()])
    x = np.random.default_rng(0).standard_normal((2, 3, 4), np.float32)
    original(x)
    randomize(original, np.random.default_rng(0))
    original.save(tmp_path / name)
    model = layers.from_keras(tmp_path / name, layers={"Block": Ported(nnx.Rngs(0))})
    assert_close(predict(model, x), original(x))
