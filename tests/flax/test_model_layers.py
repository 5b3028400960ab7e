"""The layers that whole models need, on their own. tests/keras holds their numbers to Keras."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax.sharding import AxisType

from jgrads import flax as layers

RECURRENT = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
HEADS = {
    f"{part}/{name}": shape
    for part in ("query", "key", "value")
    for name, shape in (("kernel", (4, 2, 3)), ("bias", (2, 3)))
}

# Checkpoints hold these names and layouts, so none may ever change. Inputs are (2, 6, 4).
LAYERS = {
    "Conv1D": ((4, 5, 3), {"kernel": (3, 4, 5), "bias": (5,)}),
    "Conv1DTranspose": ((4, 5, 3), {"kernel": (3, 5, 4), "bias": (5,)}),
    "DepthwiseConv1D": ((4, 3), {"kernel": (3, 4, 1), "bias": (4,)}),
    "SeparableConv1D": (
        (4, 5, 3),
        {"depthwise_kernel": (3, 4, 1), "pointwise_kernel": (1, 4, 5), "bias": (5,)},
    ),
    "SimpleRNN": ((4, 5), {"kernel": (4, 5), "recurrent_kernel": (5, 5), "bias": (5,)}),
    "GRU": ((4, 5), {"kernel": (4, 15), "recurrent_kernel": (5, 15), "bias": (2, 15)}),
    "LSTM": ((4, 5), {"kernel": (4, 20), "recurrent_kernel": (5, 20), "bias": (20,)}),
    "MultiHeadAttention": (
        (4, 2, 3),
        HEADS | {"attention_output/kernel": (2, 3, 4), "attention_output/bias": (4,)},
    ),
    "AdditiveAttention": ((4,), {"scale": (4,)}),
    "Attention": ((True, "concat"), {"scale": (), "concat_score_weight": ()}),
    "LayerNormalization": (((6, 4), (1, 2)), {"gamma": (6, 4), "beta": (6, 4)}),
    "GroupNormalization": ((4, 2), {"gamma": (4,), "beta": (4,)}),
    "RMSNormalization": ((4,), {"scale": (4,)}),
    "Normalization": ((4,), {"mean": (4,), "variance": (4,)}),
    "PReLU": (((1, 4),), {"alpha": (1, 4)}),
    "LayerScale": ((4,), {"gamma": (4,)}),
    "Embedding": ((7, 5), {"embeddings": (7, 5)}),
}


def make(kind, *arguments, **options):
    return getattr(layers, kind)(*arguments or LAYERS[kind][0], rngs=nnx.Rngs(0), **options)


@pytest.mark.parametrize("kind", LAYERS)
def test_variables_are_pinned_and_half_precision_traces_for_any_batch(kind):
    layer = nnx.eval_shape(lambda: make(kind, dtype=jnp.bfloat16))
    state = {"/".join(path): v for path, v in nnx.to_flat_state(nnx.state(layer))}
    assert {path: (v.shape, v.dtype) for path, v in state.items()} == {
        path: (shape, np.float32) for path, shape in LAYERS[kind][1].items()
    }

    def call(layer, x):
        if kind == "MultiHeadAttention":
            return layer(x, x)
        return layer([x, x] if kind.endswith("Attention") else x)

    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 6, 4"), np.float32)
    assert jax.eval_shape(call, layer, x).dtype == jnp.bfloat16


@pytest.mark.sample(0.4)
@pytest.mark.parametrize("kind", RECURRENT)
def test_padding_that_holds_nan_changes_no_value_and_no_gradient(kind):
    layer, x = make(kind), np.random.default_rng(0).standard_normal((1, 3, 4), np.float32)
    padded = np.insert(x, [1, 3], np.nan, axis=1)
    step = nnx.jit(nnx.value_and_grad(lambda layer, x, mask: layer(x, mask=mask).sum()))
    got, expected = step(layer, padded, np.isfinite(padded[..., 0])), step(layer, x, None)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


@pytest.mark.sample(0.4)
@pytest.mark.parametrize("kind", RECURRENT)
def test_recurrent_dropout_acts_only_in_training(kind):
    layer, x = make(kind, dropout=0.5, recurrent_dropout=0.5), np.ones((8, 3, 4), np.float32)
    noisy, plain = nnx.jit(lambda layer: (layer(x), layer(x, training=False)))(layer)
    assert np.ptp(noisy, axis=0).max() > 0.01 and np.ptp(plain, axis=0).max() < 1e-6


def test_an_lstm_starts_with_its_forget_gate_open():
    assert make("LSTM", 1, 2).bias[...].tolist() == [0, 0, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("kind", "variance"),
    [("GaussianNoise", 1.09), ("GaussianDropout", 1 / 0.7), ("AlphaDropout", 1)],
)
def test_noise_has_its_stated_variance(kind, variance):
    x = np.random.default_rng(0).standard_normal(100_000, np.float32)
    y = np.asarray(nnx.jit(lambda layer: layer(x))(make(kind, 0.3)))
    np.testing.assert_allclose([y.mean(), y.var()], [0, variance], atol=0.03)


@pytest.mark.sample(0.4)
@pytest.mark.parametrize(
    ("kind", "factors"),
    [
        ("RandomRotation", [(0.1, 0.1)]),
        ("RandomZoom", [(0.3, 0.3), (-0.2, -0.2)]),
        ("RandomTranslation", [(0.3, 0.3), (-0.2, -0.2)]),
        ("RandomBrightness", [(0.3, 0.3)]),
    ],
)
def test_a_range_of_one_value_changes_images_as_in_keras(kind, factors):
    keras = pytest.importorskip("tf_keras")
    images = np.random.default_rng(0).uniform(0, 255, (2, 7, 9, 3)).astype(np.float32)
    got = nnx.jit(lambda layer: layer(images))(make(kind, *factors))
    expected = getattr(keras.layers, kind)(*factors)(images, training=True)
    np.testing.assert_allclose(got, expected, atol=0.01)


def test_the_rule_of_a_plain_lstm_agrees_with_the_general_loop_to_second_order():
    """An activation that is given as a function takes the general loop."""
    options = {"return_sequences": True, "return_state": True}
    pair = [make("LSTM", activation=activation, **options) for activation in ("tanh", jnp.tanh)]
    rng = np.random.default_rng(0)
    x, h, c = (rng.standard_normal(shape, np.float32) for shape in ((2, 3, 4), (2, 5), (2, 5)))

    @jax.jit
    def derivatives(arguments, mask):
        def loss(arguments):
            layer, x, states = arguments
            return sum(jnp.sin(y).sum() for y in layer(x, states, mask))

        def size_of_gradient(arguments):
            return sum((g**2).sum() for g in jax.tree.leaves(jax.grad(loss)(arguments)))

        return jax.grad(size_of_gradient)(arguments), jax.jvp(loss, (arguments,), (arguments,))

    mask = np.array([[True, False, True], [False, True, True]])
    both = (derivatives((layer, x, [h, c]), mask) for layer in pair)
    for a, b in zip(*map(jax.tree.leaves, both), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("axes", [AxisType.Auto, AxisType.Explicit], ids=lambda kind: kind.name)
@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.sample(0.15)
def test_a_sharded_batch(kind, axes):
    graph, params, rest = nnx.split(make(kind), nnx.Param, ...)

    def loss(params, x):
        options = {"mask": x[..., 0] > 1} if kind in RECURRENT else {}
        inputs = [x, x] if "Attention" in kind else x
        arguments = inputs if kind == "MultiHeadAttention" else [inputs]
        return jnp.sin(nnx.merge(graph, params, rest, copy=True)(*arguments, **options)).sum()

    x = np.random.default_rng(0).random((8, 6, 4), np.float32) * 3
    want = jax.jit(jax.grad(loss, (0, 1)))(params, x)
    with jax.set_mesh(jax.make_mesh((4,), ("batch",), (axes,), devices=jax.devices("cpu")[:4])):
        arguments = jax.device_put((params, x), (jax.P(), jax.P("batch")))
        step = jax.jit(jax.grad(loss, (0, 1))).lower(*arguments).compile()
        got = step(*arguments)
    # On explicit axes, the compiler gathers an operand of JAX's own products for some gradients.
    assert axes == AxisType.Explicit or "all-gather" not in step.as_text()
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=3e-5, rtol=1e-5), got, want)
