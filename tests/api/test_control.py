"""Branches, loops and custom gradients."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify, io_callback

import jgrads as tf
from jgrads._src.jaxprs.walk import equations
from tests.api.control import PROGRAMS, X, counted_loop
from tests.support.peers import tf as tensorflow
from tests.support.programs import assert_same_as_tensorflow


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda p: p.__name__)
def test_under_jit(program):
    assert_same_as_tensorflow(program, X)


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda p: p.__name__)
def test_eagerly(program):
    assert_same_as_tensorflow(program, X, eagerly=True)


def test_a_counted_loop_is_one_scan():
    program = jax.make_jaxpr(lambda x: counted_loop(tf, x))(np.zeros((500, 2), np.float32))
    loops = [e for e in equations(program) if e.primitive.name in ("scan", "while")]
    assert [e.params["length"] for e in loops] == [500]


def doubled_past_ten(x, most=None):
    return tf.while_loop(lambda y: y < 10, lambda y: y * 2, [x], maximum_iterations=most)[0]


def test_a_loop_that_depends_on_data():
    assert jax.grad(doubled_past_ten)(3.0) == 4
    assert jax.jit(jax.jacfwd(doubled_past_ten))(3.0) == 4
    assert jax.vmap(doubled_past_ten)(jnp.array([3.0, 20.0])).tolist() == [12, 20]
    assert jax.jit(doubled_past_ten)(1.0, 2) == 4


def test_a_loop_up_to_a_traced_bound_is_not_taken_for_a_counted_one():
    def count(n):
        return tf.while_loop(lambda i, step: i < 9, lambda i, step: (i + step, n), (0, 1))[0]

    assert [jax.jit(count)(n) for n in (2, 5)] == [9, 11]


def test_a_loop_checks_only_the_iterations_that_it_runs():
    def total(n):
        def body(i, s):
            return i + 1, s + tf.nn.embedding_lookup(X, i)

        return tf.while_loop(lambda i, _: i < n, body, (0, X[0]))

    checked = jax.jit(checkify.checkify(total))
    assert checked(3)[0].get() is None
    assert checked(4)[0].get().startswith("embedding_lookup: `ids`")


def test_a_traced_loop_keeps_its_shapes():
    with pytest.raises(ValueError, match=r"while_loop: `body`.*float32\[3, 2\].*float32\[2, 2\]"):
        jax.jit(lambda x: tf.while_loop(lambda y: y.sum() < 9, lambda y: y[1:], [x]))(X)


def test_back_prop_off_stops_the_gradient():
    def run(x):
        (a,) = tf.while_loop(lambda y: False, lambda y: y, [x], back_prop=False)
        return (
            a + tf.scan(tf.add, x, back_prop=False) + tf.map_fn(tf.sin, x, back_prop=False)
        ).sum()

    assert not jax.jit(jax.grad(run))(X).any()


def test_a_custom_gradient_is_differentiated_again_and_checked():
    def with_rule(rule):
        return tf.custom_gradient(lambda x, y: (x * y, lambda g: rule(g, x)))

    cubic = with_rule(lambda g, x: (g * x**3, None))
    assert jax.jit(jax.grad(jax.grad(cubic)))(2.0, 5.0) == 12
    assert tf.jvp(cubic, (2.0, 5.0), (1.0, 1.0))[1] == 8
    with pytest.raises(ValueError, match=r"custom_gradient: `grad` .* 2 tensor arguments, got 1"):
        jax.grad(with_rule(lambda g, x: g))(2.0, 5.0)
    with pytest.raises(ValueError, match=r"custom_gradient: `grad` .* shape, \(\), got \(1,\)"):
        jax.grad(with_rule(lambda g, x: (g[None], g)))(2.0, 5.0)


def test_a_custom_gradient_is_not_taken_in_what_its_rule_leaves_out():
    by_keyword = tf.custom_gradient(lambda x, k: (x * k, lambda g: g * k))
    for scaled in (
        lambda x, k: by_keyword(x, k=k),
        lambda x, k: tf.custom_gradient(lambda x: (x * k, lambda g: g * k))(x),
    ):
        assert jax.grad(scaled)(2.0, 5.0) == jax.grad(jax.jit(scaled))(2.0, 5.0) == 5
        with pytest.raises(ValueError, match="differentiated in a keyword argument, or in a value"):
            jax.grad(jax.jit(scaled), (0, 1))(2.0, 5.0)


def test_a_custom_gradient_decides_the_second_order_of_what_follows_it():
    def f(x):
        return jnp.sin(tf.grad_pass_through(jnp.round)(x))

    assert np.isclose(jax.jit(jax.hessian(f))(1.2), -np.sin(1))


def test_the_function_of_a_custom_gradient_is_never_differentiated():
    @tf.custom_gradient
    def exp(x):
        y = jax.pure_callback(np.exp, x, x, vmap_method="expand_dims")
        return y, lambda g: g * y

    for slope in (jax.grad(exp), jax.jit(jax.grad(exp)), jax.jit(jax.jacfwd(exp))):
        assert np.isclose(slope(jnp.array(1.0)), np.e)
    assert np.allclose(jax.vmap(jax.grad(exp))(jnp.ones(2)), np.e)


def test_an_eager_custom_gradient_may_branch_in_python():
    calls = []

    @tf.custom_gradient
    def leaky(x):
        calls.append(slope := 1.0 if x > 0 else 0.5)
        return x * x, lambda g: g * slope * x

    assert jax.grad(leaky)(-2.0) == -1 and calls == [0.5]
    assert jax.grad(jax.grad(leaky))(-2.0) == 0.5


def test_counting_a_loops_steps_runs_none_of_its_effects():
    seen = []

    def body(i, y):
        jax.debug.callback(lambda i: seen.append(int(i)), i, ordered=True)
        return i + io_callback(np.sign, i, np.int32(1), ordered=True) * 0 + 1, y * 2

    jax.block_until_ready(jax.jit(lambda y: tf.while_loop(lambda i, _: i < 3, body, (0, y)))(1.0))
    jax.effects_barrier()
    assert seen == [0, 1, 2]


def test_a_loop_carries_keys_and_arrays_from_outside():
    start, key = jnp.array(0), jax.random.key(0)

    def run(y):
        def body(i, key, y):
            return i + 1, jax.random.fold_in(key, i), y * 2

        return tf.while_loop(lambda i, *_: i < 3, body, (start, key, y))[2]

    assert jax.jit(jax.grad(run))(1.0) == 8


def test_branches_agree_in_structure_but_a_list_may_stand_for_a_tuple():
    assert jax.jit(lambda p: tf.cond(p, lambda: [1, 2], lambda: (3, 4)))(False) == [3, 4]
    with pytest.raises(TypeError, match="cond: branches must return one structure"):
        jax.jit(lambda p: tf.cond(p, lambda: {"a": 1}, lambda: {"b": 1}))(False)


def test_executing_eagerly():
    assert tf.executing_eagerly() and not jax.jit(lambda: tf.executing_eagerly())()


def test_code_can_tell_whether_it_is_traced():
    def facts(tf, x):
        seen.append((tf.inside_function(), tf.is_symbolic_tensor(x), tf.is_symbolic_tensor(1)))
        return x

    seen = []
    for transform in (lambda f: f, jax.grad, jax.jit):
        transform(lambda x: facts(tf, x))(jnp.ones(()))
    ours, seen = seen, []
    for transform in (lambda f: f, lambda f: f, tensorflow.function):
        transform(lambda x: facts(tensorflow, x))(tensorflow.ones(()))
    assert ours == seen


def test_a_map_that_needs_its_rows_values_is_unrolled_only_if_they_are_static():
    def heads(lengths):
        return tf.map_fn(lambda n: tf.reduce_sum(tf.range(4.0)[:n]) if n else -1.0, lengths)

    assert heads(tf.constant([3, 0, 4])).tolist() == [3, -1, 6]
    assert jax.jit(lambda: heads(np.array([3, 0, 4])))().tolist() == [3, -1, 6]
    with pytest.raises(jax.errors.TracerBoolConversionError):
        jax.jit(heads)(np.array([3, 0, 4]))
