"""Seeded random models through each container: Keras, the import and the source must agree."""

import random

import numpy as np
import pytest

from tests.keras.support import check

pytest.importorskip("tensorflow")

CONTAINERS = [("keras", kind) for kind in ("keras", "h5", "json")]
CONTAINERS += [("tf_keras", kind) for kind in ("keras", "h5", "json", "folder")]
SMOOTH = ("tanh", "sigmoid", "softplus", "elu", None)


def any_layer(keras, rng, shape):
    """A layer that takes inputs of `shape`, less the batch."""
    L, pick = keras.layers, rng.choice
    trained = {"trainable": rng.random() > 0.15}
    penalty = pick([{}, {"kernel_regularizer": "l2"}, {"kernel_constraint": "max_norm"}])
    common = {"activation": pick(SMOOTH), "use_bias": pick([True, False]), **trained}
    size, window = rng.randint(2, 4), {"padding": "same", "strides": pick([1, 2])}
    choices = [
        lambda: L.Dense(size, **common, **penalty),
        lambda: L.BatchNormalization(momentum=0.7, center=pick([True, False]), **trained),
        lambda: L.LayerNormalization(epsilon=0.1, **trained),
        lambda: L.Activation(pick(SMOOTH[:-1])),
        lambda: L.PReLU(**trained),
    ]
    if len(shape) == 3:
        choices += [
            lambda: L.Conv2D(size, pick([1, 2, 3]), **window, **common, **penalty),
            lambda: L.SeparableConv2D(size, 2, **window, **common),
            lambda: L.Conv2DTranspose(size, 2, padding="same", **common),
            lambda: pick([L.MaxPooling2D, L.AveragePooling2D])(2, **window),
            lambda: L.DepthwiseConv2D(2, **window, **common),
            lambda: pick([L.ZeroPadding2D(1), L.UpSampling2D((1, 2)), L.CenterCrop(3, 4)]),
            lambda: pick([L.Flatten(), L.GlobalAveragePooling2D(), L.Reshape((-1, shape[-1]))]),
        ]
    if len(shape) == 2:

        def recurrent():
            kind = pick([L.LSTM, L.GRU, L.SimpleRNN])
            return kind(size, return_sequences=rng.random() > 0.3, **trained, **penalty)

        choices += [
            recurrent,
            lambda: L.Bidirectional(recurrent(), pick(["concat", "sum", "ave"])),
            lambda: L.Conv1D(size, 2, padding=pick(["same", "causal"]), **common),
            lambda: L.TimeDistributed(L.Dense(size, **penalty)),
            L.GlobalAveragePooling1D,
            lambda: pick([L.MaxPooling1D, L.AveragePooling1D])(2, **window),
            lambda: L.RNN([L.GRUCell(2), L.LSTMCell(size)], return_sequences=True),
            lambda: L.EinsumDense("abc,cd->abd", (None, size), bias_axes="d", **penalty),
        ]
    return pick(choices)()


def any_sequential(keras, rng, shape, depth):
    model = keras.Sequential([keras.Input(shape)])
    for _ in range(depth):
        model.add(any_layer(keras, rng, shape))
        shape = tuple(model.outputs[0].shape[1:])
    return model


def any_functional(keras, rng, shape):
    inputs = [keras.Input(shape) for _ in range(rng.randint(1, 2))]
    open_ends = list(inputs)
    for _ in range(4):
        x = open_ends.pop(rng.randrange(len(open_ends)))
        shape = tuple(x.shape[1:])
        layer = (
            any_sequential(keras, rng, shape, 2)
            if rng.random() < 0.25
            else any_layer(keras, rng, shape)
        )
        y = layer(x)
        if y.shape == x.shape and rng.random() < 0.7:
            merge = rng.choice(["Add", "Average", "Concatenate", "Multiply"])
            y = layer(y) if rng.random() < 0.4 else y
            if merge == "Multiply":  # Unbounded products of products overflow within three steps.
                y = keras.layers.Activation("tanh")(y)
            y = getattr(keras.layers, merge)()([x, y])
        open_ends.append(y)
    outputs = [keras.layers.Dense(2)(y) for y in open_ends]
    return keras.Model(*(ends if ends[1:] else ends[0] for ends in (inputs, outputs)))


@pytest.mark.sample(0)
@pytest.mark.parametrize("seed", range(4 * len(CONTAINERS)))
def test_a_random_model_agrees_before_and_after_three_steps(seed, tmp_path):
    library, container = CONTAINERS[seed % len(CONTAINERS)]
    keras, rng = pytest.importorskip(library), random.Random(seed)
    keras.utils.set_random_seed(seed)
    shape = rng.choice([(5, 6, 2), (5, 3)])
    is_sequential = seed // len(CONTAINERS) % 2
    original = (
        any_sequential(keras, rng, shape, 4) if is_sequential else any_functional(keras, rng, shape)
    )
    x = list(np.random.default_rng(seed).standard_normal((len(original.inputs), 6, *shape), "f"))
    check(keras, original, x if x[1:] else x[0], container, tmp_path)
