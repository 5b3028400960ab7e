"""The CTC loss of dense labels, and functions that prepare such labels."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import INTEGER, Tensor, operands
from jgrads._src.arguments.public import public
from jgrads._src.arguments.shapes import in_range
from jgrads._src.ops.ctc import ctc, read_lengths, read_logits

Array = jax.Array


def _read_labels(labels: Tensor) -> Any:
    matrix: Any = ids.read("labels", labels)
    checks.rank("labels", matrix, 2)
    return matrix


def _within(lengths: Any, width: int) -> Any:
    """Which entries of each row come before its length. Concrete lengths give a NumPy array."""
    xp = jnp if checks.is_symbolic(width) else np
    return lengths[:, None] > xp.arange(width, dtype=np.int32)[None]


@public
def ctc_loss(
    labels: Tensor,
    logits: Tensor,
    label_length: Tensor,
    logit_length: Tensor,
    logits_time_major: bool = True,
    unique: Sequence[Tensor] | None = None,
    blank_index: Ints | None = None,
    name: str | None = None,
) -> Array:
    """Each example's −log Σ P(alignment), over the alignments of its labels to its frames.

    `labels` is (batch, most labels). `logits` is (frames, batch, classes), or (batch, frames,
    classes) without `logits_time_major`. Entries past `label_length` and `logit_length` may hold
    anything, even NaN. The blank is class `blank_index`, 0 by default, and a negative one counts
    from the end. `unique` is a hint to TensorFlow's kernel, and has no effect.

    Labels that no alignment gives have a loss of inf and a gradient of 0. Each label needs a frame,
    and so does a blank between two equal ones. A label or length out of range is an error.
    Unchecked, its example is NaN.

    Gradient: That of `raw_ops.CTCLoss`, which takes sparse labels.

    >>> import jax.numpy as jnp
    >>> from jgrads import nn
    >>> loss = nn.ctc_loss([[1, 0], [1, 1]], jnp.zeros((2, 2, 2)), [1, 2], [2, 2])
    >>> [round(chance, 2) for chance in jnp.exp(-loss).tolist()]
    [0.75, 0.0]
    """
    x, matrix = read_logits("logits", logits), _read_labels(labels)
    if not checks.flag("logits_time_major", logits_time_major):
        x = x.swapaxes(0, 1)
    (steps, batch, classes), width = x.shape, matrix.shape[1]
    checks.shape("labels", matrix, [batch, width], "a row for each example of `logits`")
    blank = 0 if blank_index is None else checks.integer("blank_index", blank_index)
    if not -classes <= blank < classes:
        raise errors.value_error("blank_index", f"lie in [{-classes}, {classes})", blank)
    if unique is not None and not (isinstance(unique, Sequence) and len(unique) == 2):
        need = "be the pair that `ctc_unique_labels` gives"
        raise errors.type_error("unique", need, type(unique).__name__)
    count = read_lengths("label_length", label_length, batch, width)
    frames = read_lengths("logit_length", logit_length, batch, steps)
    is_padding, need = ~_within(count, width), f"lie in [0, {classes})"
    checks.data("labels", matrix, lambda v: in_range(v, classes) | is_padding, need)
    matrix = ids.flatten(matrix, classes).reshape(batch, width)
    return ctc(x, matrix, count, frames, blank=blank % classes).loss


def _packed(labels: Array, kept: Array, width: int) -> Array:
    """The entries of each row that are `kept`, in order, and then zeros up to `width`."""
    order = jnp.argsort(~kept, axis=1, stable=True)
    packed = jnp.take_along_axis(jnp.where(kept, labels, 0), order, axis=1)
    return jnp.pad(packed, [(0, 0), (0, width)])[:, :width]


@public
def ctc_unique_labels(labels: Tensor, name: str | None = None) -> list[Array]:
    """Each row's distinct labels, padded with 0, and the place of each label among them.

    They come in the order of their first appearance.
    """
    (matrix,) = operands(INTEGER, labels=labels)
    checks.rank("labels", matrix, 2)
    order = jnp.argsort(matrix, axis=1, stable=True)
    ranks = jax.vmap(jnp.searchsorted)(jnp.take_along_axis(matrix, order, axis=1), matrix)
    first = jnp.take_along_axis(order, ranks, axis=1)
    is_new = first == jnp.arange(matrix.shape[1], dtype=first.dtype)[None]
    places = jnp.take_along_axis(jnp.cumsum(is_new, 1, np.int32) - 1, first, axis=1)
    return [_packed(matrix, is_new, matrix.shape[1]).astype(int), places]


@public
def collapse_repeated(
    labels: Tensor, seq_length: Tensor, name: str | None = None, *, size: Ints | None = None
) -> tuple[Array, Array]:
    """The first `seq_length` labels of each row with their runs merged, and how many remain.

    The rows are padded with 0 to the longest, or to `size`. Traced arguments need `size`, and the
    width of `labels` is always enough.
    """
    matrix, (given,) = _read_labels(labels), operands(INTEGER, seq_length=seq_length)
    batch, width = matrix.shape
    lengths = read_lengths("seq_length", seq_length, batch, width)
    xp = matrix.__array_namespace__()
    is_new = xp.concat([xp.ones_like(matrix[:, :1], bool), matrix[:, 1:] != matrix[:, :-1]], axis=1)
    kept = is_new & _within(lengths, width)
    counts = kept.sum(1)
    if size is None:
        ids.require_concrete("size", "labels", matrix)
        ids.require_concrete("size", "seq_length", lengths)
    room = checks.integer("size", counts.max(initial=0) if size is None else size, least=0)
    checks.no_loss(
        "labels", counts, lambda v: v <= room, f"have at most `size`, {room}, runs a row"
    )
    collapsed = _packed(operands(INTEGER, labels=labels)[0], jnp.asarray(kept), room)
    return collapsed, jnp.asarray(counts, given.dtype)
