"""The CTC decoders on concrete inputs, where they give TensorFlow's sparse tensors."""

import jax
import numpy as np
import pytest

import jgrads
from tests.api.ctc import DECODINGS, FRAMES
from tests.support.case import normal
from tests.support.harness import assert_close
from tests.support.peers import tf


@pytest.mark.parametrize(("name", "options"), DECODINGS)
def test_eagerly(name, options):
    paths, scores = getattr(tf.nn, name)(**FRAMES, **options)
    expected = [(p.indices, p.values, p.dense_shape) for p in paths], scores
    assert_close(getattr(jgrads.nn, name)(**FRAMES, **options), expected)
    with pytest.raises(TypeError, match=f"{name}: `size` must be given"):
        jax.eval_shape(lambda frames: getattr(jgrads.nn, name)(**frames, **options), FRAMES)


@pytest.mark.parametrize(
    "decoder", [jgrads.nn.ctc_greedy_decoder, jgrads.nn.ctc_beam_search_decoder]
)
def test_a_metric_inside_a_gradient_passes_none(decoder):
    def score(x):
        return decoder(x, FRAMES["sequence_length"], size=7)[1].sum()

    for gradient in (jax.grad(score), jax.jit(jax.grad(score))):
        assert not np.any(gradient(FRAMES["inputs"]))


@pytest.mark.parametrize("width", [1, 2, 5, 20])
def test_a_narrow_beam_is_pruned_as_in_tensorflow(width):
    arguments = 2 * normal(25, 30, 6), np.full(30, 25, np.int32), width, min(width, 2)
    paths, scores = tf.nn.ctc_beam_search_decoder(*arguments)
    expected = [(p.indices, p.values, p.dense_shape) for p in paths], scores
    assert_close(jgrads.nn.ctc_beam_search_decoder(*arguments), expected)
