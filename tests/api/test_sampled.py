"""The sampled losses draw their candidates as TensorFlow does."""

import jax
import numpy as np
import pytest
from scipy import stats

import jgrads
from tests.api.sampled import GOOD
from tests.support.harness import quick_jit
from tests.support.peers import tf

DRAWS = 2000


@pytest.mark.lengthy
@pytest.mark.parametrize(
    ("name", "wanted"), [("nce_loss", 3), ("sampled_softmax_loss", 1), ("sampled_softmax_loss", 7)]
)
def test_the_loss_has_tensorflows_distribution(name, wanted):
    """It depends on which classes are drawn, and on how many draws that took."""
    arguments = GOOD | {"num_sampled": wanted}
    loss = jax.vmap(lambda key: getattr(jgrads.nn, name)(**arguments, key=key))
    ours = quick_jit(loss)(jax.random.split(jax.random.key(0), DRAWS))

    tf.random.set_seed(0)
    given = {k: v if isinstance(v, int) else tf.constant(v) for k, v in arguments.items()}
    theirs = tf.function(
        lambda: tf.map_fn(
            lambda _: getattr(tf.nn, name)(**given), tf.zeros(DRAWS), parallel_iterations=1
        )
    )()
    tf.random.set_seed(None)
    for a, b in zip(*(np.asarray(x).round(3).T for x in (ours, theirs)), strict=True):
        assert stats.ks_2samp(a, b, method="asymp").pvalue > 1e-4


def test_a_seed_is_folded_into_the_key():
    def losses(key):
        return [jgrads.nn.sampled_softmax_loss(**GOOD, seed=n, key=key)[0] for n in (1, 1, 2)]

    first, again, other = quick_jit(losses)(jax.random.key(0))
    assert first == again != other
