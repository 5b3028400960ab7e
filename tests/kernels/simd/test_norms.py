"""The native moments and norms against float64, on random shapes, and the activations they fuse."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jgrads import cpu_kernels, nn, raw_ops
from jgrads._src.kernels.simd import batch_norm, layer_norm, moments
from jgrads.flax import BatchNormalization, LayerNormalization
from tests.kernels.simd.guarded import (
    DRAWS,
    WIDTHS,
    assert_within,
    needs_kernels,
    on_any_threads,
    spoiled,
)
from tests.kernels.simd.test_choice import TRANSFORMS, assert_close, kernels, lowered

pytestmark = [needs_kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
NATIVE = {"batch": batch_norm, "layer": layer_norm}
ACTIVATIONS = {None: lambda x: x, "relu": nn.relu, "relu6": nn.relu6, "silu": nn.silu}


def draw(rng, kind):
    """Samples, often far from 0, and the axes of their moments."""
    rows = int(rng.integers(2, rng.choice([5, 70, 1500])))
    columns = int(rng.integers(8 if kind == "batch" else 32, 600 if rows < 70 else 150))
    columns -= columns % rng.choice([1, 8])  # whole vectors have kernels of their own
    x = rng.standard_normal((rows, columns)) * rng.choice([1, 30]) + rng.choice([0, 0, 1e5])
    return x.astype(np.float32), (0,) if kind == "batch" else (1,)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kind", NATIVE)
def test_random_moments(kind, width):
    for seed in range(DRAWS):
        rng = np.random.default_rng([seed, width])
        x, axes = draw(rng, kind)
        x[0, 0] *= 1e6  # an outlier where the sums start
        x[-1], x[:, -1] = 123456.7, 123456.7
        x = spoiled(rng, x) if seed % 3 == 2 else x
        mean, rest, variance = on_any_threads(rng, width, moments.moments, x, axes=axes)
        wanted, spread = (f(x.astype(float), axes, keepdims=True) for f in (np.mean, np.var))
        assert_within(mean, wanted, 1e-7 * abs(wanted) + 1e-12 * np.sqrt(spread))
        assert_within(variance, spread, 1e-7 * spread + 1e-20)
        missed = np.where(np.isfinite(wanted), wanted - mean, 0)
        assert_within(rest, missed, np.nan_to_num(1e-12 * (abs(wanted) + np.sqrt(spread))))


def exact(g, x, scale, offset, epsilon, axes, activation):
    """The result and the four gradients, and how far the activation's input is from a kink."""
    g, x = g.astype(float), x.astype(float)
    inverse = 1 / np.sqrt(x.var(axes, keepdims=True) + epsilon)
    unit = (x - x.mean(axes, keepdims=True)) * inverse
    y = v = unit * scale + offset
    if activation == "silu":
        gate = 1 / (1 + np.exp(-v))
        y, g = v * gate, np.where(g == 0, 0, g * gate * (1 + v * (1 - gate)))
    elif activation:
        top = 6 if activation == "relu6" else np.inf
        y, g = np.clip(v, 0, top), np.where((v <= 0) | (v >= top), 0, g * ~np.isnan(v))
    d = g * scale
    products = (d * unit).mean(axes, keepdims=True)
    dx = (d - d.mean(axes, keepdims=True) - unit * products) * inverse
    dx = np.where((d == 0).all(axes, keepdims=True) & (axes == (1,)), 0, dx)  # a masked row
    d_epsilon = -0.5 * products * x.shape[axes[0]] * inverse**2
    # In a layer norm the scale is a product of its own, to which a cotangent of 0 adds nothing.
    d_scale = np.where((g == 0) & (axes == (1,)), 0, g * unit).sum(0)
    d_epsilon = d_epsilon if epsilon.ndim else d_epsilon.sum()
    return [y, dx, d_scale, g.sum(0), d_epsilon], np.minimum(abs(v), abs(v - 6))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("kind", NATIVE)
@pytest.mark.sample(0.25)
def test_random_norms(kind, activation, width):
    for seed, spoil in zip(range(DRAWS), itertools.cycle([None, None, "x", "g"])):
        rng = np.random.default_rng([seed, width])
        x, axes = draw(rng, kind)
        scale, offset = 3 * rng.standard_normal((2, x.shape[1]), np.float32)
        epsilon = np.full(x.sum(axes, keepdims=True).shape if seed % 3 else (), 0.01, np.float32)
        g = rng.standard_normal(x.shape, np.float32)
        g[exact(g, x, scale, offset, epsilon, axes, activation)[1] < 1e-4] = 0
        x = spoiled(rng, x) if spoil == "x" else x
        if spoil == "g":
            g.flat[rng.integers(g.size)] = np.nan
        operands = x, scale, offset, *on_any_threads(rng, width, moments.moments, x, axes=axes)
        static = {"axes": axes, "activation": activation}
        got = [
            on_any_threads(rng, width, NATIVE[kind].forward, *operands, epsilon, **static),
            *on_any_threads(rng, width, NATIVE[kind].backward, g, *operands, epsilon, **static),
        ]
        wanted, _ = exact(g, x, scale, offset, epsilon, axes, activation)
        # The terms of a gradient can cancel, so their size sets its error.
        gain = 10 / np.sqrt(np.nan_to_num(x.astype(float).var(axes, keepdims=True)) + epsilon)
        terms = gain**2 * x.shape[axes[0]] ** 0.5
        sizes = [30, 10 * gain, *[3 * len(x) ** 0.5] * 2, terms if epsilon.ndim else terms.sum()]
        for i, (a, b, size) in enumerate(zip(got, wanted, sizes, strict=True)):
            assert_within(a, np.asarray(b), 1e-6 * size, f"result {i} of seed {seed}")


def by_op(x, v):
    return raw_ops.FusedBatchNormV3(x, v, v - 1, [], []).y


def by_rows(x, v):
    layer = LayerNormalization(len(v), epsilon=0.01, rngs=nnx.Rngs(0))
    layer.gamma, layer.beta = nnx.Param(v), nnx.Param(v - 1)
    return layer(x)


def by_layer(x, v):
    layer = BatchNormalization(len(v), rngs=nnx.Rngs(0))
    layer.gamma = nnx.Param(v)
    return layer(x)


X, V = (np.random.default_rng(0).standard_normal(s, np.float32) for s in [(4, 3, 3, 40), (40,)])


@pytest.mark.parametrize("activation", ["relu", "relu6", "silu"])
@pytest.mark.parametrize("norm", [by_op, by_rows, by_layer])
@pytest.mark.sample(0.4)
def test_an_activation_joins_the_norm_before_it(norm, activation):
    def step(x, v, g):
        y, pullback = jax.vjp(lambda x, v: ACTIVATIONS[activation](norm(x, v)), x, v)
        return y, pullback(g)

    compiled = jax.jit(step).lower(X, 3 * V, X).compile()
    text = compiled.as_text()
    assert text.count('custom_call_target="jgrads_') == 3
    assert not any(f" {op}(" in text for op in ("clamp", "exponential", "select"))
    assert_close(compiled(X, 3 * V, X), jax.jit(cpu_kernels("tuned")(step))(X, 3 * V, X))


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("activation", ["relu6", "silu"])
@pytest.mark.parametrize("norm", [by_op, by_rows])
@pytest.mark.sample(0.15)
def test_a_transform_of_a_fused_norm(norm, activation, name):
    def f(x, v):
        y = norm(x, v)  # it is used with the activation, and without
        return (jnp.sin(ACTIVATIONS[activation](y)) * y).sum()

    ours, theirs = (jax.jit(TRANSFORMS[name](cpu_kernels(k)(f))) for k in ("native", "tuned"))
    assert_close(ours(X, V), theirs(X, V))


@pytest.mark.parametrize("padding", [np.nan, np.inf])
def test_a_masked_row_of_a_layer_norm_may_hold_anything(padding):
    def loss(x, v):
        return jnp.sin(by_rows(x, v)[:3]).sum()

    def orders(x, v):
        first = jax.grad(loss, (0, 1))
        return first(x, v), jax.jvp(first, (x, v), (jnp.zeros_like(x), v))[1]

    x, step = X.copy(), jax.jit(orders)
    x[3, 1:] = padding
    assert_close(step(x, V), step(X, V))
    assert_close(jax.export.export(step)(x, V).call(x, V), step(X, V))


def test_an_exported_norm_has_the_same_gradient():
    step = jax.jit(jax.grad(lambda x, v: jnp.sin(nn.relu(by_op(x, v))).sum(), (0, 1)))
    exported = jax.export.export(step)(X, V)
    assert kernels(lowered(step, X, V)) and not kernels(exported.mlir_module())
    assert_close(exported.call(X, V), step(X, V))


def test_an_offer_keeps_no_tracer_alive():
    with jax.checking_leaks():
        jax.eval_shape(jax.grad(lambda x: nn.relu(by_op(x, V)).sum()), X)


@pytest.mark.parametrize("activation", ["relu", "relu6", "silu"])
def test_a_fused_activation_at_its_kinks_and_in_its_tails(activation):
    """With a scale of 0, the activation's input is the offset."""
    offsets = np.float32([0, 6, -1e-30, 1e-30, -80, 80, -200, 3e38, -np.inf, np.inf, np.nan, -9])
    x, scale = X[..., : len(offsets)], np.zeros_like(offsets)

    def step(f, offsets):
        y, pullback = jax.vjp(lambda v: ACTIVATIONS[activation](f(v)), offsets)
        return y, pullback(jnp.ones_like(y))[0]

    ours = jax.jit(lambda v: step(lambda v: raw_ops.FusedBatchNormV3(x, scale, v, [], []).y, v))
    theirs = step(lambda v: jnp.broadcast_to(v, x.shape), offsets)
    for got, wanted in zip(ours(offsets), theirs, strict=True):
        np.testing.assert_allclose(got, wanted, 1e-6)
