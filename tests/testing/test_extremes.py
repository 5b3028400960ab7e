"""`check_grads` rejects no correct gradient at extreme arguments, and still finds wrong ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import Phase, given, seed, settings

from jgrads.testing import check_grads
from jgrads.testing.strategies import arrays
from tests.support.case import f32
from tests.testing.test_check_grads import failure, off_at, on_host

pytestmark = pytest.mark.filterwarnings("ignore:check_grads", "ignore:No float64 replay")

CORRECT = {
    "an infinite product": (jnp.prod, [-np.inf, -1e9, 1]),
    "an infinite product beside a finite output": (jnp.cumprod, [0.5, np.inf, 3]),
    "masked softmax": (jax.nn.softmax, [-1e9] * 3),
    "softmax between two floats": (jax.nn.softmax, [3e38] * 3),
    "sin": (jnp.sin, [1e9] * 3),
    "waves on a line": (lambda x: x + jnp.sin(x), [1e20, -3e38, 1]),
    "waves on the host": (on_host, [1e9, 3e38, 1]),
    "a swallowed step": (lambda x: x - x.mean(), [1e30, 1, -1e30]),
    "an output overflows": (jnp.exp, [90, 1e30, 1]),
    "a cube overflows": (jax.nn.gelu, [4e19, -3e38, 1]),
    "a variance overflows to NaN": (jax.nn.standardize, [3e38, 3e38, 1]),
    "an infinite slope": (jnp.cbrt, [0, 1, -8]),
    "an infinite slope, swallowed": (lambda x: jnp.cbrt(x[0] - x[1]) + x[2], [1e9, 1e9, 1e30]),
    "a slope out of range": (jnp.reciprocal, [1e-30, -1e-30, 1]),
}


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_gradient_is_not_rejected(name):
    function, x = CORRECT[name]
    check_grads(function, (f32(x),))


def test_says_what_it_cannot_decide():
    for function, x in [(jnp.sin, [3e38, 1, 2]), (jax.nn.gelu, [4e19, 1, 2])]:
        with pytest.warns(RuntimeWarning, match="cannot decide .* order 1 in x") as caught:
            check_grads(lambda x, f=function: f(x), (f32(x),))
        assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("function", "extreme"),
    [
        (jnp.sin, 3e38),
        (jnp.exp, 80),
        (jnp.exp, 1e30),
        (jnp.log, 1e-30),
        (lambda x: (x * x).sum(), 1e30),
        (jax.nn.log_softmax, -3e38),
    ],
)
def test_an_extreme_entry_hides_no_fault_in_the_others(function, extreme):
    error = failure(lambda x: function(off_at(1, 1.05)(x)), (f32([extreme, 2, 0.5]),))
    assert error.index == (1,)


def test_a_fault_shows_at_a_large_argument_that_differences_can_resolve():
    assert failure(lambda x: jnp.sin(off_at(1, 1.05)(x)), (f32([1, 1e9, 2]),)).index == (1,)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jnp.where(x < 50, jnp.sqrt(50 - x), 0),
        lambda x: 1 / (1 + jnp.exp(x)),
        lambda x: jnp.where(x == 100, 100, x),
        lambda x: x.at[1].set(jax.lax.stop_gradient(x[1])),
    ],
    ids=["NaN from a branch", "NaN from overflow", "special case", "stop_gradient"],
)
def test_plain_jax_is_not_taken_on_trust(function):
    assert failure(function, (f32([-1e30, 100, 1]),)).index == (1,)


def with_slope(function, slope):
    wrapped = jax.custom_vjp(function)
    wrapped.defvjp(lambda x: (function(x), x), lambda x, g: (g * slope(x),))
    return wrapped


NOT_FINITE = {
    "infinity from a rule": with_slope(
        jnp.tanh, lambda x: jnp.where(abs(x) > 1e7, jnp.inf, 1 - jnp.tanh(x) ** 2)
    ),
    "NaN from a rule": with_slope(jnp.exp, lambda x: jnp.where(x < -1e6, jnp.nan, jnp.exp(x))),
    "NaN through a mask": lambda x: jnp.where(x > -1e6, jnp.exp(-x), 0),
    "NaN through a mask, on a line": lambda x: jnp.where(x > -1e6, jnp.exp(-x), x),
}


@pytest.mark.parametrize(
    ("name", "extreme", "slope"),
    [
        ("infinity from a rule", 1e9, 0),
        ("NaN from a rule", -1e9, 0),
        ("NaN through a mask", -1e9, 0),
        ("NaN through a mask, on a line", -1e9, 1),
    ],
)
def test_an_extreme_argument_does_not_excuse_what_float64_gets_wrong_too(name, extreme, slope):
    error = failure(NOT_FINITE[name], (f32([extreme, 1]),))
    assert error.index == (0,) and not np.isfinite(error.got)
    assert error.expected == pytest.approx(slope)


@pytest.mark.parametrize("name", ["infinity from a rule", "NaN from a rule"])
def test_warns_of_a_gradient_that_is_not_finite_at_an_infinite_argument(name):
    with pytest.warns(RuntimeWarning, match="cannot decide"):
        check_grads(NOT_FINITE[name], (f32([-np.inf, 1]),))


def test_only_warns_of_overflow_on_a_flat_stretch():
    with pytest.warns(RuntimeWarning, match="cannot decide"):
        check_grads(jax.nn.gelu, (f32([-3e38, 1, 2]),))
    with jax.enable_x64(), pytest.warns(RuntimeWarning, match="cannot decide"):
        check_grads(jax.nn.gelu, (np.array([-1e200, 1, 2]),))


def test_a_rule_that_gives_nan_fails_at_the_ends_of_float64():
    with jax.enable_x64():
        assert failure(NOT_FINITE["NaN from a rule"], (np.array([-1e300, 1]),)).index == (0,)


def test_a_primitive_from_outside_jax_does_not_vouch_for_itself():
    twice = jax.extend.core.Primitive("twice")
    twice.def_abstract_eval(lambda x: x)
    jax.interpreters.mlir.register_lowering(
        twice, jax.interpreters.mlir.lower_fun(lambda x: 2 * x, multiple_results=False)
    )
    jax.interpreters.ad.defjvp(twice, lambda t, x: 3 * t)
    assert failure(lambda x: twice.bind(x), (f32([1]),)).got == 3


FUNCTIONS = [
    *(jnp.sin, jnp.tan, jnp.exp, jnp.arctan, jnp.prod, jnp.var, jnp.sort),
    *(jax.nn.softmax, jax.nn.logsumexp, jax.nn.softplus, jax.nn.gelu, jax.nn.relu),
]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f.__name__)
def test_no_false_alarm_on_the_default_arrays(function):
    @seed(0)
    @settings(deadline=None, max_examples=10, database=None, phases=[Phase.generate])
    @given(arrays((2, 3)))
    def check(x):
        check_grads(function, (x,))

    check()


def test_no_false_alarm_at_the_ends_of_float64():
    with jax.enable_x64():
        check_grads(jnp.sin, (np.array([1.7e308, 4.5e15, 2.3e-308]),), 2)
