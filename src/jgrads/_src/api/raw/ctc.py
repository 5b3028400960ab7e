"""Decoding: the labels of a model that was trained with the CTC loss."""

from typing import Any, NamedTuple

import numpy as np

from jgrads._src.api.nn.ctc_decoding import best_labellings, best_path, sparse
from jgrads._src.api.raw.exporting import plain
from jgrads._src.arguments.checks import known
from jgrads._src.arguments.dtypes import Tensor


class Decoded(NamedTuple):
    decoded_indices: Any
    decoded_values: Any
    decoded_shape: Any
    log_probability: np.ndarray


@plain
def CTCGreedyDecoder(
    inputs: Tensor,
    sequence_length: Tensor,
    merge_repeated: bool = False,
    blank_index: int = -1,
    name: str | None = None,
) -> Decoded:
    """`nn.ctc_greedy_decoder`, with the parts of the sparse tensor apart. It needs concrete inputs.

    `log_probability` is minus the sum of the chosen logits.

    Gradient: None.
    """
    logits, lengths = known(inputs, sequence_length)
    rows, costs = best_path(logits, lengths, merge_repeated, blank_index)
    return Decoded(*sparse(rows), costs)


@plain
def CTCBeamSearchDecoder(
    inputs: Tensor,
    sequence_length: Tensor,
    beam_width: int,
    top_paths: int,
    merge_repeated: bool = True,
    name: str | None = None,
) -> Decoded:
    """`nn.ctc_beam_search_decoder`, with a list for each part of the sparse tensors. It needs
    concrete inputs.

    `merge_repeated` merges equal neighbours in a labelling, even if a blank parted them.

    Gradient: None.
    """
    logits, lengths = known(inputs, sequence_length)
    ranks, totals = best_labellings(logits, lengths, beam_width, top_paths, merge_repeated)
    points, labels, shapes = map(list, zip(*map(sparse, ranks), strict=True))
    return Decoded(points, labels, shapes, totals)
