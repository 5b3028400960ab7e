"""A seed gives the numbers that it gives in TensorFlow."""

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from scipy import stats

import jgrads
from jgrads._src.api.random import philox
from jgrads._src.api.tensors.absent import RANDOM_ADVICE
from tests.support.case import f32, normal
from tests.support.harness import assert_close, quick_jit
from tests.support.peers import tf as tensorflow

SEED, SHAPE = np.int32([3, -7]), [7, 3, 5]
LOGITS = f32([[0, 1, -np.inf, 2], [2, np.nan, 1, 1], [-np.inf] * 4])
ALPHA, RATES = f32([0.05, 0.7, 1, 1.2, 300]), f32([0, 0.3, 9.9, 10, 70, 3e7])
COUNTS, CHANCES = f32([[0], [7], [20], [300], [1e7]]), f32([0, 0.02, 0.5, 0.7, 0.999, 1])
BOUNDS = {
    "minvals": f32([-2, -0.5, 1, 20, -np.inf, -5]),
    "maxvals": f32([2, 1, 1.5, np.inf, -3, -2]),
}

EXACT = {
    **{
        f"uniform {t}": lambda r, s, t=t: r.stateless_uniform(SHAPE, s, dtype=t)
        for t in ("float16", "bfloat16", "float32", "float64")
    },
    **{
        f"range of {t}": lambda r, s, t=t: r.stateless_uniform(SHAPE, s, -(2**31), 10**9, t)
        for t in ("int32", "int64")
    },
    "bits": lambda r, s: r.stateless_uniform(SHAPE, s, None, dtype="uint32", alg="philox"),
    "scalar and empty": lambda r, s: [r.stateless_uniform(shape, s) for shape in ([], [0, 2])],
    "seeds": lambda r, s: [r.split(s, 3), r.fold_in(s, 5), r.fold_in(s, s[1])],
    "old seeds": lambda r, s: [
        r.experimental.stateless_split(s),
        r.experimental.stateless_fold_in(s, 5),
    ],
    "shuffle": lambda r, s: [
        r.experimental.stateless_shuffle(x, s) for x in (normal(30, 2), normal(0), normal())
    ],
    "categorical": lambda r, s: r.stateless_categorical(LOGITS, 15, s),
    "poisson": lambda r, s: r.stateless_poisson([200, 6], s, RATES),
    "scalar poisson": lambda r, s: r.stateless_poisson([], s, 4.2, "float32"),
    "binomial": lambda r, s: r.stateless_binomial([50, 5, 6], s, COUNTS, CHANCES),
}
ROUNDED = {
    "bounds": lambda r, s: r.stateless_uniform(SHAPE, s, -ALPHA, 2),
    **{
        f"normal {t}": lambda r, s, t=t: r.stateless_normal(SHAPE, s, 1, 2, t)
        for t in ("float16", "float32", "float64")
    },
    **{
        f"truncated {t}": lambda r, s, t=t: r.stateless_truncated_normal([333], s, 1, 2, t)
        for t in ("float16", "float32", "float64")
    },
    "gamma": lambda r, s: r.stateless_gamma([90, 2, 5], s, ALPHA, [[1], [3]]),
    "parameterized": lambda r, s: r.stateless_parameterized_truncated_normal(
        [5, 6], s, 0.1, 1.1, **BOUNDS
    ),
}
DRAWS = EXACT | ROUNDED


def compare(name, ours, theirs):
    theirs = [y.numpy() for y in tensorflow.nest.flatten(theirs)]
    theirs = [y.astype(jax.dtypes.canonicalize_dtype(y.dtype)) for y in theirs]
    for got, expected in zip(jax.tree.leaves(ours), theirs, strict=True):
        assert got.dtype == expected.dtype
        if name in EXACT:
            np.testing.assert_array_equal(got, expected, strict=True)
        else:
            tolerance = 20 * np.finfo(got.dtype).eps
            floor = 0 if name == "gamma" else tolerance
            np.testing.assert_allclose(got, expected, tolerance, floor)


@pytest.mark.sample(0.15)
@pytest.mark.parametrize("name", DRAWS)
def test_the_numbers(name):
    def draw(seed):
        return DRAWS[name](jgrads.random, seed)

    expected = DRAWS[name](tensorflow.random, SEED)
    compare(name, draw(SEED), expected)
    mapped = quick_jit(jax.vmap(jax.jit(draw)))(np.stack([SEED + 1, SEED]))
    compare(name, jax.tree.map(lambda y: y[1], mapped), expected)


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("name", DRAWS)
def test_the_numbers_of_a_wide_seed_with_x64_on(name):
    seed = np.int64([-(2**40) - 1, 2**62 + 5])
    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"):
        ours = quick_jit(lambda s: DRAWS[name](jgrads.random, s))(seed)
        compare(name, ours, DRAWS[name](tensorflow.random, seed))


@pytest.mark.sample(0.1)
@pytest.mark.parametrize("name", DRAWS)
def test_each_shard_may_have_its_seed(name):
    def draw(seeds):
        return jax.tree.map(lambda y: y[None], DRAWS[name](jgrads.random, seeds[0]))

    mesh = Mesh(np.array(jax.devices()[:2]), ("data",))
    sharded = jax.shard_map(draw, mesh=mesh, in_specs=P("data"), out_specs=P("data"))
    with jax.numpy_rank_promotion("raise"):
        ours = jax.device_get(quick_jit(sharded)(np.stack([SEED + 1, SEED])))
    compare(name, jax.tree.map(lambda y: y[1], ours), DRAWS[name](tensorflow.random, SEED))


def test_each_device_draws_its_own_part_of_a_sharded_batch():
    def noisy(tf, x, seed):
        return x + tf.random.stateless_normal(x.shape, seed)

    mesh = Mesh(np.array(jax.devices()[:2]), ("data",))
    x = jax.device_put(normal(6, 3), NamedSharding(mesh, P("data")))
    compiled = jax.jit(noisy, static_argnums=0).lower(jgrads, x, SEED).compile()
    compare("normal", compiled(x, SEED), noisy(tensorflow, normal(6, 3), SEED))
    assert "all-gather" not in compiled.as_text()


def test_every_spelling_of_a_seed():
    seeds = [[0, 5], (0, np.int64(5)), np.uint32([0, 5]), jax.random.key(5), jax.random.PRNGKey(5)]
    for ours, theirs in [*((s, [0, 5]) for s in seeds), ([2**40, -1],) * 2]:
        expected = tensorflow.random.stateless_uniform([3], theirs)
        np.testing.assert_array_equal(jgrads.random.stateless_uniform([3], ours), expected)


def test_the_counter_carries():
    key, counter = np.uint64([7]), np.uint64([2**64 - 2, 2**32 - 1])
    expected = tensorflow.raw_ops.StatelessRandomUniformFullIntV2(
        shape=[4, 4], key=key, counter=counter, alg=1, dtype=np.uint32
    )
    stream = philox.halves(np.concatenate([key, counter]))
    words = quick_jit(philox.block)(stream, np.arange(4, dtype=np.uint32))
    np.testing.assert_array_equal(np.stack(words, 1), expected)


def test_a_symbolic_batch():
    def draw(tf, x):
        kinds = tf.random.stateless_normal, tf.random.stateless_truncated_normal
        return [kind(tf.shape(x), SEED) for kind in kinds]

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: draw(jgrads, x)))(spec)
    compare("normal", exported.call(normal(5, 3)), draw(tensorflow, normal(5, 3)))


@pytest.mark.sample(0.15)
@pytest.mark.parametrize(
    "name",
    ["stateless_uniform", "stateless_normal", "stateless_truncated_normal", "stateless_gamma"],
)
def test_the_gradient_in_the_parameters(name):
    parameters, weights = (ALPHA[1:] / 2, f32([[2], [3]])), normal(3, 2, 4)

    def total(tf, parameters):
        return tf.reduce_sum(getattr(tf.random, name)([3, 2, 4], SEED, *parameters) * weights)

    with tensorflow.GradientTape() as tape:
        tape.watch(watched := list(map(tensorflow.constant, parameters)))
        y = total(tensorflow, watched)
    ours = quick_jit(jax.grad(jax.jit(lambda p: total(jgrads, p))))(parameters)
    assert_close(ours, tape.gradient(y, watched))


@pytest.mark.lengthy
def test_a_gamma_sample_keeps_its_quantile_to_the_second_order():
    def draw(alpha):
        return jgrads.random.stateless_gamma([], SEED, alpha)

    share, h = stats.gamma.cdf(float(draw(2.5)), 2.5), 1e-3
    curvature = stats.gamma.ppf(share, 2.5 + h * np.arange(-1, 2)) @ [1, -2, 1] / h**2
    assert_close(quick_jit(jax.grad(jax.grad(draw)))(2.5), f32(curvature), tolerance=1e-3)


@pytest.mark.lengthy
def test_a_bounded_sample_keeps_its_quantile():
    """TensorFlow gives `means` a slope of 1, as if the bounds moved with it."""

    def draw(parameters):
        return jgrads.random.stateless_parameterized_truncated_normal([4], SEED, *parameters)

    def law(mean, deviation, low, high):
        return stats.truncnorm((low - mean) / deviation, (high - mean) / deviation, mean, deviation)

    both = quick_jit(lambda p: (draw(p), jax.jacrev(draw)(p)))
    for at in np.array([[1.0, 2, 0, 6], [0, 1, 3, np.inf], [0, 0.5, -4, -3]]):
        x, slopes = both(f32(at))
        share, steps = law(*at).cdf(x), 1e-5 * np.eye(4)
        expected = [(law(*at + h).ppf(share) - law(*at - h).ppf(share)) / 2e-5 for h in steps]
        assert_close(slopes, f32(expected).T, tolerance=1e-3, exact_zeros=False)


def test_a_function_with_state_says_what_to_use():
    assert {*RANDOM_ADVICE, *jgrads.random.__all__} == {
        name for name in dir(tensorflow.random) if not name.startswith("_")
    }
    with pytest.raises(AttributeError, match=r"no attribute 'normal'.*`random.stateless_normal`"):
        _ = jgrads.random.normal
