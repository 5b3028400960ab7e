"""Windows cut from images, with noise where they leave the image."""

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.arguments import checks, images
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, Tensor, random_key
from jgrads._src.arguments.public import public

Array = jax.Array


def _noise(key: Array, x: Array, shape: tuple[int, ...], kind: str) -> Array:
    """Values in the range of each image, or around the mean of each of its channels."""
    axes = (1, 2, 3) if kind == "uniform" else (1, 2)
    low, high = x.min(axes, keepdims=True), x.max(axes, keepdims=True)
    if kind == "uniform":
        return jax.random.uniform(key, shape, x.dtype, low, high)
    spread = x.std(axes, keepdims=True) * jax.random.normal(key, shape, x.dtype)
    return jnp.clip(x.mean(axes, keepdims=True) + spread, low, high)


def glimpses(
    input: Tensor,
    size: Ints,
    offsets: Tensor,
    centered: bool,
    normalized: bool,
    noise: str,
    key: Array | None,
    *,
    always_names_centre: bool = False,
) -> Array:
    x = jax.lax.stop_gradient(images.read("input", input, 4, allowed=FLOAT))
    kind, window = (
        checks.choice("noise", noise, ("uniform", "gaussian", "zero")),
        images.size("size", size),
    )
    centered, normalized = checks.flag("centered", centered), checks.flag("normalized", normalized)
    with checks.at_once(offsets, x.shape):
        points = images.coordinates("offsets", offsets)
        checks.shape("offsets", points, (x.shape[0], 2), "a point for each image")
        whole = np.array([x.shape[1:3]], points.dtype)
        points = points * whole if normalized else points
        names_centre = always_names_centre or (centered and normalized)
        if centered:
            points = (points / 2 if names_centre else points) + whole / 2
        if names_centre:
            points -= np.array([window], points.dtype) / 2
        corners = points.astype(np.int32)
    if kind != "zero" and key is None:
        last = np.array([x.shape[1:3]], np.int32) - np.array([window], np.int32)
        need = "put each window's corner where it stays inside the image, unless `key` is given"
        need += " to draw the noise or `noise` is 'zero'"
        checks.no_loss("offsets", corners, lambda v: (v >= 0) & (v <= last), need)
    top, left = corners.T[:, :, None, None]
    rows = top + np.arange(window[0], dtype=np.int32)[None, :, None]
    columns = left + np.arange(window[1], dtype=np.int32)[None, None]
    inside = (rows >= 0) & (rows < x.shape[1]) & (columns >= 0) & (columns < x.shape[2])
    seen = jax.vmap(lambda image, i, j: image[i, j])(x, rows, columns)
    outside = 0 if kind == "zero" or key is None else _noise(random_key(key), x, seen.shape, kind)
    return jnp.where(inside[..., None], seen, outside)


@public
def extract_glimpse(
    input: Tensor,
    size: Ints,
    offsets: Tensor,
    centered: bool = True,
    normalized: bool = True,
    noise: str = "uniform",
    name: str | None = None,
    *,
    key: Array | None = None,
) -> Array:
    """A window of `size`, [height, width], from each image of a batch. It passes no gradient.

    `offsets` has a [row, column] for each image. By default that is the window's centre, with −1
    and 1 at the image's edges. Otherwise it is the window's top left corner: in pixels or, if
    `normalized`, in fractions of the image, and from the image's corner or, if `centered`, its
    centre.

    Outside the image a window holds `noise`: "zero", or "uniform" or "gaussian" values in the
    image's range. Those two are drawn from `key`. Without it, a window must stay inside its image.
    """
    return glimpses(input, size, offsets, centered, normalized, noise, key)
