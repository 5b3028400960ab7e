"""Every kernel tuned for CPU equals the portable one, over odd sizes, strides and paddings."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jgrads import raw_ops
from jgrads._src.arguments.window import Window
from jgrads._src.kernels import avg_pool, max_pool
from jgrads._src.kernels.conv import (
    by_tap,
    canonical,
    depthwise,
    folded,
    long_rows,
    plain,
    products,
)
from jgrads._src.kernels.conv.problem import Problem
from tests.support.case import Case, normal, ties, uniform
from tests.support.harness import JGRADS, Probe, assert_close, cast
from tests.support.records import CASES, KNOWN, ids


def random_windows(count, rank, largest, *, dilated=False, smallest=1):
    rng = np.random.default_rng([count, rank, largest])
    for i in range(count):
        size, strides = rng.integers(smallest, largest + 1, rank), rng.integers(1, 4, rank)
        dilations = rng.integers(1, 4 if dilated else 2, rank)
        padding = ("SAME", "VALID", "EXPLICIT")[i % 3]
        least = 1 if padding == "SAME" else (size - 1) * dilations + 1
        extent = least + rng.integers(0, 7, rank)
        if padding == "EXPLICIT":  # a pool's padding is smaller than its window
            padding = tuple(rng.integers(0, np.repeat(size + 2 * dilated, 2)).tolist())
        fields = (v.tolist() for v in (extent, size, strides))
        yield Window.over(*fields, padding, dilations.tolist(), argument="window")


def name(value):
    return getattr(value, "__name__", "").rpartition(".")[2] or None


CONVOLUTIONS = [
    *(
        (depthwise, w, 3, 3, 3 + 3 * (i % 2))
        for i, w in enumerate(random_windows(12, 2, 4, dilated=True))
    ),
    *((depthwise, w, 2, 2, 2) for w in random_windows(3, 2, 9, dilated=True, smallest=8)),
    *((depthwise, w, 2, 2, 4) for w in random_windows(2, 3, 2, dilated=True)),
    *(
        (depthwise, Window.over((3, n), (3, 3), (1, 1), "SAME", argument=""), 2, 2, 2)
        for n in (11, 16)
    ),
    *((products, w, 5, 1, 3) for w in random_windows(3, 2, 1, dilated=True)),
    *(
        (products, w, 3 + 13 * (i % 2), 1, 3)
        for i, w in enumerate(random_windows(6, 2, 3, dilated=True))
    ),
    *(
        (long_rows, w, 3 + 13 * (i % 2), 1, 17)
        for rank in (1, 2)
        for i, w in enumerate(random_windows(6, rank, 3, dilated=True, smallest=2))
    ),
    *(
        (long_rows, Window.over((5, 37), (2, 3), (s, s), padding, (d, d), argument=""), 17, 1, 18)
        for s, d, padding in [(1, 1, "SAME"), (2, 1, "SAME"), (1, 2, "VALID"), (4, 1, (0, 1, 3, 0))]
    ),
    *(  # strides that divide the filter's size
        (long_rows, Window.over(extent, size, strides, padding, argument=""), 3, 1, 5)
        for extent, size, strides, padding in [
            ((8, 7), (4, 4), (2, 2), "SAME"),
            ((9, 11), (2, 6), (1, 3), (0, 1, 4, 2)),
            ((13,), (8,), (4,), "SAME"),
            ((6, 9), (3, 3), (3, 3), "VALID"),
        ]
    ),
    (long_rows, Window.over((5, 6), (2, 3), (1, 1), "SAME", (1, 2), argument=""), 16, 1, 3),
    *(
        (canonical, w, 6, 1 + i, 6)
        for rank in (1, 2)
        for i, w in enumerate(random_windows(3, rank, 3, dilated=True))
    ),
    (folded, Window.over((4, 3, 5), (3, 2, 3), (1, 1, 1), "SAME", argument=""), 3, 1, 8),
    *((by_tap, w, 4, 1 + i, 6) for i, w in enumerate(random_windows(2, 2, 3, dilated=True))),
    *(  # nearly all padding
        (kernel, Window.over((5, 6), (3, 3), (s, s), "SAME", (4, 9), argument=""), 2, groups, 2)
        for kernel, groups in [(depthwise, 2), (products, 1)]
        for s in (1, 2)
    ),
    *((folded, w, 4, 1 + i % 2, 6) for i, w in enumerate(random_windows(9, 3, 3, dilated=True))),
]


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("kernel, window, channels, groups, outputs", CONVOLUTIONS, ids=name)
def test_convolution(kernel, window, channels, groups, outputs):
    x = normal(3, *window.input, channels)
    w = normal(*window.size, channels // groups, outputs)
    g = normal(3, *window.output, outputs, seed=1)

    @functools.partial(jax.jit, static_argnums=0)
    def trio(k, x, w, g):
        p = Problem(len(x), channels, outputs, window, groups)
        return k.forward(x, w, p), k.input_gradient(g, w, p), k.filter_gradient(x, g, p)

    assert_close(trio(kernel, x, w, g), trio(plain, x, w, g), str(window))


def test_a_wide_filter_gradient_ignores_masked_pixels():
    """A kernel that mixes pixels before it multiplies them would smear these."""
    x, g = np.ones((4, 12, 12, 64), np.float32), np.ones((4, 10, 10, 64), np.float32)
    g[0, 3:6, 3:6] = 0
    gradient = jax.jit(
        lambda x: raw_ops.Conv2DBackpropFilter(x, (3, 3, 64, 64), g, [1] * 4, "VALID")
    )
    for fill in (1, -1e9, np.finfo(np.float32).min):
        x[0, 5, 5] = fill
        np.testing.assert_allclose(gradient(x), 391, rtol=2e-6)
    x[0, 5, 5], x[0, 0, 0] = 1, np.inf
    assert gradient(x)[..., 0, 0].ravel().tolist() == [np.inf] + [391] * 8


def sparse(seed, share):
    return uniform(1, 50, 2, 12, 12, 64, seed=seed) * (
        uniform(0, 1, 2, 12, 12, 64, seed=-seed) < share
    )


def beside_a_huge_channel():
    x, g = normal(2, 12, 12, 64), normal(2, 12, 12, 64, seed=1)
    x[:, :, 10:, 0], g[:, :, 9:, 0] = 1e6, 0
    return x, g


def on_even_rows():
    even = (np.arange(12) % 2 == 0)[:, None, None]
    return sparse(1, 1) * even, sparse(2, 1) * even


@pytest.mark.parametrize(
    "x, g",
    [
        (sparse(1, 0.05), sparse(2, 0.05)),
        (sparse(3, 0.1), sparse(4, 0.1)),
        on_even_rows(),
        beside_a_huge_channel(),
    ],
    ids=["5%", "10%", "even rows", "huge"],
)
def test_a_wide_filter_gradient_keeps_zeros_signs_and_each_pairs_digits(x, g):
    padded = np.pad(x.astype(float), [(0, 0), (1, 1), (1, 1), (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    expected = np.einsum("nhwcij,nhwo->ijco", patches, g, optimize=True)
    got = np.asarray(raw_ops.Conv2DBackpropFilter(x, (3, 3, 64, 64), g, [1] * 4, "SAME"))
    np.testing.assert_array_equal(np.sign(got), np.sign(expected))
    assert (abs(got - expected) <= 2e-5 * abs(expected).max((0, 1))).all()


def test_a_wide_convolution_at_second_order():
    inputs = {"input": normal(3, 9, 10, 64), "filter": normal(3, 3, 64, 64)}
    probe = Probe(Case("Conv2D", inputs, {"strides": [1] * 4, "padding": "SAME"}))
    batch = jax.tree.map(lambda x: x[None], probe.arguments)
    got = jax.tree.map(lambda y: y[0], jax.jit(jax.vmap(probe.jgrads))(*batch))
    assert_close(got, probe.tensorflow(*probe.arguments))


def test_a_convolution_exports_with_a_symbolic_batch():
    def loss(w, x):
        return (raw_ops.Conv2D(x, w, [1] * 4, "SAME") ** 2).sum()

    w, x = normal(3, 3, 2, 3), normal(2, 4, 4, 2)
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 4, 4, 2"), x.dtype)
    step = jax.jit(jax.grad(loss, (0, 1)))
    assert_close(jax.export.export(step)(w, spec).call(w, x), step(w, x))


def test_floats_without_an_infinity():
    x = jnp.array([-1, -2, 3], jnp.float8_e4m3fn)
    assert raw_ops.Relu(x).tolist() == [0, 0, 3]
    pooled = raw_ops.MaxPool(x.reshape(1, 1, 3, 1), [1, 1, 3, 1], [1] * 4, "SAME")
    assert pooled.ravel().tolist() == [-1, 3, 3]


POOLS = [
    *random_windows(12, 2, 5),
    *random_windows(3, 3, 3),
    *random_windows(3, 2, 9, smallest=8),
    Window.over((61, 3), (51, 2), (2, 1), "SAME", argument="window"),
    Window.over((5, 3), (5, 3), (1, 2), "VALID", argument="window"),
]


@pytest.mark.parametrize("window", POOLS)
def test_average_pool(window):
    x, g = normal(2, *window.input, 3), normal(2, *window.output, 3, seed=1)
    for tuned, portable, argument in [
        (avg_pool.sum_tuned, avg_pool.sum_native, x),
        (avg_pool.spread_tuned, avg_pool.spread_native, g),
    ]:
        results = (
            jax.jit(functools.partial(k, window=window))(argument) for k in (tuned, portable)
        )
        assert_close(*results, str(window))


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("window", POOLS)
def test_max_pool(window):
    x, g = ties(2, *window.input, 4), normal(2, *window.output, 4)
    x[..., 1] = np.where(x[..., 1] > 0, np.nan, x[..., 1])
    x[..., 2] = np.where(x[..., 2] > 0, np.inf, -np.inf)
    x[..., 3] = -np.inf

    @functools.partial(jax.jit, static_argnums=0)
    def trio(path, x, g):
        calls = {"forward": (x,), "route": (x, g), "argmax": (x,)}
        return [getattr(max_pool, f"{k}_{path}")(*xs, window=window) for k, xs in calls.items()]

    assert_close(trio("tuned", x, g), trio("native", x, g), str(window))


@pytest.mark.parametrize("size", [2, 8, 32, 64])
def test_nan_wins_in_a_large_image(size):
    """XLA changes its kernel with the size of the array."""
    x = normal(4, 64, 64, 32)
    x[1, 9, 9, 3] = np.nan
    window = Window.over((64, 64), (size, size), (size, size), "VALID", argument="window")
    y = jax.jit(functools.partial(max_pool.forward, window=window))(x)
    assert np.argwhere(np.isnan(y)).tolist() == [[1, 9 // size, 9 // size, 3]]


SWITCHING = ("Conv2D", "DepthwiseConv2dNative", "Conv3D", "AvgPool", "MaxPool", "Softmax")
PORTABLE = [next(case for case in CASES if case.op == op) for op in SWITCHING]


@pytest.mark.usefixtures("as_accelerator")
@pytest.mark.parametrize("case", PORTABLE, ids=ids(PORTABLE))
def test_the_portable_path_through_the_op(case):
    probe = Probe(case)
    assert_close(jax.jit(probe.jgrads)(*probe.arguments), probe.naive(*probe.arguments))


@pytest.mark.usefixtures("as_accelerator")
def test_the_portable_path_has_the_known_cross_entropies():
    for known in (k for k in KNOWN if "ross entropy" in k.title):
        got = np.ravel(jax.jit(lambda known=known: known.compute(JGRADS))())
        np.testing.assert_allclose(got, known.value, known.tolerance, err_msg=known.title)


def test_a_broadcast_product_of_adjoints_runs_in_bfloat16(on_each_path):
    x, y, g = (ties(*s).astype(jnp.bfloat16) for s in [(4, 32), (3, 1, 2, 4), (3, 1, 32, 2)])

    def both(product, x, y, g):
        z, pullback = jax.vjp(product, x, y)
        return z, pullback(g)

    got = jax.jit(both, static_argnums=0)(lambda *a: raw_ops.BatchMatMulV2(*a, True, True), x, y, g)
    assert_close(got, both(lambda x, y: x.T @ y.mT, *cast((x, y, g), np.float32)), tolerance=1e-6)


@pytest.mark.parametrize("name", ["MaxPool", "ExtractImagePatches"])
def test_shifted_views_export_with_a_symbolic_height_and_width(name):
    rates = [[1] * 4] * (name != "MaxPool")

    @jax.jit
    def both(x):
        window = [1, 2, 2, 1], [1, 2, 2, 1], *rates, "VALID"
        y, pullback = jax.vjp(lambda x: getattr(raw_ops, name)(x, *window), x)
        return y, pullback(y)

    x = normal(1, 6, 8, 3)
    any_size = jax.ShapeDtypeStruct(jax.export.symbolic_shape("1, 2*h + 2, 2*w + 2, 3"), x.dtype)
    assert_close(jax.export.export(both)(any_size).call(x), both(x))


@pytest.mark.parametrize("size, stride", [(3, 1), (3, 2), (8, 1)])
@pytest.mark.parametrize("name", ["AvgPool", "MaxPool"])
def test_a_padded_pool_is_exported_for_images_of_any_size(name, size, stride):
    @jax.jit
    def both(x):
        window = [1, size, size, 1], [1, stride, stride, 1], "SAME"
        y, pullback = jax.vjp(lambda x: getattr(raw_ops, name)(x, *window), x)
        return y, pullback(y)

    x = normal(1, 9, 8, 3)
    any_size = jax.ShapeDtypeStruct(jax.export.symbolic_shape("1, 2*h + 7, 2*w + 6, 3"), x.dtype)
    assert_close(jax.export.export(both)(any_size).call(x), both(x))


def test_padding_that_depends_on_an_open_size_is_refused():
    any_size = jax.ShapeDtypeStruct(jax.export.symbolic_shape("1, h + 8, 8, 3"), np.float32)
    with pytest.raises(ValueError, match=r"padding.*left open.*2\*h"):
        jax.eval_shape(lambda x: raw_ops.AvgPool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"), any_size)
