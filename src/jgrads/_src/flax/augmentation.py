"""Layers that change each image of a batch at random in training. Channels come last."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from flax import nnx

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import widen
from jgrads._src.flax.layer import named
from jgrads._src.flax.noise import Perturbing
from jgrads._src.ops.warp import ImageProjectiveTransformV3

Array = jax.Array
Factor = float | Sequence[float]
"""The two ends of a range. One number f stands for −f and f."""


def _range(argument: str, factor: Factor) -> tuple[float, float]:
    ends = factor if isinstance(factor, Sequence) else (-factor, factor)
    if len(ends) != 2:
        raise errors.value_error(argument, "be a number, or a pair of numbers", factor)
    low, high = sorted(checks.number(argument, end) for end in ends)
    return low, high


class _OfImages(Perturbing):
    def _change(self, images: Array) -> Array:
        raise NotImplementedError

    def _perturb(self, x: Array) -> Array:
        checks.min_rank("inputs", x, 3)
        return self._change(widen(x).reshape(math.prod(x.shape[:-3]), *x.shape[-3:])).reshape(
            x.shape
        )

    def _draw(self, images: Array, ends: tuple[float, float]) -> Array:
        """One number for each image, as (batch, 1, 1, 1)."""
        return jax.random.uniform(self.rngs(), (images.shape[0], 1, 1, 1), images.dtype, *ends)


class RandomFlip(_OfImages):
    """Mirrors half of the images in training, as `keras.layers.RandomFlip`.

    `mode` is "horizontal", "vertical" or "horizontal_and_vertical".
    """

    @named
    def __init__(self, mode: str = "horizontal_and_vertical", *, rngs: nnx.Rngs) -> None:
        modes = ("horizontal", "vertical", "horizontal_and_vertical")
        self.mode = checks.choice("mode", mode, modes)
        self._take_stream(rngs)

    def _change(self, images: Array) -> Array:
        for axis, direction in ((1, "vertical"), (2, "horizontal")):
            if direction in self.mode:
                images = jnp.where(self._draw(images, (0, 1)) < 0.5, jnp.flip(images, axis), images)
        return images


class _Warping(_OfImages):
    def _configure(
        self, fill_mode: str, interpolation: str, fill_value: float, rngs: nnx.Rngs
    ) -> None:
        modes = ("reflect", "wrap", "constant", "nearest")
        self.fill_mode = checks.choice("fill_mode", fill_mode, modes)
        self.interpolation = checks.choice("interpolation", interpolation, ("bilinear", "nearest"))
        self.fill_value = checks.number("fill_value", fill_value)
        self._take_stream(rngs)

    def _warp(self, images: Array, *rows: tuple[Array | int, ...]) -> Array:
        """`rows` are the affine map from an output's (x, y) to its source, both from the centre."""
        (a, b, right), (c, d, down) = rows
        y, x = ((size - 1) / 2 for size in images.shape[1:3])
        entries = (a, b, x + right - a * x - b * y, c, d, y + down - c * x - d * y, 0, 0)
        transforms = jnp.stack(jnp.broadcast_arrays(*entries), -1).reshape(-1, 8)
        return ImageProjectiveTransformV3(
            images,
            transforms.astype(jnp.float32),
            images.shape[1:3],
            self.fill_value,
            self.interpolation.upper(),
            self.fill_mode.upper(),
        )


class RandomRotation(_Warping):
    """Turns each image by up to `factor` of a full turn, as `keras.layers.RandomRotation`."""

    @named
    def __init__(
        self,
        factor: Factor,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        *,
        fill_value: float = 0.0,
        rngs: nnx.Rngs,
    ) -> None:
        self.factor = _range("factor", factor)
        self._configure(fill_mode, interpolation, fill_value, rngs)

    def _change(self, images: Array) -> Array:
        angle = 2 * math.pi * self._draw(images, self.factor)
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        return self._warp(images, (cos, -sin, 0), (sin, cos, 0))


class _PerAxis(_Warping):
    @named
    def __init__(
        self,
        height_factor: Factor,
        width_factor: Factor | None = None,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        *,
        fill_value: float = 0.0,
        rngs: nnx.Rngs,
    ) -> None:
        self.height_factor = _range("height_factor", height_factor)
        self.width_factor = None if width_factor is None else _range("width_factor", width_factor)
        self._configure(fill_mode, interpolation, fill_value, rngs)

    def _factors(self, images: Array) -> tuple[Array, Array]:
        height = self._draw(images, self.height_factor)
        return height, self._draw(images, self.width_factor) if self.width_factor else height


class RandomZoom(_PerAxis):
    """Zooms each image in training, as `keras.layers.RandomZoom`.

    A positive factor zooms out. With no `width_factor`, images keep their proportions.
    """

    def _change(self, images: Array) -> Array:
        height, width = self._factors(images)
        return self._warp(images, (1 + width, 0, 0), (0, 1 + height, 0))


class RandomTranslation(_PerAxis):
    """Shifts each image by fractions of its size, as `keras.layers.RandomTranslation`.

    Positive factors shift down and to the right. With no `width_factor`, both shifts are one draw.
    """

    def _change(self, images: Array) -> Array:
        down, right = self._factors(images)
        return self._warp(images, (1, 0, -right * images.shape[2]), (0, 1, -down * images.shape[1]))


class _OfValues(_OfImages):
    @named
    def __init__(
        self, factor: Factor, value_range: Sequence[float] = (0, 255), *, rngs: nnx.Rngs
    ) -> None:
        self.factor = _range("factor", factor)
        self.value_range = _range("value_range", value_range)
        self._take_stream(rngs)


class RandomBrightness(_OfValues):
    """Adds up to `factor` times the width of `value_range`, as `keras.layers.RandomBrightness`."""

    def _change(self, images: Array) -> Array:
        low, high = self.value_range
        return jnp.clip(images + self._draw(images, self.factor) * (high - low), low, high)


class RandomContrast(_OfValues):
    """Scales each channel's distances from its mean, as `keras.layers.RandomContrast`.

    The scale is 1 + f, for an f in the range `factor`. Results are held within `value_range`.
    """

    def _change(self, images: Array) -> Array:
        mean = images.mean((1, 2), keepdims=True)
        scaled = (images - mean) * (1 + self._draw(images, self.factor)) + mean
        return jnp.clip(scaled, *self.value_range)
