"""The compositions in `jgrads.nn` and `jgrads.math`, where TensorFlow is no oracle."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from jax.experimental import checkify

from jgrads import constant, convert_to_tensor, math, nn, traced_checks
from tests.support.case import f32, normal
from tests.support.harness import assert_close, quick_jit

inf, nan = np.inf, np.nan


def derivatives(function, x, orders):
    """The value and the first `orders` derivatives of a scalar function, at each of `x`."""
    functions = [function]
    for _ in range(orders):
        functions.append(jax.grad(functions[-1]))
    return np.asarray(quick_jit(jax.vmap(lambda x: [f(x) for f in functions]))(f32(x)))


def _sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


def _softplus(x):
    return mpmath.log1p(mpmath.exp(x))


SMOOTH = {
    "silu": (nn.silu, lambda x: x * _sigmoid(x), 60),
    "silu in beta": (lambda b: nn.silu(1.5, b), lambda b: 1.5 * _sigmoid(1.5 * b), 40),
    "gelu": (nn.gelu, lambda x: x * mpmath.ncdf(x), 10),
    "approximate gelu": (
        lambda x: nn.gelu(x, approximate=True),
        lambda x: x * (1 + mpmath.tanh(mpmath.sqrt(2 / mpmath.pi) * (x + 0.044715 * x**3))) / 2,
        8,
    ),
    "log_sigmoid": (math.log_sigmoid, lambda x: -_softplus(-x), 60),
    "sigmoid cross entropy": (
        lambda x: nn.sigmoid_cross_entropy_with_logits(1.0, x),
        lambda x: _softplus(-x),
        60,
    ),
    "weighted cross entropy": (
        lambda x: nn.weighted_cross_entropy_with_logits(0.25, x, 5.0),
        lambda x: 0.75 * _softplus(x) + 1.25 * _softplus(-x),
        60,
    ),
    "reduce_logsumexp": (lambda x: math.reduce_logsumexp([x, 0.0, -inf]), _softplus, 60),
    "l2_normalize": (
        lambda x: math.l2_normalize([x, 1.0])[0],
        lambda x: x / mpmath.hypot(x, 1),
        1e4,
    ),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_accurate_at_zero_and_in_the_tails(name):
    function, exact, far = SMOOTH[name]
    points = f32([-far, -far / 3, -0.5, 0, 0.75, far / 3, far]).tolist()
    with mpmath.workdps(80):
        expected = [[float(mpmath.diff(exact, x, n)) for x in points] for n in range(3)]
    np.testing.assert_allclose(derivatives(function, points, 2), expected, 5e-5, 1e-37)


@pytest.mark.sample(0.2)
@pytest.mark.parametrize("name", ["silu", "gelu", "approximate gelu"])
def test_gates_take_their_limits(name):
    got = derivatives(SMOOTH[name][0], [-inf, -3e38, 3e38, inf, nan], 2)
    expected = [[0, 0, 3e38, inf, nan], [0, 0, 1, 1, nan], [0, 0, 0, 0, nan]]
    np.testing.assert_array_equal(got, f32(expected))


def test_logsumexp_of_infinite_rows():
    x = f32([[-inf, -inf, -inf], [inf, 0, inf], [nan, 0, inf], [0, 0, -inf]])

    @quick_jit
    def run(x):
        y, pullback = jax.vjp(lambda x: math.reduce_logsumexp(x, 1), x)
        return y, *pullback(jnp.ones(4))

    y, dx = run(x)
    np.testing.assert_allclose(y, [-inf, inf, nan, np.log(2)], 1e-6)
    np.testing.assert_array_equal(dx, [[0, 0, 0], [0.5, 0, 0.5], [nan] * 3, [0.5, 0.5, 0]])


ROWWISE = {
    "reduce_logsumexp": lambda x: math.reduce_logsumexp(x, 1),
    "reduce_variance": lambda x: math.reduce_variance(x, 1),
    "reduce_std": lambda x: math.reduce_std(x, 1),
    "l2_normalize": lambda x: math.l2_normalize(x, 1)[:, 0],
    "gelu": lambda x: nn.gelu(x)[:, 0],
    "sigmoid cross entropy": lambda x: nn.sigmoid_cross_entropy_with_logits(x * 0 + 1, x)[:, 0],
}


@pytest.mark.sample(0.25)
@pytest.mark.parametrize("name", ROWWISE)
def test_masked_rows_get_no_gradient(name):
    x = f32([[1, 2, 4], [nan, 0, 1], [-inf, -inf, -inf], [inf, 1, 1], [0, 0, 0]])
    dx = quick_jit(jax.grad(lambda x: ROWWISE[name](x)[0]))(x)
    assert np.isfinite(dx[0]).all() and dx[0].any()
    np.testing.assert_array_equal(dx[1:], 0)


def test_batch_normalization_ignores_masked_samples_and_channels():
    x, variance = f32([[3, 3], [nan, inf]]), f32([4, 0])

    def first(*inputs):
        return nn.batch_normalization(*inputs, 0)[0, 0]

    ones = np.ones(2, np.float32)
    dx, *others = quick_jit(jax.grad(first, range(5)))(x, ones, variance, ones, ones)
    np.testing.assert_allclose(dx, [[0.5, 0], [0, 0]], 1e-6)
    np.testing.assert_allclose(others, [[-0.5, 0], [-0.125, 0], [1, 0], [1, 0]], 1e-6)


def test_std_of_equal_samples_is_flat_at_every_order():
    x = np.full(7, 0.1, np.float32)
    functions = (math.reduce_std, jax.grad(math.reduce_std), jax.hessian(math.reduce_std))
    for result in quick_jit(lambda x: [f(x) for f in functions])(x):
        np.testing.assert_array_equal(result, 0)


def test_spread_far_from_zero_and_out_of_range():
    @quick_jit
    def run(far, tiny):
        return jax.value_and_grad(lambda x: nn.moments(x, 0)[1])(far), math.reduce_std(tiny)

    (variance, gradient), std = run(f32([0, 1, 1]) + 2**23, f32([1e-30, 3e-30]))
    np.testing.assert_allclose(
        [variance, *gradient, std], [2 / 9, -4 / 9, 2 / 9, 2 / 9, 1e-30], 1e-6
    )


def test_l2_normalize_at_the_ends_of_its_range():
    @quick_jit
    def run(x):
        bare = jax.vjp(lambda x: math.l2_normalize(x, 1, 0), x)
        return bare[0], bare[1](jnp.eye(2)[np.zeros(3, int)])[0], jax.jacrev(nn.l2_normalize)(x[0])

    y, dx, at_zero = run(f32([[0, 0], [3e-30, 4e-30], [3e30, 4e30]]))
    np.testing.assert_allclose(y, [[0, 0], [0.6, 0.8], [0.6, 0.8]], 1e-6)
    np.testing.assert_allclose(dx, [[0, 0], [1.28e29, -0.96e29], [1.28e-31, -0.96e-31]], 1e-5)
    np.testing.assert_allclose(at_zero, 1e6 * np.eye(2), 1e-6)


@pytest.mark.sample(0.25)
def test_lbeta_with_arguments_of_any_size():
    x = f32([[1e8, 2.5], [3, 1e5], [1e6, 1e6], [1e-20, 9], [1e30, 40], [5, 5], [1e9, 1]])
    value, gradient = quick_jit(jax.vmap(jax.value_and_grad(math.lbeta)))(x)
    with mpmath.workdps(80):
        rows = [list(map(mpmath.mpf, row)) for row in x.tolist()]
        exact = [float(sum(map(mpmath.loggamma, r)) - mpmath.loggamma(sum(r))) for r in rows]
        slopes = [[float(mpmath.digamma(v) - mpmath.digamma(sum(r))) for v in r] for r in rows]
    np.testing.assert_allclose(value, exact, 1e-5)
    np.testing.assert_allclose(gradient, slopes, 1e-5, 1e-20)


def test_half_precision_accumulates_in_float32():
    x = np.tile(np.array([1, 3], jnp.bfloat16), 512)
    ids = np.zeros(len(x), np.int32)

    @quick_jit
    def run(x):
        return [
            *nn.moments(x, 0),
            *nn.weighted_moments(x, 0, 1),
            *nn.sufficient_statistics(x, 0)[:3],
            math.reduce_std(x),
            math.reduce_logsumexp(0 * x),
            math.l2_normalize(0 * x + 1)[0],
            math.unsorted_segment_mean(x, ids, 1)[0],
            nn.compute_average_loss(x),
            jax.grad(lambda t: nn.embedding_lookup(t, ids).sum())(x[:1])[0],
            jax.grad(lambda b: nn.batch_normalization(x, 0, 1, b, None, 0).sum())(x[0]),
        ]

    got = run(x)
    assert {y.dtype for y in got} == {x.dtype}
    expected = [2, 1, 2, 1, 1024, 2048, 5120, 1, np.log(1024), 1 / 32, 2, 2, 1024, 1024]
    np.testing.assert_allclose(f32(got), expected, 4e-3)


def test_a_bad_traced_id_touches_no_other_row():
    table, ids = f32([[1, 2], [3, 4]]), np.int32([1, -1, 2])

    def lookup(table, ids):
        rows, pullback = jax.vjp(lambda t: nn.embedding_lookup(t, ids), table)
        return rows, *pullback(jnp.ones_like(rows)), math.confusion_matrix(ids * 0, ids, 2)

    with traced_checks(False):
        rows, gradient, matrix = quick_jit(lookup)(table, ids)
    np.testing.assert_array_equal(rows, [[3, 4], [nan, nan], [nan, nan]])
    np.testing.assert_array_equal(gradient, [[0, 0], [1, 1]])
    np.testing.assert_array_equal(matrix, [[0, 1], [0, 0]])
    error, _ = quick_jit(checkify.checkify(nn.embedding_lookup))(table, ids)
    assert "embedding_lookup: `ids` must lie in [0, 2), got -1" in error.get()


@pytest.mark.parametrize(
    ("function", "keyword"),
    [
        (math.bincount, "maxlength"),
        (lambda ids: math.confusion_matrix(ids, ids), "num_classes"),
        (lambda ids: math.segment_sum(ids, ids), "num_segments"),
    ],
)
def test_traced_ids_need_a_static_size(function, keyword):
    with pytest.raises(ValueError, match=f"`{keyword}` must .* traced"):
        jax.eval_shape(function, np.int32([0, 1]))


def test_dropout_draws_its_mask_from_the_key():
    x = np.ones((200, 100), jnp.bfloat16)

    @quick_jit
    def run(key, rate):
        def drop(**more):
            return nn.dropout(x, rate, **{"key": key, **more})

        legacy = jax.random.key_data(key)
        return drop(), drop(key=legacy), drop(seed=-1), drop(noise_shape=[None, 1])

    y, again, other, by_row = map(f32, run(jax.random.key(0), 0.75))
    assert set(y.ravel()) == {0, 4} and abs((y == 0).mean() - 0.75) < 0.01
    assert (y == again).all() and (y != other).any()
    assert (by_row == by_row[:, :1]).all() and set(by_row[:, 0]) == {0, 4}
    assert (y != f32(run(jax.random.key(1), 0.75)[0])).any()
    assert (f32(run(jax.random.key(0), 0.0)[0]) == 1).all()


def test_a_fractional_pool_takes_a_traced_key():
    pool = quick_jit(lambda key: nn.fractional_avg_pool(normal(1, 20, 9, 1), [1.5, 2], key=key))
    a, b = pool(jax.random.key(0)), pool(jax.random.key(1))
    assert a.output.shape == (1, 13, 4, 1)
    assert (a.row_pooling_sequence != b.row_pooling_sequence).any()


@pytest.mark.sample(0.12)
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    "filters", [(3, 1, 32), (70, 1, 64), (70, 32, 2), (3, 32, 2), (3, 32, 64), (3, 8, 4)], ids=str
)
def test_conv1d_on_every_kernel(filters, stride):
    """Short and long windows: depthwise, dense and grouped."""
    x, w = normal(2, 75, 32), normal(*filters)

    def plain(x, w):
        formats, groups = ("NWC", "WIO", "NWC"), 32 // filters[1]
        return jax.lax.conv_general_dilated(x, w, [stride], "SAME", None, None, formats, groups)

    def run(conv, x, w):
        y, pullback = jax.vjp(conv, x, w)
        return y, pullback(normal(*y.shape, seed=1))

    convs = (lambda x, w: nn.conv1d(x, w, stride, "SAME"), plain)
    assert_close(*quick_jit(lambda x, w: [run(conv, x, w) for conv in convs])(x, w))


def test_a_dilated_depthwise_convolution_may_stride():
    x, w = normal(1, 8, 8, 2), normal(2, 2, 2, 1)
    y = quick_jit(lambda x: nn.depthwise_conv2d(x, w, 2, "VALID", dilations=3))(x)
    taps = [x[:, 3 * i :, 3 * j :][:, :5:2, :5:2] * w[i, j, :, 0] for i in (0, 1) for j in (0, 1)]
    np.testing.assert_allclose(y, sum(taps), 1e-5, 1e-6)


def test_name_becomes_one_scope():
    lowered = jax.jit(lambda x: nn.relu(math.reduce_std(x, name="spread"), name="gate")).lower(
        f32([1])
    )
    text = lowered.as_text(debug_info=True)
    assert "spread/" in text and "gate/" in text and "gate/gate" not in text


def test_an_op_inside_with_space_to_batch_keeps_its_name():
    with pytest.raises(ValueError, match=r"^max_pool1d: `ksize`"):
        nn.with_space_to_batch(
            normal(1, 4, 1), [1], "VALID", lambda x, n, p: nn.max_pool1d(x, 9, 1, p)
        )


def test_a_renamed_op_reports_a_wrong_keyword_under_its_new_name():
    with pytest.raises(TypeError, match=r"^relu\(\) got an unexpected keyword"):
        nn.relu(x=1.0)


def test_empty_weights_count_as_none_and_integer_losses_average():
    assert math.bincount([1, 1, 3], weights=f32([])).tolist() == [0, 2, 0, 1]
    assert nn.compute_average_loss(np.int32([1, 4])) == 2.5


@pytest.mark.parametrize("convert", [constant, convert_to_tensor])
def test_a_tensor_does_not_follow_the_array_that_it_was_made_of(convert):
    buffer = np.zeros(1 << 16, np.float32)
    tensors = [convert(buffer[start:][:60_000]) for start in range(16)]  # one is aligned for XLA
    jax.block_until_ready(tensors)
    buffer += 1
    assert not any(np.asarray(x).any() for x in tensors)
