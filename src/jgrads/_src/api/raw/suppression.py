"""Non-maximum suppression: the padded forms work under `jit`."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.image import suppression
from jgrads._src.api.raw.exporting import plain
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import Tensor

Array = jax.Array


class Selected(NamedTuple):
    selected_indices: Array
    valid_outputs: Array


class SelectedWithScores(NamedTuple):
    selected_indices: Array
    selected_scores: Array
    valid_outputs: Array


@plain
def NonMaxSuppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor = 0.5,
    name: str | None = None,
) -> Array:
    """`NonMaxSuppressionV3`, with no threshold on the scores.

    Gradient: None.

    Ties: Of equal scores, the lower index is taken first.
    """
    return NonMaxSuppressionV3(boxes, scores, max_output_size, iou_threshold, -math.inf)


@plain
def NonMaxSuppressionV2(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor,
    name: str | None = None,
) -> Array:
    """`NonMaxSuppression`, with no default for `iou_threshold`.

    Gradient: None.

    Ties: Of equal scores, the lower index is taken first.
    """
    return NonMaxSuppression(boxes, scores, max_output_size, iou_threshold)


@plain
def NonMaxSuppressionV3(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor,
    score_threshold: Tensor,
    name: str | None = None,
) -> Array:
    """The indices of the boxes that `image.non_max_suppression` keeps. It needs concrete inputs.

    Gradient: None.

    Ties: Of equal scores, the lower index is taken first.
    """
    inputs = known(boxes, scores, max_output_size, iou_threshold, score_threshold)
    return suppression.non_max_suppression(*inputs)


@plain
def NonMaxSuppressionV4(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor,
    score_threshold: Tensor,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> Selected:
    """`NonMaxSuppressionV3`, and how many boxes it keeps.

    With `pad_to_max_output_size` the indices are padded with 0, and the inputs may be traced.

    Gradient: None.

    Ties: Of equal scores, the lower index is taken first.
    """
    chosen, _, count = NonMaxSuppressionV5(
        boxes, scores, max_output_size, iou_threshold, score_threshold, 0.0, pad_to_max_output_size
    )
    return Selected(chosen, count)


@plain
def NonMaxSuppressionV5(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor,
    score_threshold: Tensor,
    soft_nms_sigma: Tensor,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> SelectedWithScores:
    """`NonMaxSuppressionV4` with scores, which decay as in `image.non_max_suppression_with_scores`.

    Gradient: None.

    Ties: Of equal scores, the lower index is taken first.
    """
    inputs: list[Any] = [
        boxes,
        scores,
        *known(max_output_size),
        iou_threshold,
        score_threshold,
        soft_nms_sigma,
    ]
    if pad_to_max_output_size:
        chosen, kept = suppression.non_max_suppression_with_scores(*inputs, size=inputs[2])
    else:
        chosen, kept = suppression.non_max_suppression_with_scores(*known(*inputs))
    return SelectedWithScores(jnp.maximum(chosen, 0), kept, (chosen >= 0).sum(dtype=np.int32))


@plain
def NonMaxSuppressionWithOverlaps(
    overlaps: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    overlap_threshold: Tensor,
    score_threshold: Tensor,
    name: str | None = None,
) -> Array:
    """`NonMaxSuppressionV3`, from a matrix of overlaps in place of boxes.

    Gradient: None.

    Ties: Of equal scores, the lower index is taken first.
    """
    inputs = known(overlaps, scores, max_output_size, overlap_threshold, score_threshold)
    return suppression.non_max_suppression_overlaps(*inputs)


@plain
def CombinedNonMaxSuppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size_per_class: Ints,
    max_total_size: Ints,
    iou_threshold: Tensor,
    score_threshold: Tensor,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> suppression.CombinedNonMaxSuppression:
    """`image.combined_non_max_suppression`. It works under `jit`.

    Gradient: None.

    Ties: Of equal scores, the lower index is taken first.
    """
    sizes = known(max_output_size_per_class, max_total_size)
    return suppression.combined_non_max_suppression(
        boxes, scores, sizes[0], sizes[1], iou_threshold, score_threshold, pad_per_class, clip_boxes
    )
