"""Ports a program given as text, and runs it before and after."""

import re
import textwrap

import jax
import numpy as np

from jgrads._src.porting.rewriting import ported
from tests.support.peers import tf


def port(text):
    """The ported text. A second run must change nothing."""
    result = ported(textwrap.dedent(text).encode())
    assert ported(result) == result
    assert not re.search(rb"^\s*(import|from) tensorflow\b", result, re.M)
    return result.decode()


def run(text, name="program"):
    namespace = {"__name__": name}
    exec(compile(textwrap.dedent(text), name, "exec"), namespace)
    return namespace


def marks(text):
    """The notes of the ported text, by the line of code that each stands above."""
    found = re.findall(r"((?:^ *# PORT: .*\n)+) *(.*)", port(text), re.M)
    return {code: notes for notes, code in found}


def _weights(y):
    return np.cos(np.arange(np.prod(y.shape, dtype=int), dtype=np.float32)).reshape(y.shape)


def assert_same(text, *arrays, notes=None):
    """The program's `f` gives TensorFlow's value and gradients after the port, under `jit`.

    It has no marks, other than those that say `notes`.
    """
    inputs = [tf.constant(x) for x in arrays]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        expected = tf.convert_to_tensor(run(text)["f"](*inputs))
        total = tf.reduce_sum(tf.cast(expected, tf.float32) * _weights(expected))
    gradients = tape.gradient(total, inputs, unconnected_gradients="zero")

    assert all(notes and notes in found for found in marks(text).values())
    f = run(port(text))["f"]

    def weighted(inputs):
        y = jax.numpy.asarray(f(*inputs))
        return (y * _weights(y)).sum(), y

    got, value = jax.jit(jax.grad(weighted, has_aux=True))(arrays)
    assert value.dtype == jax.dtypes.canonicalize_dtype(expected.numpy().dtype)
    for a, b in zip([value, *got], [expected, *gradients], strict=True):
        b = tf.convert_to_tensor(b).numpy()
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6)
