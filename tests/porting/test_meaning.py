"""A ported program gives what TensorFlow gives, and what is no tensor behaves as before."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jgrads._src.porting.names.keras import BACKEND
from jgrads._src.porting.names.targets import NUMPY
from tests.porting.support import assert_same, port, run

X = np.float32([[0.0, -1.5, 2.0], [0.5, 0.25, -3.0], [-1.0, 4.0, 1.0]])
Y = np.float32([[0.2, 0.3, 0.5], [0.0, 1.0, 0.0], [0.6, 0.1, 0.3]])

V1 = [
    "tf.where(x[:, 0] > 0, x, y)",
    "tf.where(condition=x > 0, x=x, y=y)",
    "tf.div(tf.to_int32(x * 5), 2)",
    "tf.div(x, y + 1)",
    "tf.to_float(tf.argmax(x, dimension=1))",
    "tf.argmax(x, 1, 'name')",
    "tf.reduce_sum(x, reduction_indices=[1], keep_dims=True)",
    "tf.gather(x, [2, 0], None, 'name', 1)",
    "tf.transpose(x, [1, 0], 'name')",
    "tf.pad(x, [[1, 0], [0, 0]], 'CONSTANT', 'name', 2.0)",
    "tf.nn.softmax(x, dim=0)",
    "tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=x)",
    "tf.nn.softmax_cross_entropy_with_logits_v2(tf.transpose(y), x, dim=0)",
    "tf.nn.in_top_k(x, [0, 1, 1], 1)",
    "tf.nn.conv2d(x[None, ..., None], y[:2, :2, None, None], [1] * 4, 'SAME', True, 'NHWC')",
    "tf.nn.max_pool(value=x[None, ..., None], ksize=[1, 2, 2, 1], strides=1, padding='SAME')",
    "tf.nn.erosion2d(x[None, ..., None], y[:2, :2, None], [1] * 4, [1] * 4, 'VALID')",
    "tf.image.resize_bilinear(x[None, ..., None], [5, 4])",
    "tf.image.resize_images(x[..., None], [5, 4], tf.image.ResizeMethod.BICUBIC, True)",
    "tf.image.resize(x[None, ..., None], [5, 7], preserve_aspect_ratio=True)",
    "tf.image.resize(x[..., None], [2, 5], 1) + tf.image.resize(y[..., None], [2, 5], 'nearest')",
    "tf.image.resize(tf.cast(x[..., None] > 0, tf.int32), [3, 3], 3)",
    "tf.cond(x[0, 1] < 0, lambda: [x], lambda: [y])",
    "tf.while_loop(lambda z: z[0, 2] < 9, lambda z: z * 2, [x], maximum_iterations=4)",
    "tf.losses.mean_squared_error(x, y, y[1:2], 'scope')",
    "tf.losses.huber_loss(x, y, 2.0, 0.5, reduction=tf.losses.Reduction.NONE)",
    "tf.losses.compute_weighted_loss(x, y, reduction=tf.losses.Reduction.MEAN)",
    "tf.stack([tf.losses.compute_weighted_loss(x, w, None, None, r) for w in (y, 0.0) for r in "
    "('weighted_sum', 'weighted_sum_over_batch_size', 'weighted_sum_by_nonzero_weights')])",
    "tf.losses.absolute_difference(x, x * y, y) + tf.losses.log_loss(y[::-1], y, 2.0, 1e-3)",
    "tf.losses.hinge_loss(y, x, reduction='none') + tf.losses.sigmoid_cross_entropy(y, x, y, 0.2)",
    "tf.losses.softmax_cross_entropy(y, x, y[1], 0.2, 'scope', tf.losses.Reduction.NONE)",
    "[tf.losses.add_loss(x), x][1]",
    "tf.div_no_nan(x, y) + tf.log(y + 1) + tf.matrix_transpose(x)",
    "tf.zeros_like(tensor=x, optimize=False) + tf.dimension_value(x.shape[0])",
    "[tf.assert_less(x, 9.0, [x], 3, 'large'), x][1]",
]

V2 = [
    "tf.reshape(x, x.get_shape().as_list()[:1] + [-1, 1])",
    "tf.reshape(x, [1] + x.shape[1:] + [3])",
    "x * x.shape.rank * x.shape[1:].num_elements() * x.get_shape().dims[0].value",
    "x if x.shape == [3, 3] else y",
    "x if x[0, 0].shape else y",
    "x if isinstance(x.shape, tf.TensorShape) and isinstance(x.dtype, tf.DType) else y",
    "x * len('%s' % x.shape)",
    "x if x.dtype is tf.float32 and x.dtype.is_floating else y",
    "tf.minimum(x, x.dtype.max) * x.dtype.size",
    "(lambda s, d: x * s.ndims * d.base_dtype.size)(x.shape, x.dtype)",
    "[x.set_shape([None, 3]), x][1]",
    "x * len(tf.nest.flatten(x.shape))",
    "abs(x) * abs(-2)",
    "tf.exp(x) * [1.0, 2.0, 3.0] - (1.0, 0.0, 1.0)",
    "tf.stack(tf.unstack(x) + [y[0]])",
    "tf.function(lambda z: z * y)(x) + tf.function(jit_compile=False)(tf.sin)(x)",
    "x * (tf.__version__ > '2') * tf.compat.dimension_value(x.shape[0])",
    "x[[slice(None)] * 1 + [slice(1, None)]] + y[list((0, 1))] + np.eye(2)[[0, 1]].sum()",
    "tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.MEAN, [x, y])[1]",
    "(s := tf.distribute.get_strategy()).reduce('sum', s.run(tf.sin, (x,)), 0)"
    " / s.num_replicas_in_sync + tf.distribute.has_strategy()",
    "tf.map_fn(lambda i: tf.reduce_sum(x[i : 2 * i + 1], 0), tf.range(tf.shape(x)[0]), x.dtype)",
    "tf.map_fn(lambda a: tf.reduce_sum(a[0][: a[1]]), (x, tf.constant([2, 1, 3])), tf.float32)",
    "tf.compat.v2.where(x[:, 0] > 0, x, y)",
]

KERAS_BACKEND = {
    "abs cos exp round sigmoid sign sin square tanh sqrt softmax softplus softsign": "x",
    "flatten transpose ones_like zeros_like shape int_shape ndim stop_gradient": "x",
    "argmax argmin expand_dims cumsum cumprod l2_normalize cast_to_floatx": "x",
    "log": "y + 1",
    "equal not_equal greater greater_equal less less_equal maximum minimum dot": "x, y",
    "sum prod max min mean std var": "x, 1, keepdims=True",
    "all any": "x > 0, axis=0",
    "cast": "x, 'int32'",
    "pow": "x, a=2",
    "batch_dot": "x[:, None] * y[..., None], x[..., None] * y[:, None, :2]",
    "batch_flatten": "x[..., None] * y",
    "switch": "x[0] > 0, x, lambda: y",
    "conv1d": "x[..., None], y[:2, None], 2, 'same'",
    "conv2d": "x[None, ..., None], kernel=y[:2, :2, None, None], padding='same'",
    "conv3d": "x[None, None, ..., None], y[None, :2, :2, None, None]",
    "arange": "-2, stop=5, step=2",
    "reverse": "x, axes=1",
    "elu": "x, 0.5",
    "in_top_k": "x, [0, 1, 1], 1",
    "clip": "x, min_value=0.0, max_value=1.0",
    "constant": "[1, 2]",
    "reshape": "x, shape=(-1,)",
    "squeeze": "x[None], 0",
    "permute_dimensions": "x, pattern=(1, 0)",
    "concatenate stack": "[x, y]",
    "repeat_elements": "x, rep=2, axis=1",
    "gather": "x, [2, 0]",
    "one_hot": "[2, 0], num_classes=3",
    "relu": "x + 0.1, alpha=0.5, max_value=3.0",
    "binary_crossentropy": "y[::-1], y",
    "categorical_crossentropy": "y, y[::-1] + 0.1",
    "sparse_categorical_crossentropy": "K.argmax(y), x, from_logits=True",
}
BACKEND_CALLS = {name: args for names, args in KERAS_BACKEND.items() for name in names.split()}


@pytest.mark.sample(0.5)
@pytest.mark.parametrize("expression", V1)
def test_version_1(expression):
    assert_same(f"import tensorflow.compat.v1 as tf\ndef f(x, y): return {expression}", X, Y)


@pytest.mark.sample(0.5)
@pytest.mark.parametrize("expression", V2)
def test_members_and_operators(expression):
    head = "import numpy as np\nimport tensorflow as tf\n"
    assert_same(f"{head}def f(x, y): return {expression}", X, Y, notes="one replica")


def backend_program(name):
    call = f"K.{name}({BACKEND_CALLS[name]})"
    return f"from tensorflow.keras import backend as K\ndef f(x, y): return {call}"


def is_ours(name):
    return BACKEND[f"backend.{name}"].new.startswith("jgrads")


@pytest.mark.sample(0.2)
@pytest.mark.filterwarnings("ignore:Keras runs on")
@pytest.mark.parametrize("name", list(filter(is_ours, BACKEND_CALLS)))
def test_keras_backend(name):
    """Those that become Keras's own functions need its JAX backend, and are in `test_keras.py`."""
    assert_same(backend_program(name), X, Y)


@pytest.mark.sample(0.5)
@pytest.mark.filterwarnings("ignore:Keras runs on")
@pytest.mark.parametrize(
    "call",
    [
        "K.batch_dot(x, y)",
        "K.batch_dot(x[..., None] * y, y, axes=1)",
        "K.batch_dot(x, y[:, None, :] * x[..., None], axes=[1, -1])",
        "K.switch(x[0, 1] < 0, lambda: x * y, y)",
        "K.switch(x > 0, x[..., None] * y, y[..., None] * y)",
    ],
)
def test_other_ranks_in_the_keras_backend(call):
    assert_same(f"from tensorflow.keras import backend as K\ndef f(x, y): return {call}", X, Y)


@pytest.mark.sample(0.3)
def test_the_functions_that_go_to_jax_s_numpy():
    arguments = {
        "allclose isclose dot matmul outer kron": "(x, y)",
        "atleast_1d atleast_2d ravel transpose flip tril triu diff sum mean cumsum squeeze": "(x)",
        "exp exp2 sin cos deg2rad rad2deg": "(x)",
        "log log2 log10 sinc": "(y + 0.1)",
        "concatenate stack hstack vstack": "([x, y])",
        "expand_dims roll tile": "(x, 2)",
        "swapaxes moveaxis": "(x, 0, -1)",
        "reshape": "(x, [-1])",
        "pi": " * x",
    }
    calls = {name: rest for names, rest in arguments.items() for name in names.split()}
    assert {*calls, "newaxis"} == set(NUMPY)
    results = ", ".join(f"tnp.{name}{rest}" for name, rest in calls.items())
    program = f"""
        import tensorflow as tf
        tnp = tf.experimental.numpy
        def f(x, y):
            results = [{results}, x[tnp.newaxis]]
            return tf.concat([tf.reshape(tf.cast(z, tf.float32), [-1]) for z in results], 0)
    """
    assert_same(program, X, Y, notes="jax.numpy")


def test_every_function_of_the_keras_backend_has_a_case():
    untested = {name.removeprefix("backend.") for name in BACKEND} - set(BACKEND_CALLS)
    assert untested == {"dtype", "eval", "get_value", "name_scope"}  # these give no tensor


def test_a_whole_module():
    program = """
        import tensorflow.compat.v2 as tf
        from tensorflow import nn, reduce_sum as total
        from tensorflow.compat.v1 import where
        from tensorflow.python.framework import ops
        from tensorflow.python.ops import array_ops, math_ops

        v1 = tf.compat.v1

        def is_matrix(shape):
            return shape.ndims == 2 and shape == [3, 3]

        @tf.function(reduce_retracing=True)
        def f(x: tf.types.experimental.TensorLike, y: tf.Variable | None, name=None) -> tf.Tensor:
            with v1.name_scope(name, "f", [x, y]), ops.name_scope(None):
                x = ops.convert_to_tensor(x, name="x")
                assert is_matrix(x.shape) and not isinstance(x, int | tf.SparseTensor)
                size = tf.shape(x)[0]
                before = size
                size += 1
                x += array_ops.where(x[0] > 0, x, y) + where(y[0] > 0.25, nn.relu(x), y)
                return total(math_ops.to_float(before) * x, 0)
    """
    assert_same(program, X, Y)


def test_a_function_that_was_compiled_leaves_its_arguments():
    program = """
        import tensorflow as tf
        @tf.function
        def f(x, y):
            row = y[0]
            row *= 1 + 1
            x -= row
            return x
    """
    x, y = X.copy(), Y.copy()
    np.testing.assert_array_equal(run(port(program))["f"](x, y), run(program)["f"](X, Y))
    assert (x == X).all() and (y == Y).all()


def test_a_library_s_own_wrapper_of_tf_function():
    program = """
        import tensorflow as tf
        from tensorflow.python.util import tf_inspect

        def compiled(*args, **options):
            return tf.function(*args, autograph=False, **options)

        @compiled(reduce_retracing=True)
        @compiled
        def f(x): return tf_inspect.getargspec(compiled).varargs * x
    """
    assert run(port(program))["f"](2) == "argsargs"


def test_the_value_of_a_size():
    program = "import tensorflow as tf\nf = lambda x: x.shape[0].value + x.get_shape()[1].value"
    assert run(port(program))["f"](jnp.ones((2, 3))) == 5


def test_numpy_gives_a_copy_or_a_scalar():
    f = run(port("import tensorflow as tf\nf = lambda x: (x.numpy(), tf.size(x).numpy())"))["f"]
    copy, size = f(x := jnp.ones(2))
    copy[0] = 5
    assert type(copy) is np.ndarray and x[0] == 1 and isinstance(size, np.int32)


def test_set_shape_still_checks():
    f = run(port("import tensorflow as tf\ndef f(x): x.set_shape(shape=[None, 2])"))["f"]
    with pytest.raises(ValueError, match="shape"):
        jax.jit(f)(X)


def test_what_is_no_tensor_keeps_its_members():
    program = """
        import numpy as np
        import tensorflow as tf

        class Outline:
            rank = "high"

        class Card:
            shape, dtype = Outline(), "paper"
            def numpy(self): return "numpy"
            def get_shape(self): return "square"
            def set_shape(self, a, b): return a + b

        def f():
            card, array = Card(), np.ones((2, 3))
            card.dtype = "card"
            kept = [array.shape, array.dtype]
            return (
                card.numpy(), card.get_shape(), card.set_shape(1, b=2), card.shape.rank,
                [card.dtype], array.shape == [2, 3], [type(x) for x in kept], abs(-2),
            )
    """
    assert run(port(program))["f"]() == run(program)["f"]()


def test_a_list_beside_what_may_be_no_tensor_is_left():
    program = """
        import tensorflow as tf
        def f(x, convert):
            if convert:
                x = tf.convert_to_tensor(x)
            return x + [1]
    """
    assert run(port(program))["f"]([0], False) == [0, 1]
