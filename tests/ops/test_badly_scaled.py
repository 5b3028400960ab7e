"""Matrices and images whose entries differ by many orders of magnitude, in float32."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jgrads import image, linalg
from tests.support.case import f32, normal
from tests.support.harness import quick_jit


def from_svd(a):
    s, u, v = linalg.svd(a)
    return u * s @ v.T


def from_eigh(a):
    e, v = linalg.eigh((a + a.T) / 2)
    return v * e @ v.T


def from_eig(a):
    e, v = linalg.eig(a)
    return (v * e @ linalg.inv(v)).real


GRADED = f32([[4e9, 3e4, -1e4], [3e4, 3, 0.5], [-1e4, 0.5, 1]])


@pytest.mark.parametrize("rebuilt", [from_svd, from_eigh, from_eig])
def test_small_values_beside_a_large_one_are_distinct(rebuilt):
    g = f32([[0, 0, 0], [0, 1, 2], [0, 2, -3]])
    slope = quick_jit(jax.grad(lambda a: (rebuilt(a) * g).sum()))
    for a in (np.diag(f32([3e8, 0.5, 0.25])), np.diag(f32([1, 3e-12, 1e-12])), GRADED):
        assert_allclose(slope(a), g, atol=1e-3)


def test_a_small_singular_value_of_a_tall_matrix_is_not_zero():
    a, g = f32([[1e8, 0], [0, 2], [0, 0]]), f32([[0, 0], [0, 1], [0, 3]])
    assert_allclose(quick_jit(jax.grad(lambda a: (from_svd(a) * g).sum()))(a), g, atol=1e-5)


@pytest.mark.parametrize("n", [3, 12])
def test_the_null_space_of_a_rounded_product_is_still_repeated(n):
    columns, g = normal(200, n, 1), normal(n, n, seed=1)

    def slope(vectors, a):
        return jax.grad(lambda a: ((v := vectors((a + a.T) / 2)) @ v.T * g).sum())(a)

    def both(a):
        null = slope(lambda a: linalg.eigh(a)[1][:, :-1], a)
        return null, -slope(lambda a: jnp.linalg.eigh(a)[1][:, -1:], a)

    got, expected = quick_jit(jax.vmap(both))(columns @ columns.mT)
    known = np.isfinite(expected).all((1, 2))
    assert known.sum() > 100
    assert_allclose(got[known], expected[known], rtol=1e-3, atol=1e-4)


def exponential(a):
    with mpmath.workdps(120):
        return np.array(mpmath.expm(mpmath.matrix(np.asarray(a).tolist())).tolist(), float)


SCALES = f32([1e-9, 1, 1e9])
UNEVEN = {
    "triangular": [[0.5, 1e12, 0], [0, -2, 1e7], [0, 0, 1]],
    "similar to an ordinary matrix": normal(3, 3) * SCALES / SCALES[:, None],
    "an entry that halving would lose": [[1, 1e25, 0], [1e-25, 0, 0], [0, 0, 0]],
    "stiff": [[-1e9, 0, 0], [1e9, -1, 0], [0, 1, 0.5]],
    "decayed": [[-60, 1, 0], [0, -40, 0], [0, 0, 3]],
}


def test_expm_keeps_each_entry_of_a_badly_scaled_matrix():
    got = linalg.expm(f32(list(UNEVEN.values())))
    for y, (name, a) in zip(got, UNEVEN.items(), strict=True):
        assert_allclose(y, exponential(f32(a)), rtol=1e-4, atol=1e-36, err_msg=name)


def test_the_gradient_of_expm_of_a_badly_scaled_matrix():
    a, g = f32([[0.5, 1e9], [2e-9, -1]]), f32([[1, 0], [0, 0]])
    expected = exponential(np.block([[a.T, g], [0 * a, a.T]]))[:2, 2:]
    assert_allclose(jax.grad(lambda a: linalg.expm(a)[0, 0])(a), expected, rtol=1e-4)


def test_ssim_of_an_image_with_regions_far_apart():
    levels = np.where(np.arange(12) < 6, -3000, 500)[:, None, None]
    a, b = (f32(levels + 0.05 * normal(12, 7, 1, seed=seed)) for seed in (0, 1))
    bell = np.exp(-((np.arange(3) - 1.0) ** 2) / 4.5)
    weights = np.outer(bell, bell).ravel() / bell.sum() ** 2

    def index(i, j):
        pair = [np.float64(z[i : i + 3, j : j + 3]).ravel() for z in (a, b)]
        m, n = np.average(pair, 1, weights)
        c = np.cov(pair, aweights=weights, ddof=0)
        return (
            (2 * m * n + 1e-4) / (m * m + n * n + 1e-4) * (2 * c[0, 1] + 9e-4) / (c.trace() + 9e-4)
        )

    got = quick_jit(lambda a, b: image.ssim(a, b, 1.0, 3, return_index_map=True))(a, b)
    assert_allclose(got, np.vectorize(index)(*np.indices((10, 5))), atol=3e-3)


def test_the_gradient_of_ssim_far_from_zero():
    a, b = (np.round(normal(5, 5, 1, seed=seed) * 4) / 64 for seed in (0, 1))
    slope = quick_jit(jax.grad(lambda a, b: image.ssim(a, b, 1.0, 3, k1=1e6)))
    assert_allclose(slope(a + 2048, b + 2048), slope(a, b), atol=5e-3)


@pytest.mark.parametrize(("side", "size"), [(30, 8), (56, 28), (100, 14), (224, 12)])
def test_a_crop_that_ends_on_the_edge_has_no_sample_outside(side, size):
    starts = np.linspace(0, 0.9, 40)
    boxes = f32([box for t in starts for box in ([t, 0, 1, 1], [1, 1, 0, t], [1, t, t, 1])])
    ones, owners = np.ones((1, side, side, 1), np.float32), np.zeros(len(boxes), np.int32)
    assert_array_equal(image.crop_and_resize(ones, boxes, owners, [size, size]), 1)
