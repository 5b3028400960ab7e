"""Each class that `from_keras` builds, in a small model, against Keras 3 and Keras 2."""

import jax
import numpy as np
import pytest
from flax import nnx

from jgrads.flax import from_keras
from tests.keras.support import assert_close, check, predict, save

tf = pytest.importorskip("tensorflow")

SEQUENCE, IMAGE, VOLUME, IDS = (6, 4), (7, 8, 4), (4, 5, 4, 2), (6,)
FIRST = {"data_format": "channels_first"}


def chain(*layers):
    def apply(x):
        for layer in layers:
            x = layer(x)
        return x

    return apply


def masked(L, size=4):
    return L.Embedding(5, size, mask_zero=True)


def encoder_decoder(k, L, x):
    _, *states = L.LSTM(3, return_state=True)(masked(L)(x))
    y = L.LSTM(3, return_sequences=True)(masked(L)(x), initial_state=states)
    return L.TimeDistributed(L.Dense(2, activation="softmax"))(y)


def both_ways_with_states(k, L, x):
    y, *states = L.Bidirectional(L.GRU(3, return_sequences=True, return_state=True))(masked(L)(x))
    return L.Bidirectional(L.GRU(3), merge_mode="mul")(y, initial_state=states)


def merged_masks(merge):
    def build(k, L, x):
        a, b = masked(L)(x), L.Masking()(L.ReLU()(L.Reshape((6, 1))(L.Dense(6, use_bias=False)(x))))
        return L.LSTM(2, return_sequences=True)(merge(L)([a, L.Dense(4)(b)]))

    return build


def attending(options, **arguments):
    def build(k, L, x):
        y = masked(L)(x)
        return L.MultiHeadAttention(2, 3, **options)(y, L.Dense(5)(y), **arguments)

    return build


def shared(k, L, x):
    dense, inner = L.Dense(4), k.Input(SEQUENCE)
    block = k.Model(inner, L.Dense(4, activation="tanh")(inner))
    stack = k.Sequential([k.Input(SEQUENCE), L.Dense(4)])
    return [block(block(dense(dense(x)))), stack(block(x)), stack(x), block(x * 2)]


def tied_across_models(k, L, x):
    dense = L.Dense(4)
    first, second = (k.Sequential([k.Input(SEQUENCE), dense, L.Dense(4)]) for _ in range(2))
    return second(first(x))


def frozen_base(k, L, x):
    base = k.Sequential([k.Input(IMAGE), L.Conv2D(4, 1), L.BatchNormalization(), L.Conv2D(4, 1)])
    base.layers[0].trainable = False
    penalized = L.Dense(4, kernel_regularizer="l2")
    frozen = k.Sequential([k.Input(IMAGE), L.BatchNormalization(), penalized])
    frozen.trainable = False
    fixed = k.Sequential([k.Input(IMAGE), L.BatchNormalization(), L.Dropout(0.5)])
    return fixed(frozen(base(x)), training=False)


def masks_through_models(k, L, x):
    first = k.Sequential([k.Input(IDS), masked(L)])
    second = k.Sequential([k.Input(SEQUENCE), L.GRU(3, return_sequences=True)])
    return L.GlobalAveragePooling1D()(second(first(x)))


def penalized(k, L, x):
    R, C = k.regularizers, k.constraints
    return chain(
        L.Dense(3, kernel_regularizer=R.L1L2(0.01, 0.02), bias_constraint=C.NonNeg()),
        L.Conv1D(3, 2, kernel_constraint=C.MaxNorm(0.5, axis=[0, 1]), activity_regularizer="l1"),
        L.DepthwiseConv1D(2, depthwise_regularizer="l2", depthwise_constraint=C.UnitNorm()),
        L.ActivityRegularization(l2=0.1),
        L.Bidirectional(
            L.LSTM(2, recurrent_regularizer="l2", kernel_constraint=C.MinMaxNorm(1, 2, 0.5))
        ),
    )(x)


def operations(k, L, x):
    y = L.Dense(4)(x)
    if k.__name__ == "keras":
        o = k.ops
        a, b = o.split(y, 2, axis=-1)
        rest = [o.concatenate([a, o.tanh(b)], 1), o.mean(y, axis=1), o.reshape(y, (-1, 24))]
        rest += [o.transpose(y, (0, 2, 1)), o.clip(y, 0, 1), o.expand_dims(y, 1), o.gelu(y)]
        rest += [
            o.einsum("abc,abc->a", y, y),
            o.where(y > 0, y, 0),
            o.std(y, 1),
            o.tile(y, (1, 2, 1)),
        ]
        rest += [o.pad(y, ((0, 0), (1, 1), (0, 0))), o.softmax(y, 1), o.take(y, [0, 2], 1)]
    else:
        a, b = tf.split(y, 2, axis=-1)
        rest = [tf.concat([a, tf.tanh(b)], 1), tf.reduce_mean(y, axis=1), tf.nn.relu(y)]
        rest += [tf.reshape(y, (tf.shape(y)[0], 24)), tf.transpose(y, perm=[0, 2, 1])]
        rest += [tf.expand_dims(y, 1), tf.matmul(y, y, transpose_b=True), tf.cast(y > 0, "float32")]
    return [y[:, 1:, None, ..., 0], 2 - y / 3, -(y**2), y + np.arange(4, dtype="f"), *rest]


def stacked(k, L, x):
    def cells():
        return [L.LSTMCell(3), L.GRUCell(2), L.LSTMCell(2, kernel_regularizer="l2")]

    y = masked(L)(x)
    first, *states = L.RNN(cells(), return_state=True)(y)
    second = L.RNN(cells(), return_sequences=True, go_backwards=True)(y)
    third = L.RNN(cells())(L.Embedding(5, 2)(x), initial_state=states)
    return [first, second, third, states[0][1]]


def newer_attention(k, L, x):
    y = masked(L)(x)
    return [
        L.GroupQueryAttention(3, 4, 2)(y, L.Dense(4)(y), use_causal_mask=True),
        L.GroupQueryAttention(3, 2, 1, use_gate=True, sliding_window=2)(y, y),
        L.MultiHeadAttention(2, 3, 2, use_gate=True, sliding_window=3)(y, y),
    ]


def transformer_blocks(k, L, x):
    y = masked(L)(x)
    for _ in range(2):
        y = L.LayerNormalization()(L.Add()([y, L.MultiHeadAttention(2, 3)(y, y)]))
    other = masked(L)(x)
    joined = L.Concatenate()([L.MultiHeadAttention(1, 2)(other, other), L.Dense(2)(other)])
    return [L.GlobalAveragePooling1D()(one) for one in (y, joined, other)]


def added_losses(k, L, x):
    """The loss of an autoencoder, in a model that is called twice."""
    inner = k.Input(SEQUENCE)
    mean, log_variance = L.Dense(2)(inner), L.Dense(2)(inner)
    y = L.Dense(4, "sigmoid")(mean)
    block, B = k.Model(inner, y), k.backend
    block.add_loss(-0.5 * B.mean(1 + log_variance - B.square(mean) - B.exp(log_variance)))
    block.add_loss(B.mean(k.losses.mse(inner, y)))
    block.add_metric(B.mean(y), name="unused")
    return block(block(x))


def wrapped_activity(k, L, x):
    inner, on = k.Input(SEQUENCE), {"activity_regularizer": "l2"}
    block = k.Model(inner, L.Dense(4, **on)(inner))
    y = L.TimeDistributed(L.Dense(3, **on))(block(block(x)))
    return L.Bidirectional(L.GRU(2, **on))(y)


def preprocessed(k, L, x):
    """What `preprocess_input` leaves in a model, in each of its three modes."""
    x, A = L.Dense(3)(x) * 10, k.applications
    return [family.preprocess_input(x) / 100 for family in (A.vgg16, A.mobilenet, A.densenet)]


def more_operations(k, L, x):
    y, table = L.Dense(4)(x), np.linspace(0, 1, 24, dtype="f").reshape(SEQUENCE)
    rest = [y + table, k.activations.relu(y), k.activations.gelu(y)]
    if k.__name__ == "keras":
        o = k.ops
        return [
            *rest,
            o.cumsum(y[0]),
            o.softmax(y, None),
            o.normalize(y),
            o.amax(y, 1),
            o.round(y),
            o.hard_silu(y),
        ]
    return [
        *rest,
        k.backend.sum(y, 1),
        k.backend.softmax(y),
        k.backend.permute_dimensions(y, (0, 2, 1)),
    ]


CASES = {
    "einsum": (
        SEQUENCE,
        lambda k, L, x: chain(
            L.EinsumDense("abc,cde->abde", (None, 2, 3), "tanh", "d", kernel_regularizer="l2"),
            L.EinsumDense("...x,xy->...y", 2),
        )(x),
    ),
    "crops": (
        IMAGE,
        lambda k, L, x: [
            f(L.Dense(4)(x))
            for f in (
                L.CenterCrop(4, 5),
                L.CenterCrop(9, 4),
                L.Resizing(3, 7, crop_to_aspect_ratio=True),
            )
        ],
    ),
    "pipeline": (IMAGE, lambda k, L, x: L.Pipeline([L.Rescaling(2, 1), L.Dense(2)])(x)),
    "stacked cells": (IDS, stacked),
    "conv lstm of other ranks": (
        (2, 3, 3, 3, 2),
        lambda k, L, x: chain(
            L.ConvLSTM3D(2, 2, return_sequences=True), L.Reshape((2, 8, 2)), L.ConvLSTM1D(2, 3, 2)
        )(x),
    ),
    "newer attention": (IDS, newer_attention),
    "masks in transformer blocks": (IDS, transformer_blocks),
    "added losses": (SEQUENCE, added_losses),
    "activity within wrappers": (SEQUENCE, wrapped_activity),
    "preprocessed": (IMAGE, preprocessed),
    "more operations": (SEQUENCE, more_operations),
    "dense": (SEQUENCE, lambda k, L, x: L.Dense(3, "hard_sigmoid", use_bias=False)(x)),
    "activation as a layer": (SEQUENCE, lambda k, L, x: L.Dense(3, L.LeakyReLU(0.1))(x)),
    "activations": (
        SEQUENCE,
        lambda k, L, x: [
            f(L.Dense(3)(x))
            for f in (
                L.Activation("hard_sigmoid"),
                L.Activation("gelu"),
                L.ELU(0.5),
                L.ReLU(0.7, 0.1, 0.2),
                L.ReLU(6),
                L.LeakyReLU(),
                L.Softmax(1),
                L.Softmax([1, 2]),
                L.PReLU(shared_axes=[1]),
            )
        ],
    ),
    "conv1d": (SEQUENCE, lambda k, L, x: L.Conv1D(4, 3, padding="causal", dilation_rate=2)(x)),
    "conv1d kinds": (
        SEQUENCE,
        lambda k, L, x: chain(
            L.SeparableConv1D(3, 2, 2, "same"),
            L.Conv1DTranspose(2, 3, 2),
            L.DepthwiseConv1D(2, 2, depth_multiplier=2),
        )(x),
    ),
    "conv2d": (
        IMAGE,
        lambda k, L, x: chain(
            L.Conv2D(4, (2, 3), 2, "same"),
            L.DepthwiseConv2D(2),
            L.SeparableConv2D(2, 2),
            L.Conv2DTranspose(2, 3, 2, "same"),
        )(x),
    ),
    "padding in a depthwise convolution": (
        IMAGE,
        lambda k, L, x: chain(
            L.Dense(4), L.ZeroPadding2D(((0, 1), (2, 1))), L.DepthwiseConv2D(3, 2)
        )(x),
    ),
    "conv3d": (
        VOLUME,
        lambda k, L, x: chain(L.Conv3D(2, 2), L.Conv3DTranspose(2, 3, 2, "same"))(x),
    ),
    "pools": (
        IMAGE,
        lambda k, L, x: [
            f(L.Dense(4)(x))
            for f in (
                L.MaxPooling2D(3, 2, "same"),
                L.AveragePooling2D((2, 3), padding="same"),
                L.GlobalMaxPooling2D(keepdims=True),
                L.GlobalAveragePooling2D(**FIRST),
            )
        ],
    ),
    "pools of other ranks": (
        VOLUME,
        lambda k, L, x: chain(
            L.MaxPooling3D(2, 1),
            L.Reshape((-1, 4)),
            L.AveragePooling1D(3, 2),
            L.MaxPooling1D(),
            L.GlobalMaxPooling1D(),
        )(x),
    ),
    "shapes": (
        IMAGE,
        lambda k, L, x: chain(
            L.ZeroPadding2D(((1, 0), (2, 1))),
            L.Cropping2D(((0, 2), (1, 1)), **FIRST),
            L.UpSampling2D((2, 1)),
            L.Permute((2, 1, 3)),
            L.Flatten(**FIRST),
            L.RepeatVector(3),
            L.ZeroPadding1D((1, 2)),
            L.Cropping1D(1),
            L.UpSampling1D(),
        )(x),
    ),
    "resizing": (
        IMAGE,
        lambda k, L, x: chain(
            L.UpSampling2D(interpolation="bilinear"),
            L.Resizing(5, 9),
            L.Rescaling(1 / 127.5, -1),
            L.Resizing(4, 4, "nearest"),
        )(x),
    ),
    "batch norm": (
        IMAGE,
        lambda k, L, x: chain(
            L.BatchNormalization(momentum=0.5, scale=False),
            L.Flatten(),
            L.Dense(3),
            L.BatchNormalization(momentum=0.5),
        )(x),
    ),
    "other norms": (
        IMAGE,
        lambda k, L, x: chain(
            L.LayerNormalization([1, 3]),
            L.GroupNormalization(2),
            L.UnitNormalization(),
            L.LayerNormalization(center=False, scale=False),
        )(x),
    ),
    "rms norms": (SEQUENCE, lambda k, L, x: L.RMSNormalization()(L.Dense(3)(x))),
    "normalization": (
        SEQUENCE,
        lambda k, L, x: chain(
            L.Normalization(mean=[1, 2, 3, 4], variance=[2, 1, 3, 1]),
            L.Normalization(None, mean=1, variance=3, invert=True),
        )(x),
    ),
    "lstm": (
        SEQUENCE,
        lambda k, L, x: L.LSTM(3, return_sequences=True, return_state=True, go_backwards=True)(x),
    ),
    "lstm options": (
        SEQUENCE,
        lambda k, L, x: L.LSTM(3, "relu", "hard_sigmoid", use_bias=False)(x),
    ),
    "gru": (
        SEQUENCE,
        lambda k, L, x: chain(L.GRU(3, return_sequences=True), L.GRU(2, reset_after=False))(x),
    ),
    "cells": (
        SEQUENCE,
        lambda k, L, x: chain(L.SimpleRNN(3, return_sequences=True), L.RNN(L.LSTMCell(2)))(x),
    ),
    "conv lstm": (VOLUME, lambda k, L, x: L.ConvLSTM2D(2, 2, return_sequences=True)(x)),
    "masked": (
        IDS,
        lambda k, L, x: chain(
            masked(L),
            L.SimpleRNN(3, return_sequences=True),
            L.Dense(2),
            L.LSTM(2, return_sequences=True, go_backwards=True),
        )(x),
    ),
    "masked batch norm": (
        IDS,
        lambda k, L, x: chain(
            masked(L), L.BatchNormalization(momentum=0.5), L.GlobalAveragePooling1D()
        )(x),
    ),
    "masked identity": (IDS, lambda k, L, x: L.GRU(2)(L.Identity()(masked(L)(x)))),
    "encoder and decoder": (IDS, encoder_decoder),
    "bidirectional": (IDS, both_ways_with_states),
    "bidirectional apart": (SEQUENCE, lambda k, L, x: L.Bidirectional(L.LSTM(2), None)(x)),
    **{
        f"masks in {name}": (IDS, merged_masks(lambda L, name=name: getattr(L, name)()))
        for name in ("Add", "Multiply", "Maximum", "Concatenate")
    },
    "masks over time": (
        IDS,
        lambda k, L, x: L.GRU(2)(L.Concatenate(1)([masked(L)(x), masked(L)(x)])),
    ),
    "merges": (
        SEQUENCE,
        lambda k, L, x: [
            f([x, L.Dense(4)(x)])
            for f in (
                L.Subtract(),
                L.Average(),
                L.Minimum(),
                L.Dot(2, normalize=True),
                L.Dot((1, 1)),
            )
        ],
    ),
    "merges of two ranks": (
        SEQUENCE,
        lambda k, L, x: L.Multiply()([x, L.Dense(4)(L.GlobalMaxPooling1D()(x))]),
    ),
    "attention": (IDS, attending({"value_dim": 2, "output_shape": (2, 3)}, use_causal_mask=True)),
    "attention scores": (IDS, attending({"use_bias": False}, return_attention_scores=True)),
    "attention over images": (
        IMAGE,
        lambda k, L, x: [
            L.MultiHeadAttention(2, 2, attention_axes=axes)(x, x) for axes in (None, (2,))
        ],
    ),
    "one head": (
        IDS,
        lambda k, L, x: [
            f([masked(L)(x), masked(L)(x)])
            for f in (
                L.Attention(True),
                L.Attention(True, score_mode="concat"),
                L.AdditiveAttention(),
            )
        ],
    ),
    "time distributed": (
        VOLUME,
        lambda k, L, x: chain(
            L.TimeDistributed(L.Conv2D(2, 2)),
            L.TimeDistributed(L.BatchNormalization(momentum=0.5)),
            L.TimeDistributed(k.Sequential([L.MaxPooling2D(), L.Flatten(), L.Dense(2)])),
        )(x),
    ),
    "shared": (SEQUENCE, shared),
    "tied across models": (SEQUENCE, tied_across_models),
    "frozen": (IMAGE, frozen_base),
    "masks through models": (IDS, masks_through_models),
    "penalized": (SEQUENCE, penalized),
    "operations": (SEQUENCE, operations),
}


# Its HDF5 does not tell that nested models share a layer, and it lacks the others.
NOT_IN_KERAS_2 = ("tied across models", "rms norms", "pipeline", "newer attention")
NOT_IN_KERAS_3 = ("added losses",)


def inputs(shape):
    if shape == IDS:
        return np.array([[1, 2, 3, 4, 0, 0], [0, 0, 4, 1, 0, 2], [3, 1, 2, 2, 4, 1]], np.float32)
    return np.random.default_rng(1).standard_normal((3, *shape), np.float32)


@pytest.mark.sample(0.06)
@pytest.mark.parametrize(
    ("name", "library", "container"),
    [(name, "keras", "keras") for name in CASES if name not in NOT_IN_KERAS_3]
    + [(name, "tf_keras", "h5") for name in CASES if name not in NOT_IN_KERAS_2],
)
def test_a_layer_computes_and_trains_as_in_keras(name, library, container, tmp_path):
    keras = pytest.importorskip(library)
    keras.utils.set_random_seed(0)
    shape, build = CASES[name]
    x = keras.Input(shape)
    original = keras.Model(x, build(keras, keras.layers, x))
    # These are set up by more than their constructors.
    is_set_up = name in ("penalized", "frozen", "tied across models", "added losses")
    check(keras, original, inputs(shape), container, tmp_path, trains_source=is_set_up)


def test_the_mean_of_integers_is_not_rounded():
    keras = pytest.importorskip("keras")
    x = keras.Input((2,), dtype="int32")
    assert from_keras(keras.Model(x, keras.ops.mean(x, axis=1)))([[1, 2]]).tolist() == [1.5]


@pytest.mark.sample(0.5)
@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_random_layers_pass_their_input_on_in_inference_and_change_it_in_training(
    library, tmp_path
):

    keras = pytest.importorskip(library)
    L, x = keras.layers, keras.Input((8, 8, 3))
    layers = [L.Dropout(0.5), L.SpatialDropout2D(0.5), L.GaussianNoise(1), L.GaussianDropout(0.5)]
    layers += [L.AlphaDropout(0.5), L.RandomFlip(), L.RandomRotation(0.2), L.RandomZoom(0.3)]
    layers += [L.RandomTranslation(0.2, 0.1), L.RandomBrightness(0.2), L.RandomContrast(0.2)]
    keras.Model(x, [layer(x) for layer in layers]).save(tmp_path / "model.keras")
    model = from_keras(tmp_path / "model.keras")
    images = np.random.default_rng(0).uniform(1, 255, (8, 8, 8, 3)).astype(np.float32)
    assert_close(predict(model, images), [images] * len(layers))
    assert getattr(model, layers[-1].name).factor == (-0.2, 0.2)
    model.train()
    first, second = predict(model, images), predict(model, images)
    assert all(np.abs(a - b).max() > 0.1 for a, b in zip(first, second, strict=True))
    dropped = np.asarray(first[1] == 0)
    assert (dropped == dropped[:, :1, :1]).all()


@pytest.mark.sample(0)
@pytest.mark.parametrize(
    ("library", "container"), [("keras", "keras"), ("tf_keras", "h5"), ("tf_keras", "folder")]
)
def test_a_stateful_layer_carries_its_state_from_call_to_call(library, container, tmp_path):
    keras = pytest.importorskip(library)
    lstm = keras.layers.LSTM(2, stateful=True, name="lstm")
    original, x = keras.Sequential([keras.Input(SEQUENCE, 3), lstm]), inputs(SEQUENCE)
    model = from_keras(save(original, container, tmp_path)[0])
    expected = [original(x) for _ in range(2)]
    assert_close([predict(model, x) for _ in range(2)], expected)
    model.lstm.reset_state()
    assert_close(predict(model, x), expected[0])


def test_a_layer_that_models_share_is_tied_in_json_too(tmp_path):
    keras = pytest.importorskip("keras")
    x = keras.Input(SEQUENCE)
    original = keras.Model(x, tied_across_models(keras, keras.layers, x))
    path, weights = save(original, "json", tmp_path)
    model = from_keras(path, weights=weights)
    assert len(jax.tree.leaves(nnx.state(model))) == len(original.weights)
    assert_close(model(inputs(SEQUENCE)), original(inputs(SEQUENCE)))


@pytest.mark.sample(0.5)
@pytest.mark.parametrize("library", ["keras", "tf_keras"])
def test_a_random_crop_is_one_window_in_training(library):
    keras, x = pytest.importorskip(library), inputs(IMAGE)
    original = keras.Sequential([keras.Input(IMAGE), keras.layers.RandomCrop(6, 6)])
    model = from_keras(original)
    assert_close(predict(model, x), original(x, training=False))
    model.train()
    windows = {x[:, i : i + 6, j : j + 6].tobytes() for i in range(2) for j in range(3)}
    assert {np.asarray(predict(model, x)).tobytes() for _ in range(60)} == windows


@pytest.mark.sample(0)
def test_augmentation_that_is_not_built_does_nothing_in_inference_and_raises_in_training():
    keras, x = pytest.importorskip("keras"), np.abs(inputs((8, 8, 3)))
    L, start = keras.layers, keras.Input((8, 8, 3))
    kinds = "AugMix CutMix MixUp RandAugment RandomColorJitter RandomElasticTransform RandomErasing"
    kinds += " RandomGaussianBlur RandomGrayscale RandomInvert RandomPerspective RandomShear"
    layers = [getattr(L, kind)() for kind in kinds.split()] + [L.RandomPosterization(4)]
    layers += [f(0.5) for f in (L.RandomColorDegeneration, L.RandomHue, L.RandomSaturation)]
    original = keras.Model(start, [layer(start) for layer in [*layers, L.RandomSharpness(0.5)]])
    model = from_keras(original)
    assert_close(model(x), original(x, training=False))
    with pytest.raises(NotImplementedError, match="AugMix does in training"):
        model(x, training=True)
