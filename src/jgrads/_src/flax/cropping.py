"""Cuts images to a size or to its proportions. Channels come last."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax

from jgrads._src.api.image.resizing import resize
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.flax.layer import named
from jgrads._src.flax.randomness import Stochastic

Array = jax.Array


def _taken(images: Tensor, height: int, width: int) -> Array:
    x = jnp.asarray(images)
    checks.min_rank("images", x, 3)
    checks.integer("height", height, least=1)
    checks.integer("width", width, least=1)
    return x


def _middle(x: Array, height: int, width: int) -> Array:
    top, left = (x.shape[-3] - height) // 2, (x.shape[-2] - width) // 2
    return x[..., top : top + height, left : left + width, :]


def _covers(x: Array, height: int, width: int) -> bool:
    return x.shape[-3] >= height and x.shape[-2] >= width


def smart_resize(images: Tensor, height: int, width: int, method: str = "bilinear") -> Array:
    """Resizes the largest middle part of each image that has the proportions of the new size.

    This is Keras's `Resizing` with `crop_to_aspect_ratio`.

    >>> import jax.numpy as jnp
    >>> from jgrads.flax import smart_resize
    >>> smart_resize(jnp.arange(3.0).reshape(1, 3, 1), 2, 2)[..., 0].tolist()
    [[1.0, 1.0], [1.0, 1.0]]
    """
    with errors.errors_from("smart_resize"):
        x = _taken(images, height, width)
        rows, columns = x.shape[-3:-1]
        sizes = min(rows, columns * height // width), min(columns, rows * width // height)
        y = resize(_middle(x, *(max(size, 1) for size in sizes)), (height, width), method)
        return y.astype(x.dtype) if jnp.issubdtype(x.dtype, jnp.floating) else y


def center_crop(images: Tensor, height: int, width: int) -> Array:
    """The middle of each image, as `keras.layers.CenterCrop`. A smaller one gets `smart_resize`.

    >>> import jax.numpy as jnp
    >>> from jgrads.flax import center_crop
    >>> center_crop(jnp.arange(4.0).reshape(1, 4, 1), 1, 2)[..., 0].tolist()
    [[1.0, 2.0]]
    """
    with errors.errors_from("center_crop"):
        x = _taken(images, height, width)
    return (_middle if _covers(x, height, width) else smart_resize)(x, height, width)


class RandomCrop(Stochastic):
    """Cuts one random window out of all of a batch's images in training, as Keras's layer does.

    In inference it returns them whole. With `resize`, as before Keras 3.6, it gives `smart_resize`
    there, and also for images that are smaller than the window.
    """

    @named
    def __init__(self, height: int, width: int, *, resize: bool = False, rngs: nnx.Rngs) -> None:
        self.height = checks.integer("height", height, least=1)
        self.width = checks.integer("width", width, least=1)
        self.resize = checks.flag("resize", resize)
        self._take_stream(rngs)

    @named
    def __call__(self, inputs: Tensor, training: bool | None = None) -> Array:
        size = self.height, self.width
        x, training = _taken(inputs, *size), self._is_training(training)
        if training and _covers(x, *size):
            for axis, length in zip((-3, -2), size, strict=True):
                start = jax.random.randint(self.rngs(), (), 0, x.shape[axis] - length + 1)
                x = lax.dynamic_slice_in_dim(x, start, length, axis)
            return x
        if self.resize:
            return smart_resize(x, *size)
        if training:
            raise errors.value_error("inputs", f"be at least {size} in size", f"shape {x.shape}")
        return x
