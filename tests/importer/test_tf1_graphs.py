"""Graphs of TF1: `Switch` and `Merge`, frames, `TensorArray`s, references and frozen weights."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from flax import nnx
from tensorflow.python.framework.function import Defun

from jgrads.flax import from_tensorflow
from tests.importer.support import (
    assert_near,
    checkpoint,
    frozen,
    normal,
    parameters,
    primitives,
    v1,
    v1_graph,
    with_gradient,
)
from tests.support.harness import quick_jit, raises_when_run

X = normal(5, 3)


def nested_branches(x):
    def positive():
        return tf.cond(x[1, 0] > 0, lambda: tf.math.log(x[1, 0]) * x, lambda: tf.ones([5, 3]))

    return tf.cond(x[0, 0] > 0, positive, lambda: tf.sqrt(-x[0, 0]) * x)


def nested_loops(x):
    return tf.map_fn(lambda row: tf.scan(lambda a, b: a * b + x[0, 0], row), x)


def branch_in_loop(x):
    def step(total, row):
        return tf.cond(row[0] > 0, lambda: total * row, lambda: total + tf.sqrt(-row[0]))

    return tf.foldl(step, x)


def loop_in_branch(x):
    return tf.cond(x[0, 0] > 0, lambda: tf.scan(lambda a, b: a * b + 1, x), lambda: x * 2)


def bounded(x):
    return v1.while_loop(lambda y: tf.norm(y) < 20, lambda y: y * 1.5, [x], maximum_iterations=9)


@pytest.mark.sample(0.25)
@pytest.mark.parametrize(
    "body", [nested_branches, nested_loops, branch_in_loop, loop_in_branch, bounded]
)
def test_control_flow(body, tmp_path):
    def build():
        x = v1.placeholder(tf.float32, [None, 3], "x")
        y = tf.identity(body(x), "y")
        tf.identity(tf.gradients(tf.sin(y), x)[0], "slope")

    path = frozen(tmp_path, build)
    model = from_tensorflow(path, inputs=["x"], outputs=["y"])
    run, session = quick_jit(with_gradient(model)), v1.Session(graph=v1_graph(build))
    assert {"Switch", "Merge"} <= {op.type for op in session.graph.get_operations()}
    for x in (X, -X, abs(X)):
        y, slope = session.run(["y:0", "slope:0"], {"x:0": x})
        assert_near(run(x), ({"y": y}, slope))
    assert_near(model(x)["y"], y)
    assert ("while" in primitives(model, X)) == (body is bounded)  # only data ends that one early


def normalized():
    """A batch norm as TF1's layers built it, with a fed flag and updates in a collection."""
    x, flag = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(bool, [], "is_training")
    scale = v1.get_variable("norm/gamma", initializer=[1.0, 2.0, 3.0], use_resource=False)
    moving = v1.get_variable(
        "norm/moving_mean", initializer=[0.5] * 3, trainable=False, use_resource=False
    )
    mean = tf.cond(flag, lambda: tf.reduce_mean(x, 0), lambda: tf.identity(moving))
    update = tf.cond(flag, lambda: v1.assign_sub(moving, 0.1 * (moving - mean)), lambda: moving + 0)
    v1.add_to_collection("update_ops", update)
    tf.identity((x - mean) * scale, "y")


def test_a_flag_follows_the_mode_unless_it_is_fed(tmp_path):
    path, scale = checkpoint(tmp_path, normalized), np.float32([1, 2, 3])
    model, run = from_tensorflow(path, inputs="x", outputs="y"), nnx.jit(lambda m, *x: m(*x)["y"])
    assert list(parameters(model)) == ["norm/gamma"]
    assert isinstance(model.weights["norm"]["moving_mean"], nnx.BatchStat)
    assert_near(run(model, X), (X - 0.5) * scale)
    model.train()
    assert_near(run(model, X), (X - X.mean(0)) * scale)
    moved = 0.45 + 0.1 * X.mean(0)
    assert_near(model.variables["norm/moving_mean"][...], moved)

    fed = from_tensorflow(path, inputs=["x", "is_training"], outputs="y")
    fed.train()
    assert_near(run(fed, X, False), (X - 0.5) * scale)
    assert_near(run(fed, X, True), (X - X.mean(0)) * scale)
    assert_near(fed.variables["norm/moving_mean"][...], moved)


def test_a_state_that_was_not_saved_starts_from_its_initializer(tmp_path):
    def build():
        x = v1.placeholder(tf.float32, [3], "x")
        state = v1.Variable(
            tf.ones(3), False, collections=["local_variables"], name="state", use_resource=False
        )
        weight = v1.get_variable("state/weight", initializer=2.0)
        tf.identity(v1.assign(state, state * weight + x), "y")

    model = from_tensorflow(checkpoint(tmp_path, build), inputs="x", outputs="y")
    model(X[0])
    assert_near(model(X[1])["y"], (2 + X[0]) * 2 + X[1])
    assert set(model.variables) == {"state", "state/weight"}


def test_a_reference_is_read_after_the_updates_that_it_waits_for(tmp_path):
    def build():
        count = v1.Variable(1.0, name="count", use_resource=False)

        def step(i, total):
            with tf.control_dependencies([v1.assign_add(count, total)]):
                return i + 1, total + count

        with tf.control_dependencies([v1.assign_add(count, 1.0)]):
            y = tf.multiply(count, 2.0, "y")
        tf.identity(v1.while_loop(lambda i, _: i < 3, step, [0, y])[1], "z")

    model = from_tensorflow(checkpoint(tmp_path, build), outputs=["y", "z"])
    with v1_graph(build).as_default(), v1.Session() as session:
        session.run(v1.global_variables_initializer())
        for run in (lambda model: model(), nnx.jit(lambda model: model())):
            assert_near(run(model), session.run({"y": "y:0", "z": "z:0"}))


@pytest.mark.parametrize("is_kept", [True, False])
def test_the_gradient_of_a_defun(is_kept, tmp_path):
    @Defun(*[tf.float32] * 4, func_name="rule")
    def rule(a, b, g, h):
        return g * b * 3 + h, g - h * a

    @Defun(tf.float32, tf.float32, grad_func=rule)
    def pair(a, b):
        return a * b, tf.round(a)

    def build():
        x = v1.placeholder(tf.float32, [5, 3], "x")
        product, whole = pair(x, tf.cos(x))
        tf.identity(tf.gradients(tf.sin(tf.add(product, 2 * whole, "y")), x)[0], "slope")

    graph = v1_graph(build)
    y, slope = v1.Session(graph=graph).run(["y:0", "slope:0"], {"x:0": X})
    message = graph.as_graph_def()
    if not is_kept:
        message.library.gradient[0].gradient_func = "missing"
    path = tf.io.write_graph(message, str(tmp_path), "graph.pb", as_text=False)
    model = from_tensorflow(path, inputs="x", outputs="y")
    assert_near(model(X)["y"], y)
    if is_kept:
        assert_near(quick_jit(with_gradient(model))(X)[1], slope)
    else:
        with pytest.raises(LookupError, match="custom gradient 'missing'"):
            with_gradient(model)(X)


def weighted():
    x = v1.placeholder(tf.float32, [None, 3], "x")
    kernel, bias = tf.constant(normal(3, 40), name="kernel"), tf.constant(normal(40), name="bias")
    size = tf.cast(
        tf.cast(tf.shape(x), tf.float32) * tf.constant([1.0, 2.0], name="scales"), tf.int32
    )
    tf.slice(tf.add(x @ kernel, bias, "inner") * 0.5, [0, 0], size, "y")


def test_frozen_weights_become_parameters_on_request(tmp_path):
    path = frozen(tmp_path, weighted)

    def load(**options):
        return from_tensorflow(path, inputs="x:0", outputs="y:0", **options)

    assert not parameters(load())
    assert set(parameters(load(trainable=["bias:0"]))) == {"bias"}
    assert set(parameters(load(trainable=lambda name: name != "bias"))) == {"kernel"}
    model = load(trainable=True)
    assert set(parameters(model)) == {"kernel", "bias"}
    grads = nnx.jit(nnx.grad(lambda model: model(X)["y:0"].sum()))(model)
    assert_near(grads["weights"]["bias"][...], np.where(np.arange(40) < 6, 2.5, 0))
    with pytest.raises(ValueError, match="`trainable` names 'kernal'"):
        load(trainable=["kernal"])


def test_inner_tensors_are_fed_and_fetched(tmp_path):
    path = frozen(tmp_path, weighted, text=True)
    model = from_tensorflow(path, inputs=["x"], outputs=["y", "inner:0"])
    assert "inner:0" in model.tensor_names()
    outputs = model(x=X)
    assert list(outputs) == ["y", "inner:0"]
    assert_near(outputs["inner:0"], X @ normal(3, 40) + normal(40))
    later = from_tensorflow(path, inputs=["inner", "x"], outputs="y")
    assert_near(later(jnp.ones((5, 40)), X)["y"], np.full((5, 6), 0.5))
    assert not later.variables


def test_a_long_chain(tmp_path):
    graph = v1.GraphDef()
    graph.node.add(name="0", op="Placeholder").attr["dtype"].type = tf.float32.as_datatype_enum
    graph.node[0].attr["shape"].shape.unknown_rank = True
    for i in range(1, 50_000):
        graph.node.add(name=str(i), op="Identity" if i % 10_000 else "Neg", input=[str(i - 1)])
    (tmp_path / "chain.pb").write_bytes(graph.SerializeToString())
    model = from_tensorflow(tmp_path / "chain.pb", inputs="0", outputs="49999")
    assert jax.jit(lambda x: model(x))(2.0)["49999"] == 2


def test_a_check_on_the_side_of_a_switch_that_is_not_taken_is_quiet(tmp_path):
    def build():
        x, i = v1.placeholder(tf.float32, [3], "x"), v1.placeholder(tf.int32, [], "i")
        y = tf.cond(tf.less(i, 5), lambda: tf.gather(x, i), lambda: tf.constant(-1.0))
        tf.identity(y, "y")

    model = from_tensorflow(frozen(tmp_path, build), inputs=["x", "i"], outputs=["y"])
    run = jax.jit(lambda i: model(np.float32([1, 2, 3]), i)["y"])
    assert [run(1), run(7)] == [2, -1]
    with raises_when_run(r"`indices` must lie in \[0, 3\), got 4"):
        run(4).block_until_ready()
