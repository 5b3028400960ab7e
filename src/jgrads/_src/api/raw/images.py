"""Image ops that have no gradient in TensorFlow."""

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.image import adjustments
from jgrads._src.arguments import checks
from jgrads._src.arguments import images as arguments
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, Tensor, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.kernels.image.resize import area
from jgrads._src.ops.resize import resize

Array = jax.Array


@composed()
def AdjustHue(images: Tensor, delta: Tensor) -> Array:
    return adjustments.adjust_hue(images, delta)


@composed()
def AdjustSaturation(images: Tensor, scale: Tensor) -> Array:
    return adjustments.adjust_saturation(images, scale)


@composed()
def ResizeArea(images: Tensor, size: Ints, align_corners: bool = False) -> Array:
    return resize(area, images, size, align_corners=align_corners)


def _noise(key: Array, x: Array, shape: tuple[int, ...], kind: str) -> Array | float:
    """Values in the range of each image, or around the mean of each of its channels."""
    if checks.choice("noise", kind, ("uniform", "gaussian", "zero")) == "zero":
        return 0.0
    axes = (1, 2, 3) if kind == "uniform" else (1, 2)
    low, high = x.min(axes, keepdims=True), x.max(axes, keepdims=True)
    if kind == "uniform":
        return jax.random.uniform(key, shape, x.dtype, low, high)
    spread = x.std(axes, keepdims=True) * jax.random.normal(key, shape, x.dtype)
    return jnp.clip(x.mean(axes, keepdims=True) + spread, low, high)


def _register_glimpse(op: str, always_names_centre: bool) -> None:
    @composed(op)
    def adapter(
        input: Tensor,
        size: Ints,
        offsets: Tensor,
        centered: bool = True,
        normalized: bool = True,
        uniform_noise: bool = True,
        noise: str = "uniform",
        *,
        key: Array,
    ) -> Array:
        x, points = arguments.read("input", input, 4), operands(FLOAT, offsets=offsets)[0]
        x = jax.lax.stop_gradient(x)
        checks.shape("offsets", points, (x.shape[0], 2), "a point for each image")
        window, whole = arguments.size("size", size), np.array(x.shape[1:3], points.dtype)
        points = points * whole if normalized else points
        names_centre = always_names_centre or (centered and normalized)
        if centered:
            points = (points / 2 if names_centre else points) + whole / 2
        if names_centre:
            points -= np.array(window, points.dtype) / 2
        top, left = points.astype(np.int32).T[:, :, None, None]
        rows, columns = top + np.arange(window[0])[:, None], left + np.arange(window[1])
        inside = (rows >= 0) & (rows < x.shape[1]) & (columns >= 0) & (columns < x.shape[2])
        seen = jax.vmap(lambda image, i, j: image[i, j])(x, rows, columns)
        kind = noise or ("uniform" if uniform_noise else "gaussian")
        return jnp.where(inside[..., None], seen, _noise(key, x, seen.shape, kind))


_register_glimpse("ExtractGlimpse", always_names_centre=True)
_register_glimpse("ExtractGlimpseV2", always_names_centre=False)
