"""The native convolutions against float64, on random shapes."""

import itertools

import jax
import numpy as np
import pytest

from jgrads import raw_ops
from jgrads._src.arguments.window import Window
from jgrads._src.kernels.simd import conv
from tests.kernels.simd.guarded import (
    DRAWS,
    WIDTHS,
    assert_within,
    needs_kernels,
    on_any_threads,
    spoiled,
)

pytestmark = needs_kernels


def exact(x, w, g, window, groups):
    """The convolution and both gradients, a tap at a time. Padding takes no part."""
    x, w, g = (v.astype(float).reshape(*v.shape[:-1], groups, -1) for v in (x, w, g))
    y, dx, dw = np.zeros_like(g), np.zeros_like(x), np.zeros_like(w)
    for tap in np.ndindex(window.size):
        axes = zip(window.output, window.strides, tap, window.dilations, window.before, strict=True)
        reads = [np.arange(m) * s + t * d - before for m, s, t, d, before in axes]
        inside = [(i >= 0) & (i < n) for i, n in zip(reads, window.input, strict=True)]
        source = np.ix_(range(len(x)), *(i[ok] for i, ok in zip(reads, inside, strict=True)))
        target = np.ix_(range(len(x)), *map(np.flatnonzero, inside))
        xs, gs = (v.reshape(-1, *v.shape[-2:]) for v in (x[source], g[target]))
        y[target] += np.einsum("pgc,cgo->pgo", xs, w[tap]).reshape(g[target].shape)
        dx[source] += np.einsum("pgo,cgo->pgc", gs, w[tap]).reshape(x[source].shape)
        dw[tap] = np.einsum("pgc,pgo->cgo", xs, gs)
    return [v.reshape(*v.shape[:-2], -1) for v in (y, dx, dw)]


def draw_channels(rng, kind):
    """Groups, and the channels and outputs of each."""

    def size(most):
        return int(rng.integers(1, most + 1))

    return {
        "dense": (1, size(rng.choice([4, 40, 150])), size(rng.choice([40, 150]))),
        "narrow": (size(3), size(40), size(4)),
        "grouped": (1 + size(5), size(20), size(20)),
        "depthwise": (int(rng.choice([1 + size(70), 8 * size(9)])), 1, 1),
        "multiplier": (1 + size(12), 1, 1 + size(8)),
    }[kind]


def draw_window(rng):
    rank = int(rng.integers(1, 4))
    while True:
        fields = [
            rng.integers(1, rng.choice([(9, 400), (6, 30), (5, 9)][rank - 1]), rank),
            rng.integers(1, (12, 6, 4)[rank - 1], rank),
            *rng.choice([1, 1, 1, 2, 2, 3, 4], (2, rank)),
            *rng.choice([0, 0, 1, 1, 2, 7], (2, rank)),
        ]
        window = Window(*(tuple(v.tolist()) for v in fields))
        if 0 not in window.output:
            return window


def check(rng, width, batch, window, groups, depth, outputs, spoil=None):
    shapes = [
        (batch, *window.input, groups * depth),
        (*window.size, depth, groups * outputs),
        (batch, *window.output, groups * outputs),
    ]
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    # Where every term is 0, so is this bound.
    bounds = [1e-6 * v for v in exact(*map(abs, arrays), window, groups)]
    if spoil is not None:
        arrays[spoil] = spoiled(rng, arrays[spoil])
    x, w, g = arrays

    def trio():
        parts = (conv.forward, x, w), (conv.input_gradient, g, w), (conv.filter_gradient, x, g)
        return [np.asarray(part(a, b, window, groups)) for part, a, b in parts]

    with np.errstate(invalid="ignore"):
        results = on_any_threads(rng, width, trio), exact(x, w, g, window, groups), bounds
    for name, *triple in zip(("y", "dx", "dw"), *results, strict=True):
        assert_within(*triple, f"{name} of {shapes}, {window}")


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kind", ["dense", "narrow", "grouped", "depthwise", "multiplier"])
def test_random_convolutions(kind, width):
    for seed, spoil in zip(range(DRAWS), itertools.cycle([None, None, 0, 1, 2])):
        rng = np.random.default_rng([seed, width, len(kind)])
        batch = int(rng.integers(1, 5))
        check(rng, width, batch, draw_window(rng), *draw_channels(rng, kind), spoil)


LARGE = {
    "many shares and pieces": (5, (70, 61), (3, 3), 1, 1, 20, 24),
    "many bands": (9, (3, 4), (3, 3), 1, 1, 300, 200),
    "bands and shares": (3, (20, 21), (1, 1), 1, 1, 520, 150),
    "a deep source, in copies": (2, (9, 10), (1, 1), 1, 1, 200, 1100),
    "a deep source in a window": (2, (5, 6), (2, 3), 1, 1, 131, 530),
    "bands of groups": (2, (23, 24), (3, 3), 2, 9, 40, 40),
    "depthwise": (6, (50, 47), (3, 3), 2, 100, 1, 1),
    "depthwise in whole lines": (2, (21, 20), (3, 3), 2, 48, 1, 1),
    "depthwise in bands": (1, (12, 12), (11, 11), 1, 600, 1, 1),
    "a stem": (2, (64, 64), (7, 7), 2, 1, 3, 64),
}


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", LARGE)
@pytest.mark.sample(0.4)
def test_convolutions_of_many_tasks(name, width):
    batch, image, size, stride, *channels = LARGE[name]
    window = Window.over(image, size, (stride, stride), "SAME", argument="")
    check(np.random.default_rng(0), width, batch, window, *channels)


@pytest.mark.parametrize(
    "x, w",
    [((0, 5, 5, 2), (3, 3, 2, 4)), ((2, 2, 5, 2), (3, 3, 2, 4)), ((2, 5, 5, 2), (3, 3, 2, 0))],
)
def test_empty_arrays_give_zero_gradients(x, w):
    def total(x, w):
        return raw_ops.Conv2D(x, w, [1] * 4, "VALID").sum()

    grads = jax.jit(jax.grad(total, (0, 1)))(np.ones(x, np.float32), np.ones(w, np.float32))
    np.testing.assert_equal(jax.device_get(grads), (np.zeros(x), np.zeros(w)))
