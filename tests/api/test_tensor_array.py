"""`TensorArray` against TensorFlow's, in value and gradient, and under JAX's transforms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jgrads as tf
from jgrads._src.jaxprs.walk import equations
from tests.support.case import normal
from tests.support.harness import assert_close, raises_when_run
from tests.support.programs import assert_same_as_tensorflow

X = normal(4, 2)


def new(tf, size, **options):
    return tf.TensorArray(tf.float32, size, clear_after_read=False, **options)


def written_and_read(tf, x):
    ys = new(tf, 3).write(2, x[0] ** 2).write(0, x[1]).write(0, tf.sin(x[2]))
    facts = ys.element_shape.as_list(), ys.dtype == tf.float32, bool(ys.dynamic_size)
    assert facts == ([2], True, False)
    return ys.stack(), ys.read(0), ys.read(1), ys.gather([2, 2]), ys.concat(), ys.size()


def at_places_from_data(tf, x):
    i, order = tf.argmax(x[:, 0], output_type=tf.int32), tf.argsort(x[:, 1])
    rows = new(tf, 4).unstack(x * x)
    moved = new(tf, 5).scatter(order, x).write(i, rows.read(i))
    return moved.stack(), rows.gather(order[:2])


def uneven(tf, x):
    parts = new(tf, 3, infer_shape=False).split(x * x, [1, 0, 3])
    return parts.read(2), parts.write(1, x[:2]).concat()


def grown(tf, x):
    ys = new(tf, 0, dynamic_size=True, element_shape=[2])
    empty = ys.stack()
    ys = ys.write(2, x[0] ** 2).write(3, [1, 2])
    return empty, ys.write(ys.size(), x[1]).stack()


def recurrent(tf, x, **options):
    rows = new(tf, tf.shape(x)[0]).unstack(x)

    def step(i, state, outputs):
        state = tf.tanh(state + rows.read(i))
        return i + 1, state, {"y": outputs["y"].write(i, state)}

    start = [0, x[0], {"y": new(tf, 0 if options else tf.shape(x)[0], **options)}]
    return tf.while_loop(lambda i, *_: i < tf.shape(x)[0], step, start)[2]["y"].stack()


def growing_in_a_loop(tf, x):
    return recurrent(tf, x, dynamic_size=True)


def appended_twice_a_step(tf, x):
    def step(i, ys):
        ys = ys.write(ys.size(), x[i] ** 2)
        return i + 1, ys.write(ys.size(), ys.read(i) * x[i])

    return tf.while_loop(lambda i, _: i < 3, step, [0, new(tf, 0, dynamic_size=True)])[1].stack()


def until_data_stops_it(tf, x):
    def step(i, y, ys):
        return i + 1, y * y + 1, ys.write(i, y)

    start = 0, x[0], new(tf, 6)
    ys = tf.while_loop(lambda i, y, _: tf.reduce_sum(y) < 9, step, start, maximum_iterations=6)[2]
    return ys.stack()


def in_branches(tf, x):
    ys = new(tf, 2)
    ys = tf.cond(x[0, 0] < 9, lambda: ys.write(0, x[0] ** 2), lambda: ys)
    return tf.cond(
        x[0, 0] > 9, lambda: ys.write(0, x[1]), lambda: ys.write(1, tf.exp(x[2]))
    ).stack()


def branch_in_nested_loops(tf, x):
    def row(i, ys):
        def entry(j, ys):
            written = lambda: ys.write(2 * i + j, x[i, j] ** 3)  # noqa: E731
            return j + 1, tf.cond(x[i, j] > 0, written, lambda: ys)

        return i + 1, tf.while_loop(lambda j, _: j < 2, entry, [0, ys])[1]

    return tf.while_loop(lambda i, _: i < 4, row, [0, new(tf, 8, element_shape=[])])[1].stack()


def lengthening_elements(tf, x):
    def loop(ys, start, stop):
        step = lambda i, ys: (i + 1, ys.write(i, x[: i + 1] ** 2))  # noqa: E731
        return tf.while_loop(lambda i, _: i < stop, step, [start, ys])[1]

    return loop(loop(new(tf, 4, infer_shape=False), 0, 2), 2, 4).concat()


def folded(tf, x):
    def step(total, row):
        return total[0] + 1, total[1].write(total[0], row * row)

    return tf.foldl(step, x, (tf.constant(0), new(tf, 4, element_shape=[2])))[1].stack()


PROGRAMS = [
    written_and_read,
    at_places_from_data,
    uneven,
    grown,
    recurrent,
    growing_in_a_loop,
    appended_twice_a_step,
    until_data_stops_it,
    in_branches,
    branch_in_nested_loops,
    lengthening_elements,
]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda p: p.__name__)
def test_under_jit(program):
    assert_same_as_tensorflow(program, X)


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda p: p.__name__)
def test_eagerly(program):
    assert_same_as_tensorflow(program, X, eagerly=True)


@pytest.mark.parametrize("program", [recurrent, growing_in_a_loop])
def test_a_long_loop_is_one_scan_that_carries_no_table(program):
    traced = jax.make_jaxpr(lambda x: program(tf, x))(np.zeros((500, 2), np.float32))
    (loop,) = [e for e in equations(traced) if e.primitive.name in ("scan", "while")]
    assert loop.params["length"] == 500
    assert "dynamic_update_slice" not in {e.primitive.name for e in equations(traced)}


def test_jax_carries_it():
    assert_close(jax.jit(lambda x: folded(tf, x))(X), X * X)
    made = jax.jit(lambda x: new(tf, 3).write(1, x))(X[0])
    assert_close(
        jax.jit(lambda ys, i: ys.write(i, ys.read(1)).stack())(made, 0),
        X[[0, 0, 0]] * [[1], [1], [0]],
    )
    assert_close(jax.vmap(lambda x: recurrent(tf, x))(X[None])[0], recurrent(tf, X))
    with pytest.raises(ValueError, match=r"Return its `stack\(\)`"):
        jax.vmap(lambda x: new(tf, 4).write(1, x))(X).stack()


@pytest.mark.parametrize("run", [lambda f: f, jax.jit])
def test_a_dropped_write_is_an_error(run):
    def careless(x):
        ys = new(tf, 3).write(0, x)
        ys.write(1, x).write(2, x)
        return ys.stack()

    def forked(x):
        ys = new(tf, 1)
        first, second = ys.write(0, x), ys.write(0, -x)
        return first.stack() + second.stack() + ys.write(0, x).stack() + ys.write(0, x).read(0)

    assert run(forked)(1.0) == 2
    with pytest.raises(ValueError, match=r"Keep it, as in `array = array.write"):
        run(careless)(1.0)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda: tf.TensorArray(tf.float32), "`size` must be given"),
        (lambda: new(tf, -1), "`size` must be at least 0"),
        (lambda: jax.jit(lambda n: new(tf, n))(2), "`size` must be static"),
        (lambda: new(tf, 2).write(2, 1.0), "outside a list of 2"),
        (lambda: new(tf, 2).unstack(X).read(-1), "outside a list of 4"),
        (lambda: new(tf, 2).write(0, jnp.ones(1, int)), "`value` must have .*float32"),
        (lambda: new(tf, 2).write(0, X).write(1, X[0]), r"elements of shape \(4, 2\)"),
        (lambda: new(tf, 2, element_shape=[None, 3]).write(0, X), r"shape \(None, 3\)"),
        (lambda: new(tf, 2).stack(), "shape is not known"),
        (lambda: new(tf, 2).scatter([0], X), "`indices` must have shape"),
        (lambda: new(tf, 2).split(X, [1, 2]), "`lengths` must add up"),
        (lambda: new(tf, 2).unstack(X[0]).concat(), "rank 1 or more"),
    ],
)
def test_a_bad_call(call, says):
    with pytest.raises((TypeError, ValueError), match=says):
        call()


def test_a_traced_index_is_checked():
    with raises_when_run("TensorArray.write: `index` must lie inside"):
        jax.jit(lambda i: new(tf, 2).write(i, 1.0).stack())(2).block_until_ready()


def test_a_length_that_depends_on_traced_data_is_refused():
    def doubling(x):
        step = lambda y, ys: (y * 2, ys.write(ys.size(), y))  # noqa: E731
        return tf.while_loop(lambda y, _: y < 9, step, [x, new(tf, 0, dynamic_size=True)])[
            1
        ].stack()

    assert doubling(2.0).tolist() == [2, 4, 8]
    with pytest.raises(TypeError, match="length depends on data"):
        jax.jit(doubling)(2.0)
