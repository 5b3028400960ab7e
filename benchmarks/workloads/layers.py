"""Single layers of a network."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax

from benchmarks.workload import Inputs, Workload, normal, on_layers
from jgrads import raw_ops as ops


def describe(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def depthwise(name: str, x: tuple[int, ...], stride: int, floor: float) -> Workload:
    inputs = normal(x=x, w=(3, 3, x[-1], 1))
    return on_layers(
        name, describe(x), inputs, lambda layers, x, w: layers.depthwise(x, w, stride), floor=floor
    )


def conv(name: str, x: tuple[int, ...], size: int, outputs: int, stride: int) -> Workload:
    return on_layers(
        name,
        f"{describe(x)} → {outputs}",
        normal(x=x, filter=(size, size, x[-1], outputs)),
        lambda layers, x, filter: layers.conv(x, filter, stride),
    )


def max_pool(name: str, batch: int, size: int, floor: float) -> Workload:
    x = (batch, 56, 56, 64)
    return on_layers(
        name, describe(x), normal(x=x), lambda layers, x: layers.max_pool(x, size, 2), floor=floor
    )


def plain_average_pool(x: jax.Array) -> jax.Array:
    def sums(x: Any) -> jax.Array:
        return lax.reduce_window(x, 0.0, lax.add, (1, 3, 3, 1), (1, 1, 1, 1), "SAME")

    return sums(x) / sums(np.ones((1, *x.shape[1:3], 1), x.dtype))


def logits_and_labels(rng: np.random.Generator, rows: int) -> Inputs:
    return normal(logits=(rows, 32000))(rng) | {"labels": rng.integers(0, 32000, rows, np.int32)}


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the batch."""
    return [
        depthwise("depthwise", (16 * scale, 28, 28, 144), stride=1, floor=15),
        depthwise("depthwise-stride2", (16 * scale, 56, 56, 96), stride=2, floor=8),
        conv("conv3x3", (16 * scale, 28, 28, 64), size=3, outputs=64, stride=1),
        conv("conv3x3-stride2", (16 * scale, 56, 56, 32), size=3, outputs=64, stride=2),
        conv("conv1x1", (16 * scale, 28, 28, 144), size=1, outputs=32, stride=1),
        Workload(
            "conv3x3x3",
            f"{2 * scale}×16×32×32×16 → 16",
            normal(x=(2 * scale, 16, 32, 32, 16), filter=(3, 3, 3, 16, 16)),
            jgrads=lambda x, filter: ops.Conv3D(x, filter, [1] * 5, "SAME"),
            jax=lambda x, filter: lax.conv_general_dilated(
                x, filter, (1, 1, 1), "SAME", dimension_numbers=("NDHWC", "DHWIO", "NDHWC")
            ),
            tensorflow=lambda tf, x, filter: tf.nn.conv3d(x, filter, [1] * 5, "SAME"),
            torch=lambda torch, x, filter: torch.conv3d(
                x.movedim(-1, 1), filter.permute(4, 3, 0, 1, 2), padding=1
            ).movedim(1, -1),
            floor=3,
        ),
        max_pool("max-pool2x2", 16 * scale, size=2, floor=8),
        max_pool("max-pool3x3-stride2", 16 * scale, size=3, floor=5),
        Workload(
            "avg-pool3x3",
            f"{16 * scale}×28×28×128",
            normal(x=(16 * scale, 28, 28, 128)),
            jgrads=lambda x: ops.AvgPool(x, [1, 3, 3, 1], [1, 1, 1, 1], "SAME"),
            jax=plain_average_pool,
            tensorflow=lambda tf, x: tf.nn.avg_pool2d(x, 3, 1, "SAME"),
            torch=lambda torch, x: torch.nn.functional.avg_pool2d(
                x.movedim(-1, 1), 3, 1, 1, count_include_pad=False
            ).movedim(1, -1),
        ),
        on_layers(
            "batch-norm",
            f"{16 * scale}×56×56×64",
            normal(x=(16 * scale, 56, 56, 64), scale=(64,), offset=(64,)),
            lambda layers, x, scale, offset: layers.batch_norm(x, scale, offset)[0],
        ),
        Workload(
            "softmax",
            f"{4096 * scale}×1024",
            normal(x=(4096 * scale, 1024)),
            jgrads=lambda x: ops.Softmax(x),
            jax=lambda x: jax.nn.softmax(x),
            tensorflow=lambda tf, x: tf.nn.softmax(x),
            torch=lambda torch, x: torch.softmax(x, -1),
        ),
        on_layers(
            "sparse-cross-entropy",
            f"{256 * scale}×32000",
            partial(logits_and_labels, rows=256 * scale),
            lambda layers, logits, labels: layers.cross_entropy(logits, labels),
        ),
    ]
