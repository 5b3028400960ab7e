"""Tensor lists whose elements differ in shape or were never set, and scatters into long ones."""

import jax
import numpy as np
import pytest

from jgrads.flax import from_tensorflow

tf = pytest.importorskip("tensorflow")

from tests.importer.support import assert_near, normal, primitives  # noqa: E402

X = normal(7, 2)


def pieces(x):
    return tf.TensorArray(tf.float32, 4, infer_shape=False).split(x, [2, 0, 3, 2])


UNEVEN = {
    "reads": lambda x: tf.concat([(xs := pieces(x)).read(2), xs.read(0), xs.read(2)], 0),
    "gather": lambda x: pieces(x).gather([3, 0, 3]),
    "joined": lambda x: pieces(x).write(1, x[:0]).concat(),
}


@pytest.mark.parametrize("name", UNEVEN)
def test_tensorflows_own_gradient_of_an_uneven_list(name):
    @tf.function
    def function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sin(UNEVEN[name](x))
        return y, tf.convert_to_tensor(tape.gradient(y, x))

    model = from_tensorflow(function)
    assert_near(jax.jit(lambda x: model(x))(X), jax.tree.map(np.asarray, function(X)))


ORDER = np.int32([*np.random.default_rng(0).permutation(60)[:48], 5, 5])


def scatter(x, indices, size):
    xs = tf.TensorArray(tf.float32, size, dynamic_size=True, element_shape=[2]).write(1, x[0] * 3)
    return xs.scatter(indices, x).stack()


@pytest.mark.parametrize("is_traced", [False, True])
def test_a_long_scatter_is_a_few_steps_in_which_the_last_write_stays(is_traced):
    x = normal(50, 2)
    function = tf.function(lambda x, ids: scatter(x, *((ids, 64) if is_traced else (ORDER, 2))))
    model = from_tensorflow(function)
    expected = np.zeros((64 if is_traced else ORDER.max() + 1, 2), np.float32)
    for i, row in [(1, x[0] * 3), *zip(ORDER, x, strict=True)]:
        expected[i] = row
    assert_near(jax.jit(lambda *xs: model(*xs))(x, ORDER), expected)
    assert len(primitives(model, x, ORDER)) < 100


def test_a_static_index_outside_a_list_is_an_error():
    function = tf.function(lambda x: tf.TensorArray(tf.float32, 7).unstack(x).gather([0, 7]))
    with pytest.raises(ValueError, match="index 7 is outside"):
        from_tensorflow(function)(X)
