"""Assertions pass and fail where TensorFlow's do."""

import jax
import numpy as np
import pytest
from jax.experimental import checkify

from jgrads import debugging, shape
from tests.api.assertions import OF_TYPES, OF_VALUES, X
from tests.support.harness import quick_jit, raises_when_run
from tests.support.peers import tf


@pytest.mark.parametrize("name, good, bad", OF_VALUES + OF_TYPES)
def test_constants_are_checked_at_once_even_under_jit(name, good, bad):
    getattr(tf.debugging, name)(*good)
    with pytest.raises((tf.errors.InvalidArgumentError, ValueError, TypeError)):
        getattr(tf.debugging, name)(*bad)
    for run in (lambda f: f(), jax.eval_shape):
        run(lambda: getattr(debugging, name)(*good))
        with pytest.raises((ValueError, TypeError), match=f"^{name}: `"):
            run(lambda: getattr(debugging, name)(*bad))


@pytest.mark.parametrize("name, good, bad", OF_VALUES)
def test_traced_values_are_checked_under_checkify(name, good, bad):
    def error(first, *rest):
        checked = checkify.checkify(lambda x: getattr(debugging, name)(x, *rest))
        return quick_jit(checked)(first)[0].get()

    assert error(*good) is None
    assert error(*bad).startswith(f"{name}: `")


@pytest.mark.sample(0.25)
@pytest.mark.parametrize("name, good, bad", OF_VALUES)
def test_traced_values_raise_under_jit(name, good, bad):
    def run(first, *rest):
        quick_jit(lambda x: getattr(debugging, name)(x, *rest) or x)(first).block_until_ready()

    run(*good)
    with raises_when_run(f"{name}: `"):
        run(*bad)


def test_an_eager_gradient_is_checked_at_once():
    with pytest.raises(ValueError, match=r"^assert_negative: `x` must be negative \(\[2 3\]\)"):
        jax.grad(lambda x: debugging.assert_negative(x, message=np.array([2, 3])) or x)(1.0)


def test_the_error_has_the_message_and_the_first_bad_element():
    with pytest.raises(ValueError, match=r"less than `y` \(a {b}\), got 3.0 at index \[0, 2\]"):
        debugging.assert_less(X, 3, "a {b}")


def test_an_assertion_takes_symbolic_sizes():
    def total(x, y):
        debugging.assert_equal(shape(x)[0], shape(y)[0])
        debugging.assert_positive(shape(x))
        return x.sum() + y.sum()

    specs = [jax.ShapeDtypeStruct((n,), np.float32) for n in jax.export.symbolic_shape("a, b")]
    assert jax.eval_shape(total, *specs).shape == ()
