"""Live modules and functions: calls, variables, gradients, transforms, and what is stored."""

import collections
import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from flax import nnx
from jax.sharding import AxisType
from jax.sharding import PartitionSpec as P

import jgrads
from jgrads.flax import from_tensorflow
from tests.importer.support import (
    assert_near,
    assert_same,
    by_tensorflow,
    normal,
    parameters,
    with_gradient,
)

X = normal(4, 3)
Pair = collections.namedtuple("Pair", "first second")


class Recurrent(tf.Module):
    def __init__(self, seed=0):
        self.layers = [{"w": tf.Variable(normal(3, 3, seed=seed + i))} for i in range(2)]
        self.calls = tf.Variable(0.0, trainable=False, name="calls")

    @tf.function
    def __call__(self, x, training=False):
        if training:
            self.calls.assign_add(1)
        state = tf.zeros(tf.shape(x))
        for _ in tf.range(3):
            state = tf.tanh(state @ self.layers[0]["w"] + x)
        return tf.reshape(state @ self.layers[1]["w"], [tf.shape(x)[0] * 3 // 3, -1])


@pytest.fixture(scope="module")
def original():
    return Recurrent()


@pytest.fixture
def model(original):
    return from_tensorflow(original)


def test_structures_and_python_arguments():
    @tf.function
    def function(batch, times, *, shift=0.0):
        return Pair([batch["a"] * times], {"b": batch["b"][1] + shift, "none": None})

    got = from_tensorflow(function)({"a": X, "b": (X, 2 * X)}, 3, shift=1.0)
    assert_near(got, Pair([3 * X], {"b": 2 * X + 1, "none": None}))


def test_a_signature_converts_its_inputs():
    function = tf.function(
        tf.gather, input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int64)]
    )
    assert_near(jax.jit(from_tensorflow(function))(X.astype(float), np.array([2, 0])), X[[2, 0]])
    assert_near(from_tensorflow(function.get_concrete_function())(X, np.array([1])), X[[1]])


def test_modes(model):
    assert set(parameters(model)) == {"Variable", "Variable_1"}
    step = nnx.jit(lambda model: model(X))
    step(model)
    model.train()
    step(model)
    nnx.view(model, deterministic=True)(X)
    model(X, training=False)
    model(X, training=None)
    model.eval()
    model(X, training=True)
    assert model.variables["calls"][...] == 3


def test_the_variables_of_a_closure_and_of_a_method(original):
    weight = tf.Variable(2.0, name="weight")
    assert list(parameters(from_tensorflow(tf.function(lambda x: x * weight)))) == ["weight"]
    assert len(from_tensorflow(original.__call__).variables) == 3


def test_a_variable_that_only_a_trace_finds():
    weight = tf.Variable(2.0, name="weight")

    def helper(x):
        return x * weight

    function = tf.function(lambda x: helper(x))
    assert list(parameters(from_tensorflow(function, inputs=[X]))) == ["weight"]
    model = from_tensorflow(function)
    with pytest.raises(ValueError, match="'weight', which was not found at import"):
        nnx.jit(lambda model: model(X))(model)
    model(X)
    assert list(parameters(model)) == ["weight"]


def test_updates_of_parts_and_the_gradient_after_an_assignment():
    def build():
        table = tf.Variable(X)

        def function(x):
            table.scatter_nd_add([[1]], x[:1])
            table[0].assign(x[2] * 2)
            table.assign(table / 2)
            return tf.gather(table, [0, 1, 1]) * x[:3]

        return table, function

    table, function = build()
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.sin(function(X)))
    model = from_tensorflow(tf.function(build()[1]))
    grads = nnx.jit(nnx.grad(lambda model: jnp.sin(model(X)).sum()))(model)
    assert_near(
        grads["weights"]["table"][...], np.asarray(tf.convert_to_tensor(tape.gradient(loss, table)))
    )
    assert_near(model.weights["table"][...], table.numpy())


@tf.custom_gradient
def rounded(x):
    soft = tf.sigmoid(x)
    return tf.round(x), lambda g: g * soft


def in_a_loop(x):
    for _ in tf.range(2):
        x = rounded(x * 1.7) + tf.stop_gradient(x)
    return x


@pytest.mark.parametrize(
    "function", [lambda x: rounded(x) * x, in_a_loop, lambda x: tf.function(rounded)(x)]
)
def test_a_custom_gradient(function):
    model = assert_same(tf.function(function), X)
    forward = jax.jit(jax.jacfwd(lambda x: jnp.sin(model(x)).sum()))(X)
    assert_near(forward, by_tensorflow(function, X)[1])


def test_a_custom_gradient_of_a_variable():
    weight = tf.Variable(2.0)

    @tf.custom_gradient
    def scaled(x):
        return x * weight, lambda g, variables: (g * weight * 3, [tf.reduce_sum(g) * 5])

    model = assert_same(tf.function(scaled, input_signature=[tf.TensorSpec([4, 3])]), X)
    (grad,) = jax.tree.leaves(nnx.grad(lambda model: model(X).sum())(model))
    assert grad == 60


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_custom_gradient_in_a_file(is_kept, tmp_path):
    module = tf.Module()
    module.serve = tf.function(lambda x: rounded(x) * x, input_signature=[tf.TensorSpec([None, 3])])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=is_kept)
    tf.saved_model.save(module, str(tmp_path), module.serve, options)
    model = from_tensorflow(tmp_path)
    y, slope = by_tensorflow(module.serve, X)
    assert_near(jax.jit(model)(X)["output_0"], y)
    if is_kept:
        assert_near(jax.jit(with_gradient(model))(X)[1], slope)
    else:
        with pytest.raises(LookupError, match=r"custom gradient .* was not kept"):
            with_gradient(model)(X)


def test_forward_mode_and_vmap(model, original):
    y, slope = by_tensorflow(original, X)
    assert_near(jax.jit(jax.jacfwd(lambda x: jnp.sin(model(x)).sum()))(X), slope)
    assert_near(jax.jit(jax.vmap(model))(X[:, None])[:, 0], y)


@pytest.mark.parametrize("kind", ["auto", "explicit", "manual"])
def test_a_batch_stays_sharded(kind, model, original):
    mesh = jax.make_mesh((2,), ("b",), (AxisType.Auto if kind == "auto" else AxisType.Explicit,))
    run = with_gradient(model)
    if kind == "manual":
        run = jax.shard_map(run, mesh=mesh, in_specs=P("b"), out_specs=P("b"))
    with jax.set_mesh(mesh):
        got = jax.jit(run)(jax.device_put(X, P("b")))
    assert_near(got, by_tensorflow(original, X))
    assert all(y.sharding.spec[0] == "b" for y in got)


def test_export_with_a_symbolic_batch(model, original):
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), np.float32)
    with jgrads.traced_checks(False):
        saved = jax.export.export(jax.jit(with_gradient(model)))(spec).serialize()
    assert_near(jax.export.deserialize(saved).call(X), by_tensorflow(original, X))


def test_float64():
    weight = tf.Variable(np.full(3, 1 + 1e-12))
    with jax.enable_x64(True):
        y = from_tensorflow(tf.function(lambda x: x * weight - x))(np.ones(3))
    np.testing.assert_allclose(y, 1e-12, rtol=1e-3)


def test_copying_back():
    original, twin = Recurrent(), Recurrent(5)
    model = from_tensorflow(original)
    model.weights["layers"]["_1"]["w"][...] *= 2
    model.copy_to_tensorflow()
    model.copy_to_tensorflow(twin)
    for target in (original, twin):
        assert_near(target.layers[1]["w"].numpy(), 2 * normal(3, 3, seed=1))
    other = Recurrent(5)
    other.layers[1]["w"] = tf.Variable(tf.zeros(2))
    with pytest.raises(ValueError, match=r"has shape \(3, 3\)"):
        model.copy_to_tensorflow(other)
    assert_near(other.layers[0]["w"].numpy(), normal(3, 3, seed=5))


def test_copies_and_pickles(model):
    y = model(X)
    for twin in (nnx.clone(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert_near(twin(X), y)
    with pytest.raises(ValueError, match="a pickle does not hold the original"):
        twin(X[:1])


def test_a_loaded_saved_model_is_a_live_source(original, tmp_path):
    serve = original.__call__.get_concrete_function(tf.TensorSpec([None, 3]))
    tf.saved_model.save(original, str(tmp_path), serve)
    loaded = tf.saved_model.load(str(tmp_path))
    assert_near(jax.jit(from_tensorflow(loaded))(X), original(X).numpy())
    served = from_tensorflow(loaded, signature="serving_default")
    assert_near(jax.jit(served)(x=X)["output_0"], original(X).numpy())


def test_an_input_that_must_be_float64():
    model = from_tensorflow(tf.function(lambda x: x * tf.constant(2, tf.float64)))
    assert_near(jax.jit(model)(X.astype(float)), 2 * X)


def test_a_variable_past_32_bits_keeps_them():
    count = tf.Variable(2**40 + 5, dtype=tf.int64, name="count")
    assert (
        from_tensorflow(tf.function(lambda: count // 2**20 + count % 7))()
        == 2**20 + (2**40 + 5) % 7
    )
    with pytest.raises(ValueError, match="fit int32"):
        from_tensorflow(tf.function(lambda: count + 1))()


def test_variables_that_share_a_name(original, tmp_path):
    assert list(parameters(from_tensorflow(original, trainable=["Variable_1"]))) == ["Variable_1"]
    module = tf.Module()
    module.used, module.unused = tf.Variable(1.0), tf.Variable(2.0)
    serve = tf.function(lambda: module.used + module.unused * 2, input_signature=[])
    tf.saved_model.save(module, str(tmp_path), serve)
    module.used.assign(0), module.unused.assign(0)
    from_tensorflow(tmp_path).copy_to_tensorflow(module)
    assert (module.used.numpy(), module.unused.numpy()) == (1, 2)
    other = tf.Module()
    other.first, other.second = tf.Variable(0.0), tf.Variable(0.0)
    with pytest.raises(ValueError, match="several variables with the name 'Variable'"):
        from_tensorflow(tmp_path).copy_to_tensorflow(other)


KERNEL = tf.Variable(normal(3, 3), name="kernel")


def test_a_global_variable_in_a_recomputed_lambda():
    assert_same(tf.function(lambda x: tf.recompute_grad(lambda x: tf.tanh(x @ KERNEL))(x)), X)


def test_an_input_that_must_be_int64():
    model = from_tensorflow(tf.function(lambda ids: ids + tf.constant(1, tf.int64)))
    assert jax.jit(model)(np.array([2], np.int64)).tolist() == [3]
