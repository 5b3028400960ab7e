"""Whole programs give the same value and gradient with TensorFlow and with jgrads under `jit`."""

import numpy as np
import pytest

from examples import tensor_programs as programs
from tests.support.case import f32, integers, normal, uniform
from tests.support.programs import assert_same_as_tensorflow


def boxes(*shape, seed):
    low = uniform(0, 0.6, *shape, 2, seed=seed)
    return np.concatenate([low, low + uniform(0.2, 0.4, *shape, 2, seed=seed + 1)], -1)


def detection_loss(tf, logits, offsets, labels, box_counts):
    anchors, truth = tf.constant(boxes(24, seed=0)), tf.constant(boxes(3, 4, seed=2))
    return programs.detection_loss(tf, logits, offsets, anchors, truth, labels, box_counts)


INPUTS = {
    detection_loss: (normal(3, 24, 5), normal(3, 24, 4), integers(1, 5, 3, 4), np.int32([4, 0, 2])),
    programs.graph_attention: (normal(7, 5), normal(5, 2, 3), normal(2, 6), integers(0, 6, 15, 2)),
    programs.gaussian_process_likelihood: (normal(3) / 2, f32(-2), normal(12, 3), normal(12)),
    programs.mel_spectrogram_loss: (normal(2, 300), normal(2, 300, seed=1)),
}


@pytest.mark.parametrize("program", INPUTS, ids=lambda program: program.__name__)
def test_program(program):
    assert_same_as_tensorflow(program, *INPUTS[program])
