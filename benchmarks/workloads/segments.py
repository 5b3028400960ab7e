"""Reductions by segment, as embeddings and graph networks use them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.workload import Inputs, Workload
from jgrads import raw_ops as ops


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the rows, ids and segments."""
    rows, segments, words = 200_000 * scale, 10_000 * scale, 50_000 * scale

    def scattered(rng: np.random.Generator) -> Inputs:
        return {
            "x": rng.standard_normal((rows, 32), np.float32),
            "ids": rng.integers(0, segments, rows, np.int32),
        }

    def bags(rng: np.random.Generator) -> Inputs:
        ids = np.sort(rng.integers(0, segments, rows, np.int32))
        ids[-1] = segments - 1  # TensorFlow's output ends at the last id
        return {
            "x": rng.standard_normal((words, 64), np.float32),
            "indices": rng.integers(0, words, rows, np.int32),
            "ids": ids,
        }

    def torch_max(torch: Any, x: Any, ids: Any) -> Any:
        start = x.new_full((segments, 32), np.finfo(np.float32).min)
        return start.scatter_reduce(0, ids[:, None].expand_as(x), x, "amax")

    def jax_mean(x: jax.Array, indices: jax.Array, ids: jax.Array) -> jax.Array:
        total, count = (
            jax.ops.segment_sum(v, ids, segments, indices_are_sorted=True)
            for v in (x[indices], jnp.ones((rows, 1)))
        )
        return total / jnp.maximum(count, 1)

    def torch_mean(torch: Any, x: Any, indices: Any, ids: Any) -> Any:
        offsets = torch.searchsorted(ids, torch.arange(segments))
        return torch.nn.functional.embedding_bag(indices, x, offsets, mode="mean")

    return [
        Workload(
            "segment-sum",
            f"{rows}×32 → {segments}",
            scattered,
            jgrads=lambda x, ids: ops.UnsortedSegmentSum(x, ids, segments),
            jax=lambda x, ids: jax.ops.segment_sum(x, ids, segments),
            tensorflow=lambda tf, x, ids: tf.math.unsorted_segment_sum(x, ids, segments),
            torch=lambda torch, x, ids: x.new_zeros(segments, 32).index_add(0, ids, x),
        ),
        Workload(
            "segment-max",
            f"{rows}×32 → {segments}",
            scattered,
            jgrads=lambda x, ids: ops.UnsortedSegmentMax(x, ids, segments),
            jax=lambda x, ids: jax.ops.segment_max(x, ids, segments),
            tensorflow=lambda tf, x, ids: tf.math.unsorted_segment_max(x, ids, segments),
            torch=torch_max,
        ),
        Workload(
            "sparse-segment-mean",
            f"{words}×64, {rows} ids → {segments}",
            bags,
            jgrads=lambda x, indices, ids: ops.SparseSegmentMean(
                x, indices, ids, num_segments=segments
            ),
            jax=jax_mean,
            tensorflow=lambda tf, x, indices, ids: tf.sparse.segment_mean(x, indices, ids),
            torch=torch_mean,
        ),
    ]
