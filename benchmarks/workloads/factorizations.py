"""The Cholesky factor of a Gaussian process's kernel matrix."""

import jax.numpy as jnp
import numpy as np

from benchmarks.workload import Inputs, Workload
from jgrads import linalg


def kernel_matrix(rng: np.random.Generator, points: int) -> Inputs:
    x = rng.standard_normal((points, 8))
    kernel = np.exp(-((x[:, None] - x) ** 2).sum(-1) / 4) + 0.1 * np.eye(points)
    return {"a": kernel.astype(np.float32)}


def workloads(scale: int) -> list[Workload]:
    """The workload, with `scale` times the entries."""
    n = round(1024 * scale**0.5)
    return [
        Workload(
            "cholesky",
            f"{n}×{n}",
            lambda rng: kernel_matrix(rng, n),
            jgrads=lambda a: linalg.cholesky(a),
            jax=lambda a: jnp.linalg.cholesky(a),
            tensorflow=lambda tf, a: tf.linalg.cholesky(a),
            torch=lambda torch, a: torch.linalg.cholesky(a),
        )
    ]
