"""A variable of Keras or Flax stands for its array."""

import jax
import numpy as np

import jgrads as tf


class Variable:
    """Like Keras's, it is no pytree."""

    def __init__(self, value):
        self.value = value

    def __jax_array__(self):
        return self.value


def test_a_traced_variable_is_taken_alone_and_in_a_list():
    def f(x):
        v = Variable(x)
        assert tf.is_tensor(v)
        return tf.reduce_sum(tf.concat([v, tf.square(v)], 0))

    np.testing.assert_array_equal(jax.jit(jax.grad(f))(np.float32([1, 2])), [3, 5])
