"""Layers of which only a part is frozen. Keras lists that part's weights last."""

import jax
import numpy as np
import pytest
from flax import nnx

from jgrads.flax import from_keras
from tests.keras.files import normal
from tests.keras.support import assert_close, predict, randomize, save

X = normal(2, 3, 2)


def cells(L, *flags):
    return [L.SimpleRNNCell(2, trainable=flag) for flag in flags]


# The layer, and the attribute to freeze once it is built. A file need not tell of that.
CASES = {
    "wrapped": (lambda L: L.Bidirectional(L.SimpleRNN(2, trainable=False)), None),
    "cell": (lambda L: L.RNN(*cells(L, False)), None),
    "stack": (lambda L: L.RNN(cells(L, False, True)), None),
    "direction": (lambda L: L.Bidirectional(L.SimpleRNN(2)), "forward_layer"),
    "weight": (lambda L: L.LayerNormalization(), "gamma"),
}


@pytest.mark.sample(0.3)
@pytest.mark.filterwarnings("ignore:.*HDF5")
@pytest.mark.parametrize(
    ("name", "library"),
    [(name, "keras") for name in CASES] + [(name, "tf_keras") for name in list(CASES)[:-1]],
)
def test_each_weight_finds_its_place_and_stays_frozen(name, library, tmp_path):
    keras, (build, part) = pytest.importorskip(library), CASES[name]
    original = keras.Sequential([keras.Input(X.shape[1:]), layer := build(keras.layers)])
    if part:
        getattr(layer, part).trainable = False
    randomize(original, np.random.default_rng(0))
    live, stored = from_keras(original), from_keras(save(original, "h5", tmp_path)[0])
    assert_close([predict(live, X), predict(stored, X)], [original(X)] * 2)
    for model in [live] if part else [live, stored]:
        trained = jax.tree.leaves(nnx.state(model, nnx.Param))
        assert_close(sorted(w.sum() for w in trained), sums(original.trainable_weights))


def sums(weights):
    return sorted(weight.numpy().sum() for weight in weights)
