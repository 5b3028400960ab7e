"""Runs a function of `tf` with TensorFlow and with jgrads."""

import jax
import jax.numpy as jnp
import numpy as np

import jgrads
from tests.support.harness import assert_close, is_inexact, quick_jit
from tests.support.peers import tensorflow


def _scalar(tf, results):
    return sum(tf.reduce_sum(tf.sin(y)) for y in results if is_inexact(y))


def assert_same_as_tensorflow(program, *inputs, eagerly=False, tolerance=None):
    """`program(tf, *inputs)` under `jit` gives TensorFlow's structure, values and gradients."""
    tensors = list(map(tensorflow.constant, inputs))
    variables = [i for i, x in enumerate(inputs) if is_inexact(x)]
    with tensorflow.GradientTape() as tape:
        tape.watch([tensors[i] for i in variables])
        results = jax.tree.map(tensorflow.convert_to_tensor, program(tensorflow, *tensors))
        total = _scalar(tensorflow, jax.tree.leaves(results))
    gradients = map(
        tensorflow.convert_to_tensor, tape.gradient(total, [tensors[i] for i in variables])
    )
    expected = jax.tree.map(np.asarray, (tuple(gradients), results))

    def run(*inputs):
        results = jax.tree.map(jnp.asarray, program(jgrads, *inputs))
        return _scalar(jgrads, jax.tree.leaves(results)), results

    both = jax.grad(run, variables, has_aux=True)
    for function in (quick_jit(both), both)[: 1 + eagerly]:
        got = function(*map(jnp.asarray, inputs))
        assert_close(got, expected, program.__name__, tolerance)
        assert jax.tree.map(lambda y: y.dtype, got) == jax.tree.map(
            lambda y: jax.dtypes.canonicalize_dtype(y.dtype), expected
        )
