"""Random ops draw from TensorFlow's distributions, in its shapes and dtypes."""

import jax
import numpy as np
import pytest
from scipy import stats

from jgrads._src.arguments.registry import OPS
from jgrads._src.importer import calls
from tests.api.raw.cases import CASES as EXACT
from tests.api.raw.support import Static, call, i64
from tests.support.case import f32
from tests.support.harness import assert_close, quick_jit
from tests.support.peers import tf
from tests.support.records import ids

N = 2000
SEED = np.int32([3, -7])
STATE = np.uint64([5]), np.uint64([9, 1]), 1
LOGITS, ALPHA = f32([[0, 1, -np.inf], [2, 0, 1]]), f32([0.3, 5])
BOUNDS = np.int32(-3), np.int32(9)
NORMALS = f32([0, 1, 0, 0]), f32([1, 2, 1, 1]), f32([-1, 4, 20, -np.inf]), f32([3, 9, 21, -6])
DECK = np.arange(N, dtype=np.int32)[:, None]

CASES = [
    *(call(op, [N], dtype=np.float32) for op in ("RandomUniform", "RandomStandardNormal")),
    call("TruncatedNormal", [N], dtype=np.float16),
    call("RandomUniformInt", [N], *BOUNDS),
    call("Multinomial", LOGITS, N),
    call("RandomShuffle", DECK),
    call("RandomGamma", [N], ALPHA),
    call("RandomPoisson", [N], ALPHA, oracle=lambda shape, rate: tf.random.poisson(shape, rate)),
    call("RandomPoissonV2", [N], ALPHA),
    call("ParameterizedTruncatedNormal", [4, N], *NORMALS),
    *(
        call(f"Stateless{kind}{version}", [N], *state, **attrs)
        for kind, attrs in [
            ("RandomUniform", {}),
            ("RandomNormal", {}),
            ("TruncatedNormal", {}),
            ("RandomUniformFullInt", {"dtype": np.int32}),
        ]
        for version, state in [("", [SEED]), ("V2", STATE)]
    ),
    call("StatelessRandomUniformInt", [N], SEED, *BOUNDS),
    call("StatelessRandomUniformIntV2", [N], *STATE, *BOUNDS),
    call("StatelessMultinomial", LOGITS, N, SEED),
    call("StatelessShuffle", DECK, *STATE),
    call("StatelessRandomGammaV2", [N, 2], SEED, ALPHA),
    call("StatelessRandomGammaV3", [N, 2], *STATE, ALPHA),
    call("StatelessRandomPoisson", [N, 2], SEED, ALPHA, dtype=np.float32),
    call("StatelessRandomBinomial", [N, 2], SEED, f32([4, 90]), f32(0.3)),
    call("StatelessParameterizedTruncatedNormal", [N, 4], SEED, *NORMALS),
]
OF_SEEDS = [
    call("StatelessRandomGetAlg"),
    call("StatelessRandomGetKeyCounter", SEED),
    call("StatelessRandomGetKeyCounterAlg", SEED),
]


def columns(sample):
    """A row for each distribution that was drawn from."""
    sample = np.asarray(sample)
    return np.moveaxis(sample, sample.shape.index(N), -1).reshape(-1, N).astype(float)


@pytest.mark.sample(0.075)
@pytest.mark.parametrize("case", CASES, ids=ids(CASES))
def test_the_distribution(case):
    tf.random.set_seed(0)
    seeded = "seed2" in calls.parameters(calls.function_of(case.op))
    theirs = case._replace(attrs=case.attrs | ({"seed": 1} if seeded else {})).theirs(case.arrays)
    draw = quick_jit(case.ours)
    ours = draw(case.arrays, jax.random.key(0))
    assert ours.shape == theirs.shape
    assert ours.dtype == jax.dtypes.canonicalize_dtype(theirs.dtype.as_numpy_dtype)
    for a, b in zip(columns(ours), columns(theirs), strict=True):
        assert stats.ks_2samp(a[: N // 2], b[: N // 2], method="asymp").pvalue > 1e-4
    assert np.array_equal(ours, draw(case.arrays, jax.random.key(1))) != seeded


@pytest.mark.parametrize("case", OF_SEEDS, ids=ids(OF_SEEDS))
def test_a_key_and_counter_are_tensorflows(case):
    with jax.enable_x64():
        ours, theirs = case.ours(case.arrays), tf.nest.flatten(case.theirs(case.arrays))
    for a, b in zip(jax.tree.leaves(ours), theirs, strict=True):
        np.testing.assert_array_equal(a, b.numpy(), strict=True)


STATELESS = [case for case in CASES if case.op.startswith("Stateless")]


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("case", STATELESS, ids=ids(STATELESS))
def test_a_stateless_op_draws_tensorflows_numbers(case):
    """The draws are few, since TensorFlow's threads share a large one in their own way."""
    few = (
        Static(np.where(x.value == N, 9, x.value)) if isinstance(x, Static) else x
        for x in case.inputs
    )
    case = case._replace(inputs=tuple(few))
    assert_close(quick_jit(case.ours)(case.arrays), case.theirs(case.arrays).numpy())


def uniform_from(seed):
    state = calls.function_of("StatelessRandomGetKeyCounterAlg")(seed)
    return calls.function_of("StatelessRandomUniformV2")([2], *state)


def test_a_seed_alone_decides_the_numbers():
    expected = tf.random.stateless_uniform([2], SEED)
    assert np.array_equal(expected, uniform_from(SEED))
    assert np.array_equal(expected, uniform_from(SEED.astype(np.int64)))
    assert np.array_equal(expected, quick_jit(uniform_from)(SEED))
    with jax.enable_x64():
        assert np.array_equal(expected, quick_jit(uniform_from)(SEED.astype(np.int64)))
    others = [[3, -7], [4, -7], [3, -6], [-7, 3], [3 + 2**32, -7], [3, -7 - 2**40]]
    assert len({uniform_from(np.int64(seed)).tobytes() for seed in others}) == len(others)


def test_every_part_of_the_counter_counts():
    states = [([1], [2, 3]), ([0], [2, 3]), ([1], [0, 3]), ([1], [2, 0])]
    draw = calls.function_of("StatelessRandomUniformV2")
    assert len({draw([2], *map(np.uint64, state), 1).tobytes() for state in states}) == len(states)


def test_integers_beyond_32_bits_narrow_the_range():
    drawn = call("RandomUniformInt", [9], i64(0), i64(2**63 - 1)).ours([])
    assert drawn.min() > 1000
    with pytest.raises(ValueError, match="RandomUniformInt: `maxval` must exceed `minval`"):
        call("RandomUniformInt", [9], 2, 2).ours([])


def gradient_of_mean(op, *parameters):
    case = call(op, [20 * N], Static(SEED), *map(f32, parameters))
    return quick_jit(jax.grad(lambda arrays: case.ours(arrays).mean()))(case.arrays)


@pytest.mark.sample(0.25)
def test_the_mean_of_gamma_samples_has_slope_one():
    assert_close(gradient_of_mean("StatelessRandomGammaV2", 2), [f32(1)], tolerance=0.01)


@pytest.mark.sample(0.25)
def test_the_gradient_of_a_truncated_mean():
    """TensorFlow gives the parameter `means` a slope of 1, as if the bounds moved with it."""

    def mean(centre, deviation, low, high):
        bounds = (low - centre) / deviation, (high - centre) / deviation
        return stats.truncnorm.mean(*bounds, centre, deviation)

    at = np.array([1.0, 2, 0, 6])
    slopes = [f32((mean(*at + step) - mean(*at - step)) / 2e-4) for step in 1e-4 * np.eye(4)]
    found = gradient_of_mean("StatelessParameterizedTruncatedNormal", *at)
    assert_close(found, slopes, tolerance=0.02)


def test_infinite_and_far_bounds_leave_the_gradient_finite():
    case = CASES[-1]
    gradients = jax.grad(lambda xs: case.ours([SEED, *xs]).sum())
    assert np.isfinite(quick_jit(gradients)(NORMALS)).all()


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("attrs", [{}, {"deterministic": True}, {"seed2": 3}])
def test_a_fractional_pool_keeps_its_grid_if_it_is_seeded(attrs):
    images = np.zeros((1, 30, 2, 1), np.float32)
    case = call("FractionalAvgPool", images, pooling_ratio=[1, 1.5, 1, 1], **attrs)
    first, second = (case.ours([images], jax.random.key(i))[1] for i in range(2))
    assert np.array_equal(first, second) == bool(attrs)


def test_every_adapter_has_a_case():
    assert {name for name, op in OPS.items() if op.is_composed} <= {
        case.op for case in (*EXACT, *CASES, *OF_SEEDS)
    }
