"""Scans, products and order statistics."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.workload import Inputs, Workload, normal
from jgrads import raw_ops as ops


def factors(rng: np.random.Generator, rows: int) -> Inputs:
    """Numbers near 1, since a product of thousands of others is 0 or infinite."""
    return {"x": 1 + rng.standard_normal((rows, 4096), np.float32) / 100}


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the rows."""
    return [
        Workload(
            "top16",
            f"{256 * scale}×8192",
            normal(x=(256 * scale, 8192)),
            jgrads=lambda x: ops.TopKV2(x, 16).values,
            jax=lambda x: lax.top_k(x, 16)[0],
            tensorflow=lambda tf, x: tf.math.top_k(x, 16).values,
            torch=lambda torch, x: torch.topk(x, 16).values,
        ),
        Workload(
            "nth-element",
            f"{256 * scale}×4096, median",
            normal(x=(256 * scale, 4096)),
            jgrads=lambda x: ops.NthElement(x, 2048),
            jax=lambda x: jnp.sort(x)[:, 2048],
            tensorflow=lambda tf, x: tf.raw_ops.NthElement(input=x, n=2048),
            torch=lambda torch, x: torch.kthvalue(x, 2049).values,
            floor=5,
        ),
        Workload(
            "cumsum",
            f"{512 * scale}×4096",
            normal(x=(512 * scale, 4096)),
            jgrads=lambda x: ops.Cumsum(x, 1),
            jax=lambda x: jnp.cumsum(x, 1),
            tensorflow=lambda tf, x: tf.cumsum(x, 1),
            torch=lambda torch, x: torch.cumsum(x, 1),
        ),
        Workload(
            "cumprod",
            f"{512 * scale}×4096",
            partial(factors, rows=512 * scale),
            jgrads=lambda x: ops.Cumprod(x, 1),
            jax=lambda x: jnp.cumprod(x, 1),
            tensorflow=lambda tf, x: tf.math.cumprod(x, 1),
            torch=lambda torch, x: torch.cumprod(x, 1),
        ),
        Workload(
            "prod",
            f"{512 * scale}×4096",
            partial(factors, rows=512 * scale),
            jgrads=lambda x: ops.Prod(x, 1),
            jax=lambda x: jnp.prod(x, 1),
            tensorflow=lambda tf, x: tf.reduce_prod(x, 1),
            torch=lambda torch, x: torch.prod(x, 1),
            floor=4,
        ),
        Workload(
            "isotonic-regression",
            f"{64 * scale}×512",
            normal(x=(64 * scale, 512)),
            jgrads=lambda x: ops.IsotonicRegression(x).output,
            jax=None,
            tensorflow=lambda tf, x: tf.raw_ops.IsotonicRegression(input=x).output,
            torch=None,
        ),
    ]
