"""Steps that do little arithmetic for each element: activations, a scaling, and short softmaxes."""

import jax
import jax.numpy as jnp

from benchmarks.workload import Workload, normal
from jgrads import raw_ops as ops


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the rows."""
    rows, batch = 4096 * scale, 16 * scale
    return [
        Workload(
            "tanh",
            f"{rows}×1024",
            normal(x=(rows, 1024)),
            jgrads=lambda x: ops.Tanh(x),
            jax=lambda x: jnp.tanh(x),
            tensorflow=lambda tf, x: tf.tanh(x),
            torch=lambda torch, x: torch.tanh(x),
        ),
        Workload(
            "sigmoid",
            f"{rows}×1024",
            normal(x=(rows, 1024)),
            jgrads=lambda x: ops.Sigmoid(x),
            jax=lambda x: jax.nn.sigmoid(x),
            tensorflow=lambda tf, x: tf.sigmoid(x),
            torch=lambda torch, x: torch.sigmoid(x),
        ),
        Workload(
            "mul-broadcast",
            f"{rows}×1024 by 1024",
            normal(x=(rows, 1024), scale=(1024,)),
            jgrads=lambda x, scale: ops.Mul(x, scale),
            jax=lambda x, scale: x * scale,
            tensorflow=lambda tf, x, scale: x * scale,
            torch=lambda torch, x, scale: x * scale,
        ),
        Workload(
            "softmax-short-rows",
            f"{batch}×8×512×49",
            normal(x=(batch, 8, 512, 49)),
            jgrads=lambda x: ops.Softmax(x),
            jax=lambda x: jax.nn.softmax(x),
            tensorflow=lambda tf, x: tf.nn.softmax(x),
            torch=lambda torch, x: torch.softmax(x, -1),
        ),
    ]
