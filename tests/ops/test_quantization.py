"""The quantizers against TensorFlow to the last bit, on inputs beside the edges between levels."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

from jgrads import raw_ops
from tests.ops.quantization import ARGS, PER_CHANNEL, V2, V3, V4, VARS
from tests.support.case import f32, uniform
from tests.support.harness import jax_vjp, tf_vjp
from tests.support.peers import tf

# Where the range is symmetric, the zero point is itself a tie.
RANGES = f32([(-r, r) for r in uniform(0.1, 9, 10)] + [*uniform(0.01, 9, 20, 2) * [-1, 1], (1, 3)])


def caller(ops, op, attrs):
    """`op` as a function of [x, low, high]."""

    def call(xs):
        x, low, high = xs
        if op == PER_CHANNEL:
            x, low, high = x[:, None], low[None], high[None]
        if op in (V2, V3, V4):
            return [getattr(ops, op)(input=x, input_min=low, input_max=high, **attrs)]
        ends = {"min": float(low), "max": float(high)} if op == ARGS else {"min": low, "max": high}
        return [getattr(ops, op)(inputs=x, **ends, **attrs)]

    return call


def beside_edges(theirs, low, high):
    """Levels, the points halfway between them and the range's ends, each with its neighbours."""
    sweep = np.linspace(low - 3, high + 3, 1500, dtype=np.float32)
    levels = np.unique(theirs([tf.constant(v) for v in (sweep, low, high)])[0])
    points = f32(
        [low, high, levels[-1], *np.resize([levels[:-1], (levels[:-1] + levels[1:]) / 2], 600)]
    )
    return np.concatenate([points + k * np.spacing(points) * (points != 0) for k in range(-3, 4)])


def assert_exact(op, attrs, ranges, *, traced):
    ours, theirs = caller(raw_ops, op, attrs), caller(tf.raw_ops, op, attrs)

    def results(call, vjp, xs, ones_like):
        """The value, and the gradient in x."""

        def of_x(x):
            return call([*x, *xs[1:]])

        (y,) = of_x(xs[:1])
        return y, vjp(of_x, xs[:1], [ones_like(y)])[0]

    compiled = jax.jit(lambda *xs: results(ours, jax_vjp, xs, jnp.ones_like))
    for ends in ranges:
        x = beside_edges(theirs, *ends)
        if traced:
            got = compiled(x, *ends)
        else:
            got = jax.jit(lambda x, e=ends: results(ours, jax_vjp, [x, *e], jnp.ones_like))(x)
        expected = results(theirs, tf_vjp, [tf.constant(v) for v in (x, *ends)], tf.ones_like)
        for a, b in zip(got, expected, strict=True):
            np.testing.assert_array_equal(a, b, f"in {ends}")


GIVEN = {"range_given": True}
COMMON = [
    (VARS, {}),
    (PER_CHANNEL, {"narrow_range": True}),
    (V4, GIVEN | {"round_mode": "HALF_UP"}),
]
RARE = [
    (VARS, {"num_bits": 16, "narrow_range": True}),
    (PER_CHANNEL, {"num_bits": 4}),
    (V2, {}),
    (V2, GIVEN | {"num_bits": 1}),
    (V2, {"num_bits": 61, "round_mode": "HALF_UP"}),
    (V3, {"num_bits": 5, "signed_input": False}),
    (V4, GIVEN | {"num_bits": 30, "narrow_range": True}),
]


@pytest.mark.parametrize(
    ("op", "attrs"), [*COMMON, *(pytest.param(*c, marks=pytest.mark.sample(0.025)) for c in RARE)]
)
def test_bit_exact_with_a_traced_range(op, attrs):
    assert_exact(op, attrs, RANGES[:-1] if attrs.get("num_bits") == 1 else RANGES, traced=True)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [(ARGS, {}), *(pytest.param(*c, marks=pytest.mark.sample(0.025)) for c in COMMON)],
)
def test_bit_exact_with_a_constant_range(op, attrs):
    """XLA rewrites arithmetic on constants in more ways."""
    assert_exact(op, attrs, RANGES[8:12], traced=False)


def test_traced_mistakes_are_reported():
    quantize = jax.jit(checkify.checkify(raw_ops.QuantizeAndDequantizeV3))
    error, y = quantize(f32([1]), f32(-1), f32(1), 0)
    assert "`num_bits` must lie in [1, 61], got 0" in error.get() and np.isnan(y).all()
    assert (
        "`input_min` must not exceed `input_max`" in quantize(f32([1]), f32(2), f32(1), 8)[0].get()
    )


def test_an_empty_input_has_no_range_to_measure():
    assert raw_ops.QuantizeAndDequantizeV2(np.zeros((0, 2)), [], [], axis=1).shape == (0, 2)
