"""What the records of the factorizations and solvers cannot describe."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from jax.experimental import checkify

from jgrads import linalg, raw_ops, traced_checks
from jgrads._src.kernels.linalg import roots, schur
from tests.ops.determinants import MatrixDeterminant
from tests.support.case import f32, normal
from tests.support.harness import assert_close, quick_jit
from tests.support.matrices import C64, SINGULAR, adjoint, matrix, shuffled

F64, C128 = np.float64, np.complex128


def assert_differences(function, a, *, orders=2):
    """Each derivative of ⟨g, function(a)⟩ along a line, against differences of the one below."""
    with jax.enable_x64(True):
        direction = normal(*a.shape, seed=7, dtype=a.dtype)

        def total(t):
            ys = jax.tree.leaves(function(a + t * direction))
            return sum(
                (y * normal(*y.shape, seed=i, dtype=y.dtype)).real.sum() for i, y in enumerate(ys)
            )

        def with_derivatives(t, order):
            """The highest derivative, and a list of all up to it."""
            if order == 0:
                return (y := total(t)), [y]
            slope, lower = jax.grad(with_derivatives, has_aux=True)(t, order - 1)
            return slope, [*lower, slope]

        run = quick_jit(functools.partial(with_derivatives, order=orders))
        left, middle, right = (np.array(run(t)[1]) for t in (-1e-4, 0.0, 1e-4))
    np.testing.assert_allclose(middle[1:], ((right - left) / 2e-4)[:-1], 1e-5, 1e-6)


def rotation(n, seed=0, dtype=F64):
    return np.linalg.qr(normal(n, n, seed=seed, dtype=dtype))[0]


def with_singular_values(s, m, n, dtype=F64):
    return rotation(m, 0, dtype)[:, : len(s)] * s @ adjoint(rotation(n, 1, dtype)[:, : len(s)])


def with_eigenvalues(e, basis):
    return basis * e @ np.linalg.inv(basis)


def rhs(a):
    return normal(a.shape[-2], 2, dtype=a.dtype)


SQUARE, TALL, WIDE = (3, 3), (4, 2), (2, 4)
SWEEP = {
    "inv": (lambda a: linalg.inv(a, adjoint=True), SQUARE),
    "det": (linalg.det, SQUARE),
    "slogdet": (linalg.slogdet, SQUARE),
    "sqrtm": (linalg.sqrtm, SQUARE),
    "expm": (lambda a: linalg.expm(a - 3), SQUARE),
    "logm": (linalg.logm, SQUARE),
    "cholesky": (lambda a: linalg.cholesky(a + adjoint(a)), SQUARE),
    "solve": (lambda a: linalg.solve(a, a.T, adjoint=True), SQUARE),
    "lower": (lambda a: linalg.triangular_solve(a, a, adjoint=True), SQUARE),
    "upper": (lambda a: linalg.triangular_solve(a, a, lower=False), SQUARE),
    "lu": (lambda a: linalg.lu(a[::-1]).lu, SQUARE),
    "eig": (linalg.eig, SQUARE),
    "eig of a spiral": (lambda a: linalg.eig(a + f32([[0, 4, 0], [-2, 0, 1], [0, 1, 0]])), SQUARE),
    "eigh": (linalg.eigh, SQUARE),
    "qr": (linalg.qr, SQUARE),
    "qr tall": (linalg.qr, TALL),
    "qr wide": (linalg.qr, WIDE),
    "qr full": (lambda a: linalg.qr(a, full_matrices=True), (5, 2)),
    "svd": (linalg.svd, SQUARE),
    "svd tall": (linalg.svd, TALL),
    "svd wide": (linalg.svd, WIDE),
    "svd full tall": (lambda a: linalg.svd(a, full_matrices=True), (3, 2)),
    "svd full wide": (lambda a: linalg.svd(a, full_matrices=True), (2, 3)),
    "svd values": (lambda a: linalg.svd(a, compute_uv=False), TALL),
    "lstsq tall": (lambda a: linalg.lstsq(a, rhs(a), a[0, 0].real), TALL),
    "lstsq wide": (lambda a: linalg.lstsq(a, rhs(a), a[0, 0].real), WIDE),
    "lstsq not fast": (lambda a: linalg.lstsq(a, rhs(a), fast=False), TALL),
    "pinv that drops a value": (lambda a: linalg.pinv(a, rcond=0.7), WIDE),
}


@pytest.mark.sample(0.015)
@pytest.mark.parametrize("dtype", [F64, C128])
@pytest.mark.parametrize("name", SWEEP)
def test_two_orders_against_differences(name, dtype):
    function, shape = SWEEP[name]
    assert_differences(function, matrix(*shape, dtype=dtype))


def projector(v):
    return v @ adjoint(v)


def eigh_invariants(a):
    e, v = linalg.eigh(a)
    return e[:2].sum(), e[2], projector(v[:, :2]), projector(v[:, 2:3])


def eig_invariants(a):
    e, v = linalg.eig(a)
    low = (e.real < 2).astype(e.dtype)
    return (e * low).sum(), v * low @ linalg.inv(v)


def svd_invariants(a):
    s, u, v = linalg.svd(a, full_matrices=True)
    k = len(s)
    return s.sum(), u[:, :k] @ adjoint(v[:, :k]), projector(u[:, :1]), projector(u[:, k:])


REPEATED = {
    "eigh": (eigh_invariants, with_eigenvalues([1, 1, 3, 4], rotation(4, dtype=C128))),
    "eig": (eig_invariants, with_eigenvalues([1, 1, 3], matrix(3, 3, dtype=F64))),
    "svd": (svd_invariants, with_singular_values([3, 1, 1], 5, 3, C128)),
    "svd wide": (svd_invariants, with_singular_values([3, 1, 1], 3, 4)),
    "pinv": (linalg.pinv, with_singular_values([2, 2, 2], 4, 3)),
    "sqrtm": (linalg.sqrtm, f32([[2, 1], [0, 2]]).astype(F64)),
    "logm": (linalg.logm, np.eye(2)),
    "expm": (linalg.expm, np.zeros((2, 2))),
    "det": (linalg.det, with_singular_values([2, 1, 0, 0], 4, 4, C128)),
}


@pytest.mark.sample(0.05)
@pytest.mark.parametrize("name", REPEATED)
def test_two_orders_at_values_that_repeat_up_to_rounding(name):
    assert_differences(*REPEATED[name])


@pytest.mark.sample(0.05)
@pytest.mark.parametrize("name", ["det", "expm", "cholesky", "eigh"])
def test_third_order(name):
    assert_differences(SWEEP[name][0], matrix(3, 3, dtype=F64), orders=3)


@pytest.mark.sample(0.05)
def test_gradient_of_the_top_singular_vectors_at_rank_one():
    def top(a):
        _, u, v = linalg.svd(a)
        return u[:, :1] @ v[:, :1].T

    assert_differences(top, with_singular_values([2], 4, 3), orders=1)


@pytest.mark.sample(0.05)
def test_gradient_of_a_full_qr_that_skips_a_reflection():
    assert_differences(lambda a: projector(linalg.qr(a, True).q[:, 2:]), np.eye(4, 2))


@pytest.mark.sample(0.1)
def test_a_singular_matrix_in_a_batch_of_determinants():
    a = np.stack([SINGULAR, matrix(2, 2)]).astype(C64)
    ours, naive = (
        quick_jit(jax.vmap(jax.grad(f, holomorphic=True)))(a)
        for f in (linalg.det, MatrixDeterminant)
    )
    assert_close(ours, naive)


MASKED = {
    **{name: SWEEP[name][0] for name in ("inv", "det", "slogdet", "sqrtm", "expm", "logm", "qr")},
    **{name: getattr(linalg, name) for name in ("cholesky", "eig", "eigh", "svd", "pinv")},
    "triangular_solve": lambda a: linalg.triangular_solve(a, jnp.ones((a.shape[-1], 1))),
}


@pytest.mark.sample(0.05)
@pytest.mark.parametrize("name", MASKED)
@traced_checks(False)
def test_a_matrix_that_fails_spoils_only_its_own_gradient_and_none_if_masked(name):
    @quick_jit
    def gradient(a, weights):
        ys, pullback = jax.vjp(MASKED[name], a)
        return pullback(jax.tree.map(lambda y: (jnp.ones_like(y).T * weights).T, ys))[0]

    good, weights = matrix(4, 2, 2), f32([1, 0, 0, 1])
    bad = np.stack([good[0], np.zeros((2, 2)), np.full((2, 2), np.inf), np.full((2, 2), np.nan)])
    got = np.asarray(gradient(f32(bad), weights))
    assert_close(got[0], gradient(good, weights)[0])
    assert not got[1:3].any() and np.isnan(got[3, 1, 0])


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("name", [*MASKED, "matrix_rank", "lu"])
@pytest.mark.parametrize("shape", [(0, 2, 2), (2, 0, 0)])
def test_empty(name, shape):
    function = MASKED.get(name) or getattr(linalg, name)
    expected = {"det": [1], "slogdet": [1, 0]}.get(name, [0, 0, 0])
    ys = jax.tree.leaves(quick_jit(function)(np.zeros(shape, np.float32)))
    assert all(len(y) == shape[0] and (y == e).all() for y, e in zip(ys, expected, strict=False))


@pytest.mark.parametrize(
    "solve", [raw_ops.MatrixSolve, functools.partial(raw_ops.MatrixSolveLs, l2_regularizer=0.0)]
)
def test_a_traced_singular_matrix_is_reported_by_checkify_and_else_is_nan(solve):
    a, b = f32([[[1, 0], [1, 0]], np.eye(2)]), np.ones((2, 2, 1), np.float32)
    error, x = quick_jit(checkify.checkify(solve))(a, b)
    assert "`matrix` must" in error.get()
    np.testing.assert_array_equal(x[..., 0], [[np.nan, np.nan], [1, 1]])


def test_a_shared_triangle_is_not_copied():
    a, b = np.eye(64, dtype=np.float32), np.ones((500, 64, 1), np.float32)
    gradient = quick_jit(jax.grad(lambda a, b: linalg.triangular_solve(a, b).sum(), (0, 1)))
    assert gradient.lower(a, b).compile().memory_analysis().temp_size_in_bytes < 10 * b.nbytes


HARD = {
    "random": normal(6, 6),
    "cycle": shuffled(np.eye(6, dtype=np.float32)),
    "repeated": f32(with_eigenvalues([1, 1, 1, 3, 3, -2], matrix(6, 6, dtype=F64))),
    "defective": f32(rotation(6) @ (2 * np.eye(6) + np.eye(6, k=1)) @ rotation(6).T),
    "rank 1": np.ones((6, 6), np.float32),
    "zero": np.zeros((6, 6), np.float32),
    "huge": normal(6, 6, seed=1) * np.float32(1e30),
}


@pytest.mark.sample(0.15)
def test_the_eigenvectors_that_a_tpu_gets():
    a = np.stack(list(HARD.values()))
    e, v = map(np.asarray, quick_jit(schur.eig_by_qr)(a))
    size = abs(a).max((1, 2))
    assert (abs(a @ v - v * e[:, None]).max((1, 2)) <= 2e-5 * size).all()
    assert (abs(e.sum(1) - np.trace(a, 0, 1, 2)) <= 2e-5 * size).all()
    assert_close(np.linalg.norm(v, axis=1), np.ones((len(a), 6)))
    assert np.linalg.cond(v[2]) < 100


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("method", ["schur", "newton"])
def test_square_roots_by_each_method(method):
    """Newton's iteration fails from the third matrix on, and hands over to the Schur form."""
    root, sylvester = (quick_jit(getattr(roots, f"{f}_by_{method}")) for f in ("root", "sylvester"))
    spiral, ones, none = f32([[-1, 2], [-3, -1]]), np.ones((2, 2)), np.full((2, 2), np.nan)
    a = f32([spiral, 1e20 * matrix(2, 2), 2 * ones, [[4, 0], [0, -1]], [[0, 1], [0, 0]]])
    y = np.asarray(root(a))
    for got, expected in zip(
        y, [*map(scipy.linalg.sqrtm, a[:2].astype(F64)), ones, none, none], strict=True
    ):
        assert_close(got, expected, tolerance=1e-3 if expected is ones else None)
    y, b = f32([y[0], y[1], [[2, 0], [0, 0]]]), f32([*normal(2, 2, 2), [[1, 1], [1, 0]]])
    x = np.asarray(sylvester(y, b))
    assert_close(y @ x + x @ y, b)
