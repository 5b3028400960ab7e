"""`jgrads.testing.check_grads` passes what is right, and finds and names what is wrong."""

import functools
import re
import subprocess
import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jgrads import raw_ops as ops
from jgrads._src.testing.precision import Function
from jgrads.testing import GradientError, check_grads
from tests.support.case import f32, normal, ties

pytestmark = pytest.mark.filterwarnings("error:check_grads", "ignore:No float64 replay")


def tampered(change):
    """The identity, with `change` applied to its cotangent."""

    @jax.custom_vjp
    def identity(x):
        return x

    identity.defvjp(lambda x: (x, None), lambda _, g: (change(g),))
    return identity


def off_at(index, factor):
    return tampered(lambda g: g.at[index].multiply(factor))


def failure(*args, **kwargs):
    with pytest.raises(GradientError) as caught:
        check_grads(*args, **kwargs)
    return caught.value


def branching(x):
    return jnp.sin(x) if x.sum() > 0 else x * x


def looping(x):
    def step(carry, row):
        return lax.cond(row.sum() > 0, jnp.tanh, jnp.sin, carry + row), carry.max()

    return lax.scan(jax.checkpoint(step), jnp.zeros(3), x)


def dropout(x):
    key = jax.random.key(0)
    return jnp.where(
        jax.random.bernoulli(key, 0.5, x.shape), x * x, jax.random.normal(key, x.shape)
    )


@jax.custom_vjp
def on_host(x):
    return jax.pure_callback(np.sin, x, x)


on_host.defvjp(lambda x: (on_host(x), x), lambda x, g: (g * jnp.cos(x),))

DATA = normal(40, 3)
HARD = {
    "large offset": (lambda x: (x * x + 1e6).sum(), normal(5)),
    "wide range": (jnp.exp, f32([-60, -5, 0, 9, 80])),
    "tiny arguments": (jnp.log, f32([1e-30, 1e-8, 1e-3, 1e20])),
    "fast waves": (lambda x: jnp.sin(300 * x), f32([0.3, 100.5, -7])),
    "narrow bump": (lambda x: x * jnp.exp(-1e8 * x * x), f32([0, 1e-4])),
    "cancelling": (lambda x: 1 - jnp.cos(x), f32([1e-5, 1e-3, 0])),
    "zero throughout": (lambda x: jax.nn.softmax(x).sum(), normal(7)),
    "saturated": (ops.Tanh, f32([10, 25, -40])),
    "kinks": (ops.Relu, f32([-1e-6, 0, 3e-6, 1e-30, 1, -1, 2, -3, 5])),
    "steps": (lambda x: jnp.floor(x) + x, f32([0.5, 0.999999, 2.25])),
    "domain's edge": (ops.Sqrt, f32([0, 1e-12, 4])),
    "overflow": (jnp.exp, f32([1, 2, 88])),
    "masked": (ops.LogSoftmax, f32([1, -np.inf, 2])),
    "closure": (lambda w: ops.L2Loss(ops.MatMul(DATA, w)), normal(3, 2)),
    "inner cast": (lambda x: jnp.sin(x.astype(jnp.bfloat16) / 3).astype(x.dtype), normal(5)),
    "random numbers": (dropout, normal(9)),
    "control flow": (looping, normal(4, 3)),
    "python branch": (branching, normal(6) + 1),
    "bit tricks": (lambda x: ops.NthElement(x / 3, 1), normal(4)),
    "callback": (on_host, normal(4)),
    "complex": (lambda z: (z * z.conj() * z, abs(z)), normal(3, dtype=np.complex64)),
    "linear algebra": (lambda a: jnp.linalg.solve(a + 4 * jnp.eye(3), a[0]), normal(3, 3)),
}


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("name", HARD)
def test_no_false_alarm_and_no_miss(name):
    function, x = HARD[name]
    check_grads(function, (x,))
    if name not in ("zero throughout", "saturated"):
        gradient = jax.grad(lambda x: jax.tree.leaves(function(x))[0].real.sum())(x)
        sizes = np.where(np.isfinite(gradient), abs(gradient), 0)
        index = np.unravel_index(np.argmax(sizes * (x != 0)), x.shape)
        error = failure(lambda x: function(off_at(index, 1.1)(x)), (x,))
        assert (error.order, error.argument, error.index) == (1, "x", index)


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("name", [name for name in HARD if name != "callback"])
def test_no_false_alarm_at_the_second_order(name):
    function, x = HARD[name]
    check_grads(function, (x,), 2)


@pytest.mark.parametrize("offset", [0, 1])
def test_a_gradient_that_is_zero_throughout_passes_however_it_rounds(offset):
    for x in normal(20, 7):
        check_grads(lambda x: jax.nn.softmax(x).sum() - offset, (x,), 2)


@pytest.mark.parametrize("reference", [None, jnp.sin], ids=["differences", "reference"])
@pytest.mark.parametrize(
    ("dtype", "factor"),
    [(np.float64, 1 + 1e-6), (np.float32, 1.001), (np.float16, 1.03), (jnp.bfloat16, 1.15)],
)
def test_tolerances_follow_the_dtype(dtype, factor, reference):
    with jax.enable_x64(dtype == np.float64):
        x = np.array([0.1, -0.5, 0.25, 2], dtype)
        check_grads(jnp.sin, (x,), reference=reference)

        def wrong(x):
            return jnp.sin(off_at(2, factor)(x))

        assert failure(wrong, (x,), reference=reference).index == (2,)
        check_grads(wrong, (x,), reference=reference, rtol=2 * (factor - 1))
        check_grads(wrong, (x,), reference=reference, atol=3 * (factor - 1))


def test_one_wrong_entry_among_many_in_a_scalar_loss():
    x = normal(200, 100)

    def loss(x):
        return ops.Sum(ops.Relu(x) + ops.Softplus(x), [0, 1])

    check_grads(loss, (x,), probes=16)
    assert failure(lambda x: loss(off_at((123, 45), 1.01)(x)), (x,), probes=16).index == (123, 45)


def test_a_failure_names_the_argument_the_worst_index_and_both_values():
    def model(count, params, scale=1.0, *, shift, mode):
        assert (count, mode, params["name"]) == (3, "fast", "layer")
        w = off_at((0, 1), 1.5)(off_at((1, 0), -1)(params["dense"][1]))
        return {"y": (w**count * scale + shift)[params["rows"]], "n": params["rows"]}, params[
            "dense"
        ][0]

    params = {
        "dense": [normal(2), f32([[1, 1], [2, 1]])],
        "rows": np.int32([1, 0]),
        "name": "layer",
    }
    error = failure(model, (3, params, 0.5), kwargs={"shift": normal(2), "mode": "fast"})
    assert (error.order, error.argument, error.index) == (1, "params['dense'][1]", (1, 0))
    assert (error.got, error.expected) == pytest.approx((-6, 6))
    assert re.search(r"params\['dense'\]\[1\].*\(1, 0\)\n +got +-6\n +expected 6", str(error))


def test_keyword_arrays_and_python_floats_are_differentiated():
    flip = tampered(jnp.negative)
    assert failure(lambda *, w: flip(w), kwargs={"w": normal(2)}).argument == "w"
    error = failure(lambda *xs: xs[0] * flip(xs[1]), (2.0, 3.0))
    assert (error.argument, error.index) == ("args[1]", ())


@pytest.mark.parametrize("reference", [None, jnp.square], ids=["differences", "reference"])
def test_a_missing_conjugate(reference):
    z = np.complex64([1, 1 + 2j])
    error = failure(lambda z: tampered(jnp.conj)(z) ** 2, (z,), reference=reference)
    assert (error.index, error.got, error.expected) == ((1,), 2 - 4j, pytest.approx(2 + 4j))


@pytest.mark.parametrize("reference", [None, lambda x: x**4], ids=["differences", "reference"])
@pytest.mark.parametrize("order", [2, 3])
def test_a_fault_shows_at_its_own_order(order, reference):
    @functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
    def power(n, x):
        return x**n

    def backward(n, x, g):
        return (g * n * power(n - 1, x) * (1.01 if 5 - n == order else 1),)

    power.defvjp(lambda n, x: (power(n, x), x), backward)
    function, x = functools.partial(power, 4), f32([1, -2])
    check_grads(function, (x,), order - 1, reference=reference)
    error = failure(function, (x,), 3, reference=reference)
    assert (error.order, error.argument) == (order, "x")


def test_a_rule_that_cannot_be_differentiated_in_its_cotangent():
    function = tampered(lax.stop_gradient)
    check_grads(function, (normal(2),))
    assert failure(function, (normal(2),), 2).argument == "the cotangent of output"


def test_a_rule_that_is_right_only_for_cotangents_of_ones():
    assert "random cotangents" in str(failure(tampered(jnp.abs), (normal(8),)))


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: jnp.where(x > 0, jnp.sqrt(x), 0), f32([4, -1])),
        (lambda x: 1 / (1 + jnp.exp(x)), f32([0, 100])),  # finite in float64
    ],
)
def test_a_nan_gradient_of_a_finite_function(function, x):
    error = failure(function, (x,))
    assert error.index == (1,) and np.isnan(error.got) and error.expected == pytest.approx(0)


def test_a_reference_holds_values_integers_and_shapes():
    x = f32([1, 3, 3])
    error = failure(lambda x: x.at[1].add(1), (x,), reference=lambda x: x)
    assert (error.order, error.index, error.got, error.expected) == (0, (1,), 4, 3)
    error = failure(lambda x: (x, x.argmax()), (x,), reference=lambda x: (x, 2 - x[::-1].argmax()))
    assert (error.argument, error.got, error.expected) == ("output[1]", 1, 2)
    assert "float32[1, 3]" in str(failure(lambda x: x[None], (x,), reference=lambda x: x))


def test_a_reference_is_excused_its_rounding_but_a_rule_not_its_accumulation():
    check_grads(ops.Tanh, (f32([8, 10]),), reference=jnp.tanh)
    check_grads(lambda x: ops.Softmax(x).sum(), (normal(7),), reference=lambda x: 1 + 0 * x[0])

    @jax.custom_vjp
    def repeat(x):
        return jnp.full(600, x)

    repeat.defvjp(
        lambda x: (repeat(x), None),
        lambda _, g: (lax.scan(lambda total, d: (total + d, None), g[0], g[1:])[0],),
    )
    ones = tampered(jnp.ones_like)
    x = jnp.ones((), jnp.bfloat16)

    def exact(x):
        return ones(jnp.full(600, x.astype(np.float32)))

    error = failure(lambda x: ones(repeat(x)), (x,), reference=exact)
    assert (error.got, error.expected) == (256, 600)


@pytest.mark.parametrize(
    "function",
    [lambda x: ops.Max(x, 1), lambda x: ops.NthElement(x, 2), lambda x: ops.TopKV2(x, 3)],
    ids=["Max", "NthElement", "TopKV2"],
)
def test_ties_pass_finite_differences_but_excuse_nothing_else(function):
    x = ties(6, 6)
    warnings.filterwarnings("ignore", "check_grads")  # most entries are tied
    check_grads(function, (x,))
    failure(lambda x: function(tampered(jnp.negative)(x)), (x,))


def test_a_wrong_special_case_is_not_taken_for_a_tie():
    x = f32([3, 0, 5])
    error = failure(lambda x: jnp.prod(tampered(lambda g: g * np.float32([1, 0, 1]))(x)), (x,))
    assert (error.index, error.got, error.expected) == ((1,), 0, pytest.approx(15))


def test_warns_where_nothing_can_be_decided():
    with pytest.warns(RuntimeWarning, match="cannot decide most .* order 1 in x"):
        check_grads(lambda x: ops.Relu(x), (np.zeros(3, np.float32),))


@pytest.mark.parametrize(
    "name", ["closure", "control flow", "random numbers", "callback", "linear algebra"]
)
def test_programs_replay_in_double_precision(name):
    """Otherwise the check would fall back on differences in float32."""
    function, x = HARD[name]
    flat = Function(lambda xs: jax.tree.leaves(function(*xs)), [jnp.asarray(x)])
    for got, expected in zip(flat.in_double.run([x]), flat([x]), strict=True):
        assert got.dtype in (np.float64, np.complex128)
        np.testing.assert_allclose(got, expected, 1e-2, 1e-2)


@pytest.mark.parametrize(
    "dtype", [np.float32, pytest.param(jnp.bfloat16, marks=pytest.mark.sample(0.1))]
)
def test_a_model_of_ops(dtype):
    """The bias before the batch norm has a gradient that is nothing but rounding error."""
    images, ones = normal(4, 6, 6, 2, dtype=dtype), np.ones(8, np.float32)

    def loss(params, change=lambda w: w):
        x = ops.Conv2D(images, change(params["filter"]), [1, 1, 1, 1], "SAME")
        x = ops.FusedBatchNormV3(ops.BiasAdd(x, params["bias"]), ones, ones, [], []).y
        x = ops.MaxPool(ops.Relu6(x), [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
        logits = ops.Mean(x, [1, 2])
        return ops.SparseSoftmaxCrossEntropyWithLogits(logits, [0, 7, 3, 3]).loss.mean()

    params = {"filter": normal(3, 3, 2, 8, dtype=dtype), "bias": normal(8, dtype=dtype)}
    check_grads(loss, (params,), probes=32)
    error = failure(loss, (params, off_at((1, 1, 0, 3), -1)), probes=32)
    assert (error.argument, error.index) == ("params['filter']", (1, 1, 0, 3))


def test_an_op_with_a_native_kernel_has_a_second_opinion():
    x, g = normal(3, 32), normal(3, 32) ** 2
    (got,) = Function(lambda xs: [ops.Softmax(xs[0])], [jnp.asarray(x)]).plain_gradient([x, g])
    p = np.exp(x, dtype=float) / np.exp(x, dtype=float).sum(1, keepdims=True)
    np.testing.assert_allclose(got, p * (g - (p * g).sum(1, keepdims=True)), 1e-9)


def test_a_replay_that_changes_the_function_is_refused():
    def through_bits(xs):
        return [jnp.where(xs[0] == xs[0].view(np.int32).view(np.float32), xs[0], 0)]

    assert Function(through_bits, [jnp.ones(2)]).in_double is None


def test_empty_arrays():
    check_grads(lambda x, y: (x * y, y), (normal(0, 2), normal(2)), 2)


@pytest.mark.parametrize(
    ("changes", "error", "says"),
    [
        ({"fun": 3}, TypeError, "`fun` must be a function, got int"),
        ({"fun": jnp.argmax}, TypeError, "`fun` must return a floating-point"),
        ({"args": normal(2)}, TypeError, r"`args` must be a tuple .* got float32\[2\]"),
        ({"args": (np.int32([1]),)}, TypeError, r"`args` must hold a floating.*int32\[1\]"),
        ({"args": (f32([-1]),)}, ValueError, "`args` must be a point .* got NaN in output"),
        ({"order": 0}, ValueError, "`order` must be an integer of at least 1, got 0"),
        ({"probes": 0.5}, ValueError, "`probes` must be an integer"),
        ({"rtol": -1}, ValueError, "`rtol` must be None or a number"),
        ({"kwargs": [1]}, TypeError, "`kwargs` must be a mapping"),
        ({"reference": "log"}, TypeError, "`reference` must be a function"),
    ],
)
def test_bad_input(changes, error, says):
    with pytest.raises(error, match=f"check_grads: {says}"):
        check_grads(**{"fun": jnp.log, "args": (f32([1]),)} | changes)


def test_imports_only_what_it_needs():
    program = """
import sys, jax, jgrads.testing
assert not {"tensorflow", "pytest", "hypothesis", "flax"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # refused once a backend has started
sys.modules["hypothesis"] = None
try:
    import jgrads.testing.strategies
except ImportError as error:
    print(error)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "jgrads[strategies]" in result.stdout, result.stderr
