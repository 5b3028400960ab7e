"""Each layer against its Keras namesake: arguments, values, gradients and initial weights."""

import inspect
import itertools

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
from flax import nnx
from scipy import stats

from jgrads import flax as layers
from jgrads import traced_checks
from jgrads._src.flax import activations, initializers
from tests.support import keras_peer as peer
from tests.support.case import normal
from tests.support.harness import assert_close, quick_jit

IMAGE, VOLUME = (2, 7, 6, 4), (2, 4, 5, 6, 4)
FIRST = {"data_format": "channels_first"}


@pytest.fixture(autouse=True)
def _double():
    with peer.double_precision():
        yield


def double(*shape, seed=0):
    return normal(*shape, seed=seed, dtype=np.float64)


def compare(kind, shape, arguments, features=None, tolerance=1e-10, **call):
    """TensorFlow's CPU kernels are channels-last, so Keras gets any other input transposed."""
    last = {k: v for k, v in arguments.items() if k != "data_format"}
    original = getattr(keras.layers, kind)(**last, name="layer")
    original.build(shape)
    peer.scramble(original)
    size = features or shape[-1]
    layer = peer.port(
        lambda **common: getattr(layers, kind)(size, **arguments, name="layer", **common), original
    )
    x, g = double(*shape), double(*original.compute_output_shape(shape), seed=1)
    if kind == "Conv2DTranspose" and "dilation_rate" in arguments:  # only XLA has the kernel
        original.call = tf.function(original.call, jit_compile=True, autograph=False)
    expected = peer.keras_pass(original, x, g, **call)
    if last != arguments:
        x, g = np.moveaxis(x, -1, 1), np.moveaxis(g, -1, 1)
        expected |= {k: np.moveaxis(expected[k], -1, 1) for k in ("output", "input gradient")}
    peer.assert_same(peer.flax_pass(layer, x, g, **call), expected, tolerance)


def window(kernel_size, strides=1, padding="valid", **others):
    return {"kernel_size": kernel_size, "strides": strides, "padding": padding, **others}


CASES = [
    ("Dense", (3, 4), {"units": 5}),
    ("Dense", (2, 3, 2, 4), {"units": 5, "use_bias": False, "activation": "softmax"}),
    ("Conv2D", IMAGE, window(3, filters=5)),
    ("Conv2D", IMAGE, window((2, 3), (3, 2), "same", filters=5, activation="relu", **FIRST)),
    ("Conv2D", IMAGE, window(2, 1, "same", filters=5, dilation_rate=(3, 2), use_bias=False)),
    ("Conv2D", IMAGE, window(3, 2, "same", filters=6, groups=2)),
    ("Conv2D", IMAGE, window(3, filters=8, groups=4, **FIRST)),
    ("Conv3D", VOLUME, window((2, 3, 2), (1, 2, 3), "same", filters=3, **FIRST)),
    ("Conv3D", VOLUME, window(2, filters=3, dilation_rate=(2, 1, 3))),
    ("Conv3D", VOLUME, window(2, 2, filters=6, groups=2)),
    ("DepthwiseConv2D", IMAGE, window(3, 2, "same", depth_multiplier=2, **FIRST)),
    ("DepthwiseConv2D", IMAGE, window((2, 3), dilation_rate=2, activation="relu6")),
    ("DepthwiseConv2D", IMAGE, window(2, 2, "same", dilation_rate=3, use_bias=False)),
    ("SeparableConv2D", IMAGE, window(3, 2, "same", filters=3, depth_multiplier=2, **FIRST)),
    ("SeparableConv2D", IMAGE, window((3, 2), filters=3, dilation_rate=2, use_bias=False)),
    ("Conv2DTranspose", IMAGE, window((3, 4), 2, "same", filters=4, **FIRST)),
    ("Conv2DTranspose", IMAGE, window((2, 4), 3, filters=3, activation="tanh")),
    ("Conv2DTranspose", IMAGE, window((1, 2), 3, "same", filters=3, use_bias=False)),
    ("Conv2DTranspose", IMAGE, window((3, 2), 3, filters=3, output_padding=(2, 0))),
    ("Conv2DTranspose", IMAGE, window((3, 4), 3, "same", filters=3, output_padding=(0, 2))),
    ("Conv2DTranspose", IMAGE, window(3, 1, "same", filters=3, dilation_rate=2)),
    ("Conv2DTranspose", IMAGE, window((2, 3), filters=3, dilation_rate=(3, 2))),
]


@pytest.mark.sample(0.17)
@pytest.mark.parametrize(("kind", "shape", "arguments"), CASES)
def test_matches_keras(kind, shape, arguments):
    compare(kind, shape, arguments)


def transposed_by_hand(x, w, stride, dilation, before, length):
    y = np.zeros(length)
    for i, t in itertools.product(range(len(x)), range(len(w))):
        if 0 <= (at := i * stride + t * dilation - before) < length:
            y[at] += x[i] * w[t]
    return y


@pytest.mark.sample(0.12)
@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize(("size", "dilation"), [(1, 1), (2, 1), (3, 1), (4, 1), (2, 2), (2, 3)])
def test_transposed_sizes_and_offsets(padding, size, dilation):
    """Also where TensorFlow cannot run the layer: an even window, "same" and no output padding."""
    x, w, span = double(3), double(size, seed=1), (size - 1) * dilation + 1
    for stride, extra in [(1, None), (3, None), (1, 0), (3, 0), (3, 1), (3, 2)]:
        arguments = (1, size), (1, stride), padding, None if extra is None else (0, extra)
        shape = keras.layers.Conv2DTranspose(1, (1, span), *arguments[1:]).compute_output_shape
        length = shape((1, 1, 3, 1))[2]
        before = max(2 * stride + span - length, 0) // 2
        layer = layers.Conv2DTranspose(
            1,
            1,
            *arguments,
            dilation_rate=(1, dilation),
            kernel_initializer=lambda key, shape, dtype: w.reshape(shape),
            rngs=nnx.Rngs(0),
        )
        y = quick_jit(lambda layer, x: layer(x))(layer, x.reshape(1, 1, 3, 1))
        assert_close(y.ravel(), transposed_by_hand(x, w, stride, dilation, before, length))


@pytest.mark.sample(0.2)
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("shape", "arguments"),
    [
        ((5, 3), {}),
        ((2, 5, 3), {"center": False, "momentum": 0.5}),
        ((2, 5, 3), {"axis": 1, "scale": False}),
        ((2, 5, 3), {"axis": 0, "epsilon": 0.1}),
        (IMAGE, {"axis": 1}),
        (IMAGE, {"axis": -2, "scale": False, "center": False}),
        (VOLUME, {}),
        ((2, 2, 3, 1, 2, 3), {"axis": 2}),
    ],
)
def test_batch_norm_matches_keras(shape, arguments, training):
    features = shape[arguments.get("axis", -1)]
    compare("BatchNormalization", shape, arguments, features, training=training)


@pytest.mark.parametrize("axis", [-1, pytest.param(1, marks=pytest.mark.sample(0))])
def test_masked_batch_norm_matches_keras(axis):
    """Keras adds 1e-7 to the count."""
    mask, shape = np.array([[1, 1, 0, 1], [1, 0, 0, 1], [0, 1, 1, 1]], bool), (3, 4, 2)
    compare(
        "BatchNormalization", shape, {"axis": axis}, shape[axis], 1e-5, training=True, mask=mask
    )


@pytest.mark.parametrize("mask", [None, np.ones(IMAGE[:-1], bool)], ids=["fused", "masked"])
def test_bessel_correction_updates_as_tensorflows_fused_op(mask):
    """Keras 2 took its moving statistics from that op."""
    x, ones, zeros = normal(*IMAGE), np.ones(4, np.float32), np.zeros(4, np.float32)
    expected = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=ones, offset=zeros, mean=zeros, variance=ones, epsilon=1e-3,
        exponential_avg_factor=0.75,
    )  # fmt: skip
    layer = layers.BatchNormalization(4, momentum=0.25, bessel_correction=True, rngs=nnx.Rngs(0))
    y, layer = quick_jit(lambda layer: (layer(x, mask=mask), layer))(layer)
    got = y, layer.moving_mean[...], layer.moving_variance[...]
    assert_close(got, [v.numpy() for v in expected[:3]])


def test_every_keras_activation_has_its_name():
    named = {n for n, f in vars(keras.activations).items() if inspect.isfunction(f)}
    # `threshold` has no default parameters, so a name cannot call it.
    assert named - {"get", "serialize", "deserialize", "threshold"} == set(activations.BY_NAME)


@pytest.mark.sample(0.12)
@pytest.mark.parametrize("name", activations.BY_NAME)
def test_activation_matches_keras_at_its_kinks(name):
    x = np.array([[-6, -3, -1, -0.5, 0, 0.5, 1, 3, 6, 7], [*double(10)]])
    if name == "celu":  # Keras adds both sides' slopes at 0, and gets 2
        x[x == 0] = 0.1
    identity = {"activation": name, "use_bias": False, "kernel_initializer": "identity"}
    original = keras.layers.Dense(10, **identity, name="layer")
    layer = layers.Dense(10, 10, **identity, name="layer", rngs=nnx.Rngs(0), **peer.DOUBLE)
    g = double(*original(x).shape, seed=1)
    # TensorFlow rounds the constants of these two to float32.
    tolerance = 1e-7 if name in ("gelu", "leaky_relu") else 1e-10
    peer.assert_same(peer.flax_pass(layer, x, g), peer.keras_pass(original, x, g), tolerance)


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("name", sorted(set(initializers.BY_NAME) - {"identity"}))
def test_initializer_draws_from_keras_distribution(name):
    keras.utils.set_random_seed(0)
    starts = {"kernel_initializer": name, "bias_initializer": name.replace("orthogonal", "ones")}
    layer = layers.Conv2D(4, 2000, (3, 2), **starts, rngs=nnx.Rngs(0))
    original = keras.layers.Conv2D(2000, (3, 2), **starts)
    original.build(IMAGE)
    for ours, theirs in [(layer.kernel, original.kernel), (layer.bias, original.bias)]:
        assert stats.ks_2samp(np.ravel(ours[...]), np.ravel(theirs)).pvalue > 1e-4


# The first takes both of its layers, and the second its weights' shapes, since it sees no input.
# The others have the signatures of their siblings.
OWN_ORDER = ("Bidirectional", "EinsumDense", "Conv3DTranspose", "RandomTranslation")
NAMESAKES = [n for n in layers.__all__ if hasattr(keras.layers, n.removesuffix("Bag"))]


@pytest.mark.parametrize("kind", [name for name in NAMESAKES if name not in OWN_ORDER])
def test_arguments_follow_keras_after_the_input_size(kind):
    def positional(cls):
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        plain = {(1, 1): 1, (1, 1, 1): 1, "Zeros": "zeros"}
        usual = (p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD)
        return [(p.name, plain.get(p.default, p.default)) for p in usual]

    ours = positional(getattr(layers, kind))
    ours = ours[ours[0][0] in ("in_features", "num_features", "shape") :]
    assert ours == positional(getattr(keras.layers, kind.removesuffix("Bag")))[: len(ours)]


IDS = np.array([[3, 1, 3, 0], [0, 0, 0, 0], [5, 0, 2, 2]])


@pytest.mark.sample(0.17)
@pytest.mark.parametrize("form", ["padded", "masked", "ragged"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
def test_embedding_bag_matches_tensorflow(combiner, weighted, form):
    table, w, g = double(6, 2), 1 + double(3, 4, seed=1) ** 2, double(3, 2, seed=2)
    keep = IDS != 0
    where = np.argwhere(keep)

    variables = [tf.constant(table), tf.constant(w)]
    with tf.GradientTape() as tape:
        tape.watch(variables)
        sparse_w = tf.SparseTensor(where, tf.gather_nd(variables[1], where), IDS.shape)
        sparse_ids = tf.SparseTensor(where, IDS[keep], IDS.shape)
        y = tf.nn.embedding_lookup_sparse(
            variables[0], sparse_ids, sparse_w if weighted else None, combiner
        )
    grads = tape.gradient(y, variables, tf.constant(g), "zero")

    def bag(table, w, ids):
        options = {"combiner": combiner, "mask_zero": form == "padded", "rngs": nnx.Rngs(0)}
        layer = layers.EmbeddingBag(6, 2, lambda *_: table, **options)
        if form == "ragged":
            return layer(ids[keep], where[:, 0], weights=w[keep] if weighted else None)
        if form == "padded":
            return layer(ids, weights=w if weighted else None)
        w = jnp.where(keep, w, np.nan) if weighted else None
        return layer(jnp.where(keep, ids, -1), weights=w, mask=keep)

    @quick_jit
    def run(table, w, ids):
        y, pullback = jax.vjp(lambda *xs: bag(*xs, ids), table, w)
        return y, pullback(g)

    assert_close(run(table, w, IDS), [tf.convert_to_tensor(v).numpy() for v in (y, *grads)])


@traced_checks(False)
def test_a_traced_id_out_of_range_spoils_only_its_own_bag():
    layer = layers.EmbeddingBag(6, 1, "ones", rngs=nnx.Rngs(0))
    ids = np.array([[[1, 6], [1, 2], [-1, 2]]])
    run = quick_jit(lambda ids: (layer(ids), layer(ids, weights=np.ones(ids.shape))))
    for y in run(ids):
        np.testing.assert_array_equal(y, [[[np.nan], [1], [np.nan]]])
