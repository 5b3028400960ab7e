"""Non-maximum suppression. None of it passes a gradient.

A box is [y₁, x₁, y₂, x₂], any two opposite corners. Of equal scores, the first is chosen first.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.image.adjustments import amount
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments import images as arguments
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, Tensor, operands, widen
from jgrads._src.arguments.public import public
from jgrads._src.kernels.image import suppression as kernels

Array = jax.Array

_padded_iou = partial(kernels.iou, slack=1e-8)


def _read(boxes: Tensor, scores: Tensor, *ranks: int) -> tuple[Array, Array]:
    """Boxes in at least float32, and a score for each in its own dtype."""
    corners, (values,) = arguments.coordinates("boxes", boxes), operands(FLOAT, scores=scores)
    if ranks:
        checks.rank("boxes", corners, *ranks)
    checks.min_rank("boxes", corners, 2)
    checks.shape("boxes", corners, [*corners.shape[:-1], 4], "two corners for each box")
    checks.shape("scores", values, corners.shape[:-1], "one for each of `boxes`")
    return corners, values


def _thresholds(iou: Tensor, score: Tensor, boxes: Array, scores: Array) -> tuple[Array, Array]:
    most = amount("iou_threshold", iou, boxes.dtype)
    checks.data("iou_threshold", iou, lambda v: (v >= 0) & (v <= 1), "lie in [0, 1]")
    return most, widen(amount("score_threshold", score, scores.dtype))


def _chosen(
    select: Callable[..., tuple[Array, Array]], max_output_size: Ints, size: Ints | None
) -> list[Array]:
    """The indices and scores of `select`, padded to `size`, or else as many as were chosen."""
    count = checks.integer("max_output_size", max_output_size, least=0)
    if size is not None:
        length = checks.integer("size", size, least=0)
        chosen = select(count=min(count, length + 1))  # one more shows whether any would be cut
        need = f"leave no chosen box out, but {length} has no room for one"
        if count > length:
            checks.no_loss("size", chosen[0][length:], lambda v: v < 0, need)
        pairs = zip((v[:length] for v in chosen), (-1, 0), strict=True)
        return [jnp.pad(v, (0, length - len(v)), constant_values=fill) for v, fill in pairs]
    indices, scores = select(count=count)
    if checks.is_traced(indices):
        need = "be given when an input is traced, since the data decides the output's shape"
        raise errors.not_static("size", need, None)
    found = int((np.asarray(indices) >= 0).sum())
    return [indices[:found], scores[:found]]


@public
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor = 0.5,
    score_threshold: Tensor = -math.inf,
    name: str | None = None,
    *,
    size: Ints | None = None,
) -> Array:
    """The indices of up to `max_output_size` boxes, in order of falling score.

    A box is left out if its score is not above `score_threshold`, or if its intersection over union
    with a chosen box is above `iou_threshold`. Traced inputs need `size`, the length of the result,
    which is padded with −1. A `size` that would leave a chosen box out is an error.

    >>> from jgrads import image
    >>> boxes = [[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]]
    >>> image.non_max_suppression(boxes, [0.5, 0.9, 0.1], 3, size=3).tolist()
    [1, 2, -1]
    """
    return non_max_suppression_with_scores(
        boxes, scores, max_output_size, iou_threshold, score_threshold, size=size
    )[0]


@public
def non_max_suppression_with_scores(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor = 0.5,
    score_threshold: Tensor = -math.inf,
    soft_nms_sigma: Tensor = 0.0,
    name: str | None = None,
    *,
    size: Ints | None = None,
) -> tuple[Array, Array]:
    """The indices of `non_max_suppression`, and their scores, which `size` pads with 0.

    With a positive `soft_nms_sigma` σ, a chosen box drops no other. It multiplies each one's score
    by exp(−iou² / 2σ).
    """
    with checks.at_once(boxes, scores, iou_threshold, score_threshold, soft_nms_sigma):
        corners, values = _read(boxes, scores, 2)
        thresholds = _thresholds(iou_threshold, score_threshold, corners, values)
        sigma = amount("soft_nms_sigma", soft_nms_sigma, corners.dtype)
        checks.data("soft_nms_sigma", soft_nms_sigma, lambda v: v >= 0, "be at least 0")
        select = partial(kernels.select, corners, widen(values), *thresholds, sigma)
        indices, kept = _chosen(select, max_output_size, size)
        return indices, kept.astype(values.dtype)


@public
def non_max_suppression_overlaps(
    overlaps: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    overlap_threshold: Tensor = 0.5,
    score_threshold: Tensor = -math.inf,
    name: str | None = None,
    *,
    size: Ints | None = None,
) -> Array:
    """`non_max_suppression`, where `overlaps[i, j]` is the overlap of box i with a chosen box j."""
    with checks.at_once(overlaps, scores, overlap_threshold, score_threshold):
        matrix = arguments.coordinates("overlaps", overlaps)
        values = arguments.coordinates("scores", scores)
        checks.rank("scores", values, 1)
        checks.shape("overlaps", matrix, 2 * values.shape, "a row and a column for each score")
        most = amount("overlap_threshold", overlap_threshold, matrix.dtype)
        least = amount("score_threshold", score_threshold, values.dtype)
        select = partial(kernels.select, matrix, values, most, least, overlap=kernels.column)
        return _chosen(select, max_output_size, size)[0]


@public
def non_max_suppression_padded(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor = 0.5,
    score_threshold: Tensor = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    sorted_input: bool = False,
    canonicalized_coordinates: bool = False,
    tile_size: int = 512,
) -> tuple[Array, Array]:
    """The indices of `non_max_suppression`, and how many there are.

    Traced inputs and batches need `pad_to_max_output_size`, which pads the indices with 0. Here a
    union is larger by 1e-8, an overlap that equals `iou_threshold` drops a box too, and a box with
    no positive coordinate is padding. With `sorted_input`, boxes are taken in the given order.
    `canonicalized_coordinates` and `tile_size` change nothing.
    """
    count = checks.integer("max_output_size", max_output_size, least=0)
    is_padded = checks.flag("pad_to_max_output_size", pad_to_max_output_size)
    with checks.at_once(boxes, scores, iou_threshold, score_threshold):
        corners, values = _read(boxes, scores)
        most, least = _thresholds(iou_threshold, score_threshold, corners, values)
        most = jnp.nextafter(jax.lax.stop_gradient(most), -np.inf)
        order = widen(values)
        counts = (order > least) & (corners > 0).any(-1)
        if checks.flag("sorted_input", sorted_input):
            order = -jax.lax.broadcasted_iota(order.dtype, order.shape, order.ndim - 1)

        def select(boxes: Array, scores: Array) -> Array:
            return kernels.select(boxes, scores, most, -np.inf, count=count, overlap=_padded_iou)[0]

        each = jnp.vectorize(select, signature="(n,c),(n)->(k)")
        indices = each(corners, jnp.where(counts, order, -np.inf))
        found = (indices >= 0).sum(-1, np.int32)
        if not is_padded and (corners.ndim > 2 or checks.is_traced(found)):
            need = "be True for a batch, or when an input is traced"
            raise errors.not_static("pad_to_max_output_size", need, False)
        return jnp.maximum(indices, 0) if is_padded else indices[: int(found)], found


class CombinedNonMaxSuppression(NamedTuple):
    nmsed_boxes: Array
    nmsed_scores: Array
    nmsed_classes: Array
    valid_detections: Array


@public
def combined_non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size_per_class: Ints,
    max_total_size: Ints,
    iou_threshold: Tensor = 0.5,
    score_threshold: Tensor = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> CombinedNonMaxSuppression:
    """`non_max_suppression` in each class of each image, and then each image's best of all classes.

    `scores` is [batch, n, classes], and `boxes` is [batch, n, 1 or classes, 4]. The results are
    padded with 0 to `max_total_size`, or with `pad_per_class` to no more than the classes can
    fill. `clip_boxes` clips them to [0, 1]. Of equal scores, the lower class comes first.
    """
    corners, values = arguments.coordinates("boxes", boxes), arguments.coordinates("scores", scores)
    checks.rank("scores", values, 3)
    batch, n, classes = values.shape
    if corners.shape not in ((batch, n, 1, 4), (batch, n, classes, 4)):
        need = f"have shape ({batch}, {n}, 1 or {classes}, 4), to go with `scores`"
        raise errors.value_error("boxes", need, corners.shape)
    count = checks.integer("max_output_size_per_class", max_output_size_per_class, least=1)
    total = checks.integer("max_total_size", max_total_size, least=1)
    total = min(total, count * classes) if checks.flag("pad_per_class", pad_per_class) else total
    most, least = _thresholds(iou_threshold, score_threshold, corners, values)
    best = partial(kernels.best_of_classes, count=min(count, total), total=total)
    found, kept, labels, valid = jax.vmap(best, (0, 0, None, None))(corners, values, most, least)
    found = jnp.clip(found, 0, 1) if checks.flag("clip_boxes", clip_boxes) else found
    return CombinedNonMaxSuppression(found, kept, labels, valid)
