"""Branches, loops and lists in TF2's form."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from flax import nnx

from jgrads.flax import from_tensorflow
from tests.importer.support import (
    assert_near,
    assert_same,
    by_tensorflow,
    normal,
    primitives,
    with_gradient,
)
from tests.support.harness import raises_when_run

X = normal(5, 3)


def counted(x):
    state = x[0]
    for i in tf.range(tf.shape(x)[0]):
        state = tf.tanh(state * x[i] + x[i, 1:2])
    return state


def written(x):
    rows = tf.TensorArray(tf.float32, tf.shape(x)[0])
    source = tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x)
    for i in tf.range(tf.shape(x)[0]):
        rows = rows.write(i, source.read(tf.shape(x)[0] - 1 - i) * tf.cast(i, tf.float32))
    return rows.stack()


def growing(x):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for row in x:
        rows = rows.write(rows.size(), tf.sin(row))
        rows = rows.write(rows.size(), row)
    return tf.reshape(rows.stack(), [rows.size() // 2, -1])


def nested(x):
    return tf.map_fn(lambda row: tf.scan(lambda a, b: a * b + 1, row), x)


def branching(x):
    total = x[0]
    for row in x:
        if row[0] > 0:
            total *= row
        else:
            total += tf.sqrt(-row[0])
    return total


def bounded(x):
    def body(y):
        return (y * 1.5,)

    return tf.while_loop(lambda y: tf.reduce_sum(y**2) < 200, body, (x,), maximum_iterations=20)[0]


def counter_as_shape(x):
    i, _ = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), (0, x))
    return tf.reshape(x, [i, -1])


def with_a_break(x):
    for _ in tf.range(10):
        if tf.reduce_sum(x**2) > 100:
            break
        x *= 1.5
    return x


def with_an_and(x):
    i = tf.constant(0)
    while i < 10 and tf.reduce_sum(x**2) < 100:
        x, i = x * 1.5, i + 1
    return x


def sliding(x):
    state = x[:2]
    for i in tf.range(1, tf.shape(x)[0] // 2):
        state = tf.sin(state * x[i - 1 : i + 1] + x[2 * i : (i + 1) * 2])
    return state


def triangular(x):
    state = x[0]
    for i in tf.range(4):
        for j in tf.range(i):
            state = tf.sin(state + x[j])
    return state


@pytest.mark.sample(0.25)
@pytest.mark.parametrize(
    "function",
    [
        *(counted, written, growing, nested, branching, bounded, counter_as_shape),
        *(with_a_break, with_an_and, sliding, triangular),
    ],
)
def test_a_loop_is_a_scan_with_a_gradient(function):
    model = assert_same(tf.function(function), X)
    names = primitives(model, X)
    if function in (bounded, with_a_break, with_an_and):  # only their derivatives take idle steps
        assert "while" in names
        names = primitives(with_gradient(model), X)
    assert "while" not in names and ("scan" in names or function is counter_as_shape)
    if function in (counted, written, growing, sliding):
        assert len(primitives(model, normal(50, 3))) == len(names)


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("function", [counted, written, growing, branching, bounded])
@pytest.mark.parametrize("steps", [1, 40])
def test_eagerly(function, steps):
    assert_same(tf.function(function), normal(steps, 3) / 2, eagerly=True)


@pytest.mark.parametrize("function", [counted, written])
def test_a_step_of_the_gradient_does_not_touch_the_whole_input(function):
    """Else the gradient of a recurrent layer would take time as the square of its length."""
    model = from_tensorflow(tf.function(function))
    program = jax.make_jaxpr(jax.grad(lambda x: model(x).sum()))(normal(50, 3))
    steps = [eqn.params["jaxpr"] for eqn in program.eqns if eqn.primitive.name == "scan"]
    assert steps and all(v.aval.shape != (50, 3) for s in steps for e in s.eqns for v in e.outvars)


@pytest.mark.parametrize("place", [lambda i: 4 - i, lambda i: i // 2, lambda i: 1 + i % 3])
def test_rows_that_are_written_in_any_order_or_twice(place):
    def scattered(x):
        rows = tf.TensorArray(tf.float32, 5).unstack(x * 2)
        for i in tf.range(5):
            rows = rows.write(place(i), tf.sin(x[i]))
        return rows.stack()

    def expected(x):
        return functools.reduce(lambda y, i: y.at[place(i)].set(jnp.sin(x[i])), range(5), x * 2)

    got = jax.jit(with_gradient(from_tensorflow(tf.function(scattered))))(X)
    assert_near(got, jax.jit(with_gradient(expected))(X))


def test_a_long_eager_loop_is_compiled_once():
    model = from_tensorflow(tf.function(written))
    model(normal(40, 3))
    events = []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: events.append(name))
    x = normal(40, 3, seed=1)
    assert_near(model(x), x[::-1] * np.arange(40)[:, None])
    assert not [name for name in events if name.endswith("backend_compile_duration")]


def test_weights_that_many_steps_reread_are_not_copied_for_each():
    def alternating(x, weights):
        for i in tf.range(500):
            x = tf.tanh(x @ weights[i % 2])
        return x

    model = from_tensorflow(tf.function(alternating))
    program = jax.make_jaxpr(lambda *xs: model(*xs))(X, normal(2, 3, 3))
    assert max(v.aval.size for eqn in program.eqns for v in eqn.outvars) < 500


def test_a_loop_with_no_gradient():
    function = tf.function(lambda x: tf.map_fn(tf.sin, x, back_prop=False) + x)
    assert_near(jax.jit(with_gradient(from_tensorflow(function)))(X), by_tensorflow(function, X))


@pytest.mark.parametrize("start", [0, 1, -3])
def test_a_window_at_a_traced_start(start):
    function = tf.function(lambda x, i: (x[i : i + 2, 1], x[None, ..., i : 2 + i]))
    model = assert_same(function, X, np.int32(start))
    for outside in (4, -2):
        with raises_when_run("`begin` must leave room for 2"):
            jax.block_until_ready(jax.jit(model)(X, np.int32(outside)))
    assert_near(model(X, np.int32(4))[0], X[4:, 1])


def test_the_last_window_of_a_loop_may_be_short():
    def windows(x):
        total = x[0]
        for i in tf.range(0, 5, 2):
            for j in tf.range(2):
                total += tf.reduce_mean(x[i : i + 2], 0) * tf.reduce_mean(x[j : j + 2], 0)
        return total

    assert_same(tf.function(windows), X)


def test_a_list_that_data_makes_longer_is_not_overwritten():
    @tf.function
    def appended(x):
        rows = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x[0])
        if x[0, 0] > 0:
            rows = rows.write(1, x[1])
        return rows.write(rows.size(), x[2]).read(1)

    model = assert_same(appended, X, eagerly=True)
    with pytest.raises(TypeError, match="length depends on data"):
        jax.jit(model)(X)


def test_a_branch_on_a_symbolic_size():
    model = from_tensorflow(tf.function(lambda x: x + 1 if tf.shape(x)[0] == 1 else x))
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), np.float32)
    exported = jax.export.export(jax.jit(model))(spec)
    assert_near([exported.call(X[:1]), exported.call(X)], [X[:1] + 1, X])


def until_small(x):
    while tf.reduce_max(tf.abs(x)) > 0.3:
        x = x * 0.7
    return x


def test_a_loop_that_data_ends():
    model = assert_same(tf.function(until_small), X, eagerly=True)
    expected = until_small(X)
    assert_near(jax.jit(lambda x: model(x))(X), expected)
    assert_near(jax.vmap(model)(np.stack([X, X / 100])), np.stack([expected, X / 100]))


def test_a_loop_whose_shapes_change_is_unrolled():
    def doubled(x):
        for i in tf.range(3):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(x, tf.TensorShape([None, 3]))]
            )
            x = tf.concat([x, tf.sin(x[: i + 1])], 0)
        return x

    assert_same(tf.function(doubled), X)


def test_a_loop_of_no_steps():
    model = from_tensorflow(tf.function(lambda x: tf.map_fn(tf.sin, x)))
    assert jax.jit(lambda x: model(x))(np.zeros((0, 3), np.float32)).shape == (0, 3)


@pytest.mark.parametrize("index", [0, 1, 7, -1])
def test_a_case(index):
    def choose(x, i):
        return tf.switch_case(
            i, [lambda: x * 2, lambda: tf.exp(x)], lambda: tf.zeros_like(x) + x[0]
        )

    assert_same(tf.function(choose), X, np.int32(index))


def test_a_branch_on_a_shape_may_give_another_shape():
    function = tf.function(
        lambda x: tf.cond(tf.shape(x)[0] > 2, lambda: x[:2], lambda: tf.concat([x, x], 1)),
        input_signature=[tf.TensorSpec([None, None])],
    )
    assert_same(function, X)
    assert_same(function, X[:1])


def test_a_shape_that_depends_on_data_names_its_node():
    function = tf.function(lambda x: tf.boolean_mask(x, x[:, 0] > 0, name="kept"))
    model = assert_same(function, X, eagerly=True)
    with pytest.raises(TypeError, match=r"node '.*kept/Where'.*depends on data"):
        jax.jit(lambda x: model(x))(X)
    uneven = from_tensorflow(tf.function(lambda x: tf.cond(x[0, 0] > 0, lambda: x, lambda: x[1:])))
    with pytest.raises(TypeError, match=r"node '.*cond'.*depends on data"):
        jax.jit(lambda x: uneven(x))(X)


class Counting(tf.Module):
    def __init__(self):
        self.count, self.sum = tf.Variable(0), tf.Variable(tf.zeros(3), trainable=False)

    @tf.function
    def __call__(self, x):
        for row in x:
            if row[0] > 0:
                self.count.assign_add(1)
                self.sum.assign(self.sum * 0.5 + row)
        return self.sum * x


def test_variables_change_inside_loops_and_branches():
    original = Counting()
    model = from_tensorflow(original)
    run = nnx.jit(nnx.grad(lambda model, x: jnp.sin(model(x)).sum(), argnums=1))
    for _ in range(2):
        assert_near(run(model, X), by_tensorflow(original, X)[1])
    assert model.weights["count"][...] == original.count.numpy() > 0
    assert_near(model.weights["sum"][...], original.sum.numpy())


def test_each_step_draws_afresh():
    function = tf.function(lambda x: tf.map_fn(lambda row: row + tf.random.uniform([3]), x))
    model, run = from_tensorflow(function), nnx.jit(lambda model, x: model(x))
    draws = np.concatenate([run(model, X * 0), run(model, X * 0)])
    assert len(np.unique(draws)) == draws.size


@pytest.mark.parametrize("inner", [branching, counted, nested])
@pytest.mark.sample(0.2)
def test_a_gradient_taken_inside(inner):
    """TensorFlow's gradients of control flow hold optionals, and lists that it pushes and pops."""
    converted = tf.autograph.to_graph(inner)

    @tf.function
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = converted(x)
        return tf.convert_to_tensor(tape.gradient(y, x))

    model = from_tensorflow(slope)
    assert_near(jax.jit(lambda x: model(x))(X), slope(X).numpy())


def test_lists_outside_loops():
    def lists(x):
        rows = tf.TensorArray(tf.float32, 5, infer_shape=False, clear_after_read=False)
        parts = rows.split(x, [1, 0, 2, 1, 1])
        spread = tf.TensorArray(tf.float32, 5).scatter([4, 2, 0, 1, 3], x)
        return parts.concat(), parts.read(2), spread.gather([1, 1, 4]), spread.stack()

    assert_same(tf.function(lists), X)


def test_an_index_outside_a_list():
    model = from_tensorflow(
        tf.function(lambda x, i: tf.TensorArray(tf.float32, 5).unstack(x).read(i))
    )
    with pytest.raises(ValueError, match="index 5 is outside a list of 5"):
        model(X, np.int32(5))
    with raises_when_run("`index` must lie inside the list, got 5"):
        jax.jit(lambda x, i: model(x, i))(X, np.int32(5)).block_until_ready()


def test_an_assertion():
    @tf.function
    def checked(x):
        tf.debugging.assert_positive(x, "needs {light}")
        tf.print("ignored", x)
        return x

    model = from_tensorflow(checked)
    assert_near(jax.jit(lambda x: model(x))(abs(X)), abs(X))
    with raises_when_run(r"Assert.*needs \{light\}"):
        jax.jit(lambda x: model(x))(X).block_until_ready()
    with pytest.raises(ValueError, match=r"Assert.*needs \{light\}"):
        model(X)
