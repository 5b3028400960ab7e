"""Ops that move elements: traced and bad offsets, symbolic sizes, and sweeps of attributes."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

import jgrads
from jgrads import raw_ops, traced_checks
from jgrads.testing import check_grads
from tests.ops import blocks, joining, padding, patches, reordering, shaping, slicing
from tests.ops.slicing import encode
from tests.support.case import f32, normal
from tests.support.draws import Draw
from tests.support.harness import assert_close, cast, is_inexact, quick_jit

FAMILIES = (shaping, joining, reordering, slicing, padding, blocks, patches)
GENERATORS = {op: generate for family in FAMILIES for op, generate in family.GENERATORS.items()}
X = f32([[1, 2], [3, 4], [5, 6]])


def row(x, i):
    return raw_ops.StridedSlice(x, [i], [i + 1], [1], shrink_axis_mask=1)


def two_rows(x, i):
    return raw_ops.Slice(x, [i, 0], [2, -1])


def with_row(x, i):
    return raw_ops.TensorStridedSliceUpdate(x, [i], [i + 1], [1], 9 * x[0], shrink_axis_mask=1)


def value_and_gradient(function, i):
    def run(i):
        y, pullback = jax.vjp(lambda x: function(x, i), X)
        return y, pullback(jnp.ones_like(y))[0]

    return quick_jit(run)(i)


def test_a_loop_reads_rows_by_its_counter_from_either_end():
    def total(x):
        return jax.lax.fori_loop(-3, 2, lambda i, total: total + (i * row(x, i)).sum(), 0.0)

    assert quick_jit(jax.grad(total))(X).tolist() == [[-3, -3], [-1, -1], [-1, -1]]


@pytest.mark.parametrize(
    ("function", "i"), [(row, np.int8(-4)), (row, np.uint32(2**32 - 1)), (two_rows, np.int32(2))]
)
def test_a_traced_start_out_of_range_reads_nan_and_is_reported(function, i):
    with traced_checks(False):
        y, gradient = value_and_gradient(function, i)
    assert np.isnan(y).all() and not gradient.any()
    error, _ = quick_jit(checkify.checkify(function))(X, i)
    assert "`begin` must lie in" in error.get() and f"got {i}" in error.get()


@traced_checks(False)
def test_a_traced_start_out_of_range_writes_nothing():
    assert_close(value_and_gradient(with_row, 3), (X, np.ones_like(X)))


@traced_checks(False)
def test_a_bad_length_spoils_only_its_own_sequence():
    def reverse(x, lengths):
        return raw_ops.ReverseSequence(x, lengths, 1)

    y, gradient = value_and_gradient(reverse, np.int32([3, 2, -1]))
    np.testing.assert_array_equal(y, [[np.nan] * 2, [4, 3], [np.nan] * 2])
    assert gradient.tolist() == [[0, 0], [1, 1], [0, 0]]


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda i: raw_ops.StridedSlice(X, [i], [2], [1]), "`begin` must be static unless"),
        (lambda i: raw_ops.StridedSlice(X, [0], [i], [1]), "`end` must be static unless"),
        (lambda i: raw_ops.Slice(X, [i, 0], [-1, 1]), "`begin` must be static where"),
        (lambda i: raw_ops.Slice(X, [0, 0], [i, 1]), "`size` must be static"),
        (lambda i: raw_ops.Reverse(X, [i > 0, True]), "`dims` must be static"),
        (lambda i: jgrads.repeat(X, i), "`size` must be given when `repeats` is traced"),
    ],
)
def test_a_traced_value_that_decides_a_shape_is_refused(function, says):
    with pytest.raises((TypeError, ValueError), match=says):
        jax.eval_shape(function, 1)


@pytest.mark.parametrize("shift", [np.int8(-128), np.uint32(2**32 - 1), np.int32(-(2**31))])
def test_a_traced_shift_does_not_overflow(shift):
    x = np.arange(131)
    rolled = quick_jit(lambda shift: raw_ops.Roll(x, shift, 0))(shift)
    np.testing.assert_array_equal(rolled, np.roll(x, int(shift)))


def test_lists_may_mix_traced_scalars_with_numbers():
    stacked = quick_jit(lambda a: jgrads.stack([[a, 1], [np.float32(2), a]], -1))(np.float32(5))
    assert stacked.tolist() == [[5, 2], [1, 5]]


def test_an_empty_axis_unstacks_to_no_arrays():
    assert jgrads.unstack(normal(0, 2)) == []


def test_shapes_that_are_computed_stay_static():
    def program(x):
        sizes = jgrads.shape(x)
        batch, width = jgrads.unstack(sizes)
        y = jgrads.reshape(x, jgrads.concat([sizes[:-1], [1], sizes[-1:]], 0))
        y = jgrads.broadcast_to(y, jgrads.broadcast_dynamic_shape(jgrads.shape(y), [4, 1]))
        y = jgrads.pad(y, jgrads.stack([[0, batch], [0, 0], [width, 0]]))
        return jgrads.tile(y, jgrads.fill([3], 2)) / jgrads.cast(batch, np.float32)

    assert jax.eval_shape(program, X).shape == (12, 8, 8)


SYMBOLIC = {
    "from the second": lambda x: raw_ops.StridedSlice(x, **encode(np.s_[1:])),
    "first two": lambda x: raw_ops.StridedSlice(x, **encode(np.s_[:2])),
    "every other, backwards": lambda x: raw_ops.StridedSlice(x, **encode(np.s_[::-2])),
    "last": lambda x: row(x, -1),
    "all but the last": lambda x: raw_ops.Slice(x, [0, 0], [x.shape[0] - 1, 2]),
    "rolled": lambda x: raw_ops.Roll(x, -1, 0),
    "filled": lambda x: jgrads.fill([x.shape[0], 2], x[0, 0]),
    "tiled": lambda x: jgrads.tile(x[:1], [x.shape[0], 1]),
    "repeated": lambda x: jgrads.repeat(x[0], x.shape[0]),
    "split": lambda x: jgrads.split(x, [1, -1])[1],
    "mirrored": lambda x: jgrads.pad(x, [[1, 1], [0, 0]], "SYMMETRIC"),
}


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("name", SYMBOLIC)
def test_along_a_symbolic_axis(name):
    function = jax.value_and_grad(lambda x: (SYMBOLIC[name](x) ** 2).sum())
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 2"), np.float32)
    exported = jax.export.export(jax.jit(function))(spec)
    for x in (X, X[:1]):
        assert_close(exported.call(x), quick_jit(function)(x))


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("step", [1, 3, -1, -2])
def test_ranges_select_what_pythons_do(step):
    x, bounds = np.arange(4), (None, -5, -4, -1, 0, 2, 4, 5)
    ranges = [slice(*pair, step) for pair in itertools.product(bounds, repeat=2)]
    got = quick_jit(lambda x: [raw_ops.StridedSlice(x, **encode(r)) for r in ranges])(x)
    assert_close(got, [x[r] for r in ranges])


@pytest.mark.sample(0.025)
@pytest.mark.parametrize("op", GENERATORS)
def test_against_finite_differences(op, request):
    """Of the output's cube, since the second derivative of a linear op alone is zero."""
    seed = request.config.getoption("--data-seed")
    calls = (GENERATORS[op](op, Draw((op, seed, i))) for i in itertools.count())
    call = next(
        c for c in calls if any(is_inexact(x) and x.size for x in jax.tree.leaves(c.inputs))
    )

    def cubed(inputs):
        return jax.tree.map(lambda y: y**3, call.call(raw_ops, inputs))

    with jax.enable_x64(True):
        check_grads(cubed, (cast(call.inputs, np.float64),), order=2, probes=16)
