"""A model's 64-bit tensors have 64 bits, while x64 is off."""

import jax
import numpy as np
import pytest
from flax import nnx

from jgrads._src.arguments.registry import OPS
from jgrads._src.importer.model import Node
from jgrads._src.importer.preparing.widths import states_wide
from jgrads.flax import from_tensorflow

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

from tests.api.raw.support import definition  # noqa: E402
from tests.importer.support import (  # noqa: E402
    assert_near,
    by_tensorflow,
    frozen,
    jitted,
    normal,
    v1,
    with_gradient,
)

pytestmark = pytest.mark.filterwarnings("error:.*dtype.*64")

IDS, X = np.int32([[3, 70_000, -2_000_000_000], [0, 1, 123_456]]), normal(4, 3)


def wide(x):
    return tf.cast(x, tf.int64)


def hashed_in_a_loop(x):
    return tf.foldl(lambda h, row: (h * 1_000_003 + row) % (2**61 - 1), wide(x) + 2**35) % 1009


INTEGERS = {
    "shifts": lambda x: tf.bitwise.right_shift(wide(x) * 0x9E3779B9, 40),
    "loop": hashed_in_a_loop,
    "branch": lambda x: tf.cond(x[0, 0] > 0, lambda: wide(x) ** 2, lambda: wide(x)) // 2**33,
    "positions": lambda x: (tf.argmax(x, 1) + 1) * 2**40 % 1001,
    "bits": lambda x: tf.bitcast(wide(x) * 2**20, tf.int32),
    "to float": lambda x: tf.cast(tf.reduce_sum(wide(x) * 3000, 0), tf.float32),
}


@pytest.mark.sample(0.5)
@pytest.mark.parametrize("name", INTEGERS)
def test_integers(name):
    function = tf.function(INTEGERS[name])
    model, expected = from_tensorflow(function), function(IDS).numpy()
    mapped = jax.vmap(lambda x: model(x))(IDS[None])[0]
    for got in (model(IDS), jitted(model, IDS), mapped):
        assert got.dtype == jax.dtypes.canonicalize_dtype(expected.dtype)
        np.testing.assert_array_equal(got, expected)


def far(body):
    """Float32 would lose all of `x` in the sum."""
    return lambda x: tf.cast(body(tf.cast(x, tf.float64) + 1e9), tf.float32)


FLOATS = {
    "moments": lambda x: x - tf.reduce_mean(x, 0) + tf.math.reduce_variance(x),
    "indexing": lambda x: tf.concat([tf.gather(x, [2, 0])[:, ::-1], x[1:2]], 0) - 1e9,
    "loop": lambda x: tf.scan(lambda a, b: tf.sin(a) + b, x) - 1e9,
    "bounded loop": lambda x: (
        tf.while_loop(lambda y: y[0, 0] > 0, lambda y: [y - 4e8], [x], maximum_iterations=4)[0]
        + 2e8
    ),
    "branch": lambda x: tf.cond(x[0, 0] > 0, lambda: tf.cos(x), lambda: x),
    "norm": lambda x: tf.nn.gelu(
        tf.nn.batch_normalization(x, *tf.nn.moments(x, 0), None, None, 1e-3)
    ),
    "convolution": lambda x: tf.nn.conv1d(x[None], np.float64([[[1], [-2], [1]]]), 1, "SAME"),
}


@pytest.mark.sample(0.3)
@pytest.mark.parametrize("name", FLOATS)
def test_floats(name):
    function = tf.function(far(FLOATS[name]))
    model, expected = from_tensorflow(function), by_tensorflow(function, X)
    assert_near(jax.jit(with_gradient(model))(X), expected)
    assert_near(with_gradient(jax.jit(lambda x: model(x)))(X), expected)
    assert_near(with_gradient(model)(X), expected)


def test_a_size_that_is_computed_in_float64():
    function = tf.function(
        lambda x: tf.image.central_crop(x, 0.6), [tf.TensorSpec([None, None, 1])]
    )
    for side in (5, 15, 35):
        x = normal(side, 50, 1)
        assert_near(jitted(from_tensorflow(function), x), function(x).numpy())


def test_an_inner_tensor_of_64_bits_may_be_fed(tmp_path):
    def build():
        inner = tf.add(v1.placeholder(tf.int64, None), 1, "inner")
        _, h = v1.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, h * 2**12), [0, inner])
        tf.math.floormod(h, 1001, "y")

    model = from_tensorflow(frozen(tmp_path, build), inputs="inner", outputs="y")
    np.testing.assert_array_equal(jitted(model, IDS)["y"], np.int64(IDS) * 2**24 % 1001)
    assert model(2**36)["y"] == 2**60 % 1001


def test_a_supplied_op_may_give_32_bits():
    function = tf.function(lambda x: tf.argmax(x, 1) * 2**40 % 7)
    model = from_tensorflow(function, ops={"ArgMax": lambda x, axis: x.argmax(1).astype("int32")})
    np.testing.assert_array_equal(jitted(model, X), function(X))


def test_a_result_that_does_not_fit_is_an_error():
    model = from_tensorflow(tf.function(lambda x: wide(x) * 2))
    with pytest.raises(ValueError, match=r"`output 0` must fit int32.*-4000000000"):
        model(IDS)
    with jax.enable_x64(True):
        np.testing.assert_array_equal(model(IDS), np.int64(IDS) * 2)
    with pytest.raises(ValueError, match="must fit float32"):
        from_tensorflow(tf.function(lambda x: tf.cast(x, tf.float64) * 1e300))(X)


def test_variables_keep_the_bits_that_the_module_cannot_hold():
    salt, count = tf.Variable(np.int64([2**45 + 3, 5])), tf.Variable(np.int64(2**31 - 2))
    scale = tf.Variable(np.float64(1 + 1e-12))

    @tf.function(input_signature=[tf.TensorSpec([])])
    def function(x):
        count.assign_add(1)
        return salt % 1000, (scale - 1) * 1e12 * tf.cast(x, tf.float64)

    model = from_tensorflow(function)
    slopes, (rest, y) = nnx.jit(nnx.grad(lambda m: ((ys := m(2.0))[1], ys), has_aux=True))(model)
    assert rest.tolist() == [(2**45 + 3) % 1000, 5]
    assert_near([y, *jax.tree.leaves(slopes)], [2, 2e12], 1e-3)
    with pytest.raises(ValueError, match=r"must fit int32.*2147483648"):
        model(2.0)
    model.weights["salt"][...] += 1
    with pytest.raises(ValueError, match="must keep its entries that do not fit int32"):
        model(2.0)


TIMES = {
    "bins": (tf.int64, keras.layers.Discretization([1.6e12, 1.7e12])),
    "table": (tf.int64, keras.layers.IntegerLookup(vocabulary=[5, 1_650_000_000_000])),
    "difference": (tf.float64, lambda t: tf.reshape(t, [1, -1]) - 1.65e12),
}


@pytest.mark.parametrize("name", TIMES)
def test_an_input_that_needs_64_bits_is_refused_once_jit_has_narrowed_it(name):
    dtype, body = TIMES[name]
    function = tf.function(lambda t: body(t), [tf.TensorSpec([None], dtype)])
    times = np.array([1_650_000_000_000, 1_650_000_000_001], dtype.as_numpy_dtype)
    model, expected = from_tensorflow(function), function(times).numpy()
    np.testing.assert_array_equal(model(times), expected)
    with pytest.raises(TypeError, match=r"input 0 .* needs the 64 bits.*x64"):
        jitted(model, times)
    with jax.enable_x64(True):
        np.testing.assert_array_equal(jitted(model, times), expected)


def test_the_float32_part_of_a_model_has_no_wide_step():
    def features(x):
        return tf.nn.max_pool1d(tf.nn.top_k(tf.nn.softmax(x), 2).values[None], 2, 2, "VALID")

    model = from_tensorflow(tf.function(lambda x: (features(x), tf.argmax(x))))
    step = jax.jit(jax.grad(lambda x: model(x)[0].sum()))
    plain = from_tensorflow(tf.function(features))
    same = jax.jit(jax.grad(lambda x: plain(x).sum()))
    assert step.lower(X).as_text() == same.lower(X).as_text()


def test_every_op_that_gives_int64_by_default_is_known_to():
    def has_wide(d, arguments):
        defaults = {a.name: a.default_value.type for a in d.attr}
        return any({a.type, defaults.get(a.type_attr)} & {9, 23} for a in arguments)

    stated = filter(None, map(definition, OPS))
    giving = [d.name for d in stated if has_wide(d, d.output_arg) and not has_wide(d, d.input_arg)]
    assert [op for op in giving if not states_wide(Node("", op))] == []
