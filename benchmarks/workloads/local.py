"""Ops over a local neighbourhood that JAX has no function for: dilation, and LRN."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.workload import Workload, normal
from jgrads import raw_ops as ops

ONES = (1, 1, 1, 1)
LRN = {"depth_radius": 2, "bias": 2.0, "alpha": 0.1, "beta": 0.75}


def plain_dilation(x: jax.Array, w: jax.Array) -> jax.Array:
    padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=-np.inf)
    _, height, width, _ = x.shape
    taps = itertools.product(range(3), repeat=2)
    sums = [padded[:, i : i + height, j : j + width] + w[i, j] for i, j in taps]
    return jnp.stack(sums).max(0)


def plain_lrn(x: jax.Array) -> jax.Array:
    sums = lax.reduce_window(x * x, 0.0, lax.add, (1, 1, 1, 5), ONES, "SAME")
    return x / (LRN["bias"] + LRN["alpha"] * sums) ** LRN["beta"]


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the batch."""
    return [
        Workload(
            "dilation3x3",
            f"{8 * scale}×64×64×16",
            normal(x=(8 * scale, 64, 64, 16), w=(3, 3, 16)),
            jgrads=lambda x, w: ops.Dilation2D(x, w, ONES, ONES, "SAME"),
            jax=plain_dilation,
            tensorflow=lambda tf, x, w: tf.nn.dilation2d(x, w, ONES, "SAME", "NHWC", ONES),
            torch=None,
            floor=4,
        ),
        Workload(
            "lrn",
            f"{16 * scale}×28×28×96, radius 2",
            normal(x=(16 * scale, 28, 28, 96)),
            jgrads=lambda x: ops.LRN(x, **LRN),
            jax=plain_lrn,
            tensorflow=lambda tf, x: tf.nn.local_response_normalization(x, **LRN),
            # PyTorch divides alpha by the size of the window.
            torch=lambda torch, x: torch.nn.functional.local_response_norm(
                x.movedim(-1, 1), 5, 5 * LRN["alpha"], LRN["beta"], LRN["bias"]
            ).movedim(1, -1),
        ),
    ]
