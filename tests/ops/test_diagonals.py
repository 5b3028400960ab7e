"""Every band of a few matrices, in every alignment."""

import itertools

import jax
import numpy as np
import pytest

import jgrads
from jgrads import raw_ops
from jgrads.testing import check_grads
from tests.ops.diagonals import ALIGNMENTS
from tests.support.case import f32, normal
from tests.support.harness import assert_close, quick_jit
from tests.support.peers import tf


def round_trip(linalg, x, padding, k, align):
    packed = linalg.diag_part(x, k=k, padding_value=padding, align=align)
    sizes = {"num_rows": x.shape[-2], "num_cols": x.shape[-1]}
    built = linalg.diag(packed, k=k, padding_value=padding, align=align, **sizes)
    return packed, built, linalg.set_diag(x, packed * packed, k=k, align=align)


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("align", ALIGNMENTS)
@pytest.mark.parametrize("shape", [(2, 4), (4, 2), (3, 3)])
def test_every_band_against_tensorflow(shape, align):
    bands = list(itertools.combinations_with_replacement(range(1 - shape[0], shape[1]), 2))

    def every(linalg, x):
        return [round_trip(linalg, x, 7.0, k, align) for k in bands]

    x = normal(*shape)
    assert_close(quick_jit(lambda x: every(jgrads.linalg, x))(x), every(tf.linalg, x))


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("align", ALIGNMENTS)
def test_against_finite_differences(align):
    check_grads(lambda *xs: round_trip(jgrads.linalg, *xs, (-2, 2), align), (normal(3, 4), 0.5), 2)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (0, 2, 2)])
def test_empty_matrices(shape):
    x = np.ones(shape, np.float32)
    got = quick_jit(lambda x: round_trip(jgrads.linalg, x, 7.0, 0, "LEFT_LEFT"))(x)
    assert_close(got, (x.diagonal(0, -2, -1), x, x))


def test_nan_off_the_band_reaches_neither_the_value_nor_the_gradient():
    x = f32([[1, np.nan], [2, 3]])
    y, pullback = jax.vjp(lambda x: raw_ops.MatrixBandPart(x, -1, 0), x)
    assert_close((y, *pullback(x)), (np.nan_to_num(x),) * 2)


def test_a_matrix_whose_size_is_symbolic():
    def contrast(x):
        scores = jgrads.einsum("id,de,je->ij", x, jgrads.eye(2), x) + jgrads.eye(x.shape[0])
        rest = jgrads.linalg.band_part(jgrads.linalg.set_diag(scores, x[:, 0]), -1, 0)
        return jgrads.linalg.diag(jgrads.linalg.diag_part(scores)) - rest + jgrads.linalg.trace(x)

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2"), np.float32)
    program, x = jax.export.export(jax.jit(contrast))(spec), normal(3, 2)
    assert_close(quick_jit(program.call)(x), quick_jit(contrast)(x))
