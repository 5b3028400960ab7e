"""The grids of the fractional pools: TensorFlow's rules for them, and what decides the draw."""

import jax
import numpy as np
import pytest

from jgrads import raw_ops as ops
from tests.support.case import normal
from tests.support.peers import tf

X, RATIO = normal(1, 25, 25, 1), [1, 1.44, 1.44, 1]


def grids(shape, ratio, draws, pseudo_random):
    def draw(key):
        return ops.FractionalMaxPool(np.zeros(shape, np.float32), ratio, pseudo_random, key=key)[1:]

    return jax.device_get(jax.jit(jax.vmap(draw))(jax.random.split(jax.random.key(0), draws)))


@pytest.mark.parametrize("pseudo_random", [False, True])
def test_draws_the_sequences_that_tensorflow_draws(pseudo_random):
    """Of the 5 steps, one is long in the rows and four are in the columns."""
    x, ratio = normal(1, 11, 9, 1), [1, 2.1, 1.7, 1]
    theirs = [
        tf.raw_ops.FractionalMaxPool(
            value=x, pooling_ratio=ratio, pseudo_random=pseudo_random, deterministic=True, seed=seed
        )[1:]
        for seed in range(1, 100)
    ]
    for axis, ours in enumerate(grids(x.shape, ratio, 100, pseudo_random)):
        assert set(map(tuple, ours)) == {tuple(grid[axis].numpy()) for grid in theirs}


def test_long_pseudo_random_sequences_stay_near_a_line():
    """An index times the extent overflows int32 here."""
    shape = (0, 100_003, 12, 1)
    for sequences, n in zip(grids(shape, [1, 1.3, 3, 1], 4, True), shape[1:3], strict=True):
        count = sequences.shape[1] - 1
        assert np.all(sequences[:, [0, -1]] == [0, n])
        assert set(np.diff(sequences).ravel()) == {n // count, -(-n // count)}
        assert np.abs(sequences - np.linspace(0, n, count + 1)).max() < 2


def test_a_new_key_gives_a_new_grid_with_no_new_trace():
    traces = []

    @jax.jit
    def pool(key):
        traces.append(key)
        return ops.FractionalAvgPool(X, RATIO, key=key)

    first, second, again = (pool(jax.random.key(seed)) for seed in (1, 2, 1))
    assert len(traces) == 1
    assert all(map(np.array_equal, first, again))
    assert not any(map(np.array_equal, first, second))
    assert not np.array_equal(first.row_pooling_sequence, first.col_pooling_sequence)


def test_each_shard_may_have_its_own_key():
    def gradient(x, keys):
        return jax.grad(lambda x: ops.FractionalMaxPool(x, RATIO, key=keys[0]).output.sum())(x)

    mesh, rows = jax.sharding.Mesh(jax.devices()[:2], "batch"), jax.P("batch")
    x, keys = np.concatenate([X, X]), jax.random.split(jax.random.key(0))
    sharded = jax.jit(jax.shard_map(gradient, mesh=mesh, in_specs=rows, out_specs=rows))(x, keys)
    np.testing.assert_array_equal(np.asarray(sharded)[1:], jax.jit(gradient)(X, keys[1:]))


def test_the_ratio_is_static():
    ratio = jax.numpy.asarray(RATIO)
    pooled = jax.eval_shape(lambda x: ops.FractionalAvgPool(x, ratio, seed=1), X)
    assert pooled.output.shape == (1, 17, 17, 1)
    with pytest.raises(TypeError, match="`pooling_ratio` must be static"):
        jax.eval_shape(lambda ratio: ops.FractionalAvgPool(X, ratio, seed=1), RATIO)


def test_what_decides_the_grid():
    def rows(**attrs):
        return tuple(ops.FractionalAvgPool(X, RATIO, **attrs).row_pooling_sequence.tolist())

    seeds = [{"seed": 1}, {"seed2": 1}, {"seed": -1}, {"seed": 1 + 2**32}, {"deterministic": True}]
    assert len({rows(**attrs) for attrs in seeds * 2}) == len(seeds)
    assert rows(key=jax.random.key(5)) == rows(key=jax.random.PRNGKey(5), seed=1)
