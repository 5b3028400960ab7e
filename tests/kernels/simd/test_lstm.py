"""The native LSTM, against float64. Its gradient is checked by a complex step."""

import numpy as np
import pytest

from jgrads._src.kernels.simd import lstm
from tests.kernels.simd.guarded import (
    DRAWS,
    WIDTHS,
    assert_within,
    needs_kernels,
    on_any_threads,
    spoiled,
)

pytestmark = [
    needs_kernels,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("width", WIDTHS),
]


def unrolled(drive, cs, h, w, keep):
    steps = []
    for z, kept in zip(drive, keep[..., None] > 0, strict=True):
        i, f, new, o = np.split(z + h @ w, 4, -1)
        i, f, o, new = *(1 / (1 + np.exp(-v)) for v in (i, f, o)), np.tanh(new)
        cs = np.where(kept, f * cs + i * new, cs)
        h = np.where(kept, o * np.tanh(cs), h)
        steps.append((np.concatenate([i, f, new, o], -1), cs, h))
    return [np.stack(v) for v in zip(*steps, strict=True)]


def draw(rng):
    steps, batch, n = rng.integers(1, 7), rng.integers(1, rng.choice([6, 50])), rng.integers(1, 70)
    shapes = (steps, batch, 4 * n), (batch, n), (batch, n), (n, 4 * n)
    drive, cs, h, w = (rng.standard_normal(shape, np.float32) for shape in shapes)
    keep = np.float32(rng.random((steps, batch)) < rng.choice([0.6, 1]))
    return drive * rng.choice(np.float32([1, 9])), cs, h, w / np.float32(n**0.5), keep


def test_random_sequences(width):
    for seed in range(DRAWS):
        rng = np.random.default_rng([seed, width])
        drive, *rest = draw(rng)
        drive = spoiled(rng, drive) if seed % 3 == 2 else drive
        got = on_any_threads(rng, width, lstm.forward, drive, *rest)
        want = unrolled(*(v.astype(float) for v in (drive, *rest)))
        for a, b in zip(got, want, strict=True):
            assert_within(a, b, 3e-6)


def test_small_values_keep_their_digits(width):
    rng, zeros = np.random.default_rng(0), np.zeros((1, 40), np.float32)
    drive = -np.geomspace(1e-15, 30, 40, dtype=np.float32)
    xs = np.tile(drive, (1, 1, 4)), zeros, zeros, np.zeros((40, 160), np.float32), zeros[:, :1] + 1
    want = unrolled(*(v.astype(float) for v in xs))
    for a, b in zip(on_any_threads(rng, width, lstm.forward, *xs), want, strict=True):
        assert_within(a, b, 6e-7 * abs(b))


def test_random_gradients(width):
    for seed in range(DRAWS):
        rng = np.random.default_rng([seed, width])
        *inputs, w, keep = draw(rng)
        gates, cs, _ = map(np.float32, unrolled(*inputs, w, keep))
        gates[keep == 0] = np.nan  # a masked step's gates do not count
        given = rng.standard_normal((2, *cs.shape), np.float32)
        grads = on_any_threads(rng, width, lstm.backward, *given, gates, cs, inputs[1], w, keep)
        assert not grads[0][keep == 0].any()
        for index, grad in enumerate(grads):
            moved, way = [v.astype(complex) for v in inputs], rng.standard_normal(grad.shape)
            moved[index] += 1e-20j * way
            want = (np.stack(unrolled(*moved, w, keep)[1:]).imag * given).sum((0, 1, 3)) / 1e-20
            each = np.moveaxis(grad * way, -2, 0).reshape(len(want), -1)  # for each example
            assert_within(np.float32(each.sum(1)), want, 2e-6 * (1 + abs(each).sum(1)))
