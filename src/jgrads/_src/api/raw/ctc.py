"""Decoding the output of a model that was trained with the CTC loss. It passes no gradient."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from jgrads._src.api.raw.selection import as_indices, concrete
from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.registry import composed


class Decoded(NamedTuple):
    decoded_indices: Any
    decoded_values: Any
    decoded_shape: Any
    log_probability: np.ndarray


def _read(inputs: Tensor, sequence_length: Tensor) -> tuple[np.ndarray, np.ndarray]:
    logits, lengths = concrete(inputs, sequence_length)
    checks.rank("inputs", logits, 3)
    checks.shape("sequence_length", lengths, logits.shape[1:2], "one for each sequence")
    ids.check_range("sequence_length", lengths, len(logits) + 1)
    return logits, lengths


def _sparse(rows: Sequence[Sequence[int]]) -> tuple[Any, Any, Any]:
    points = as_indices([(i, j) for i, row in enumerate(rows) for j in range(len(row))])
    labels = as_indices([label for row in rows for label in row])
    return points.reshape(-1, 2), labels, as_indices([len(rows), max(map(len, rows), default=0)])


@composed()
def CTCGreedyDecoder(
    inputs: Tensor, sequence_length: Tensor, merge_repeated: bool = False, blank_index: int = -1
) -> Decoded:
    """Each step's best class, without blanks. `log_probability` is minus their logits' sum."""
    logits, lengths = _read(inputs, sequence_length)
    best, used = logits.argmax(2).T, np.arange(len(logits)) < lengths[:, None]
    kept = used & (best != blank_index % logits.shape[2])
    if merge_repeated:
        kept &= np.diff(best, prepend=-1) != 0
    rows = [row[mask].tolist() for row, mask in zip(best, kept, strict=True)]
    return Decoded(*_sparse(rows), -np.where(used, logits.max(2).T, 0).sum(1, keepdims=True))


def _beam(steps: np.ndarray, width: int) -> list[tuple[tuple[int, ...], float]]:
    """The likeliest labellings of `steps` and their log-probabilities. The last class is blank."""
    # For each labelling, the log-probability of the paths that end in a blank, and of the others.
    beam = {tuple[int, ...](): (0.0, -np.inf)}
    for *labels, blank in steps:
        closed, open_ = np.array(list(beam.values())).T
        places, totals = {prefix: i for i, prefix in enumerate(beam)}, np.logaddexp(closed, open_)
        longer = totals[:, None] + labels
        for prefix, i in places.items():
            if prefix:  # a label counts again only after a blank
                longer[i, prefix[-1]] = closed[i] + labels[prefix[-1]]
        found = {}
        for prefix, i in places.items():
            stays = open_[i] + labels[prefix[-1]] if prefix else -np.inf
            if prefix and prefix[:-1] in places:
                cell = places[prefix[:-1]], prefix[-1]
                stays, longer[cell] = np.logaddexp(stays, longer[cell]), -np.inf
            found[prefix] = (totals[i] + blank, stays)
        prefixes = list(beam)
        for i, label in (
            divmod(n, len(labels)) for n in np.argsort(-longer, None)[:width].tolist()
        ):
            if longer[i, label] > -np.inf:
                found[*prefixes[i], label] = (-np.inf, longer[i, label])
        beam = dict(sorted(found.items(), key=lambda item: -np.logaddexp(*item[1]))[:width])
    return [(prefix, np.logaddexp(*ends)) for prefix, ends in beam.items()]


@composed()
def CTCBeamSearchDecoder(
    inputs: Tensor,
    sequence_length: Tensor,
    beam_width: int,
    top_paths: int,
    merge_repeated: bool = True,
) -> Decoded:
    """The first three outputs are lists, with a sparse tensor for each of the `top_paths`."""
    logits, lengths = _read(inputs, sequence_length)
    scores = logits - np.logaddexp.reduce(logits.astype(np.float64), 2, keepdims=True)
    beams = [_beam(scores[:n, i], beam_width)[:top_paths] for i, n in enumerate(lengths)]
    if (fewest := min(map(len, beams), default=top_paths)) < top_paths:
        raise errors.value_error("top_paths", f"be at most {fewest}, the paths found", top_paths)
    paths = ([beam[rank][0] for beam in beams] for rank in range(top_paths))
    if merge_repeated:
        paths = ([tuple(label for label, _ in groupby(row)) for row in rows] for rows in paths)
    points, labels, shapes = map(list, zip(*map(_sparse, paths), strict=True))
    totals = np.array([[total for _, total in beam] for beam in beams], logits.dtype)
    return Decoded(points, labels, shapes, totals.reshape(len(beams), top_paths))
