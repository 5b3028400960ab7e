"""Connectionist temporal classification: the loss of labels that are not aligned to frames."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, Tensor, operands, widen
from jgrads._src.arguments.ids import Ids
from jgrads._src.arguments.registry import op
from jgrads._src.arguments.shapes import in_range
from jgrads._src.autodiff.chain import times, weigh
from jgrads._src.autodiff.rules import differentiable
from jgrads._src.kernels import ctc as kernel
from jgrads._src.kernels import rows
from jgrads._src.ops.softmax import LogSoftmax

Array = jax.Array


class LossAndGradient(NamedTuple):
    loss: Array
    gradient: Array


def read_logits(argument: str, value: Tensor) -> Array:
    (x,) = operands(FLOAT, **{argument: value})
    checks.rank(argument, x, 3)
    if x.shape[2] == 0:
        raise errors.value_error(argument, "have at least one class", f"shape {x.shape}")
    return x


def read_lengths(argument: str, value: Tensor, batch: int, most: int) -> Any:
    """A length in [0, most] for each example, as int32. One that is traced and is not, is −1."""
    lengths: Any = ids.read(argument, value)
    checks.shape(argument, lengths, [batch], "one for each example")
    valid = _require(argument, lengths, lambda v: in_range(v, most + 1), f"lie in [0, {most}]")
    return _arrays(valid).where(valid, lengths.astype(np.int32), -1)


def _arrays(*xs: Any) -> Any:
    """NumPy unless one of `xs` is traced, so that concrete labels are checked inside `jit` too."""
    return jnp if checks.is_traced(xs) else np


def _require(argument: str, values: Ids, valid: Callable[[Any], Any], need: str) -> Any:
    """`checks.data`, and which of `values` pass, for a program that runs unchecked."""
    checks.data(argument, values, valid, need)
    return valid(values)


def ctc(
    logits: Array, labels: Any, count: Any, frames: Any, *, blank: int, merge: bool = True
) -> LossAndGradient:
    """The loss of the first `count` of each row of `labels`, in the first `frames` of `logits`.

    The integers are int32. An example is NaN if a length is negative or a label is out of range.
    """
    outputs = _ctc(widen(logits), labels, count, frames, blank=blank, merge=merge)
    return LossAndGradient(*(y.astype(logits.dtype) for y in outputs))


def _loss_and_gradient(
    x: Array, labels: Array, count: Array, frames: Array, *, blank: int, merge: bool
) -> tuple[Array, Array]:
    known = in_range(labels, x.shape[2])
    is_padding = jnp.arange(labels.shape[1], dtype=np.int32)[None] >= count[:, None]
    valid = (count >= 0) & (frames >= 0) & (known | is_padding).all(1)
    # An example that is not valid becomes one with no labels, and NaN logits in every frame.
    count, frames = jnp.where(valid, count, 0), jnp.where(valid, frames, x.shape[0])
    used = jnp.arange(x.shape[0], dtype=np.int32)[:, None, None] < frames[None, :, None]
    filler = jnp.where(valid, 0, np.nan).astype(x.dtype)[None, :, None]
    log_p = LogSoftmax(jnp.where(used & valid[None, :, None], x, filler))
    labels = jnp.where(known, labels, blank)
    loss, gradient = kernel.loss_and_gradient(log_p, labels, count, used, blank=blank, merge=merge)
    return jnp.where(valid, loss, np.nan), gradient


_ctc = differentiable(_loss_and_gradient)


@_ctc.gradient
def _ctc_gradient(
    g: Any, y: Any, x: Array, labels: Array, count: Array, frames: Array, **static: Any
) -> tuple[Array, None, None, None]:
    (g_loss, g_gradient), (loss, gradient) = g, y
    dx = None if g_loss is None else weigh(g_loss[None, :, None], gradient)
    if g_gradient is not None:
        # An example whose loss is NaN is made finite, so that a cotangent of 0 can mask it.
        spoiled = jnp.isnan(loss)
        lengths = jnp.where(spoiled, 0, count), jnp.where(spoiled, 0, frames)
        _, pullback = jax.vjp(lambda x: _loss_and_gradient(x, labels, *lengths, **static)[1], x)
        stain = jnp.where(jnp.isnan(gradient), np.nan, 0).astype(x.dtype)
        curvature = pullback(g_gradient)[0] + times(g_gradient, stain)
        dx = curvature if dx is None else dx + curvature
    assert dx is not None
    return dx, None, None, None


def _previous(v: Any, first: int) -> Any:
    xp = _arrays(v)
    return xp.concatenate([xp.full((1, *v.shape[1:]), first, v.dtype), v])[:-1]


def _in_order(indices: Any) -> Any:
    """Whether each (example, position) comes after the one before it, for signed integers."""
    (row, column), (last_row, last_column) = indices.T, _previous(indices, -1).T
    return (column >= 0) & ((row > last_row) | ((row == last_row) & (column > last_column)))


def _tally(examples: Any, batch: int) -> Any:
    """How often each example is named."""
    if checks.is_traced(examples) or checks.is_symbolic(batch):
        return rows.put("add", jnp.zeros(batch, np.int32), examples, jnp.ones_like(examples))
    return np.bincount(examples, minlength=batch).astype(np.int32)


def _read_labels(
    labels_indices: Tensor, labels_values: Tensor, batch: int, classes: int, blank: int
) -> tuple[Any, Any]:
    """Each label's example and class, as int32. A traced label that is at fault has class −1."""
    indices: Any = ids.read("labels_indices", labels_indices)
    values: Any = ids.read("labels_values", labels_values)
    checks.rank("labels_values", values, 1)
    checks.shape("labels_indices", indices, [values.shape[0], 2], "a pair for each label")
    need = f"name examples in [0, {batch})"
    checks.data("labels_indices", indices[:, 0], lambda v: in_range(v, batch), need)
    ids.check_range("labels_values", values, classes)
    examples, values = ids.flatten(indices[:, 0], batch), ids.flatten(values, classes)

    ordered = _in_order(indices.astype(int))
    need = "be in row-major order, with no position negative or repeated"
    checks.data("labels_indices", indices[:, 1], lambda _: ordered, need)
    follows_blank = (_previous(values, -1) == blank) & (_previous(examples, -1) == examples)
    need = f"have no label after the blank, {blank}, in its example"
    placed = _require("labels_values", values, lambda v: (v == blank) | ~follows_blank, need)
    return examples, _arrays(ordered, placed).where(ordered & placed, values, -1)


@jax.jit(static_argnames=("batch", "width", "blank", "collapse"))
def _as_rows(
    examples: Array, values: Array, *, batch: int, width: int, blank: int, collapse: bool
) -> tuple[Array, Array]:
    """Sparse labels as the rows of a matrix, and the length of each: −1 if a label is at fault."""
    kept = values != blank
    if collapse:
        kept &= (values != _previous(values, -1)) | (examples != _previous(examples, -1))
    place = jnp.cumsum(kept, dtype=np.int32)
    owners = jnp.where(kept, examples, -1)
    start = rows.put("min", jnp.full(batch, np.iinfo(np.int32).max, np.int32), owners, place)
    labels = jnp.full((batch, width), -1, np.int32)
    if labels.size:
        cells = labels.at[owners, place - rows.take(start, owners)]
        labels = cells.set(values, mode="drop", wrap_negative_indices=False)
    faults = _tally(jnp.where(values < 0, examples, -1), batch)
    return labels, jnp.where(faults > 0, -1, _tally(owners, batch))


def _sparse_ctc(
    inputs: Tensor,
    labels_indices: Tensor,
    labels_values: Tensor,
    sequence_length: Tensor,
    collapse: bool,
    merge: bool,
    ignore: bool,
    max_label_length: Ints | None,
    *,
    blank: int,
) -> LossAndGradient:
    collapse = checks.flag("preprocess_collapse_repeated", collapse)
    merge = checks.flag("ctc_merge_repeated", merge)
    ignore = checks.flag("ignore_longer_outputs_than_inputs", ignore)
    x = read_logits("inputs", inputs)
    steps, batch, classes = x.shape
    blank %= classes
    frames = read_lengths("sequence_length", sequence_length, batch, steps)
    examples, values = _read_labels(labels_indices, labels_values, batch, classes, blank)

    given = _tally(examples, batch)
    if not ignore:
        need = "be at least the number of labels, unless `ignore_longer_outputs_than_inputs`"
        checks.data("sequence_length", frames, lambda v: v >= given, need)
    width = values.shape[0] if checks.is_traced(given) else int(given.max(initial=0))
    if max_label_length is not None:
        width = checks.integer("max_label_length", max_label_length, least=0)
        need = f"give no example more labels than `max_label_length`, {width}"
        checks.data("labels_indices", given, lambda v: v <= width, need)
    width = jax.core.min_dim(width, steps)
    labels, count = _as_rows(
        examples, values, batch=batch, width=width, blank=blank, collapse=collapse
    )
    fits, sound = given <= frames, (count >= 0) & (frames >= 0)
    # No labels in no frames have a loss of 0.
    skipped = sound & ~fits & ignore
    count = jnp.where(fits & (given <= width), count, -1)
    lengths = jnp.where(skipped, 0, count), jnp.where(skipped, 0, frames)
    return ctc(x, labels, *lengths, blank=blank, merge=merge)


@op
def CTCLoss(
    inputs: Tensor,
    labels_indices: Tensor,
    labels_values: Tensor,
    sequence_length: Tensor,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    name: str | None = None,
    *,
    max_label_length: Ints | None = None,
) -> LossAndGradient:
    """Each example's `loss`, −log Σ P(alignment) over its alignments, and that loss's `gradient`.

    `inputs` holds logits, (frames, batch, classes), and the last class is the blank. An alignment
    has a class for each of the first `sequence_length` frames. Merging its runs of one class, and
    then dropping its blanks, leaves the labels. Later frames may hold anything, even NaN. With no
    possible alignment the loss is inf, and the gradient 0.

    Label i is `labels_values[i]`, at the (example, position) `labels_indices[i]`, in row-major
    order. An example's labels may be none, and may be padded at their end with the blank.

    - `preprocess_collapse_repeated` first merges the runs in the labels.
    - Without `ctc_merge_repeated`, runs in an alignment are not merged.
    - More labels than frames, counted before any are merged or dropped, are an error. With
      `ignore_longer_outputs_than_inputs`, such an example has a loss of 0.
    - Time and memory grow with frames × batch × the most labels of any example. If
      `labels_indices` is traced, that is taken to be as many as could fit, unless
      `max_label_length` says less.

    Labels or lengths that are at fault are an error. Unchecked, they make their example NaN.

    Gradient: From `loss`, ∂inputs = g·`gradient`, which is softmax(inputs) less the chance that
    the alignment has that class in that frame. `gradient` is differentiable too.
    """
    tensors = inputs, labels_indices, labels_values, sequence_length
    flags = preprocess_collapse_repeated, ctc_merge_repeated, ignore_longer_outputs_than_inputs
    return _sparse_ctc(*tensors, *flags, max_label_length, blank=-1)


@op
def CTCLossV2(
    inputs: Tensor,
    labels_indices: Tensor,
    labels_values: Tensor,
    sequence_length: Tensor,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    name: str | None = None,
    *,
    max_label_length: Ints | None = None,
) -> LossAndGradient:
    """`CTCLoss` with class 0 as the blank.

    Gradient: That of `CTCLoss`.
    """
    tensors = inputs, labels_indices, labels_values, sequence_length
    flags = preprocess_collapse_repeated, ctc_merge_repeated, ignore_longer_outputs_than_inputs
    return _sparse_ctc(*tensors, *flags, max_label_length, blank=0)
