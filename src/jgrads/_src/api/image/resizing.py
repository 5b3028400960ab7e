"""Resizing, with or without the aspect ratio."""

from functools import partial

import jax
import numpy as np

from jgrads._src.api.image.geometry import pad_to_bounding_box, target_size
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments import images as arguments
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.public import public
from jgrads._src.kernels.image import resize as kernels
from jgrads._src.ops import resize as ops
from jgrads._src.ops.warp import CropAndResize

Array = jax.Array


class ResizeMethod:
    """The values of `method` in `resize`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


_METHODS = [value for name, value in vars(ResizeMethod).items() if name.isupper()]
UNFILTERED = {
    "bilinear": kernels.bilinear,
    "nearest": kernels.nearest,
    "bicubic": kernels.bicubic,
    "area": kernels.area,
}
_FILTERS = {"bilinear": "triangle", "bicubic": "keyscubic"}


def _method(method: str, antialias: bool) -> ops.Method:
    method, antialias = (
        checks.choice("method", method, _METHODS),
        checks.flag("antialias", antialias),
    )
    if method in UNFILTERED and not (antialias and method in _FILTERS):
        return UNFILTERED[method]
    return partial(kernels.filtered, name=_FILTERS.get(method, method), antialias=antialias)


def _fitted(argument: str, sides: np.ndarray, x: Array) -> list[int]:
    if not sides.all():
        need = f"leave a row and a column of an image of shape {x.shape}"
        raise errors.value_error(argument, need, sides.astype(int).tolist())
    return sides.astype(int).tolist()


def sized(images: Tensor, size: Ints, preserve_aspect_ratio: bool) -> tuple[Array, list[int]]:
    """An image or a batch, and the height and width that `resize` gives it."""
    x, new = arguments.read("images", images, 3, 4), list(arguments.size("size", size))
    if checks.flag("preserve_aspect_ratio", preserve_aspect_ratio):
        old = np.array(x.shape[-3:-1], np.float32)
        new = _fitted("size", np.rint(old * (np.array(new, np.float32) / old).min()), x)
    return x, new


def resized(
    method: ops.Method,
    x: Array,
    size: list[int],
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Array:
    """`ops.resize` of a batch, or of a single image."""
    y = ops.resize(method, x if x.ndim == 4 else x[None], size, align_corners, half_pixel_centers)
    return y if x.ndim == 4 else y[0]


@public
def resize(
    images: Tensor,
    size: Ints,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Array:
    """An image or a batch at `size`, [height, width]. It is float32, unless `method` is "nearest".

    `method` is one of `ResizeMethod`, and pixels have their centres at half-integers. `antialias`
    widens the kernel to shrink an image, which changes nothing for "nearest" and "area". With
    `preserve_aspect_ratio`, the result is the largest of the image's shape that fits in `size`.

    >>> from jgrads import image
    >>> image.resize([[[0], [0], [8], [0]]], [1, 2]).ravel().tolist()
    [0.0, 4.0]
    """
    x, new = sized(images, size, preserve_aspect_ratio)
    return resized(_method(method, antialias), x, new, half_pixel_centers=True)


@public
def resize_with_pad(
    image: Tensor,
    target_height: Ints,
    target_width: Ints,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Array:
    """Resizes an image or a batch to fit the target undistorted, and centres it among zeros."""
    x, target = arguments.read("image", image, 3, 4), target_size(target_height, target_width)
    old, room = np.array(x.shape[-3:-1], np.float32), np.array(target, np.float32)
    sides = old / (old / room).max()
    new = _fitted("target_height" if sides[0] < 1 else "target_width", np.floor(sides), x)
    top, left = np.floor((room - sides) / 2).clip(0).astype(int).tolist()
    return pad_to_bounding_box(resize(x, new, method, antialias=antialias), top, left, *target)


@public
def crop_and_resize(
    image: Tensor,
    boxes: Tensor,
    box_indices: Tensor,
    crop_size: Ints,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Array:
    """A float32 crop of `crop_size` for each box, as `raw_ops.CropAndResize` describes."""
    with errors.renaming(box_ind="box_indices"):
        return CropAndResize(image, boxes, box_indices, crop_size, method, extrapolation_value)
