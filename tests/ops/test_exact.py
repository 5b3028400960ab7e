"""Elementwise results that must be exact: integers, whole quotients, casts and ranges."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify
from numpy.testing import assert_array_equal

from jgrads import raw_ops as ops
from jgrads import traced_checks
from tests.support.case import f32, normal
from tests.support.peers import tf


def truncated(x, y):
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


INTEGER_OPS = {
    "Sub": lambda x, y: x - y,
    "SquaredDifference": lambda x, y: (x - y) ** 2,
    "Maximum": lambda x, y: max(x, y),
    "Minimum": lambda x, y: min(x, y),
    "Div": truncated,
    "RealDiv": truncated,
    "TruncateDiv": truncated,
    "FloorDiv": lambda x, y: x // y,
    "FloorMod": lambda x, y: x % y,
    "Pow": lambda x, y: pow(x, y, 2**64) if y >= 0 else None,
    "ApproximateEqual": lambda x, y: abs(x - y) <= 4.5,
    "Abs": lambda y: abs(y),
    "Neg": lambda y: -y,
    "Square": lambda y: y * y,
    "Sign": lambda y: (y > 0) - (y < 0),
    "Round": lambda y: y,
    "Reciprocal": lambda y: truncated(1, y),
}


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint64])
@traced_checks(False)  # each op gets all pairs, also those outside its domain
def test_integers_are_pythons_with_wraparound(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [n for n in (low, -7, -2, -1, 0, 1, 2, 3, 7, 64, 101, high) if n >= low]
    points = [(x, y) for x in numbers for y in numbers if y]

    def call(op, *xs):
        attrs = {"tolerance": 4.5} if op == "ApproximateEqual" else {}
        return getattr(ops, op)(*xs[-INTEGER_OPS[op].__code__.co_argcount :], **attrs)

    with jax.enable_x64(True):
        results = jax.jit(lambda *xs: {op: call(op, *xs) for op in INTEGER_OPS})(
            *np.array(points, dtype).T
        )
    for op, f in INTEGER_OPS.items():
        for point, got in zip(points, results[op].tolist(), strict=True):
            expected = f(*point[-f.__code__.co_argcount :])
            if expected is not None:
                assert got == (expected - low) % (high - low + 1) + low, (op, point)


@pytest.mark.parametrize(
    ("op", "bad", "need"),
    [("Div", 0, "be nonzero"), ("FloorDiv", 0, "be nonzero"), ("Pow", -2, "be at least 0")],
)
def test_checkify_reports_a_traced_integer_out_of_domain(op, bad, need):
    checked = jax.jit(checkify.checkify(getattr(ops, op)))
    assert checked(np.int32(6), np.int32([1, 2]))[0].get() is None
    assert f"{op}: `y` must {need}" in checked(np.int32(6), np.int32([1, bad]))[0].get()


def test_dividing_nothing_by_zero_is_no_error():
    assert ops.Div(np.int32([]), 0).shape == (0,)


def test_quotients_are_correctly_rounded_whatever_xla_sees():
    """XLA would multiply by 1 / 41 or by 1 / 3e38, and divide by 1e30 · 1e30."""
    x = np.arange(200, dtype=np.float32) * 41

    @jax.jit
    def quotients(x, y, huge):
        return (
            [ops.Div(x + 1, y), ops.Div(x + 1, 41), ops.FloorDiv(x, y), ops.TruncateDiv(x, 41)],
            [ops.Div(huge, 3e38), ops.Div(ops.Div(huge, huge / 3e8), huge / 3e8)],
        )

    whole, extreme = quotients(x, f32(41), f32([3e38, 3e38]))
    assert_array_equal(whole, [(x + 1) / 41, (x + 1) / 41, x / 41, x / 41])
    np.testing.assert_allclose(extreme, [[1, 1], [3e-22, 3e-22]], rtol=1e-6)


def test_complex_numbers_round_part_by_part():
    z = np.complex64([2.5 - 3.5j])
    assert_array_equal(ops.Round(z), [2 - 4j])
    assert_array_equal([ops.FloorDiv(z, 1j), ops.TruncateDiv(z, 1j)], [[-4 - 3j], [-3 - 2j]])


def test_next_after_steps_in_half_precision_and_at_the_ends():
    x = f32([0, np.inf, np.finfo(np.float32).tiny])
    assert_array_equal(ops.NextAfter(x, -1).view(np.int32), np.nextafter(x, -1).view(np.int32))
    assert ops.NextAfter(jnp.ones((), jnp.bfloat16), 2) == 1 + 2**-7


DTYPES = [bool, np.uint8, np.int16, np.int64, jnp.bfloat16, np.float16, np.float32, np.float64]
DTYPES += [np.complex64, np.complex128]


def test_every_cast_is_tensorflows():
    sources = [np.array([0, 0.3, 1, 2.75, 100.999], np.float64).astype(t) for t in DTYPES]
    casts = [(x, t, False) for x in sources for t in DTYPES]
    x = normal(50, dtype=np.float64)
    casts += [(x, t, True) for t in (np.float32, np.float16, np.int16)]
    casts += [(x + 1j * x[::-1], np.complex64, True), (f32(x), jnp.bfloat16, True)]
    with jax.enable_x64(True):
        results = jax.jit(
            lambda xs: [ops.Cast(x, *cast[1:]) for x, cast in zip(xs, casts, strict=True)]
        )([x for x, _, _ in casts])
    for got, (x, dtype, truncate) in zip(results, casts, strict=True):
        expected = tf.raw_ops.Cast(x=tf.constant(x), DstT=dtype, Truncate=truncate).numpy()
        assert_array_equal(np.asarray(got), expected, f"from {x.dtype}", strict=True)


def test_a_round_trip_through_half_precision_rounds_value_and_cotangent():
    def f(x):
        return ops.Cast(ops.Cast(x, jnp.bfloat16), np.float32) * np.float32(1.001)

    assert jax.jit(jax.value_and_grad(f))(f32(1.001)) == (np.float32(1.001), 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, jnp.bfloat16])
def test_ranges_have_tensorflows_length_where_rounding_decides(dtype):
    for start in (-1.7, 0, 1, 4.4):
        for delta in (0.1, -0.3, 0.7):
            bounds = {"start": start, "limit": start + 3 * delta, "delta": delta}
            bounds = {name: np.array(value, dtype) for name, value in bounds.items()}
            with jax.enable_x64(True):
                got = np.asarray(ops.Range(**bounds))
            expected = tf.raw_ops.Range(**jax.tree.map(tf.constant, bounds)).numpy()
            assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
            error = np.abs(np.float64(got) - np.float64(expected))
            assert (error <= 4 * float(jnp.finfo(dtype).eps)).all()


def test_an_integer_range_spans_its_dtype():
    assert_array_equal(ops.Range(np.int8(-128), 127, 100), np.int8([-128, -28, 72]), strict=True)


def test_range_needs_static_bounds_and_stops_the_gradient():
    start = jnp.float32(1)
    assert_array_equal(jax.jit(lambda: ops.Range(start, 4, 1))(), [1, 2, 3])
    assert jax.grad(lambda start: ops.Range(start, 4, 1).sum())(start) == 0
    with pytest.raises(TypeError, match="Range: `limit` must be static"):
        jax.jit(lambda limit: ops.Range(0, limit, 1))(3)


ELEMENTWISE = {
    **dict.fromkeys(["Sign", "Tanh", "Acosh", "Floor"], 1),
    **dict.fromkeys(["Div", "DivNoNan", "Xdivy", "FloorDiv", "FloorMod", "Pow", "Xlogy"], 2),
    **dict.fromkeys(["Atan2", "Maximum", "MulNoNan", "SquaredDifference", "NextAfter"], 2),
    "TanhGrad": 2,
}


@pytest.mark.parametrize("shape", [(), (2, 0)])
def test_scalars_and_empty_arrays_in_float16(shape):
    x = jax.ShapeDtypeStruct(shape, np.float16)
    for op, arity in ELEMENTWISE.items():

        def both(x, op=op, arity=arity):
            y, pullback = jax.vjp(getattr(ops, op), *[x] * arity)
            return y, *pullback(y)

        assert {(y.shape, y.dtype) for y in jax.eval_shape(both, x)} == {(shape, x.dtype)}, op


def test_second_derivatives_inside_a_scan():
    """There, jax 0.10.2 differentiates the formulas and not the rules."""

    def f(x):
        kinked = ops.Maximum(x[0], 1.0) + ops.NextAfter(x[1], 9.0) + ops.Abs(x[2]) + ops.Tanh(x[3])
        return kinked**2 / 2

    def scanned(x):
        return jax.lax.scan(lambda total, x: (total + f(x), None), 0.0, x[None])[0]

    slopes = f32([1, 1, 0, 1])
    got = jax.jit(jax.hessian(scanned))(f32([1, 2, 0, 0]))
    np.testing.assert_allclose(got, np.outer(slopes, slopes), atol=1e-6)
