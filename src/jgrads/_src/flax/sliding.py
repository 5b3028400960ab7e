"""What the convolution layers share: Keras's window arguments, the layout, and the bias."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import nnx

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import Tensor
from jgrads._src.arguments.window import spans_of
from jgrads._src.flax import activations
from jgrads._src.flax import precision as precisions
from jgrads._src.flax.activations import Activation
from jgrads._src.flax.initializers import Initializer
from jgrads._src.flax.layer import Layer, check_features, named, read
from jgrads._src.ops.bias import BiasAdd


class Sliding(Layer):
    """A layer that slides a window. Subclasses see one batch axis, and channels last."""

    _rank: ClassVar[int] = 2
    _paddings: ClassVar[tuple[str, ...]] = ("valid", "same")
    _takes_amounts: ClassVar[bool] = True  # ((top, bottom), (left, right)), for images
    activation: Activation
    precision: str | None = None  # for a pickled layer that lacks it

    def _configure(
        self,
        in_features: int,
        kernel_size: Ints,
        strides: Ints,
        padding: str,
        data_format: str | None,
        dilation_rate: Ints,
    ) -> None:
        self.in_features = checks.integer("in_features", in_features, least=1)
        self.kernel_size = self._per_axis("kernel_size", kernel_size)
        self.strides = self._per_axis("strides", strides)
        self.dilation_rate = self._per_axis("dilation_rate", dilation_rate)
        padding = padding.lower() if isinstance(padding, str) else padding
        self.padding: Any
        if (
            self._takes_amounts
            and self._rank == 2
            and isinstance(padding, tuple)
            and len(padding) == 2
        ):
            self.padding = tuple(self._per_axis("padding", pair, least=0) for pair in padding)
        else:
            self.padding = checks.choice("padding", padding, self._paddings)
        formats = ("channels_last", "channels_first")
        data_format = formats[0] if data_format is None else data_format
        self.data_format = checks.choice("data_format", data_format, formats)

    def _per_axis(self, argument: str, value: Ints, least: int = 1) -> tuple[int, ...]:
        entries = checks.integers(argument, value, 1, self._rank, least=least)
        return entries * (self._rank // len(entries))

    def _add_bias(self, wanted: bool, initializer: Initializer, size: int, rngs: nnx.Rngs) -> None:
        self.bias = self._optional_weight(
            "use_bias", wanted, "bias_initializer", initializer, (size,), rngs
        )

    def _steps(self) -> dict[str, Any]:
        return {"strides": (1, *self.strides, 1), "dilations": (1, *self.dilation_rate, 1)}

    def _window(self, x: jax.Array) -> dict[str, Any]:
        """The attributes of a forward convolution of `x`. Keras refuses an empty result."""
        sizes, spans = x.shape[1:-1], spans_of(self.kernel_size, self.dilation_rate)
        if self.padding == "valid" and any(n < k for n, k in zip(sizes, spans, strict=True)):
            need = f"have a spatial size of at least {spans}, the window's, with 'valid' padding"
            raise errors.value_error("inputs", need, sizes)
        if isinstance(self.padding, tuple):
            amounts = (0, 0, *self.padding[0], *self.padding[1], 0, 0)
            return self._steps() | {"padding": "EXPLICIT", "explicit_paddings": amounts}
        return self._steps() | {"padding": self.padding.upper()}

    def _convolve(self, x: jax.Array) -> jax.Array:
        raise NotImplementedError

    @named
    def __call__(self, inputs: Tensor) -> jax.Array:
        """Any number of batch axes, or none, may come before the spatial and channel axes."""
        x = self._input(inputs)
        own = self._rank + 1
        checks.min_rank("inputs", x, own)
        channels = -own if self.data_format == "channels_first" else -1
        check_features(x, channels, self.in_features)
        x, batch = jnp.moveaxis(x, channels, -1), x.shape[:-own]
        with precisions.applied(self.precision):
            y = self._convolve(x.reshape(math.prod(batch), *x.shape[-own:]))
        if self.bias is not None:
            y = BiasAdd(y, read(self.bias, y.dtype))
        y = jnp.moveaxis(y.reshape(*batch, *y.shape[1:]), -1, channels)
        return activations.apply(self.activation, y)
