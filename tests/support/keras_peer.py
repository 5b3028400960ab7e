"""Keras on TensorFlow in float64, as the oracle of the Flax layers."""

import contextlib

import jax
import numpy as np
from flax import nnx

from jgrads.flax import load_keras_weights
from tests.support.harness import quick_jit
from tests.support.peers import keras, tf

DOUBLE = {"param_dtype": np.float64}


@contextlib.contextmanager
def double_precision():
    """Both libraries compute in float64. The tests' tolerances are far below float32's noise."""
    policy, floatx = keras.config.dtype_policy(), keras.config.floatx()
    keras.config.set_floatx("float64")  # or `keras.Input` would round to float32
    keras.config.set_dtype_policy("float64")
    try:
        with jax.enable_x64(True):
            yield
    finally:
        keras.config.set_dtype_policy(policy)
        keras.config.set_floatx(floatx)


def scramble(model, seed=0):
    """Redraws a Keras model's vectors, which start at 0 or 1 and would hide a mix-up."""
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        assert weight.dtype == "float64"
        if len(weight.shape) == 1:
            positive = weight.name in ("gamma", "moving_variance")
            weight.assign(rng.uniform(-0.5, 0.5, weight.shape) + positive)


def port(build, original):
    """The module `build(**common)`, in float64, with the weights of `original`."""
    module = nnx.eval_shape(lambda: build(rngs=nnx.Rngs(0), **DOUBLE))
    load_keras_weights(module, original)
    return module


def by_keras_path(module, kind=nnx.Variable):
    """The arrays in a module whose layers all have names, found without the loader."""
    return {
        f"{layer.name}/{name}": np.asarray(variable[...])
        for _, layer in nnx.iter_modules(module)
        for name, variable in vars(layer).items()
        if isinstance(variable, kind)
    }


def keras_weights(variables, values=None):
    pairs = zip(variables, variables if values is None else values, strict=True)
    return {"/".join(v.path.split("/")[-2:]): np.asarray(value) for v, value in pairs}


def keras_pass(model, x, g, **options):
    """The output, the gradients for the cotangent `g`, and the other weights afterwards."""
    x = tf.constant(x)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = model(x, **options)
    assert y.dtype == tf.float64
    dx, *grads = tape.gradient(y, [x, *model.trainable_variables], tf.constant(g))
    return {
        "output": y.numpy(),
        "input gradient": dx.numpy(),
        "gradients": keras_weights(model.trainable_variables, grads),
        "statistics": keras_weights(model.non_trainable_variables),
    }


def flax_pass(module, x, g, **options):
    """As `keras_pass`. `module` is left as it was."""
    graph, params, rest = nnx.split(module, nnx.Param, ...)

    def forward(params, x, rest):
        module = nnx.merge(graph, params, rest, copy=True)
        return module(x, **options), nnx.state(module, nnx.BatchStat)

    @quick_jit
    def run(params, x, rest, g):
        y, pullback, rest = jax.vjp(lambda *xs: forward(*xs, rest), params, x, has_aux=True)
        return y, *pullback(g), rest

    y, grads, dx, rest = run(params, x, rest, g)
    results = nnx.merge(graph, grads, rest)
    return {
        "output": y,
        "input gradient": dx,
        "gradients": by_keras_path(results, nnx.Param),
        "statistics": by_keras_path(results, nnx.BatchStat),
    }


def assert_same(got, expected, tolerance=1e-10, label=""):
    """Compares nested dicts by key. An error is relative to the largest element of its array.

    An array that is all rounding error, as a bias's gradient before a batch norm is, is measured
    against a thousandth of the largest element in its dict.
    """
    assert got.keys() == expected.keys(), label
    arrays = {k: np.asarray(v) for k, v in expected.items() if not isinstance(v, dict)}
    floor = 1e-3 * max((np.abs(v).max(initial=0) for v in arrays.values()), default=0)
    for key in expected:
        if key not in arrays:
            assert_same(got[key], expected[key], tolerance, f"{label} {key}")
            continue
        a, b = np.asarray(got[key]), arrays[key]
        bound = tolerance * np.abs(b).max(initial=floor)
        np.testing.assert_allclose(a, b, 0, bound, False, f"{label} {key}", strict=True)
