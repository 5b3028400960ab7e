"""Files in the spellings and layouts of older Keras, against plain NumPy and SciPy."""

import json

import h5py
import numpy as np
import pytest
from scipy import signal, special

from jgrads.flax import from_keras, regularization_loss, to_keras
from tests.keras.files import (
    called,
    kernel_and_bias,
    layer,
    normal,
    sequential,
    write_h5,
    write_zip,
)
from tests.keras.support import assert_close, predict


def hard_sigmoid(x):
    return np.clip(0.2 * x + 0.5, 0, 1)


def keras_1(folder, layers, weights, version="1.2.2"):
    """A bare list of layers in JSON that is encoded twice, and weights that name no version."""
    config = {"class_name": "Sequential", "config": layers, "keras_version": version}
    (folder / "model.json").write_text(json.dumps(json.dumps(config)), "utf-8")
    return folder / "model.json", write_h5(folder / "weights.h5", None, weights, version=None)


def check(path, x, expected, weights=None):
    """The outputs, and that the way back gives a model that computes the same."""
    model = from_keras(path, weights=weights)
    assert_close(predict(model, x), expected.astype(np.float32))
    to_keras(model, path, copy := path.with_name("copy"), weights=weights)
    again = from_keras(path, weights=copy) if weights else from_keras(copy)
    assert_close(predict(again, x), expected.astype(np.float32))
    return model


def test_an_lstm_of_keras_1_has_twelve_arrays(tmp_path):
    shapes = {"W": (3, 2), "U": (2, 2), "b": (2,)}
    w = {f"{k}_{g}": normal(*s, seed=ord(g)) for g in "icfo" for k, s in shapes.items()}
    settings = {"output_dim": 2, "activation": "tanh", "inner_activation": "hard_sigmoid"}
    penalty = {"name": "WeightRegularizer", "l1": 0.0, "l2": 0.5}
    lstm = layer(
        "LSTM", "lstm_1", **settings, batch_input_shape=[None, 4, 3], U_regularizer=penalty
    )
    path, weights = keras_1(tmp_path, [lstm], {"lstm_1": {f"lstm_1_{k}": v for k, v in w.items()}})
    x, h, c = normal(5, 4, 3), np.zeros((5, 2)), np.zeros((5, 2))
    for step in x.swapaxes(0, 1):
        z = {g: step @ w[f"W_{g}"] + h @ w[f"U_{g}"] + w[f"b_{g}"] for g in "icfo"}
        c = hard_sigmoid(z["f"]) * c + hard_sigmoid(z["i"]) * np.tanh(z["c"])
        h = hard_sigmoid(z["o"]) * np.tanh(c)
    model = check(path, x, h, weights)
    assert_close(regularization_loss(model), sum((w[f"U_{g}"] ** 2).sum() for g in "icfo") / 2)


def test_a_gru_with_no_reset_after_resets_before(tmp_path):
    kernel, recurrent, bias = normal(3, 6), normal(2, 6), normal(6)
    gru = layer("GRU", "gru", units=2, recurrent_activation="hard_sigmoid", input_dim=3)
    arrays = {"gru/kernel:0": kernel, "gru/recurrent_kernel:0": recurrent, "gru/bias:0": bias}
    path = write_h5(tmp_path / "model.keras", sequential(gru), {"gru": arrays}, "2.0.5")
    x, h = normal(5, 4, 3), np.zeros((5, 2))
    for step in x.swapaxes(0, 1) @ kernel + bias:
        z, r = np.hsplit(hard_sigmoid(step[:, :4] + h @ recurrent[:, :4]), 2)
        h = z * h + (1 - z) * np.tanh(step[:, 4:] + (r * h) @ recurrent[:, 4:])
    check(path, x, h)


@pytest.mark.parametrize("size", [2, 3])
def test_theano_convolves_with_its_channels_first(size, tmp_path):
    kernel, bias, dense = normal(4, 2, size, size), normal(4), normal(100, 1)
    settings = {"nb_filter": 4, "nb_row": size, "nb_col": size, "subsample": [1, 1], "bias": True}
    settings |= {"dim_ordering": "th", "border_mode": "same", "batch_input_shape": [None, 2, 5, 5]}
    layers = [layer("Convolution2D", "c", **settings), layer("Flatten", "f")]
    layers += [layer("Dropout", "p", p=0.5), layer("Dense", "d", output_dim=1, bias=False)]
    path, weights = keras_1(
        tmp_path, layers, {"c": {"c_W": kernel, "c_b": bias}, "d": {"d_W": dense}}
    )
    x = normal(3, 2, 5, 5)
    # SciPy's "same" keeps the part of the full convolution that Theano's "half" does.
    maps = [[sum(map(signal.convolve2d, one, k, ["same"] * 2)) for k in kernel] for one in x]
    check(path, x, (np.array(maps) + bias[:, None, None]).reshape(3, -1) @ dense, weights)


def test_the_first_batch_norms_stored_a_deviation(tmp_path):
    gamma, beta, mean, deviation = (1 + abs(normal(3, seed=n)) for n in range(4))
    names = ("gamma", "beta", "running_mean", "running_std")
    arrays = dict(zip(names, (gamma, beta, mean, deviation), strict=True))
    norm = layer("BatchNormalization", "n", epsilon=0.1, mode=0, axis=-1, momentum=0.9)
    path, weights = keras_1(tmp_path, [norm], {"n": arrays}, "1.0.5")
    x = normal(4, 3)
    check(path, x, gamma * (x - mean) / (deviation + 0.1) + beta, weights)


@pytest.mark.parametrize("kind", ["CuDNNLSTM", "LSTM"])
def test_cudnn_reads_each_gate_transposed_and_has_two_biases(kind, tmp_path):
    kernel, recurrent, bias = normal(3, 8), normal(2, 8), normal(16)
    arrays = {"kernel:0": kernel, "recurrent_kernel:0": recurrent, "bias:0": bias}
    config = sequential(layer(kind, "lstm", units=2, batch_input_shape=[None, 4, 3]))
    path = write_h5(tmp_path / "model.h5", config, {"lstm": arrays}, "2.2.4")
    w, u = (
        [block.ravel().reshape(2, -1) for block in np.hsplit(k, 4)] for k in (kernel, recurrent)
    )
    x, h, c, b = normal(5, 4, 3), np.zeros((5, 2)), np.zeros((5, 2)), bias.reshape(2, 4, 2).sum(0)
    for step in x.swapaxes(0, 1):
        i, f, new, o = (step @ w[n].T + h @ u[n].T + b[n] for n in range(4))
        c = special.expit(f) * c + special.expit(i) * np.tanh(new)
        h = special.expit(o) * np.tanh(c)
    check(path, x, h)


TWO_DENSE = sequential(
    layer("Dense", "b", units=3, batch_input_shape={"class_name": "__tuple__", "items": [None, 3]}),
    layer(
        "Dense",
        "a",
        units=3,
        batch_input_shape=[7, 99],
        dtype={"class_name": "Policy", "config": {"name": "float32"}},
    ),
)
FIRST, SECOND = kernel_and_bias("x", 3, 3), kernel_and_bias("y", 3, 3, seed=1)


def two_dense(x):
    for kernel, bias in (FIRST.values(), SECOND.values()):
        x = x @ kernel + bias
    return x


@pytest.mark.parametrize(
    ("version", "first", "second"),
    [
        ("2.15.0", "layers\\dense", "layers\\dense_1"),
        (
            "2.14.0",
            "_layer_checkpoint_dependencies/dense",
            "_layer_checkpoint_dependencies/dense_2",
        ),
        ("3.0.5", "layers/dense", "layers/dense_1"),
    ],
)
def test_a_zip_keys_weights_by_class_and_counter(version, first, second, tmp_path):
    groups = {first: FIRST.values(), second: SECOND.values()}
    arrays = {f"{key}/vars/{n}": a for key, both in groups.items() for n, a in enumerate(both)}
    x = normal(2, 3)
    check(write_zip(tmp_path / "model.h5", TWO_DENSE, arrays, version), x, two_dense(x))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_weights_under_other_names_go_by_order(encoding, tmp_path):
    (path := tmp_path / "model.json").write_text(json.dumps(TWO_DENSE, indent=1), encoding)
    weights = write_h5(tmp_path / "weights.h5", None, {"y": FIRST, "empty": {}, "x": SECOND})
    x = normal(2, 3)
    check(path, x, two_dense(x), weights)


@pytest.mark.parametrize("scopes", [("b", "a"), ("dense_1_1", "dense_2_1")])
def test_a_nested_model_has_its_trainable_weights_first(scopes, tmp_path):
    inner = json.loads(json.dumps(TWO_DENSE))
    inner["config"]["layers"][0]["config"]["trainable"] = False
    pairs = (scopes[1], SECOND), (scopes[0], FIRST)
    arrays = {scope + name[1:]: a for scope, both in pairs for name, a in both.items()}
    path = write_h5(tmp_path / "model.h5", sequential(inner, name="outer"), {"sequential": arrays})
    x = normal(2, 3)
    check(path, x, two_dense(x))


def test_long_lists_of_names_are_split_over_attributes(tmp_path):
    path = write_h5(tmp_path / "model.h5", TWO_DENSE, {"b": FIRST, "a": SECOND})
    with h5py.File(path, "r+") as file:
        attributes = file["model_weights"].attrs
        attributes.update(layer_names0=[b"b"], layer_names1=[b"a"])
        del attributes["layer_names"]
    x = normal(2, 3)
    check(path, x, two_dense(x))


def test_a_functional_model_of_tensorflow_2_0(tmp_path):
    def op(name, source, constants, **attributes):
        graph = {"op": name, "attr": {"T": {"type": "DT_FLOAT"}, **attributes}}
        return called(layer("TensorFlowOpLayer", name, node_def=graph, constants=constants), source)

    layers = [
        called(layer("InputLayer", "in", batch_input_shape=[None, 3], dtype="float32")),
        op("Sub", "in", {"0": 2.0}),
        op("Mean", "Sub", {"1": 1}, keep_dims={"b": True}),
        called(layer("Dense", "d", units=3), "Mean"),
    ]
    config = {"layers": layers, "input_layers": ["in", 0, 0], "output_layers": [["d", 0, 0]]}
    kernel, bias = (weights := kernel_and_bias("d", 1, 3)).values()
    path = write_h5(tmp_path / "m.h5", {"class_name": "Model", "config": config}, {"d": weights})
    x = normal(2, 3)
    check(path, x, (2 - x).mean(1, keepdims=True) @ kernel + bias)


def test_a_sequential_of_keras_1_may_start_with_a_merge_of_others(tmp_path):
    def branch(name):
        dense = layer("Dense", name, output_dim=3, batch_input_shape=[None, 3])
        return {"class_name": "Sequential", "config": [dense]}

    merge = layer("Merge", "merge", mode="mul", layers=[branch("left"), branch("right")])
    layers = [merge, layer("TimeDistributedDense", "head", output_dim=3)]
    path, weights = keras_1(tmp_path, layers, {"left": FIRST, "right": SECOND, "head": FIRST})

    def dense(x, both):
        kernel, bias = both.values()
        return x @ kernel + bias

    a, b = normal(2, 3), normal(2, 3, seed=1)
    check(path, [a, b], dense(dense(a, FIRST) * dense(b, SECOND), FIRST), weights)


def test_a_dropout_rate_of_one_dropped_nothing_in_keras_2(tmp_path):
    config = sequential(layer("Dropout", "dropout", rate=1.0, batch_input_shape=[None, 3]))
    model = from_keras(write_h5(tmp_path / "model.h5", config, {"dropout": {}}, "2.2.4"))
    assert_close(model(normal(2, 3), training=True), normal(2, 3))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_rescaled_integers_do_not_wrap_round(dtype, tmp_path):
    start = layer("InputLayer", "in", batch_input_shape=[None, 2], dtype=dtype)
    config = sequential(start, layer("Rescaling", "scale", scale=2, offset=-1))
    model = from_keras(write_h5(tmp_path / "model.h5", config, {"scale": {}}))
    assert model([[0, 255]]).tolist() == [[-1, 509]]
