"""`accelerate(f)` equals `f` in value, `grad` and `jvp`, over random convolutions and pools."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jgrads import accelerate, cpu_kernels
from tests.accelerate.support import assert_same, derivatives
from tests.support.case import normal, ties


def generator(request):
    return np.random.default_rng(
        [request.config.getoption("--data-seed"), request.node.callspec.params["n"]]
    )


def some(rng, rank, *options):
    return tuple(rng.choice(options, rank).tolist())


def draw_convolution(rng):
    rank, kind = rng.choice([1, 2, 2, 2, 3]), rng.choice(["dense", "depthwise", "groups", "batch"])
    groups = 1 if kind == "dense" else int(rng.integers(2, 4))
    depth = 1 if kind == "depthwise" else int(rng.integers(1, 4))
    batch, outputs = int(rng.integers(1, 3)), groups * int(rng.choice([1, 2, 9]))
    is_transposed = rng.random() < 0.3
    options = {
        "window_strides": some(rng, rank, *([1] * 5 + [2] if is_transposed else [1, 2, 3])),
        "padding": [some(rng, 2, -2, -1, 0, 1, 1, 2, 4) for _ in range(rank)],
        "lhs_dilation": some(rng, rank, *([1, 2, 3] if is_transposed else [1])),
        "rhs_dilation": some(rng, rank, 1, 1, 2),
        "batch_group_count" if kind == "batch" else "feature_group_count": groups,
    }
    spatial = some(rng, rank, 5, 6, 8)
    shapes = (
        (batch * groups, depth, *spatial) if kind == "batch" else (batch, depth * groups, *spatial),
        (outputs, depth, *some(rng, rank, *(1, 2, 3)[: 5 - rank])),
    )
    specs = [tuple(rng.permutation(rank + 2).tolist()) for _ in range(3)]
    x, w = (
        normal(*np.take(s, np.argsort(spec)).tolist())
        for s, spec in zip(shapes, specs, strict=False)
    )
    return x, w, options | {"dimension_numbers": lax.ConvDimensionNumbers(*specs)}


@pytest.mark.sample(0.05)
@pytest.mark.parametrize("n", range(80))
def test_convolutions(n, request):
    x, w, options = draw_convolution(generator(request))
    print(x.shape, w.shape, options)
    assert_same(lambda x, w: lax.conv_general_dilated(x, w, **options), x, w)


@cpu_kernels("tuned")
def test_the_draws_reach_every_kind_of_kernel():
    lines = []
    for n in range(80):
        x, w, options = draw_convolution(np.random.default_rng([0, n]))

        def both(x=x, w=w, options=options):
            return derivatives(lambda x, w: lax.conv_general_dilated(x, w, **options), x, w)

        jax.eval_shape(accelerate(both, log=lines.append))
    parts = ("forward", "input gradient", "filter gradient")
    kinds = ("depthwise", "products", "folded", "long rows", "canonical")
    kernels = {f"{kind} {part}" for kind in kinds for part in parts}
    kernels -= {"long rows forward", "long rows input gradient"}  # these need larger draws
    others = "padded first", "left as it is"
    assert {line.rpartition(": ")[2] for line in lines} == {*kernels, *others}


@pytest.mark.sample(0.075)
@pytest.mark.parametrize("n", range(40))
def test_pools(n, request):
    """The data has ties everywhere, and for a maximum also infinities and NaN."""
    rng = generator(request)
    rank, is_sum = int(rng.integers(1, 5)), rng.random() < 0.4
    pooled = np.isin(np.arange(rank), rng.permutation(rank)[: rng.integers(1, 4)])
    size, strides = (np.where(pooled, some(rng, rank, *o), 1).tolist() for o in [(2, 3), (1, 2, 3)])
    padding = [some(rng, 2, 0, 1, 2) if flag else (0, 0) for flag in pooled]
    dilation = np.where(pooled & is_sum, some(rng, rank, 1, 2), 1).tolist()
    x = ties(*np.where(pooled, some(rng, rank, 5, 6), 2).tolist(), seed=n)
    if not is_sum:
        x = np.where(rng.random(x.shape) < 0.3, some(rng, 1, -np.inf, np.inf, np.nan)[0], x)
    start, combine = (0.0, lax.add) if is_sum else (-jnp.inf, lax.max)
    print(x.shape, size, strides, padding, dilation)
    assert_same(
        lambda x: lax.reduce_window(x, start, combine, size, strides, padding, None, dilation), x
    )
