"""Gathers and scatters, as a language model and a point-cloud detector use them."""

from typing import Any

import jax.numpy as jnp
import numpy as np

import jgrads
from benchmarks.workload import Inputs, Workload


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the words and the batch."""
    words, sentences, clouds = 32_000 * scale, 32 * scale, 4 * scale
    canvas = (clouds, 248, 216, 64)

    def tokens(rng: np.random.Generator) -> Inputs:
        return {
            "x": rng.standard_normal((words, 512), np.float32),
            "ids": rng.integers(0, words, (sentences, 512), np.int32),
        }

    def pillars(rng: np.random.Generator) -> Inputs:
        return {
            "x": rng.standard_normal((12_000 * clouds, 64), np.float32),
            "points": rng.integers(0, canvas[:3], (12_000 * clouds, 3), np.int32),
        }

    def torch_scatter(torch: Any, x: Any, points: Any) -> Any:
        return x.new_zeros(canvas).index_put_(points.unbind(1), x, accumulate=True)

    return [
        Workload(
            "gather",
            f"{words}×512, {sentences}×512 ids",
            tokens,
            jgrads=lambda x, ids: jgrads.gather(x, ids),
            jax=lambda x, ids: x[ids],
            tensorflow=lambda tf, x, ids: tf.gather(x, ids),
            torch=lambda torch, x, ids: torch.nn.functional.embedding(ids, x),
        ),
        Workload(
            "scatter-nd",
            f"{12_000 * clouds}×64 → {'×'.join(map(str, canvas))}",
            pillars,
            jgrads=lambda x, points: jgrads.scatter_nd(points, x, canvas),
            jax=lambda x, points: jnp.zeros(canvas).at[tuple(points.T)].add(x),
            tensorflow=lambda tf, x, points: tf.scatter_nd(points, x, canvas),
            torch=torch_scatter,
        ),
    ]
