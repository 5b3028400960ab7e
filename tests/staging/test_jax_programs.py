"""Branches, loops and custom gradients take what JAX programs hold: weak types, keys and shards."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import PartitionSpec as P

import jgrads as tf
from tests.support.harness import raises_when_run

X = np.arange(12, dtype=np.float32).reshape(4, 3)
TABLE = np.int32([5, 6, 7])


def summed(term, steps=3, start=0.0):
    return tf.while_loop(lambda i, _: i < steps, lambda i, y: (i + 1, y + term(i)), (0, start))[1]


def test_a_python_number_stays_weak():
    def program(n, scale, x):
        scale = tf.cond(n > 0, lambda: scale, lambda: 2 * scale)
        return tf.while_loop(
            lambda i, *_: i < n, lambda i, s, y: (i + 1, s / 2, y * s), (0, scale, x)
        )[2]

    y = jax.jit(program)(2, 4.0, jnp.ones((), jnp.bfloat16))
    assert (y.dtype, y) == (jnp.bfloat16, 8)


def test_a_branch_keeps_the_sign_of_zero():
    assert np.signbit(jax.jit(lambda p: tf.cond(p, lambda: -0.0, lambda: 0.0))(True))


def test_a_loop_takes_constant_keys():
    key = jax.random.key(0)
    noisy = jax.jit(lambda x, key: x.sum() + jax.random.key_data(key)[0])

    def body(i, k, n, y, x):
        return i + 1, jax.random.fold_in(k, i), n ^ jax.random.key_data(k)[0], y + noisy(x, key)

    def program(x):
        start = 0, key, np.uint32(0), 0.0
        return tf.while_loop(lambda i, *_: i < 3, lambda *s: body(*s, x), start)[2:]

    np.testing.assert_array_equal(jax.jit(program)(X), program(X))


@pytest.mark.parametrize("gather", [tf.gather, jax.jit(tf.gather)], ids=["plain", "jit"])
def test_a_bad_index_raises_in_a_loop_of_constants(gather):
    program = jax.jit(lambda n: summed(lambda i: gather(TABLE, i), n, 0), static_argnums=0)
    assert program(3) == 18
    with raises_when_run("got 3"):
        jax.block_until_ready(program(4))


def test_a_bad_index_raises_in_an_inner_loop_of_constants():
    def program(x):
        return summed(lambda _: x * summed(lambda i: tf.gather(TABLE, i), 4, 0))

    with raises_when_run("got 3"):
        jax.block_until_ready(jax.jit(jax.grad(program))(1.0))


def test_a_condition_that_reads_past_the_end_raises():
    def program():
        return tf.while_loop(lambda i: tf.gather(TABLE, i) > 0, lambda i: (i + 1,), (0,))

    with raises_when_run("got 3"):
        jax.block_until_ready(jax.jit(program)())


def test_a_branch_in_an_idle_step_is_quiet():
    def body(i, total):
        return i + 1, total + tf.cond(i > 0, lambda: tf.gather(TABLE, i), lambda: 0)

    assert jax.jit(lambda n: tf.while_loop(lambda i, _: (i < 5) & (i < n), body, (0, 0)))(2)[1] == 6


def test_a_loop_calls_back_in_each_step():
    def read(x, i):
        return jax.pure_callback(lambda x, i: np.asarray(x)[int(i), 0], X[0, 0], x, i)

    assert jax.jit(lambda x: summed(lambda i: read(x, i)))(X) == 9


@pytest.mark.parametrize(
    ("read", "is_ahead"),
    [
        (lambda x, i: x[i], True),
        (tf.gather, True),
        (lambda x, i: tf.slice(x, [i, 0], [1, 3]), True),
        (jax.jit(lambda x, i: jnp.sort(x * i)[0]), False),
    ],
)
def test_only_a_cheap_read_is_made_ahead_of_the_loop(read, is_ahead):
    program = jax.make_jaxpr(lambda x: summed(lambda i: read(x, i).sum(), 100))(jnp.ones((100, 3)))
    (loop,) = (eqn for eqn in program.eqns if eqn.primitive.name == "scan")
    assert (program.jaxpr.invars[0] not in loop.invars) == is_ahead


def test_the_last_write_to_a_clamped_place_stays():
    def program(x):
        def body(i, y):
            return i - 1, lax.dynamic_update_slice(y, (x * i)[None], (i,))

        return tf.while_loop(lambda i, _: i >= 0, body, (5, jnp.zeros(4)))[1]

    assert jax.jit(program)(1.0).tolist() == [0, 1, 2, 3]


def test_shards_go_through_a_bounded_loop_and_a_gradient_of_none():
    second = tf.custom_gradient(lambda a, b: (b, lambda g: (None, g)))

    def doubled(x):
        return tf.while_loop(lambda y: y.sum() < 50, lambda y: (2 * y,), (x,), maximum_iterations=3)

    def total(x):
        return jax.shard_map(doubled, out_specs=P("b"))(second(x, x))[0].sum()

    with jax.set_mesh(jax.make_mesh((2,), ("b",), devices=jax.devices("cpu")[:2])):
        grad = jax.jit(jax.grad(total))(jax.device_put(X, P("b")))
    assert np.asarray(grad)[:, 0].tolist() == [4, 4, 1, 1]


def test_a_rule_may_call_its_own_function():
    @tf.custom_gradient
    def exp(x):
        return jnp.exp(x), lambda g: 2 * g * exp(x)

    derivative = exp
    for expected in (1, 2, 4, 8):
        assert jax.jit(derivative)(0.0) == expected
        derivative = jax.grad(derivative)


def test_a_bounded_loop_takes_idle_steps_only_for_a_derivative():
    def halved(x):
        def goes_on(i, y):
            return (i < 5000) & (y > 1)

        return tf.while_loop(goes_on, lambda i, y: (i + 1, y / 2), (0, x))[1]

    assert "scan" not in str(jax.make_jaxpr(jax.vmap(halved))(jnp.ones(2)))
    slopes = jax.jit(jax.vmap(jax.grad(halved)))(jnp.array([3.0, 5.0]))
    assert slopes.tolist() == [1 / 4, 1 / 8]


def test_a_symbolic_size_may_limit_a_loop():
    def doubled(x):
        return tf.while_loop(lambda y: True, lambda y: y * 2, [x], maximum_iterations=x.shape[0])[0]

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b"), jnp.float32)
    assert jax.export.export(jax.jit(doubled))(spec).call(jnp.ones(3)).tolist() == [8] * 3


def test_the_gradient_of_a_mapped_loop_that_data_ends():
    def orbit(x):
        return tf.while_loop(
            lambda i, y: (i < 2) & (y < 2), lambda i, y: (i + 1, y * y + x), (0, x)
        )[1]

    slopes = jax.jit(jax.grad(lambda x: jax.vmap(orbit)(x).sum()))(jnp.array([0.5, 1.5, 3.0]))
    assert slopes.tolist() == [4, 4, 1]
