"""Colour, area resizing and glimpses."""

from collections.abc import Callable

import jax

from jgrads._src.api.image import adjustments
from jgrads._src.api.image.glimpses import glimpses
from jgrads._src.api.raw.exporting import plain
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.registry import NewKey, composed
from jgrads._src.kernels.image.resize import area
from jgrads._src.ops.resize import resize

Array = jax.Array


@plain
def AdjustHue(images: Tensor, delta: Tensor, name: str | None = None) -> Array:
    """RGB `images`, with `delta` turns added to their hue.

    Gradient: That of `image.adjust_hue`. TensorFlow has none.
    """
    return adjustments.adjust_hue(images, delta)


@plain
def AdjustSaturation(images: Tensor, scale: Tensor, name: str | None = None) -> Array:
    """RGB `images`, with their saturation multiplied by `scale` and clipped to [0, 1].

    Gradient: That of `image.adjust_saturation`. TensorFlow has none.
    """
    return adjustments.adjust_saturation(images, scale)


@plain
def ResizeArea(
    images: Tensor, size: Ints, align_corners: bool = False, name: str | None = None
) -> Array:
    """Each new pixel is the mean of the area that it covers.

    Gradient: The transpose of that mean. TensorFlow has none.
    """
    return resize(area, images, size, align_corners=align_corners)


@plain
def ExtractGlimpseV2(
    input: Tensor,
    size: Ints,
    offsets: Tensor,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    noise: str = "uniform",
    name: str | None = None,
    *,
    key: Array | None = None,
) -> Array:
    """`image.extract_glimpse`. `uniform_noise` chooses the noise only if `noise` is empty.

    Gradient: None.
    """
    kind = noise or ("uniform" if uniform_noise else "gaussian")
    return glimpses(input, size, offsets, centered, normalized, kind, key)


@plain
def ExtractGlimpse(
    input: Tensor,
    size: Ints,
    offsets: Tensor,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    noise: str = "uniform",
    name: str | None = None,
    *,
    key: Array | None = None,
) -> Array:
    """`ExtractGlimpseV2`, but `offsets` always name the windows' centres.

    With `centered` they count half: the centre lies `offsets` / 2 from the image's.

    Gradient: None.
    """
    kind = noise or ("uniform" if uniform_noise else "gaussian")
    return glimpses(input, size, offsets, centered, normalized, kind, key, always_names_centre=True)


def _register_glimpse(op: Callable[..., Array]) -> None:
    @composed(op.__name__)
    def adapter(
        input: Tensor,
        size: Ints,
        offsets: Tensor,
        centered: bool = True,
        normalized: bool = True,
        uniform_noise: bool = True,
        noise: str = "uniform",
        *,
        key: NewKey,
    ) -> Array:
        settings = centered, normalized, uniform_noise, noise
        return op(input, size, offsets, *settings, key=None if noise == "zero" else key())


_register_glimpse(ExtractGlimpse)
_register_glimpse(ExtractGlimpseV2)
