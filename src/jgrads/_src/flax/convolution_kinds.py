"""The four kinds of convolution layer, for any rank. `convolution.py` names each rank."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.window import spans_of
from jgrads._src.flax import activations
from jgrads._src.flax import precision as precisions
from jgrads._src.flax.activations import Activation
from jgrads._src.flax.initializers import Initializer
from jgrads._src.flax.layer import named, read
from jgrads._src.flax.precision import Precision
from jgrads._src.flax.sliding import Sliding
from jgrads._src.ops import convolution
from jgrads._src.ops.convolution import (
    Conv2DBackpropInput,
    Conv3DBackpropInputV2,
    DepthwiseConv2dNative,
)


def _slide(
    op: Callable[..., jax.Array], layer: Sliding, x: jax.Array, kernel: nnx.Variable
) -> jax.Array:
    """`op` with the layer's window. The ops have no rank 1, so a sequence goes as a row."""
    if x.ndim > 3:
        return op(x, read(kernel, x.dtype), **layer._window(x))
    padding = layer._window(x)["padding"]
    if padding == "CAUSAL":
        (span,) = spans_of(layer.kernel_size, layer.dilation_rate)
        x, padding = jnp.pad(x, ((0, 0), (span - 1, 0), (0, 0))), "VALID"
    steps = {name: (1, *sizes) for name, sizes in layer._steps().items()}
    return op(x[:, None], read(kernel, x.dtype)[None], padding=padding, **steps)[:, 0]


class Conv(Sliding):
    @named
    def __init__(
        self,
        in_features: int,
        filters: int,
        kernel_size: Ints,
        strides: Ints = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Ints = 1,
        groups: int = 1,
        activation: Activation = None,
        use_bias: bool = True,
        kernel_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
        precision: Precision = None,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.precision = precisions.check(precision)
        self._configure(in_features, kernel_size, strides, padding, data_format, dilation_rate)
        self.activation = activations.check(activation)
        self.filters = checks.integer("filters", filters, least=1)
        self.groups = checks.integer("groups", groups, least=1)
        if self.in_features % self.groups or self.filters % self.groups:
            need = f"divide `in_features`, {in_features}, and `filters`, {filters}"
            raise errors.value_error("groups", need, groups)
        shape = (*self.kernel_size, self.in_features // self.groups, self.filters)
        self.kernel = self._weight("kernel_initializer", kernel_initializer, shape, rngs)
        self._add_bias(use_bias, bias_initializer, self.filters, rngs)

    def _convolve(self, x: jax.Array) -> jax.Array:
        convolve = convolution.Conv3D if self._rank == 3 else convolution.Conv2D
        return _slide(convolve, self, x, self.kernel)


class DepthwiseConv(Sliding):
    @named
    def __init__(
        self,
        in_features: int,
        kernel_size: Ints,
        strides: Ints = 1,
        padding: str = "valid",
        depth_multiplier: int = 1,
        data_format: str | None = None,
        dilation_rate: Ints = 1,
        activation: Activation = None,
        use_bias: bool = True,
        depthwise_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
        precision: Precision = None,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.precision = precisions.check(precision)
        self._configure(in_features, kernel_size, strides, padding, data_format, dilation_rate)
        self.activation = activations.check(activation)
        self.depth_multiplier = checks.integer("depth_multiplier", depth_multiplier, least=1)
        shape = (*self.kernel_size, self.in_features, self.depth_multiplier)
        self.kernel = self._weight("depthwise_initializer", depthwise_initializer, shape, rngs)
        self._add_bias(use_bias, bias_initializer, shape[-2] * shape[-1], rngs)

    def _convolve(self, x: jax.Array) -> jax.Array:
        return _slide(DepthwiseConv2dNative, self, x, self.kernel)


class SeparableConv(Sliding):
    @named
    def __init__(
        self,
        in_features: int,
        filters: int,
        kernel_size: Ints,
        strides: Ints = 1,
        padding: str = "valid",
        data_format: str | None = None,
        dilation_rate: Ints = 1,
        depth_multiplier: int = 1,
        activation: Activation = None,
        use_bias: bool = True,
        depthwise_initializer: Initializer = "glorot_uniform",
        pointwise_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
        precision: Precision = None,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.precision = precisions.check(precision)
        self._configure(in_features, kernel_size, strides, padding, data_format, dilation_rate)
        self.activation = activations.check(activation)
        self.filters = checks.integer("filters", filters, least=1)
        self.depth_multiplier = checks.integer("depth_multiplier", depth_multiplier, least=1)
        shape = (*self.kernel_size, self.in_features, self.depth_multiplier)
        self.depthwise_kernel = self._weight(
            "depthwise_initializer", depthwise_initializer, shape, rngs
        )
        shape = (*[1] * self._rank, shape[-2] * shape[-1], self.filters)
        self.pointwise_kernel = self._weight(
            "pointwise_initializer", pointwise_initializer, shape, rngs
        )
        self._add_bias(use_bias, bias_initializer, self.filters, rngs)

    def _convolve(self, x: jax.Array) -> jax.Array:
        x = _slide(DepthwiseConv2dNative, self, x, self.depthwise_kernel)
        kernel = read(self.pointwise_kernel, x.dtype)
        if self._rank == 1:
            return convolution.Conv2D(x[:, None], kernel[None], (1, 1, 1, 1), "VALID")[:, 0]
        return convolution.Conv2D(x, kernel, (1, 1, 1, 1), "VALID")


class ConvTranspose(Sliding):
    _takes_amounts = False

    @named
    def __init__(
        self,
        in_features: int,
        filters: int,
        kernel_size: Ints,
        strides: Ints = 1,
        padding: str = "valid",
        output_padding: Ints | None = None,
        data_format: str | None = None,
        dilation_rate: Ints = 1,
        activation: Activation = None,
        use_bias: bool = True,
        kernel_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        *,
        dtype: DTypeLike | None = None,
        param_dtype: DTypeLike = jnp.float32,
        name: str | None = None,
        rngs: nnx.Rngs,
        precision: Precision = None,
    ) -> None:
        super().__init__(dtype, param_dtype, name, rngs)
        self.precision = precisions.check(precision)
        self._configure(in_features, kernel_size, strides, padding, data_format, dilation_rate)
        self.activation = activations.check(activation)
        self.filters = checks.integer("filters", filters, least=1)
        extra = None
        if output_padding is not None:
            extra = self._per_axis("output_padding", output_padding, least=0)
            if any(p >= s for p, s in zip(extra, self.strides, strict=True)):
                need = f"be less than `strides`, {self.strides}"
                raise errors.value_error("output_padding", need, output_padding)
        self.output_padding = extra
        shape = (*self.kernel_size, self.filters, self.in_features)
        self.kernel = self._weight("kernel_initializer", kernel_initializer, shape, rngs)
        self._add_bias(use_bias, bias_initializer, self.filters, rngs)

    def _convolve(self, x: jax.Array) -> jax.Array:
        sizes, pads = [], []
        for axis, (stride, span) in enumerate(
            zip(self.strides, spans_of(self.kernel_size, self.dilation_rate), strict=True)
        ):
            # How many rows the result has from the start of the last window on.
            if self.output_padding is None:
                tail = stride if self.padding == "same" else max(span, stride)
            else:
                tail = self.output_padding[axis] + (span % 2 if self.padding == "same" else span)
            cropped = max(span - tail, 0)
            sizes.append((x.shape[axis + 1] - 1) * stride + tail)
            pads += [cropped // 2, cropped - cropped // 2]
        kernel, steps = read(self.kernel, x.dtype), self._steps()
        if self._rank == 3:  # This op takes no explicit padding, so the border is cut off after.
            whole = [n + a + b for n, a, b in zip(sizes, pads[::2], pads[1::2], strict=True)]
            shape = (x.shape[0], *whole, self.filters)
            y = Conv3DBackpropInputV2(shape, kernel, x, padding="VALID", **steps)
            return y[:, *(slice(a, a + n) for a, n in zip(pads[::2], sizes, strict=True))]
        if self._rank == 1:
            x, kernel, sizes, pads = x[:, None], kernel[None], [1, *sizes], [0, 0, *pads]
            steps = {name: (1, *values) for name, values in steps.items()}
        y = Conv2DBackpropInput(
            (x.shape[0], *sizes, self.filters),
            kernel,
            x,
            padding="EXPLICIT",
            explicit_paddings=(0, 0, *pads, 0, 0),
            **steps,
        )
        return y[:, 0] if self._rank == 1 else y
