"""The native softmaxes, max pools, segment sums and running products, against float64."""

import dataclasses

import numpy as np
import pytest

from jgrads._src.kernels.simd import cumprod, max_pool, segments, softmax
from tests.kernels.simd.guarded import (
    DRAWS,
    WIDTHS,
    assert_within,
    needs_kernels,
    on_any_threads,
    spoiled,
)
from tests.kernels.simd.test_conv import draw_window

pytestmark = [
    needs_kernels,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("width", WIDTHS),
]
TINY = np.finfo(np.float32).tiny


def draws(width):
    """A generator for each draw, and whether to put in numbers that are not finite."""
    return [(np.random.default_rng([seed, width]), seed % 3 == 2) for seed in range(DRAWS)]


def draw_rows(rng):
    shape = rng.integers(1, rng.choice([4, 300])), rng.integers(16, rng.choice([70, 700]))
    return rng.standard_normal(shape, np.float32)


def draw_logits(rng, is_spoiled):
    """Logits with masked classes, and rows in which one class takes nearly all."""
    x = draw_rows(rng) * rng.choice(np.float32([1, 5, 40])) + rng.choice(np.float32([0, -1e4]))
    x[rng.random(x.shape) < 0.1] = -np.inf
    x[0, -1] = x[0].max() + 30
    if is_spoiled:
        x = spoiled(rng, x)
        x[-1] = -np.inf
    return x


def log_softmax(x):
    """The largest term stays out of the sum, where it would swamp the others."""
    shifted = x.astype(float) - x.max(1, keepdims=True)
    return shifted - np.log1p(np.sort(np.exp(shifted))[:, :-1].sum(1, keepdims=True)) * np.where(
        np.isnan(shifted).any(1, keepdims=True), np.nan, 1
    )


def relative(want, log_p):
    """A bound for probabilities. Rounding x − peak moves one by a share of its logarithm."""
    return np.nan_to_num(2e-7 * (3 + abs(log_p)) * abs(want)) + 2 * TINY


def test_random_softmaxes(width):
    for rng, is_spoiled in draws(width):
        x = draw_logits(rng, is_spoiled)
        log_p = log_softmax(x)
        p = np.exp(log_p)
        assert_within(on_any_threads(rng, width, softmax.softmax, x), p, relative(p, log_p))
        got = on_any_threads(rng, width, softmax.log_softmax, x)
        assert_within(got, log_p, 1e-5 * abs(log_p) + 1000 * TINY)


def test_random_softmax_gradients(width):
    for rng, is_spoiled in draws(width):
        log_p = log_softmax(draw_logits(rng, is_spoiled)).astype(np.float32)
        p, g = np.exp(log_p), rng.standard_normal(log_p.shape, np.float32)
        g[rng.random(g.shape) < 0.3] = 0
        is_masked, wide = (g == 0) & np.isnan(p), p.astype(float)

        want = np.where(is_masked, 0, g - wide * g.sum(1, float, keepdims=True))
        got = on_any_threads(rng, width, softmax.log_softmax_transpose, g, log_p)
        assert_within(got, want, 3e-7 * abs(g).sum(1, keepdims=True))

        # Distances from the likeliest class's cotangent do not cancel where it takes nearly all.
        apart = g - np.take_along_axis(g, p.argmax(1)[:, None], 1).astype(float)
        want = np.where(is_masked, 0, wide * (apart - (wide * apart).sum(1, keepdims=True)))
        size = wide * (abs(apart) + (wide * abs(apart)).sum(1, keepdims=True))
        got = on_any_threads(rng, width, softmax.softmax_transpose, np.where(p == 0, np.inf, g), p)
        assert_within(got, want, np.nan_to_num(3e-6 * size + 1e-13 * wide) + TINY)


def test_random_cross_entropies(width):
    for rng, is_spoiled in draws(width):
        x = draw_logits(rng, is_spoiled)
        rows, classes = x.shape
        labels = rng.integers(0, classes, rows, np.int32)
        labels[0] = classes - 1
        log_p, is_own = log_softmax(x), np.arange(classes) == labels[:, None]
        if is_spoiled:
            wrong = rng.integers(rows)
            labels[wrong] = rng.choice([-1, classes, 2**31 - 1, -(2**31)])
            log_p[wrong] = np.nan
        loss, backprop = on_any_threads(rng, width, softmax.sparse_cross_entropy, x, labels)
        assert_within(loss, -log_p[is_own], 1e-5 * abs(log_p[is_own]) + 1000 * TINY)
        want = np.where(is_own, np.expm1(log_p), np.exp(log_p))
        assert_within(backprop, want, 2e-5 * abs(want) + 1000 * TINY)


def pooled(x, g, window):
    """The maxima and the gradient, a window at a time. NumPy's `argmax` takes the first NaN too."""
    y, dx = np.zeros(g.shape), np.zeros(x.shape)
    batch, channel = np.indices((len(x), x.shape[-1]))
    for place in np.ndindex(window.output):
        starts = np.multiply(place, window.strides) - window.before
        box = [slice(max(i, 0), i + n) for i, n in zip(starts, window.size, strict=True)]
        values = x[:, *box]
        flat = values.reshape(len(x), -1, x.shape[-1]).argmax(1)
        inside = np.unravel_index(flat, values.shape[1:-1])
        winner = batch, *(i + side.start for i, side in zip(inside, box, strict=True)), channel
        y[:, *place] = x[winner]
        dx[winner] += g[:, *place]
    return y, dx


def test_random_max_pools(width):
    for rng, is_spoiled in draws(width):
        shape, window = (0,), None
        while window is None or 0 in window.output or not max_pool.suits(shape, window):
            window = draw_window(rng)
            window = dataclasses.replace(window, dilations=(1,) * window.rank)
            shape = rng.integers(1, 9), *window.input, rng.integers(8, 70)
        x = rng.choice(np.float32([-np.inf, -1, 0, 1, 2, 2.5]), shape)
        g = rng.integers(-9, 9, window.output_shape(shape)).astype(np.float32)
        x, g = (spoiled(rng, x), spoiled(rng, g)) if is_spoiled else (x, g)
        y, dx = pooled(x, g, window)
        assert_within(on_any_threads(rng, width, max_pool.forward, x, window=window), y, 0)
        assert_within(on_any_threads(rng, width, max_pool.route, x, g, window=window), dx, 0)


@pytest.mark.parametrize("kind", ["scatter", "gather", "weighted"])
def test_random_segment_sums(kind, width):
    """Ids and indices come from users, so some lie far outside their arrays."""
    for rng, is_spoiled in draws(width):
        entries, count = (int(rng.integers(1, rng.choice([9, 9000]))) for _ in range(2))
        rows = entries if kind == "scatter" else rng.integers(1, 50)
        x = rng.integers(-3, 4, (rows, rng.integers(8, 70))).astype(np.float32)
        weights = rng.integers(-2, 3, entries).astype(np.float32)
        x, weights = (spoiled(rng, x), spoiled(rng, weights)) if is_spoiled else (x, weights)
        ids, indices = (rng.integers(0, n, entries, np.int32) for n in (count, rows))
        for v, end in (ids, count), (indices, rows):
            v[rng.integers(0, entries, entries // 5)] = rng.choice([-1, end, 2**31 - 1, -(2**31)])

        taken, operands, static = x, (ids,), {"count": count}
        if kind != "scatter":
            static["fill"] = rng.choice([0, np.nan])
            exists = ((indices >= 0) & (indices < rows))[:, None]
            taken, operands = np.where(exists, x[indices % rows], static["fill"]), (indices, ids)
        if kind == "weighted":
            factors, operands = weights[:, None], (*operands, weights)
            taken = np.where((taken == 0) | (factors == 0), 0, taken * factors)
        want, kept = np.zeros((count, x.shape[1])), (ids >= 0) & (ids < count)
        np.add.at(want, ids[kept], taken[kept])
        kernel = segments.scatter if kind == "scatter" else segments.gather
        assert_within(on_any_threads(rng, width, kernel, x, *operands, **static), want, 0)


@pytest.mark.parametrize("reverse", [False, True])
def test_random_running_products(reverse, width):
    order = np.s_[:, :: -1 if reverse else 1]
    for rng, is_spoiled in draws(width):
        x = draw_rows(rng)
        x, g = np.exp(x / 4) * np.sign(x), rng.standard_normal(x.shape, np.float32)
        if is_spoiled:
            x[rng.integers(len(x)), rng.integers(15) :][:2] = rng.choice([0, 1e38, np.inf, np.nan])
        y, y_failed = on_any_threads(rng, width, cumprod.run, x, reverse=reverse)
        dx, dx_failed = on_any_threads(rng, width, cumprod.run, x, g, y, reverse=reverse)
        assert y_failed == dx_failed == is_spoiled
        if not is_spoiled:
            want = np.cumprod(x[order], 1, float)
            assert_within(y[order], want, 1e-7 * abs(want))
            terms = (g[order] * want)[:, ::-1]
            sums, sizes = (np.cumsum(v, 1)[:, ::-1] for v in (terms, abs(terms)))
            assert_within(dx[order], sums / x[order], 2e-7 * sizes / abs(x[order]))
