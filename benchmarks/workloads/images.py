"""Resampling, as a segmentation decoder and a detector's box head use it."""

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.workload import Inputs, Workload, normal
from jgrads import raw_ops as ops

CROP = (7, 7)


def plain_crop(x: jax.Array, boxes: jax.Array, owners: jax.Array) -> jax.Array:
    """The boxes lie inside the image."""

    def samples(axis: int) -> tuple[jax.Array, jax.Array]:
        p = jnp.linspace(boxes[:, axis], boxes[:, axis + 2], CROP[axis], axis=1)
        p *= x.shape[axis + 1] - 1
        return jnp.floor(p).astype(int), p - jnp.floor(p)

    (i, u), (j, v) = samples(0), samples(1)
    b, i, j = owners[:, None, None], i[:, :, None], j[:, None, :]
    u, v = u[:, :, None, None], v[:, None, :, None]
    top, bottom = ((1 - v) * x[b, row, j] + v * x[b, row, j + 1] for row in (i, i + 1))
    return (1 - u) * top + u * bottom


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the images and boxes."""
    batch, images, count = 8 * scale, 2 * scale, 512 * scale

    def proposals(rng: np.random.Generator) -> Inputs:
        corners, sides = rng.uniform(0, 0.6, (count, 2)), rng.uniform(0.05, 0.39, (count, 2))
        return {
            "x": rng.standard_normal((images, 50, 76, 256), np.float32),
            "boxes": np.hstack([corners, corners + sides]).astype(np.float32),
            "owners": np.repeat(np.arange(images, dtype=np.int32), count // images),
        }

    return [
        Workload(
            "resize-bilinear",
            f"{batch}×64×64×64 → 128×128",
            normal(x=(batch, 64, 64, 64)),
            jgrads=lambda x: ops.ResizeBilinear(x, [128, 128], half_pixel_centers=True),
            jax=lambda x: jax.image.resize(x, (batch, 128, 128, 64), "bilinear"),
            tensorflow=lambda tf, x: tf.image.resize(x, [128, 128]),
            torch=lambda torch, x: torch.nn.functional.interpolate(
                x.movedim(-1, 1), (128, 128), mode="bilinear"
            ).movedim(1, -1),
        ),
        Workload(
            "crop-and-resize",
            f"{count} boxes of {images}×50×76×256 → 7×7",
            proposals,
            jgrads=lambda x, boxes, owners: ops.CropAndResize(x, boxes, owners, CROP),
            jax=plain_crop,
            tensorflow=lambda tf, x, boxes, owners: tf.image.crop_and_resize(
                x, boxes, owners, CROP
            ),
            torch=None,
            constants=frozenset({"boxes"}),  # as in Faster R-CNN
            oracles=("jax",),  # TensorFlow's threads race where boxes overlap, and lose up to 2%
        ),
    ]
