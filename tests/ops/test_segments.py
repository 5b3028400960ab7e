"""Segment and routing ops beyond their cases: traced errors, extreme values, size and sharding."""

import functools
import itertools
import re
from fractions import Fraction
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

from jgrads import raw_ops as ops
from jgrads import traced_checks
from jgrads._src.kernels import segment_product, segments
from tests.support.case import f32, integers, normal
from tests.support.harness import assert_close

X = f32([1, 2, 4])


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda ids: ops.SegmentMean(X, ids), "SegmentMean: `num_segments` must be given"),
        (lambda ids: ops.SparseSegmentSum(X, ids, ids), "Sum: `num_segments` must be given"),
        (lambda ids: ops.DynamicPartition(X, ids, 2), "DynamicPartition: `size` must be given"),
        (lambda ids: ops.DynamicStitch([0, ids], [1.0, X]), "DynamicStitch: `size` must be given"),
    ],
)
def test_traced_ids_need_the_keyword(call, message):
    with pytest.raises(ValueError, match=message):
        jax.jit(call)(np.int32([0, 0, 1]))


def test_concrete_ids_decide_shapes_inside_jit():
    ids = jnp.array([0, 2, 2])

    @jax.jit
    def run(x):
        places = ops.DynamicPartition(np.arange(3), ids, 3)
        parts = ops.DynamicPartition(x, ids, 3)
        return ops.SegmentSum(x, ids), ops.DynamicStitch(places, [-part for part in parts])

    assert_close(run(X), (f32([1, 0, 6]), -X))


@pytest.mark.parametrize(
    "call, bad, message, unchecked",
    [
        (
            lambda ids: ops.SegmentSum(X, ids, num_segments=3),
            [2, 0, 2],
            "SegmentSum: `segment_ids` must be sorted",
            [2, 0, 5],
        ),
        (
            lambda ids: ops.SegmentMax(X, ids, num_segments=3),
            [-1, 1, 3],
            "SegmentMax: `segment_ids` must lie in [0, 3), got -1",
            [0, 2, 0],
        ),
        (
            lambda ids: ops.UnsortedSegmentSum(X, ids, 3),
            [-1, 3, 0],
            "or be negative to drop a row, got 3",
            [4, 0, 0],
        ),
        (
            lambda indices: ops.SparseSegmentMean(X, indices, [0, 1, 2]),
            [3, 1, -1],
            "SparseSegmentMean: `indices` must lie in [0, 3), got 3",
            [np.nan, 2, np.nan],
        ),
        (
            lambda ids: jnp.stack(ops.DynamicPartition(X, ids, 3, size=1, truncate=True).outputs),
            [3, -1, 0],
            "DynamicPartition: `partitions` must lie in [0, 3), got 3",
            [[4], [0], [0]],
        ),
        (
            lambda ids: ops.DynamicStitch([ids], [X], size=3),
            [-1, 0, -2],
            "DynamicStitch: `indices[0]` must lie in [0, 3), or be -1 for padding, got -2",
            [2, 0, 0],
        ),
    ],
)
def test_traced_bad_ids_are_reported_and_touch_no_other_row(call, bad, message, unchecked):
    checked = jax.jit(checkify.checkify(call))
    assert checked(np.int32([0, 1, 2]))[0].get() is None
    assert message in checked(np.int32(bad))[0].get()
    with traced_checks(False):
        assert_array_equal(jax.jit(call)(np.int32(bad)), unchecked)


@traced_checks(False)
def test_a_bad_index_sends_its_gradient_nowhere():
    loss = jax.grad(lambda x, indices: ops.SparseSegmentSum(x, indices, [0, 1, 2]).sum())
    assert_array_equal(jax.jit(loss)(X, np.int32([3, 1, -1])), [0, 1, 0])


@traced_checks(False)
def test_ids_of_narrow_and_wide_dtypes_do_not_wrap():
    total = jax.jit(lambda ids: ops.UnsortedSegmentSum(X, ids, 300))
    assert_array_equal(total(np.uint8([255, 0, 255]))[np.array([0, 255, -1])], [2, 5, 0])
    with jax.enable_x64(True):
        assert_array_equal(total(np.int64([2**32, 0, -(2**32)]))[0], 2)


def round_trip(x, ids, count, size, function=lambda part: part):
    parts = ops.DynamicPartition(x, ids, count, size=size, truncate=True)
    return ops.DynamicStitch(parts.indices, list(map(function, parts.outputs)), size=len(x))


def test_padding_and_overflow_get_no_gradient():
    """The function is infinite on padding, and the third row of part 0 does not fit."""
    ids, x = np.int32([0, 2, 0, 0]), f32([1, 2, 4, 8])

    @jax.jit
    def run(x, ids):
        y, pullback = jax.vjp(lambda x: round_trip(x, ids, 3, 2, jnp.reciprocal), x)
        return y, *pullback(jnp.ones(4))

    assert_array_equal(run(x, ids), [[1, 1 / 2, 1 / 4, 0], [-1, -1 / 4, -1 / 16, 0]])
    assert_array_equal(round_trip(x, ids, 3, 2), [1, 2, 4, 0])


FAMILY = {
    "sum": lambda x, ids, count: ops.UnsortedSegmentSum(x, ids, count),
    "mean": lambda x, ids, count: ops.SegmentMean(x, ids, num_segments=count),
    "max": lambda x, ids, count: ops.SegmentMax(x, ids, num_segments=count),
    "product": lambda x, ids, count: ops.UnsortedSegmentProd(x, ids, count),
    "sparse": lambda x, ids, count: ops.SparseSegmentSqrtN(x, ids, ids, num_segments=count),
    "stitch": lambda x, ids, count: ops.DynamicStitch([ids], [x], size=count),
}


def value_and_gradient(f, x, *arguments):
    y, pullback = jax.vjp(lambda x: f(x, *arguments), x)
    return y, *pullback(y)


@pytest.mark.parametrize("kind, empty", [(k, float(k == "product")) for k in FAMILY])
@traced_checks(False)
def test_no_rows_no_columns_and_no_segments(kind, empty):
    shapes = [(0, 3, 2), (0, 3, 0), (2, 0, 2), (2, 3, 0)]

    @jax.jit
    def run(zero):
        return [
            value_and_gradient(FAMILY[kind], jnp.ones((n, width)), jnp.full(n, zero), count)
            for n, width, count in shapes
        ]

    expected = [(np.full((count, w), empty), np.zeros((n, w))) for n, w, count in shapes]
    assert_close(run(np.int32(0)), expected)


def test_empty_lists_of_ids():
    assert ops.SegmentSum(normal(0, 3), []).shape == (0, 3)
    assert ops.SparseSegmentMean(X, [], []).shape == (0,)
    assert ops.DynamicStitch([[]], [normal(0, 3)]).shape == (0, 3)
    assert [part.shape for part in ops.DynamicPartition([], [], 2)] == [(0,), (0,)]
    padded = ops.DynamicPartition(f32([]), [], 1, size=1)
    assert_array_equal(jax.tree.leaves(padded), [[0], [0], [-1]])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32, np.int64])
def test_an_integer_mean_is_exact(dtype):
    """In segments so long that even the remainders by their length overflow 32 bits."""
    info, ids = np.iinfo(dtype), np.repeat([0, 2, 3], [100_000, 3, 1])
    x = integers(info.min, info.max, len(ids), 4, dtype=dtype)
    x[:, 0], x[:, 1] = info.min, info.max
    groups = [x[ids == s].astype(object) for s in range(4)]
    expected = [[int(Fraction(sum(column), len(g) or 1)) for column in g.T] for g in groups]
    with jax.enable_x64(dtype == np.int64):
        assert ops.SegmentMean(x, ids).tolist() == expected


@pytest.mark.parametrize("n", [16, 21])
def test_gathering_in_blocks_equals_gathering_at_once(n):
    x, indices, ids = normal(6, segments.BLOCK // 4), integers(-1, 6, n), integers(-1, 5, n, seed=1)
    tuned, portable = (
        jax.jit(functools.partial(f, count=5, fill=0))(x, indices, ids)
        for f in (segments.gather_in_blocks, segments.gather_at_once)
    )
    assert_close(tuned, portable)


@pytest.mark.usefixtures("on_each_path")
def test_products_of_long_segments_whose_partial_products_leave_the_range():
    """The careful and the fast path too: `tame` needs no care, and has the same products."""
    lengths = [2, 0, 300, 1, 17, 40, 2]
    ids = np.random.default_rng(0).permutation(np.repeat(np.arange(-1, 6), lengths)).astype("i4")
    tame = np.exp(normal(len(ids), 3) / 10) * np.sign(normal(len(ids), 3, seed=1))
    wild = tame.copy()
    wild[ids == 1] *= np.repeat(f32([2**40, 2**-40]), 150)[:, None]
    wild[ids == -1] = np.nan

    def product(x, keep):
        return np.prod(x[keep].astype(float), 0)

    run = jax.jit(lambda x: value_and_gradient(FAMILY["product"], x, ids, 6))
    expected = np.stack([product(tame, ids == s) for s in range(6)])
    for x in (tame, wild):
        y, dx = run(x)
        assert_allclose(y, expected, 1e-5)
        assert_allclose(dx, np.where(ids[:, None] < 0, 0, expected[ids] ** 2 / x), 1e-5)
    assert_allclose(segment_product.careful_product(tame, ids, 6), expected, 1e-5)


@pytest.mark.usefixtures("on_each_path")
def test_third_derivatives_of_a_product_and_second_ones_beside_a_tiny_row():
    def hessian(x):
        h = jax.hessian(lambda x: ops.SegmentProd(x, [0, 0, 0]).sum())(x)
        return h, h

    run = jax.jit(jax.jacfwd(hessian, has_aux=True))
    distinct = np.zeros((3, 3, 3))
    distinct[tuple(np.transpose(list(itertools.permutations(range(3)))))] = 1
    for x in (f32([0, 0, 0]), f32([3e-9, 7, -5])):
        third, second = run(x)
        assert_allclose(third, distinct, 1e-6)
        assert_allclose(second, distinct @ x, 1e-6)


def test_second_derivatives_under_scan():
    """There, JAX may drop the rule and differentiate the kernel."""
    ids = [0, 0, 1, 1]

    def loss(x):
        def step(total, row):
            return total + (ops.SegmentProd(row, ids) ** 2 + ops.SegmentMax(row, ids) ** 2).sum(), 0

        return jax.lax.scan(step, 0.0, x)[0]

    second = jax.jit(jax.grad(lambda x: jax.grad(loss)(x).sum()))(f32([[0, 3, 2, 2], [1, 2, 3, 1]]))
    products, maxima = [[18, 0, 24, 24], [16, 10, 14, 30]], [[0, 2, 1, 1], [0, 2, 2, 0]]
    assert_close(second, np.add(products, maxima))


@pytest.mark.sample(0.2)
def test_under_shard_map():
    """Each device has its own ids, and so many that the sparse op loops over them."""
    x, ids = normal(3, segments.BLOCK // 2), np.int32([[0, 0, 2], [1, 2, 2]])

    def everything(x, ids):
        return sum(f(x, ids[0], 3) for f in FAMILY.values()) + round_trip(x, ids[0], 3, 2)

    mesh = Mesh(np.array(jax.devices("cpu")[:2]), ("data",))
    mapped = jax.shard_map(everything, mesh=mesh, in_specs=(P(), P("data")), out_specs=P("data"))
    y, dx = jax.jit(lambda x, ids: value_and_gradient(mapped, x, ids))(x, ids)
    one = jax.jit(lambda x, ids: value_and_gradient(everything, x, ids))
    ys, dxs = zip(*(one(x, own[None]) for own in ids), strict=True)
    assert_close((y, dx), (np.concatenate(ys), sum(dxs)))


@pytest.mark.sample(0.2)
@pytest.mark.parametrize(
    "function",
    [*FAMILY.values(), lambda x, ids, count: round_trip(x, ids, 8, len(x) // 8)],
    ids=[*FAMILY, "round trip"],
)
def test_memory_is_linear(function):
    """Value and gradient for two million rows take a few copies of them, not one per segment."""
    x = jax.ShapeDtypeStruct((2_000_000, 32), np.float32)
    ids = jax.ShapeDtypeStruct(x.shape[:1], np.int32)
    run = jax.jit(lambda x, ids: value_and_gradient(function, x, ids, 100_000))
    assert run.lower(x, ids).compile().memory_analysis().temp_size_in_bytes < 16 * 4 * x.size


def test_the_manuals_examples_hold():
    page = (Path(__file__).parents[2] / "docs" / "data-flow.md").read_text(encoding="utf-8")
    program = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    assert "assert" in program
    exec(program, {})
