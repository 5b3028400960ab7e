"""A program means the same after `import jgrads as tf` as it does through `from_tensorflow`."""

import functools

import jax
import jax.numpy as jnp
import pytest

import jgrads
from jgrads.flax import from_tensorflow
from tests.api.control import PROGRAMS, X
from tests.support.case import normal
from tests.support.harness import assert_close, is_inexact, quick_jit
from tests.support.peers import tensorflow


def loop_that_shrinks(tf, x):
    shapes = tensorflow.TensorShape([None, 2]), tensorflow.TensorShape([2])
    return tf.while_loop(
        lambda y, _: tf.shape(y)[0] > 1, lambda y, s: (y[1:], s * y[0]), (x, x[0]), shapes
    )


def clipped_gradient(tf, x):
    @tf.custom_gradient
    def product(a, b, n):
        def grad(g, h):
            return tf.minimum(g * b, 0.25), 3 * h, None

        return (a * b * tf.cast(n, a.dtype), b), grad

    return product(x, tf.sin(x), tf.constant(2))


def recomputed(tf, x):
    return tf.recompute_grad(lambda y: tf.reduce_sum(tf.exp(y), 1))(x)


# TensorFlow traces these only with shape invariants, or with no keyword for a custom gradient.
RESPELLED = {p.__name__: p for p in (loop_that_shrinks, clipped_gradient, recomputed)}


def in_both_modes(function):
    """The results, and the gradient and a directional derivative of the sum of their sines."""

    def total(x):
        results = list(map(jnp.asarray, jax.tree.leaves(function(x))))
        return sum(jnp.sin(y).sum() for y in results if is_inexact(y)), results

    def run(x, direction):
        return jax.grad(total, has_aux=True)(x), jax.jvp(total, (x,), (direction,), has_aux=True)[1]

    return quick_jit(run)(X, normal(*X.shape, seed=1))


@pytest.mark.sample(0.5)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda p: p.__name__)
def test_both_ways_in_agree(program):
    program = RESPELLED.get(program.__name__, program)
    model = from_tensorflow(tensorflow.function(lambda x: program(tensorflow, x), autograph=False))
    assert_close(in_both_modes(functools.partial(program, jgrads)), in_both_modes(model))
