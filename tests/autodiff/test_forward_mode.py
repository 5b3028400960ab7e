"""JAX's forward mode and transposition go through ops, and so do the solvers that need them."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import optimistix
import pytest
from jax.scipy.sparse.linalg import gmres
from numpy.testing import assert_allclose, assert_array_equal

from jgrads import math, nn
from jgrads import raw_ops as ops
from tests.support.case import f32, normal
from tests.support.harness import assert_close, quick_jit

inf, nan = np.inf, np.nan


def pool(x):
    return nn.max_pool1d(x[None, :, None], 2, 2, "VALID").ravel()


@pytest.mark.parametrize(
    ("function", "x", "jacobian"),
    [
        (ops.Relu6, [0, 3, 6], np.diag([0, 1, 0])),
        (lambda x: ops.Maximum(x[:1], x[1:]), [2, 2], [[1, 0]]),
        (pool, [1, 1, -inf, -inf], [[1, 0, 0, 0], [0, 0, 1, 0]]),
        (lambda x: ops.Max(x, 0, True), [3, 1, 3], [[0.5, 0, 0.5]]),
        (ops.Sqrt, [0, 4], [[inf, 0], [0, 0.25]]),
        (lambda x: jnp.where(x > 0, ops.Log(x), 0), [0, -1, 2], np.diag([0, 0, 0.5])),
        (ops.Softmax, [0, -inf, 0], [[0.25, 0, -0.25], [0, 0, 0], [-0.25, 0, 0.25]]),
        (lambda x: ops.Cumprod(x, 0), [2, inf], [[1, 0], [inf, 2]]),
        (lambda x: ops.Prod(x, 0, True), [0, 3, 5], [[15, 0, 0]]),
    ],
)
def test_both_modes_agree_at_ties_kinks_and_masks(function, x, jacobian):
    for mode in (jax.jacfwd, jax.jacrev):
        assert_array_equal(quick_jit(mode(function))(f32(x)), jacobian)


def test_a_masked_row_stays_out_of_every_mix_of_modes():
    x, t = f32([[1, 2, 4], [-inf] * 3]), normal(2, 3)

    def along(softmax, x, t):
        return (jax.jvp(softmax, (x,), (t,))[1][0] ** 2).sum()

    got = quick_jit(jax.grad(lambda x, t: along(ops.Softmax, x, t), (0, 1)))(x, t)
    expected = jax.grad(along, (1, 2))(jax.nn.softmax, x[:1], t[:1])
    assert_close([g[:1] for g in got], expected)
    assert_array_equal(got[1][1], 0)


@pytest.mark.parametrize(
    ("function", "padding"),
    [(ops.Softmax, -inf), (ops.LogSoftmax, -inf), (lambda x: ops.CumulativeLogsumexp(x, 1), nan)],
)
def test_a_masked_row_has_no_tangent_and_no_second_derivative(function, padding):
    x = f32([[0, 1], [padding] * 2])

    def loss(x):
        return (function(x)[0] ** 2).sum()

    @quick_jit
    def derivatives(x, t):
        return jax.jvp(function, (x,), (t,))[1], jax.grad(
            lambda x: jnp.sum(jax.grad(loss)(x) ** 2)
        )(x)

    for d in derivatives(x, f32([[1, 0], [0, 0]])):
        assert np.isfinite(d[0]).all() and d[0].any() and not d[1].any()


@pytest.mark.parametrize("transform", [jax.hessian, lambda f: jax.grad(jax.checkpoint(f))])
def test_no_tracer_is_leaked(transform):
    with jax.checking_leaks():
        result = jax.eval_shape(transform(lambda x: ops.Tanh(ops.Mul(x, x))), 1.0)
    assert result.shape == ()


def test_linearize_and_its_transpose():
    x, w, t = normal(2, 3), normal(3, 4), normal(2, 3, seed=1)
    results = []
    for f in (lambda x: ops.Tanh(ops.MatMul(x, w)), lambda x: jnp.tanh(x @ w)):
        y, linear = jax.linearize(f, x)
        results.append((y, linear(t), jax.linear_transpose(linear, x)(y)))
    assert_close(*results)


def test_through_a_while_loop():
    def power(x):
        return jax.lax.while_loop(lambda y: y < 20, lambda y: ops.Mul(y, x), x)

    assert jax.jvp(power, (3.0,), (1.0,)) == (27, 27)


def test_custom_root():
    def cube_root(a):
        def residual(x):
            return ops.Sub(ops.Pow(x, 3.0), a)

        return jax.lax.custom_root(residual, 1.0, lambda *_: jnp.cbrt(a), lambda g, y: y / g(1.0))

    assert_allclose([jax.grad(cube_root)(8.0), jax.jacfwd(cube_root)(8.0)], 1 / 12, 1e-6)


W, IMAGES = normal(2, 2, 2, 2), normal(1, 3, 3, 2)
LINEAR = {
    "Sum": lambda x: ops.Sum(x, [1, 2]),
    "Mul": lambda x: ops.Mul(IMAGES, x),
    "Div": lambda x: ops.Div(x, IMAGES),
    "Sub, in both": lambda x: ops.Sub(x, x[..., :1]),
    "MatMul": lambda x: ops.MatMul(x[0, 0], W[0, 0]),
    "Conv2D": lambda x: nn.conv2d(x, W, 1, "SAME"),
    "Conv2D, in the filter": lambda x: nn.conv2d(IMAGES, x[0, ..., None], 1, "SAME"),
    "AvgPool": lambda x: nn.avg_pool2d(x, 2, 1, "SAME"),
    "Cumsum": lambda x: ops.Cumsum(x, 1),
    "SegmentMean": lambda x: ops.SegmentMean(x[0], [0, 0, 2]),
    "lookup": lambda x: nn.embedding_lookup(x[0], [2, 2, 0]),
    "under vmap": jax.vmap(lambda x: ops.Cross(x[:, :, 0], IMAGES[0, :, :, 1]), 0, 1),
}


@pytest.mark.parametrize("name", LINEAR)
def test_linear_transpose_is_the_adjoint(name):
    f, x = LINEAR[name], normal(1, 3, 3, 2, seed=1)
    g = normal(*jax.eval_shape(f, x).shape, seed=2)
    y, (transposed,) = quick_jit(lambda x, g: (f(x), jax.linear_transpose(f, x)(g)))(x, g)
    assert_allclose((transposed * x).sum(), (y * g).sum(), 1e-4)


@pytest.mark.parametrize(
    "f",
    [
        ops.Tanh,
        ops.Relu,
        lambda x: ops.Mul(x, x),
        lambda x: ops.Div(1, x),
        ops.Ceil,
        ops.Sign,
        ops.Rint,
        lambda x: ops.FloorDiv(x, 0.75),
        lambda x: ops.FloorMod(x, 0.75),
        lambda x: ops.QuantizeAndDequantizeV2(x, -1.0, 1.0),
    ],
)
def test_linear_transpose_refuses_what_is_not_linear(f):
    with pytest.raises(NotImplementedError, match="not linear"):
        jax.linear_transpose(f, 1.0)(1.0)


def test_linear_transpose_refuses_integers():
    with pytest.raises(NotImplementedError, match="integers"):
        jax.linear_transpose(math.cumsum, np.int32([1, 2]))(np.int32([1, 2]))


def test_an_op_in_the_tangent_rule_of_a_custom_jvp():
    total = jax.custom_jvp(lambda x: (x * x).sum())
    total.defjvp(lambda xs, ts: (total(*xs), ops.Sum(ops.Mul(2 * xs[0], ts[0]), 0)))
    x = f32([1, 2])
    assert_array_equal(jax.grad(total)(x), [2, 4])
    assert_array_equal(jax.hessian(total)(x), 2 * np.eye(2))


def test_gmres_on_matmul():
    a, b = normal(4, 4) + 4 * np.eye(4, dtype=np.float32), normal(4, 1)

    def solved(solve):
        return quick_jit(jax.value_and_grad(lambda a, b: (solve(a, b) ** 2).sum(), (0, 1)))(a, b)

    got = solved(lambda a, b: gmres(lambda x: ops.MatMul(a, x), b, tol=1e-7, maxiter=3)[0])
    assert_close(got, solved(jnp.linalg.solve), tolerance=1e-4)


def test_levenberg_marquardt_fits_a_curve():
    times = np.linspace(0, 2, 8, dtype=np.float32)

    def residuals(p, data):
        return math.multiply(p[0], math.exp(math.multiply(-p[1], times))) - data

    solver = optimistix.LevenbergMarquardt(rtol=1e-5, atol=1e-6)
    data = 2 * np.exp(-1.5 * times)
    fit = quick_jit(lambda p: optimistix.least_squares(residuals, solver, p, data).value)
    assert_allclose(fit(jnp.ones(2)), [2, 1.5], 1e-4)


def test_newton_finds_a_root_and_its_derivative():
    def root(a):
        solver = optimistix.Newton(rtol=1e-6, atol=1e-6)
        return optimistix.root_find(lambda x, a: ops.Exp(x) - a, solver, jnp.ones(()), a).value

    assert_allclose(quick_jit(jax.value_and_grad(root))(jnp.float32(4)), [np.log(4), 0.25], 1e-5)


def test_an_implicit_ode_solver():
    """y′ = −k·y² from 1 is 1 / (1 + k·t)."""

    def at_one(k):
        return diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, k: -ops.Mul(k, ops.Square(y))),
            diffrax.Kvaerno3(),
            *(0.0, 1.0, 0.01, jnp.ones(()), k),
            stepsize_controller=diffrax.PIDController(rtol=1e-5, atol=1e-7),
            adjoint=diffrax.ForwardMode(),
        ).ys[0]

    got = quick_jit(lambda k: jax.jvp(at_one, (k,), (jnp.ones(()),)))(jnp.float32(3))
    assert_allclose(got, [1 / 4, -1 / 16], 1e-3)
