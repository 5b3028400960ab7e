"""The guards raise when they should: in the value, in the gradient, and under `checkify`."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

import jgrads
from jgrads import debugging, raw_ops
from jgrads.testing import check_grads
from tests.support.case import f32, normal
from tests.support.harness import raises_when_run

CHECKS = [raw_ops.CheckNumerics, raw_ops.CheckNumericsV2, debugging.check_numerics]


def test_prevent_gradient_refuses_both_modes_and_nothing_else():
    def f(x, y):
        return raw_ops.PreventGradient(x, "frozen") * y

    assert jax.value_and_grad(jax.jit(f), 1)(2.0, 3.0) == (6, 2)
    for differentiate in (jax.grad, jax.jacfwd):
        with pytest.raises(LookupError, match=r"^PreventGradient: .* \(frozen\)"):
            differentiate(f)(2.0, 3.0)


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize(
    ("x", "need"), [(np.nan, "be finite"), (0, "have a finite gradient")], ids=["value", "gradient"]
)
def test_check_numerics_raises_eagerly_and_reports_under_checkify(check, x, need):
    gradient = jax.grad(lambda x: jnp.sqrt(check(x, "root")).sum())
    words = f"{check.__name__}: `tensor` must {need} (root)"
    with pytest.raises(ValueError) as caught:
        gradient(f32([1, x]))
    assert words in str(caught.value)
    checked = jax.jit(checkify.checkify(gradient))
    assert words in checked(f32([1, x]))[0].get()
    error, result = checked(f32([1, 4]))
    assert error.get() is None and result.tolist() == [0.5, 0.25]
    with raises_when_run(re.escape(words)):
        jax.jit(gradient)(f32([1, x])).block_until_ready()


def test_a_gradient_is_unchecked_if_the_call_was():
    check = jgrads.traced_checks(False)(raw_ops.CheckNumerics)
    error, _ = jax.jit(checkify.checkify(jax.grad(lambda x: jnp.sqrt(check(x, "")))))(0.0)
    assert error.get() is None


def test_assert_all_finite_checks_the_value_alone():
    gradient = jax.grad(lambda x: jnp.sqrt(debugging.assert_all_finite(x, "root")))
    assert gradient(0.0) == np.inf
    assert "`x` must be finite (root)" in jax.jit(checkify.checkify(gradient))(np.inf)[0].get()


@pytest.mark.sample(0.025)
@pytest.mark.parametrize(
    "clip",
    [
        lambda t, c: raw_ops.ClipByValue(t, -c, c),
        lambda t, c: raw_ops.ClipByValue(t, c, -c),
        lambda t, c: jgrads.clip_by_norm(t, c, axes=1),
        lambda t, c: jgrads.clip_by_global_norm([t[0], None, t[1:]], c),
    ],
    ids=["value", "crossed", "norm", "global"],
)
def test_clipping_against_finite_differences(clip):
    check_grads(clip, (normal(3, 4) * f32([[0], [0.1], [2]]), f32(0.7)), 2)
