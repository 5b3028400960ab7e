"""The loader's warning of settings that differ from the Keras layer's."""

import warnings

import jax
import keras
import pytest
from flax import nnx
from keras import layers as k

from jgrads import nn
from jgrads.flax import (
    BatchNormalization,
    Conv2D,
    Conv2DTranspose,
    Dense,
    DepthwiseConv2D,
    EmbeddingBag,
    SeparableConv2D,
    load_keras_weights,
    save_keras_weights,
)
from tests.flax.porting import abstract, functional, load, notes, unchanged

SEQUENTIAL = (k.SimpleRNN, k.LSTM, k.Bidirectional, k.Conv1D)


def keras_model(kind, *arguments, **options):
    layer = kind(*arguments, **options, name="f")
    if kind is k.MultiHeadAttention:
        return functional((4, 2), lambda x: layer(x, x))
    return functional((4, 2) if kind in SEQUENTIAL else (4, 4, 2), layer)


def port(kind, *arguments, **options):
    return abstract(f=lambda rngs: kind(*arguments, **options, rngs=rngs))


def lstm(rngs, **options):
    return nnx.RNN(nnx.OptimizedLSTMCell(2, 2, rngs=rngs, **options))


def both_ways(rngs, **options):
    return nnx.Bidirectional(lstm(rngs), lstm(rngs), **options)


CONV, SAME = (k.Conv2D, 2, 3), {"strides": 2, "padding": "same"}

# The Keras layer and its options, the port's and its options, and the settings that differ.
CASES = [
    ((k.BatchNormalization,), {"epsilon": 1e-5}, (BatchNormalization, 2), {}, "epsilon"),
    ((k.BatchNormalization,), {"momentum": 0.9}, (nnx.BatchNorm, 2), {}, "epsilon momentum"),
    ((k.BatchNormalization,), {"trainable": False}, (BatchNormalization, 2), {}, "trainable"),
    ((k.BatchNormalization, 1), {}, (BatchNormalization, 4, 2), {}, "axis"),
    ((k.BatchNormalization, 3), {}, (BatchNormalization, 2), {}, ""),
    ((k.LayerNormalization,), {}, (nnx.LayerNorm, 2), {}, "epsilon"),
    ((k.GroupNormalization, 1), {}, (nnx.GroupNorm, 2, 2), {"epsilon": 1e-3}, "groups"),
    ((k.Dense, 2, "relu"), {}, (Dense, 2, 2), {}, "activation"),
    ((k.Dense, 2), {}, (Dense, 2, 2, "tanh"), {}, "activation"),
    ((k.Dense, 2, "gelu"), {}, (Dense, 2, 2, jax.nn.gelu), {}, "activation"),
    ((k.Dense, 2, k.LeakyReLU()), {}, (Dense, 2, 2, "leaky_relu"), {}, "activation"),
    ((k.Dense, 2, "relu"), {}, (Dense, 2, 2, nn.relu), {}, ""),
    ((k.Dense, 2, "silu"), {}, (Dense, 2, 2, "swish"), {}, ""),
    ((k.Dense, 2, "relu"), {}, (nnx.Linear, 2, 2), {}, ""),
    (CONV, SAME, (Conv2D, 2, 2, 3), {}, "strides padding"),
    (
        CONV,
        {"dilation_rate": (1, 2), "padding": "same"},
        (nnx.Conv, 2, 2, (3, 3)),
        {},
        "dilation_rate",
    ),
    (CONV, {}, (nnx.Conv, 2, 2, (3, 3)), {}, "padding"),
    (CONV, SAME, (nnx.Conv, 2, 2, (3, 3), 2), {"padding": 1}, "padding"),
    (CONV, SAME, (nnx.Conv, 2, 2, (3, 3), 2), {"padding": [(0, 1), (0, 1)]}, ""),
    (CONV, {}, (Conv2D, 2, 2, 3), {"data_format": "channels_first"}, "data_format"),
    ((k.Conv1D, 2, 1), {"data_format": "channels_first"}, (nnx.Conv, 4, 2, 1), {}, "data_format"),
    ((k.SimpleRNN, 2), {}, (nnx.SimpleCell, 2, 2), {"residual": True}, "residual"),
    (
        (k.Bidirectional, k.LSTM(2, go_backwards=True)),
        {"backward_layer": k.LSTM(2, name="backward_lstm")},
        (both_ways,),
        {},
        "go_backwards go_backwards",
    ),
    ((k.Conv2D, 2, 1), {}, (nnx.Conv, 2, 2, (1, 1)), {}, ""),
    ((k.Conv1D, 2, 3), {"padding": "causal"}, (nnx.Conv, 2, 2, 3), {}, "padding"),
    (
        (k.Conv2DTranspose, 2, 3, 2),
        {"output_padding": 1},
        (Conv2DTranspose, 2, 2, 3, 2),
        {},
        "output_padding",
    ),
    ((k.Embedding, 3, 2), {"mask_zero": True}, (EmbeddingBag, 3, 2), {}, "mask_zero"),
    ((k.LSTM, 2, "relu"), {"go_backwards": True}, (lstm,), {}, "activation go_backwards"),
    ((k.LSTM, 2, "tanh", "hard_sigmoid"), {}, (lstm,), {}, "recurrent_activation"),
    ((k.Bidirectional, k.LSTM(2), "sum"), {}, (both_ways,), {}, "merge_mode"),
    ((k.Bidirectional, k.LSTM(2), "mul"), {}, (both_ways,), {"merge_fn": lambda a, b: a * b}, ""),
    ((k.MultiHeadAttention, 1, 2), {"dropout": 0.5}, (nnx.MultiHeadAttention, 1, 2), {}, "dropout"),
]


@pytest.mark.parametrize(("theirs", "their_options", "ours", "options", "settings"), CASES)
def test_each_difference_is_named(theirs, their_options, ours, options, settings):
    lines = notes(port(*ours, **options), keras_model(*theirs, **their_options))
    assert [line.split(" has ")[1].split("=")[0] for line in lines] == settings.split()


def test_the_warning_gives_both_values_also_from_a_file(tmp_path):
    original = keras_model(k.BatchNormalization, epsilon=1e-5)
    save_keras_weights(original, tmp_path / "w.npz")
    for source in (original, tmp_path / "w.npz"):
        lines = notes(port(BatchNormalization, 2), source)
        assert lines == ["f has epsilon=1e-05 in Keras, and 0.001 here"]


def test_a_separable_convolution_is_compared_step_by_step():
    def apart(strides, activation):
        return abstract(
            d=lambda r: DepthwiseConv2D(2, 3, strides, use_bias=False, rngs=r),
            p=lambda r: Conv2D(2, 2, 1, activation=activation, rngs=r),
        )

    names = {"f/depthwise_kernel": "d/kernel", "f/pointwise_kernel": "p/kernel", "f/bias": "p/bias"}
    original = keras_model(k.SeparableConv2D, 2, 3, 2, activation="relu")
    load(apart(2, "relu"), original, names=names)
    assert sorted(notes(apart(1, None), original, names=names)) == [
        "the depthwise step of f has strides=(2, 2) in Keras, and (1, 1) here",
        "the pointwise step of f has activation='relu' in Keras, and None here",
    ]
    steps = k.DepthwiseConv2D(3, 2, use_bias=False, name="d"), k.Conv2D(2, 1, name="p")
    original, names = functional((4, 4, 2), *steps), {new: old for old, new in names.items()}
    load(port(SeparableConv2D, 2, 2, 3, 2), original, names=names)
    assert notes(port(SeparableConv2D, 2, 2, 3), original, names=names) == [
        "d has strides=(2, 2) in Keras, and (1, 1) here"
    ]


def test_keras_2_means_another_function_by_hard_sigmoid():
    def hard_sigmoid(x):
        return keras.ops.clip(0.2 * x + 0.5, 0, 1)

    assert notes(port(Dense, 2, 2, "hard_sigmoid"), keras_model(k.Dense, 2, hard_sigmoid)) == [
        "f has activation='hard_sigmoid' in Keras, and another function of that name here"
    ]
    load(port(Dense, 2, 2, "hard_sigmoid"), keras_model(k.Dense, 2, "hard_sigmoid"))


def test_another_kind_of_normalization_is_named():
    assert notes(port(nnx.GroupNorm, 2, 1), keras_model(k.LayerNormalization)) == [
        "f is a LayerNormalization in Keras, and a GroupNorm here"
    ]


def test_a_batch_norm_that_is_frozen_in_the_port_needs_no_warning():
    module = port(BatchNormalization, 2)
    module.f.trainable = False
    for trainable in (False, True):
        load(module, keras_model(k.BatchNormalization, trainable=trainable))


def test_padding_may_be_folded_in_from_the_layer_before():
    steps = k.ZeroPadding2D(((0, 1), (0, 1))), k.Conv2D(2, 3, 2, name="f")
    for original in (functional((4, 4, 2), *steps), keras.Sequential([k.Input((4, 4, 2)), *steps])):
        load(port(Conv2D, 2, 2, 3, **SAME), original)


def test_a_warning_made_an_error_leaves_the_module_unchanged():
    module, original = port(Dense, 2, 2), keras_model(k.Dense, 2, "relu")
    with unchanged(module), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        with pytest.raises(UserWarning, match="f has activation='relu' in Keras, and None here"):
            load_keras_weights(module, original)
