"""Non-maximum suppression. The padded forms work under `jit`."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.image import suppression
from jgrads._src.arguments.checks import Ints, known
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.registry import composed

Array = jax.Array


class Selected(NamedTuple):
    selected_indices: Array
    valid_outputs: Array


class SelectedWithScores(NamedTuple):
    selected_indices: Array
    selected_scores: Array
    valid_outputs: Array


@composed()
def NonMaxSuppression(
    boxes: Tensor, scores: Tensor, max_output_size: Ints, iou_threshold: Tensor = 0.5
) -> Array:
    return NonMaxSuppressionV3(boxes, scores, max_output_size, iou_threshold, -math.inf)


@composed()
def NonMaxSuppressionV2(
    boxes: Tensor, scores: Tensor, max_output_size: Ints, iou_threshold: Tensor
) -> Array:
    return NonMaxSuppression(boxes, scores, max_output_size, iou_threshold)


@composed()
def NonMaxSuppressionV3(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor,
    score_threshold: Tensor,
) -> Array:
    inputs = known(boxes, scores, max_output_size, iou_threshold, score_threshold)
    return suppression.non_max_suppression(*inputs)


@composed()
def NonMaxSuppressionV4(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor,
    score_threshold: Tensor,
    pad_to_max_output_size: bool = False,
) -> Selected:
    chosen, _, count = NonMaxSuppressionV5(
        boxes, scores, max_output_size, iou_threshold, score_threshold, 0.0, pad_to_max_output_size
    )
    return Selected(chosen, count)


@composed()
def NonMaxSuppressionV5(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    iou_threshold: Tensor,
    score_threshold: Tensor,
    soft_nms_sigma: Tensor,
    pad_to_max_output_size: bool = False,
) -> SelectedWithScores:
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


@composed()
def NonMaxSuppressionWithOverlaps(
    overlaps: Tensor,
    scores: Tensor,
    max_output_size: Ints,
    overlap_threshold: Tensor,
    score_threshold: Tensor,
) -> Array:
    inputs = known(overlaps, scores, max_output_size, overlap_threshold, score_threshold)
    return suppression.non_max_suppression_overlaps(*inputs)


@composed()
def CombinedNonMaxSuppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size_per_class: Ints,
    max_total_size: Ints,
    iou_threshold: Tensor,
    score_threshold: Tensor,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> suppression.CombinedNonMaxSuppression:
    sizes = known(max_output_size_per_class, max_total_size)
    return suppression.combined_non_max_suppression(
        boxes, scores, sizes[0], sizes[1], iou_threshold, score_threshold, pad_per_class, clip_boxes
    )
