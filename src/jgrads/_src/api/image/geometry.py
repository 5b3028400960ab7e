"""Flips, turns, crops and pads. Each takes an image or a batch of them, of any dtype."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.arguments import checks, errors, ids
from jgrads._src.arguments import images as arguments
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import ANY, Tensor
from jgrads._src.arguments.public import public
from jgrads._src.arguments.shapes import in_range
from jgrads._src.kernels import rows

Array = jax.Array

HEIGHT, WIDTH = -3, -2


def read(image: Tensor) -> Array:
    return arguments.read("image", image, 3, 4, allowed=ANY)


@public
def flip_left_right(image: Tensor) -> Array:
    """Reverses the columns."""
    return jnp.flip(read(image), WIDTH)


@public
def flip_up_down(image: Tensor) -> Array:
    """Reverses the rows."""
    return jnp.flip(read(image), HEIGHT)


@public
def transpose(image: Tensor, name: str | None = None) -> Array:
    """Swaps the rows and the columns."""
    return read(image).swapaxes(HEIGHT, WIDTH)


@public
def rot90(image: Tensor, k: Tensor = 1, name: str | None = None) -> Array:
    """Makes `k` quarter turns counterclockwise. For a square image, `k` may be traced."""
    x, turns = read(image), _scalar("k", k)
    rotations = [partial(jnp.rot90, k=n, axes=(HEIGHT, WIDTH)) for n in range(4)]
    if not checks.is_traced(turns):
        return rotations[turns % 4](x)
    if x.shape[HEIGHT] != x.shape[WIDTH]:
        need = f"be static, since it decides the shape of a turned image of shape {x.shape}"
        raise errors.not_static("k", need)
    return lax.switch(turns % 4, rotations, x)


def _scalar(argument: str, value: Tensor) -> Any:
    result: Any = ids.read(argument, value)
    checks.rank(argument, result, 0)
    return result


def target_size(height: Ints, width: Ints) -> tuple[int, int]:
    return (
        checks.integer("target_height", height, least=1),
        checks.integer("target_width", width, least=1),
    )


def _corner(
    x: Array, offsets: tuple[Tensor, Tensor], target: tuple[int, int], *, grows: bool
) -> tuple[list[Any], Any]:
    """Where the smaller image starts in the larger one, on each axis, and whether it fits there."""
    starts, fits = [], True
    sides = zip(("height", "width"), offsets, x.shape[HEIGHT:-1], target, strict=True)
    for side, value, old, new in sides:
        room = new - old if grows else old - new
        if room < 0:
            need = f"be at {'least' if grows else 'most'} {old}, the {side} of `image`"
            raise errors.value_error(f"target_{side}", need, new)
        offset = _scalar(f"offset_{side}", value)
        ids.check_range(f"offset_{side}", offset, room + 1)
        starts.append(offset.astype(np.int32))
        fits &= in_range(offset, room + 1)
    return [*[np.int32(0)] * (x.ndim - 3), *starts, np.int32(0)], fits


def _only_if(fits: Any, y: Array) -> Array:
    """A traced offset that is out of range is not clamped."""
    if not checks.is_traced(fits):
        return y
    return jnp.where(fits, y, jnp.asarray(rows.missing(y.dtype), y.dtype))


@public
def crop_to_bounding_box(
    image: Tensor,
    offset_height: Tensor,
    offset_width: Tensor,
    target_height: Ints,
    target_width: Ints,
) -> Array:
    """The part of the target's size whose top left pixel is at the offsets, which may be traced."""
    x, target = read(image), target_size(target_height, target_width)
    starts, fits = _corner(x, (offset_height, offset_width), target, grows=False)
    shape = (*x.shape[:HEIGHT], *target, x.shape[-1])
    return _only_if(fits, lax.dynamic_slice(x, starts, shape))


@public
def pad_to_bounding_box(
    image: Tensor,
    offset_height: Tensor,
    offset_width: Tensor,
    target_height: Ints,
    target_width: Ints,
) -> Array:
    """Zeros of the target's size, with the image at the offsets, which may be traced."""
    x, target = read(image), target_size(target_height, target_width)
    starts, fits = _corner(x, (offset_height, offset_width), target, grows=True)
    zeros = jnp.zeros_like(x, shape=(*x.shape[:HEIGHT], *target, x.shape[-1]))
    return _only_if(fits, lax.dynamic_update_slice(zeros, x, starts))


@public
def central_crop(image: Tensor, central_fraction: float) -> Array:
    """The middle `central_fraction` of the rows and the columns. Equal margins are rounded down."""
    x, fraction = read(image), checks.number("central_fraction", central_fraction)
    if not 0 < fraction <= 1:
        raise errors.value_error("central_fraction", "lie in (0, 1]", fraction)
    height, width = x.shape[HEIGHT:-1]
    top, left = (int((n - n * fraction) / 2) for n in (height, width))
    return x[..., top : height - top, left : width - left, :]


@public
def resize_with_crop_or_pad(image: Tensor, target_height: Ints, target_width: Ints) -> Array:
    """Crops each side, or pads it with zeros, about its middle. An odd pixel goes at the end."""
    x = read(image)
    widths = [(0, 0, 0)] * x.ndim
    for axis, new in zip((HEIGHT, WIDTH), target_size(target_height, target_width), strict=True):
        change = new - x.shape[axis]
        before = int(change / 2)
        widths[axis] = (before, change - before, 0)
    return lax.pad(x, jnp.zeros((), x.dtype), widths)
