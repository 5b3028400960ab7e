"""Decoding the output of a model that was trained with the CTC loss. It passes no gradient."""

import heapq
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, Tensor, operands
from jgrads._src.arguments.public import public
from jgrads._src.ops.ctc import read_lengths

Array = jax.Array


class SparseLabels(NamedTuple):
    """A label `values[i]` at each [row, place] of `indices`, as in a `tf.SparseTensor`."""

    indices: Any
    values: Any
    dense_shape: Any


def _read(inputs: Tensor, sequence_length: Tensor) -> tuple[Any, Any]:
    """The logits and the lengths, which are NumPy's unless one of them is traced."""
    inputs, sequence_length = jax.tree.map(checks.value_if_known, (inputs, sequence_length))
    with checks.at_once(inputs):
        (x,) = operands(FLOAT, inputs=inputs)
    checks.rank("inputs", x, 3)
    if x.shape[2] == 0:
        raise errors.value_error("inputs", "have at least one class", f"shape {x.shape}")
    lengths = read_lengths("sequence_length", sequence_length, x.shape[1], x.shape[0])
    if checks.is_traced([x, lengths]):
        return jax.lax.stop_gradient(x), jnp.asarray(lengths)
    return np.asarray(x), np.asarray(lengths)


def sparse(rows: Any) -> SparseLabels:
    """Concrete rows of labels that are padded with −1, as NumPy's int64."""
    points = np.argwhere(rows >= 0)
    shape = len(rows), points[:, 1].max(initial=-1) + 1
    return SparseLabels(*(np.asarray(v, np.int64) for v in (points, rows[rows >= 0], shape)))


def _result(rows: Any, size: Ints | None) -> SparseLabels:
    whole = jax.dtypes.canonicalize_dtype(np.int64)
    if size is None:
        ids.require_concrete("size", "inputs", rows)
        points, labels, shape = sparse(rows)
    else:
        shape = rows.shape[0], (width := checks.integer("size", size, least=0))
        need = f"decode to at most `size`, {width}, labels a sequence"
        checks.no_loss("inputs", (rows >= 0).sum(1), lambda n: n <= width, need)
        labels = jnp.pad(rows, [(0, 0), (0, width)], constant_values=-1)[:, :width].ravel()
        points = jnp.indices(shape).reshape(2, -1).T
    with checks.at_once(shape):
        shape = jnp.asarray(shape, whole)
    return SparseLabels(jnp.asarray(points, whole), jnp.asarray(labels, whole), shape)


def best_path(
    inputs: Tensor, sequence_length: Tensor, merge_repeated: bool, blank_index: Ints
) -> tuple[Any, Any]:
    """Rows of labels that are padded with −1, and minus the sum of each one's logits."""
    logits, lengths = _read(inputs, sequence_length)
    (steps, _, classes), xp = logits.shape, logits.__array_namespace__()
    if not -classes <= (blank := checks.integer("blank_index", blank_index)) < classes:
        raise errors.value_error("blank_index", f"lie in [{-classes}, {classes})", blank)
    best = logits.argmax(2).T.astype(np.int32)
    used = xp.arange(steps, dtype=lengths.dtype)[None] < lengths[:, None]
    kept = used & (best != blank % classes)
    if checks.flag("merge_repeated", merge_repeated):
        kept &= best != xp.concat([best[:, :1] - 1, best[:, :-1]], axis=1)
    order = xp.argsort(~kept, axis=1, stable=True)
    rows = xp.take_along_axis(xp.where(kept, best, -1), order, axis=1)
    return rows, -xp.where(used, logits.max(2).T, 0).sum(1, keepdims=True).astype(logits.dtype)


Labelling = tuple[int, ...]
Beam = dict[Labelling, tuple[float, float]]
"""For each labelling, the log-probability of the paths that end in a blank, and of the others."""


def _lengthened(prefix: Labelling, ends: tuple[float, float], labels: np.ndarray) -> np.ndarray:
    """The log-probability of `prefix` followed by each label. A repeat needs a blank first."""
    scores = np.logaddexp(*ends) + labels
    if prefix:
        scores[prefix[-1]] = ends[0] + labels[prefix[-1]]
    return scores


def _advanced(beam: Beam, labels: np.ndarray, blank: float, width: int) -> Beam:
    """The beam after a frame, with the best first.

    It prunes as TensorFlow does, which decides a narrow beam's scores: labellings grow in turn, and
    one that has been pushed out by the time that its parent grows does not grow itself.
    """
    longer = {prefix: _lengthened(prefix, ends, labels) for prefix, ends in beam.items()}
    children: dict[Labelling, list[int]] = {prefix: [] for prefix in beam}
    kept: Beam = {}
    for prefix, (closed, open_) in beam.items():
        stays = open_ + labels[prefix[-1]] if prefix else -np.inf
        if prefix and prefix[:-1] in beam:
            children[prefix[:-1]].append(prefix[-1])
            stays = np.logaddexp(stays, longer[prefix[:-1]][prefix[-1]])
        kept[prefix] = np.logaddexp(closed, open_) + blank, stays
    heap = [(np.logaddexp(*ends), prefix) for prefix, ends in kept.items()]
    heapq.heapify(heap)

    def floor() -> float:
        return heap[0][0] if len(heap) == width else -np.inf

    barren = set()
    for prefix, scores in longer.items():
        if prefix in barren or not np.logaddexp(*beam[prefix]) > floor():
            continue
        for label in sorted({*np.flatnonzero(scores > floor()).tolist(), *children[prefix]}):
            if (child := (*prefix, label)) in kept:
                continue
            if scores[label] > floor():
                if len(heap) == width:
                    del kept[heapq.heappop(heap)[1]]
                heapq.heappush(heap, (scores[label], child))
                kept[child] = -np.inf, scores[label]
            else:
                barren.add(child)
    return dict(sorted(kept.items(), key=lambda item: -np.logaddexp(*item[1])))


def _beam(steps: np.ndarray, width: int) -> list[tuple[Labelling, float]]:
    """The likeliest labellings of `steps` and their log-probabilities. The last class is blank."""
    beam: Beam = {(): (0.0, -np.inf)}
    for frame in steps:
        beam = _advanced(beam, frame[:-1], frame[-1], width)
    return [(prefix, np.logaddexp(*ends)) for prefix, ends in beam.items()]


def _search(logits: Any, lengths: Any, width: int, count: int, merges: bool) -> tuple[Any, Any]:
    logits, lengths = np.asarray(logits), np.asarray(lengths)
    scores = logits.astype(np.float64)
    rows = np.full((count, len(lengths), len(logits)), -1, np.int32)
    totals = np.full((len(lengths), count), np.inf, logits.dtype)  # inf marks a missing one
    for i, length in enumerate(lengths):
        steps = scores[:length, i]
        beam = _beam(steps - np.logaddexp.reduce(steps, 1, keepdims=True), width)
        for rank, (labels, total) in enumerate(beam[:count]):
            labels = tuple(label for label, _ in groupby(labels)) if merges else labels
            rows[rank, i, : len(labels)], totals[i, rank] = labels, total
    return rows, totals


def best_labellings(
    inputs: Tensor, sequence_length: Tensor, beam_width: Ints, top_paths: Ints, merges: bool
) -> tuple[Any, Any]:
    """For each rank, rows of labels that are padded with −1. Then their log-probabilities."""
    logits, lengths = _read(inputs, sequence_length)
    width = checks.integer("beam_width", beam_width, least=1)
    if (count := checks.integer("top_paths", top_paths, least=1)) > width:
        raise errors.value_error("top_paths", f"be at most `beam_width`, {width}", count)
    search = partial(_search, width=width, count=count, merges=merges)
    if checks.is_traced([logits, lengths]):
        if any(map(checks.is_symbolic, logits.shape)):
            need = "have a fixed shape, since the search runs on the host and cannot be exported"
            raise errors.value_error("inputs", need, logits.shape)
        steps, batch, _ = logits.shape
        shapes = (
            jax.ShapeDtypeStruct((count, batch, steps), np.int32),
            jax.ShapeDtypeStruct((batch, count), logits.dtype),
        )
        rows, totals = jax.pure_callback(search, shapes, logits, lengths, vmap_method="sequential")
    else:
        rows, totals = search(logits, lengths)
    need = f"each have `top_paths`, {count}, labellings or more"
    checks.no_loss("inputs", (totals != np.inf).sum(1), lambda n: n == count, need)
    return rows, totals


@public
def ctc_greedy_decoder(
    inputs: Tensor,
    sequence_length: Tensor,
    merge_repeated: bool = True,
    blank_index: Ints | None = None,
    *,
    size: Ints | None = None,
) -> tuple[list[SparseLabels], Array]:
    """The best class of each frame, without the blanks, and minus the sum of those logits.

    `inputs` is [frames, batch, classes], and the blank is the last class by default. With
    `merge_repeated`, a run of one class counts once. The labels come in a list of one named tuple,
    with the `indices`, `values` and `dense_shape` of a sparse tensor. The sums are [batch, 1].

    Traced arguments need `size`. Each row is then padded with −1 to that many labels, so that
    `values.reshape(batch, size)` is dense. The number of frames is always enough.

    >>> import jgrads as tf
    >>> (labels,), _ = tf.nn.ctc_greedy_decoder(tf.one_hot([[0], [0], [2], [0], [1]], 3), [5])
    >>> tf.raw_ops.SparseToDense(labels.indices, labels.dense_shape, labels.values, -1).tolist()
    [[0, 0, 1]]
    """
    blank = -1 if blank_index is None else blank_index
    rows, costs = best_path(inputs, sequence_length, merge_repeated, blank)
    return [_result(rows, size)], jnp.asarray(costs)


@public
def ctc_beam_search_decoder(
    inputs: Tensor,
    sequence_length: Tensor,
    beam_width: Ints = 100,
    top_paths: Ints = 1,
    *,
    size: Ints | None = None,
) -> tuple[list[SparseLabels], Array]:
    """The `top_paths` likeliest labellings that a beam search finds, and their log-probabilities.

    `inputs` is [frames, batch, classes], and the blank is the last class. The labels are a list
    with the best first, and the log-probabilities are [batch, top_paths]. Each entry of the list,
    and `size`, are as in `ctc_greedy_decoder`.

    The search runs in NumPy on the host, under `jit` too. So it cannot be exported.
    """
    ranks, totals = best_labellings(inputs, sequence_length, beam_width, top_paths, False)
    return [_result(rows, size) for rows in ranks], jnp.asarray(totals)
