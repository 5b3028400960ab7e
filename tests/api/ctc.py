"""Calls of the CTC functions of `jgrads.nn`."""

import numpy as np

from tests.api.call import call
from tests.support.case import Bad, Known, f32, normal
from tests.support.peers import tf

LABELS = np.int32([[1, 1, 2], [2, 0, 0], [0, 0, 0]])
GOOD = {
    "labels": LABELS,
    "logits": normal(5, 3, 4),
    "label_length": np.int32([3, 1, 0]),
    "logit_length": np.int32([5, 3, 4]),
}
RUNS = [[3, 3, 4, 3], [1, 1, 2, 2]]


def _padded(labels, seq_length, size):
    collapsed, lengths = tf.nn.collapse_repeated(labels, seq_length)
    return tf.pad(collapsed, [[0, 0], [0, size - collapsed.shape[1]]]), lengths


# TensorFlow's second derivative of `ctc_loss` is NaN.
COMPOSED = [
    call("nn.ctc_loss", **GOOD, _orders=2),
    call(
        "nn.ctc_loss",
        **GOOD | {"logits": normal(3, 5, 4), "label_length": [3, 2, 0]},
        logits_time_major=False,
        blank_index=-1,
        unique=([[1, 2, 0], [2, 0, 0], [0, 0, 0]], [[0, 0, 1], [0, 1, 1], [0, 0, 0]]),
        _orders=2,
        _tf=lambda unique, **rest: tf.nn.ctc_loss(unique=[*map(tf.constant, unique)], **rest),
    ),
    call("nn.ctc_unique_labels", labels=np.int32([[3, 4, 4, 3, 0, 1], [2, 2, 2, 2, 2, 2]])),
    call(
        "nn.collapse_repeated",
        labels=np.int32(RUNS),
        seq_length=np.int32([4, 2]),
        size=5,
        _tf=_padded,
    ),
    call("nn.collapse_repeated", labels=RUNS, seq_length=[4, 0]),
]

BAD = [
    Bad("nn.ctc_loss", GOOD | {"labels": LABELS + 2}, "labels", ("[0, 4)", "4 at index [0, 2]")),
    Bad("nn.ctc_loss", GOOD | {"labels": LABELS[:2]}, "labels", ("(3, 3)",)),
    Bad("nn.ctc_loss", GOOD | {"label_length": [4, 1, 0]}, "label_length", ("[0, 3]",)),
    Bad("nn.ctc_loss", GOOD | {"label_length": None}, "label_length", error=TypeError),
    Bad("nn.ctc_loss", GOOD | {"logit_length": [5, -1, 4]}, "logit_length", ("[0, 5]",)),
    Bad("nn.ctc_loss", GOOD | {"blank_index": 4}, "blank_index", ("[-4, 4)",)),
    Bad("nn.ctc_loss", GOOD | {"unique": True}, "unique", error=TypeError),
    Bad("nn.ctc_unique_labels", {"labels": [1, 2]}, "labels", ("rank 2",)),
    Bad("nn.collapse_repeated", {"labels": RUNS, "seq_length": [4, 2], "size": 2}, "labels"),
]


def _loss(lib, logits, labels, frames=2):
    """The loss of one example, whose `logits` are (frames, classes)."""
    return lib.nn.ctc_loss([labels], logits[:, None], [len(labels)], [frames])


EVEN = np.zeros((2, 2), np.float32)

KNOWN = [
    Known(
        "`ctc_loss` of two equal labels in two frames",
        lambda lib: _loss(lib, EVEN, [1, 1]),
        [np.inf],
        tensorflow=[706.893],
    ),
    Known(
        "`ctc_loss` at even odds, beside a third class of logit −inf",
        lambda lib: _loss(lib, f32([[0, 0, -np.inf]] * 2), [1]),
        [np.log(4 / 3)],
        tensorflow=[np.nan],
    ),
    Known(
        "`ctc_loss` at even odds, with NaN in a frame past `logit_length`",
        lambda lib: _loss(lib, f32([[0, 0], [np.nan, 0]]), [1], frames=1),
        [np.log(2)],
        tensorflow=[np.nan],
    ),
    Known(
        "∇ `ctc_loss` of the labels [blank, 1] in two frames of even odds",
        lambda lib: lib.grad(lambda x: _loss(lib, x, [0, 1]), EVEN),
        [[-0.5, 0.5], [0.5, -0.5]],
        tensorflow=[[0.5, 0.5], [0.5, -0.5]],
    ),
]


def _padded_decoder(name):
    """TensorFlow's decoder, with each row padded with −1 to `size` labels."""

    def decode(size, **arguments):
        paths, scores = getattr(tf.nn, name)(**arguments)
        dense = [tf.sparse.to_dense(tf.sparse.reset_shape(p, [3, size]), -1) for p in paths]
        points = tf.where(tf.ones([3, size]))
        return [(points, tf.reshape(x, [-1]), tf.shape(x, tf.int64)) for x in dense], scores

    return decode


FRAMES = {"inputs": normal(7, 3, 3), "sequence_length": np.int32([7, 2, 4])}
DECODINGS = [
    ("ctc_greedy_decoder", {}),
    ("ctc_greedy_decoder", {"merge_repeated": False, "blank_index": 0}),
    ("ctc_beam_search_decoder", {"top_paths": 3}),
    ("ctc_beam_search_decoder", {"beam_width": 2}),
]
COMPOSED += [
    call(f"nn.{name}", **FRAMES, **options, size=8, _tf=_padded_decoder(name), _orders=1)
    for name, options in DECODINGS
]
BAD += [
    Bad("nn.ctc_greedy_decoder", FRAMES | {"blank_index": 3}, "blank_index"),
    Bad("nn.ctc_greedy_decoder", FRAMES | {"size": 0}, "inputs", ("`size`",)),
    Bad("nn.ctc_greedy_decoder", FRAMES | {"sequence_length": [8, 0, 0]}, "sequence_length"),
    Bad("nn.ctc_beam_search_decoder", FRAMES | {"top_paths": 6}, "inputs", ("`top_paths`",)),
    Bad("nn.ctc_beam_search_decoder", FRAMES | {"beam_width": 1, "top_paths": 2}, "top_paths"),
]
