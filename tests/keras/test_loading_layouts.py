"""Loading into layers whose layout is not Keras's, and from LoRA and quantized layers."""

import jax
import keras
import numpy as np
import pytest
import tensorflow as tf
from flax import nnx
from keras import layers as k

from jgrads import flax as layers
from jgrads.flax import pair_keras_weights, save_keras_weights
from jgrads.testing import compare
from tests.flax.porting import (
    Tree,
    abstract,
    call,
    functional,
    load,
    notes,
    refusal,
    scrambled,
)
from tests.support.case import normal
from tests.support.harness import assert_close, quick_jit

SEQUENCE, IMAGE = (3, 2), (4, 5, 2)
ALL = {"return_sequences": True}


def gru_with_both_biases(rngs):
    cell = nnx.GRUCell(2, 3, rngs=rngs)
    cell.dense_h = nnx.Linear(3, 9, rngs=rngs)
    return cell


class SelfAttention(nnx.MultiHeadAttention):
    def __init__(self, rngs, heads=2, **options):
        super().__init__(heads, 2, 3 * heads, decode=False, rngs=rngs, **options)


def attending(layer):
    return lambda x: layer(x, x)


# The input's shape, the Keras layer, and its counterpart.
TWINS = {
    "transposed, equal channels": (
        IMAGE,
        lambda: k.Conv2DTranspose(2, 3, 2, "same", name="f"),
        lambda r: nnx.ConvTranspose(2, 2, (3, 3), (2, 2), rngs=r),
    ),
    "transposed 1-D": (
        SEQUENCE,
        lambda: k.Conv1DTranspose(3, 2, 3, name="f"),
        lambda r: nnx.ConvTranspose(2, 3, 2, 3, padding="VALID", rngs=r),
    ),
    "transposed, Keras's layout": (
        IMAGE,
        lambda: k.Conv2DTranspose(2, (4, 2), 2, "same", name="f"),
        lambda r: nnx.ConvTranspose(2, 2, (4, 2), 2, transpose_kernel=True, rngs=r),
    ),
    "depthwise as grouped": (
        IMAGE,
        lambda: k.DepthwiseConv2D(3, 1, "same", 2, name="f"),
        lambda r: nnx.Conv(2, 4, (3, 3), padding=1, feature_group_count=2, rngs=r),
    ),
    "grouped as depthwise": (
        IMAGE,
        lambda: k.Conv2D(4, 2, groups=2, name="f"),
        lambda r: layers.DepthwiseConv2D(2, 2, depth_multiplier=2, rngs=r),
    ),
    "einsum, outputs first": (
        (2,),
        lambda: k.EinsumDense("ab,cb->ac", 2, name="f"),
        lambda r: nnx.Linear(2, 2, use_bias=False, rngs=r),
    ),
    "einsum into a general linear layer": (
        (2,),
        lambda: k.EinsumDense("ab,cb->ac", 2, name="f"),
        lambda r: nnx.LinearGeneral(2, 2, use_bias=False, rngs=r),
    ),
    "einsum with its kernel's axes in another order": (
        SEQUENCE,
        lambda: k.EinsumDense("abc,dec->abde", (3, 2, 2), bias_axes="de", name="f"),
        lambda r: nnx.Einsum("...x,xyz->...yz", (2, 2, 2), (2, 2), rngs=r),
    ),
    "dense into an einsum": (
        SEQUENCE,
        lambda: k.Dense(2, name="f"),
        lambda r: nnx.Einsum("abc,dc->abd", (2, 2), (2,), rngs=r),
    ),
    "batch norm": (
        IMAGE,
        lambda: k.BatchNormalization(name="f"),
        lambda r: nnx.BatchNorm(2, epsilon=1e-3, use_running_average=True, axis=3, rngs=r),
    ),
    "instance norm": (
        IMAGE,
        lambda: k.GroupNormalization(-1, name="f"),
        lambda r: nnx.InstanceNorm(2, epsilon=1e-3, rngs=r),
    ),
    "RMS norm": (SEQUENCE, lambda: k.RMSNormalization(name="f"), lambda r: nnx.RMSNorm(2, rngs=r)),
    "PReLU": ((2,), lambda: k.PReLU(name="f"), lambda r: nnx.PReLU(np.zeros(2))),
    "simple RNN": (
        SEQUENCE,
        lambda: k.SimpleRNN(2, **ALL, go_backwards=True, name="f"),
        lambda r: nnx.RNN(nnx.SimpleCell(2, 2, rngs=r), reverse=True),
    ),
    "GRU": (
        SEQUENCE,
        lambda: k.GRU(3, **ALL, name="f"),
        lambda r: nnx.RNN(gru_with_both_biases(r)),
    ),
    "bidirectional LSTM": (
        SEQUENCE,
        lambda: k.Bidirectional(k.LSTM(2, **ALL), name="f"),
        lambda r: nnx.Bidirectional(
            nnx.RNN(nnx.LSTMCell(2, 2, rngs=r)), nnx.RNN(nnx.OptimizedLSTMCell(2, 2, rngs=r))
        ),
    ),
    "attention": (SEQUENCE, lambda: attending(k.MultiHeadAttention(2, 3, name="f")), SelfAttention),
    "grouped attention": (
        SEQUENCE,
        lambda: attending(k.GroupQueryAttention(3, 4, 2, name="f")),
        lambda r: SelfAttention(r, 4, num_kv_heads=2),
    ),
}


def assert_same_function(module, original, x):
    """Compares the outputs, and every gradient by way of the pairing."""
    with tf.GradientTape() as tape:
        expected = original(x)
        g = normal(*expected.shape, seed=1)
    gradients = tape.gradient(expected, original.trainable_weights, tf.constant(g))
    graph, params, rest = nnx.split(module, nnx.Param, ...)

    @quick_jit
    def run(params, rest):
        y, pullback = jax.vjp(lambda p: nnx.merge(graph, p, rest, copy=True).f(x), params)
        return y, *pullback(g)

    y, grads = run(params, rest)
    assert_close(y, expected.numpy())
    # An absolute tolerance too, as the gradient of attention's key bias is 0 but for rounding.
    assert compare(grads, pair_keras_weights(module, original).gradients(gradients), atol=1e-5)


@pytest.mark.parametrize("name", TWINS)
def test_outputs_and_gradients_are_those_of_keras(name, tmp_path):
    shape, theirs, ours = TWINS[name]
    original = scrambled(functional(shape, theirs()))
    module = load(abstract(f=ours), original)
    assert_same_function(module, original, normal(2, *shape))
    save_keras_weights(original, tmp_path / "w.npz")
    from_file = pair_keras_weights(module, tmp_path / "w.npz").weights()
    assert compare(nnx.state(module, (nnx.Param, nnx.BatchStat)), from_file, rtol=0)


@pytest.mark.parametrize(
    "ours",
    [
        lambda r: nnx.Linear(2, 2, use_bias=False, rngs=r),
        lambda r: nnx.LinearGeneral(2, 2, axis=1, use_bias=False, rngs=r),
        lambda r: nnx.Einsum("abc,cd->abd", (2, 2), rngs=r),
    ],
)
def test_another_equation_is_refused(ours):
    original = functional((2, 2), k.EinsumDense("abc,bd->adc", (2, 2), name="f"))
    [fault] = refusal(abstract(f=ours), original)
    assert fault.startswith("refused: f/kernel is for the equation 'abc,bd->adc'")


def test_a_transposed_kernel_from_a_plain_mapping():
    def port(outputs):
        return abstract(f=lambda r: nnx.ConvTranspose(2, outputs, 2, use_bias=False, rngs=r))

    def kernel(outputs, value, key="f/kernel", **options):
        module = port(outputs)
        return len(notes(module, {key: value}, **options)), module.f.kernel[...].tolist()

    square, turned = [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], [[[5, 7], [6, 8]], [[1, 3], [2, 4]]]
    [fault] = refusal(port(2), {"f/kernel": square})
    assert fault.startswith("refused: f/kernel") and "`layout=" in fault and "live model" in fault
    assert kernel(2, square, layout="keras") == (0, turned)
    for variable in (keras.Variable, tf.Variable):
        assert kernel(2, variable(np.float32(square))) == (0, turned)
    assert kernel(2, square, "f/kernel:0") == (1, turned)
    assert kernel(2, square, "conv1d_transpose_2/kernel", names=lambda _: "f/kernel") == (1, turned)
    for key in ("f/kernel", "f/kernel:0"):
        assert kernel(2, square, key, layout="flax") == (0, square)
    pairing = pair_keras_weights(port(2), {"f/kernel": square}, layout="keras")
    assert pairing.gradients({"f/kernel": square})["f/kernel"].tolist() == turned
    in_flax_layout = [[[3], [4]], [[1], [2]]]
    assert kernel(1, [[[1, 2]], [[3, 4]]]) == kernel(1, in_flax_layout) == (0, in_flax_layout)
    with pytest.raises(ValueError, match="`layout` must be 'keras', 'flax' or None, got 'tf'"):
        kernel(2, square, layout="tf")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (k.Conv2DTranspose, lambda r: nnx.Conv(2, 2, (2, 2), use_bias=False, rngs=r)),
        (k.Conv2D, lambda r: layers.Conv2DTranspose(2, 2, 2, use_bias=False, rngs=r)),
        (k.Conv2D, lambda r: layers.DepthwiseConv2D(2, 2, 1, "valid", 2, use_bias=False, rngs=r)),
    ],
)
def test_a_kernel_of_another_kind_of_convolution_is_refused(theirs, ours):
    [fault] = refusal(abstract(f=ours), functional(IMAGE, theirs(2, 2, use_bias=False, name="f")))
    assert fault.startswith("refused: f/kernel is the kernel of a Keras Conv")


BY_HAND = {
    "gru_cell/kernel": "dense_i/kernel",
    "gru_cell/recurrent_kernel": "dense_h/kernel",
    "gru_cell/bias": "dense_i/bias",
}


@pytest.mark.parametrize("names", [None, BY_HAND])
def test_a_gru_that_the_stock_cell_cannot_compute_is_refused(names):
    module = abstract(f=lambda r: nnx.GRUCell(2, 3, rngs=r))
    for reset_after, cause in [(False, "`reset_after=False`"), (True, "nnx.Linear(3, 9")]:
        original = scrambled(functional(SEQUENCE, k.GRU(3, reset_after=reset_after, name="f")))
        for source in (original, {w.path: w.numpy() for w in original.weights}):
            fault = refusal(module, source, names=names)[-1]
            assert fault.startswith("refused: f/gru_cell/bias") and cause in fault


def test_a_gru_without_a_recurrent_bias_for_its_candidate_fits_the_stock_cell():
    original = scrambled(functional(SEQUENCE, k.GRU(3, **ALL, name="f")))
    bias = original.weights[-1]
    bias.assign(bias.numpy() * (np.arange(18).reshape(2, 9) < 15))
    module = abstract(f=lambda r: nnx.RNN(nnx.GRUCell(2, 3, rngs=r)))
    assert_same_function(load(module, original, names=BY_HAND), original, normal(2, *SEQUENCE))


def test_cells_take_keras_2_names_and_arrays_in_their_own_layout():
    module = abstract(f=lambda r: nnx.GRUCell(1, 1, rngs=r))
    row = [[1.0, 2.0, 3.0]]
    load(module, {"f/dense_i": {"kernel": row, "bias": row[0]}, "f/dense_h/kernel": row})
    assert module.f.dense_h.kernel[...].tolist() == row
    cell = {"kernel:0": row, "recurrent_kernel:0": row, "bias:0": [row[0], [10.0, 20.0, 0.0]]}
    load(module, {"f/gru_cell_7": cell})
    assert module.f.dense_h.kernel[...].tolist() == [[2, 1, 3]]
    assert module.f.dense_i.bias[...].tolist() == [22, 11, 3]


@pytest.mark.parametrize(
    ("theirs", "cell"),
    [(k.GRU, gru_with_both_biases), (k.LSTM, lambda r: nnx.LSTMCell(2, 3, rngs=r))],
)
def test_a_cell_whose_keras_names_come_from_names(theirs, cell):
    original = scrambled(functional(SEQUENCE, theirs(3, **ALL, name="f")))
    source = {f"arr_{n}": array for n, array in enumerate(original.get_weights())}
    names = {"arr_0": "f/kernel", "arr_1": "f/recurrent_kernel", "arr_2": "f/bias"}
    for table in (names, names | {"arr_0": "f/cell/kernel"}):
        module = load(abstract(f=lambda r: nnx.RNN(cell(r))), source, names=table)
        expected = pair_keras_weights(module, original).weights()
        assert compare(nnx.state(module, nnx.Param), expected, rtol=0)
    if theirs is k.GRU:
        stock = abstract(f=lambda r: nnx.RNN(nnx.GRUCell(2, 3, rngs=r)))
        [fault] = refusal(stock, source | {"arr_2": source["arr_2"].sum(0)}, names=names)
        assert fault.startswith("refused: arr_2 (as f/bias)") and "pass both" in fault


IDS = np.int32([[0, 4], [2, 2]])
# The input, the Keras layer, and its counterpart.
ADAPTABLE = {
    "dense": (normal(2, 4), lambda: k.Dense(2, name="f"), lambda r: layers.Dense(4, 2, rngs=r)),
    "conv": (
        normal(1, *IMAGE),
        lambda: k.Conv2D(3, 2, name="f"),
        lambda r: nnx.Conv(2, 3, (2, 2), padding="VALID", rngs=r),
    ),
    "embedding": (IDS, lambda: k.Embedding(5, 4, name="f"), lambda r: nnx.Embed(5, 4, rngs=r)),
}


def adaptable(kind):
    x, theirs, ours = ADAPTABLE[kind]
    original = scrambled(functional(x.shape[1:], theirs(), dtype=x.dtype.name))
    return x, original, original.get_layer("f"), abstract(f=ours)


def without_extras(path):
    return path if path.endswith(("/kernel", "/bias", "/embeddings")) else None


@pytest.mark.parametrize("kind", ADAPTABLE)
def test_lora_factors_are_merged(kind, tmp_path):
    x, original, layer, module = adaptable(kind)
    layer.enable_lora(2, lora_alpha=3)
    save_keras_weights(scrambled(original), tmp_path / "w.npz")
    for source, names in [(original, without_extras), (original, None), (tmp_path / "w.npz", None)]:
        assert_close(call(load(nnx.clone(module), source, names=names).f, x), original(x).numpy())
    [fault] = refusal(module, {w.path: w.numpy() for w in layer.weights}, names=without_extras)
    assert fault.startswith("refused: f/") and "LoRA" in fault


@pytest.mark.parametrize("piece", ["lora_embeddings", "embeddings_scale"])
def test_a_saved_file_that_lost_a_piece_is_refused(piece, tmp_path):
    _, original, layer, module = adaptable("embedding")
    layer.enable_lora(2) if piece.startswith("lora") else layer.quantize("int8")
    save_keras_weights(original, tmp_path / "w.npz")
    with np.load(tmp_path / "w.npz") as archive:
        [fault] = refusal(module, {key: archive[key] for key in archive if piece not in key})
    assert fault.startswith(f"refused: f/embeddings needs {piece}")


def test_lora_factors_stay_apart_in_a_layer_that_has_them():
    x, original, layer, _ = adaptable("dense")
    layer.enable_lora(2, lora_alpha=3)
    module = load(
        abstract(f=lambda r: nnx.LoRALinear(4, 2, lora_rank=2, rngs=r)), scrambled(original)
    )
    assert_close(call(module.f, x), original(x).numpy())
    assert (module.f.kernel[...] == layer._kernel.numpy()).all()
    bare = abstract(f=lambda r: nnx.LoRA(4, 2, 2, rngs=r))
    [note] = notes(
        bare,
        original,
        names={f"f/lora_kernel_{s}": f"f/lora_{s}" for s in "ab"} | {"kernel": None, "bias": None},
    )
    assert note.startswith("f/lora_kernel_b is loaded without Keras's scale")


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("dense", "int8"), ("dense", "int4"), ("dense", "float8"), ("embedding", "int4")],
)
def test_quantized_layers_with_no_float_equal_are_refused(kind, mode):
    _, original, layer, module = adaptable(kind)
    layer.quantize(mode)
    for names in (without_extras, None):
        fault = refusal(module, original, names=names)[-1]
        assert fault.startswith("refused: f/") and f"is quantized to {mode}" in fault
    [fault] = refusal(module, {w.path: w.numpy() for w in layer.weights}, names=without_extras)
    assert "is quantized, with" in fault


@pytest.mark.parametrize("kind", ["dense", "embedding"])
def test_int8_weights_that_meet_unrounded_inputs_are_converted(kind):
    x, original, layer, module = adaptable(kind)
    config = keras.quantizers.Int8QuantizationConfig(activation_quantizer=None)
    layer.quantize("int8", config=config)
    for names in (without_extras, None):
        assert_close(call(load(module, original, names=names).f, x), original(x).numpy())


def test_int8_codes_without_their_scale():
    weights = {"f/kernel": np.int8([[127]]), "f/kernel_scale": [64.0]}
    own = Tree(f=Tree(kernel=nnx.Param(np.int8([[0]])), kernel_scale=nnx.Param(np.float32([0]))))
    assert load(own, weights).f.kernel[0, 0] == 127
    floats = abstract(f=lambda r: nnx.Linear(1, 1, use_bias=False, rngs=r))
    assert notes(floats, {"f/kernel": weights["f/kernel"]}) == [
        "f/kernel is int8, as a quantized kernel is, and has no scale"
    ]
