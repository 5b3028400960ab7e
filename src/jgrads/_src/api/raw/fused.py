"""Convolutions and products with their neighbours, as graph optimizers write them, and `Conv`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from jgrads._src.api.nn.activations import gelu
from jgrads._src.api.nn.normalization import batch_normalization
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import NUMBER, Tensor, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.activations import Elu, LeakyRelu, Relu, Relu6
from jgrads._src.ops.arithmetic import AddV2
from jgrads._src.ops.bias import BiasAdd
from jgrads._src.ops.convolution import Conv2D, Conv3D, DepthwiseConv2dNative
from jgrads._src.ops.linalg import MatMul
from jgrads._src.ops.padding import MirrorPad
from jgrads._src.ops.resize import ResizeBilinear
from jgrads._src.ops.trigonometry import Sigmoid, Tanh

Array = jax.Array


def _followed_by(
    y: Array, ops: Sequence[str], args: Sequence[Tensor], layout: str, epsilon: float, alpha: float
) -> Array:
    """`y` after each of `ops`, which take their further inputs from `args` in turn."""

    def normalized(y: Array, *vectors: Tensor) -> Array:
        shape = (-1, 1, 1) if layout == "NCHW" else (-1,)
        scale, offset, mean, variance = (jnp.asarray(v, y.dtype).reshape(shape) for v in vectors)
        return batch_normalization(y, mean, variance, offset, scale, epsilon)

    steps: dict[str, tuple[int, Callable[..., Array]]] = {
        "Add": (1, AddV2),
        "BiasAdd": (1, partial(BiasAdd, data_format=layout)),
        "Elu": (0, Elu),
        "FusedBatchNorm": (4, normalized),
        "GeluApproximate": (0, partial(gelu, approximate=True)),
        "GeluExact": (0, gelu),
        "LeakyRelu": (0, partial(LeakyRelu, alpha=alpha)),
        "Relu": (0, Relu),
        "Relu6": (0, Relu6),
        "Sigmoid": (0, Sigmoid),
        "Tanh": (0, Tanh),
    }
    chosen = [steps[checks.choice("fused_ops", op, list(steps))] for op in ops]
    if len(args) != (needed := sum(count for count, _ in chosen)):
        raise errors.value_error("args", f"hold {needed} tensors for {list(ops)}", len(args))
    for count, step in chosen:
        y, args = step(y, *args[:count]), args[count:]
    return y


@composed()
def _FusedConv2D(
    input: Tensor,
    filter: Tensor,
    args: Sequence[Tensor],
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
    filter_format: str = "HWIO",
    dilations: Ints = (1, 1, 1, 1),
    fused_ops: Sequence[str] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Array:
    checks.choice("filter_format", filter_format, ["HWIO"])
    y = Conv2D(input, filter, strides, padding, True, explicit_paddings, data_format, dilations)
    return _followed_by(y, fused_ops, args, data_format, epsilon, leakyrelu_alpha)


@composed()
def _FusedDepthwiseConv2dNative(
    input: Tensor,
    filter: Tensor,
    args: Sequence[Tensor],
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    dilations: Ints = (1, 1, 1, 1),
    fused_ops: Sequence[str] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Array:
    y = DepthwiseConv2dNative(input, filter, strides, padding, (), data_format, dilations)
    return _followed_by(y, fused_ops, args, data_format, epsilon, leakyrelu_alpha)


@composed()
def _FusedMatMul(
    a: Tensor,
    b: Tensor,
    args: Sequence[Tensor],
    transpose_a: bool = False,
    transpose_b: bool = False,
    fused_ops: Sequence[str] = (),
    epsilon: float = 1e-4,
    leakyrelu_alpha: float = 0.2,
) -> Array:
    y = MatMul(a, b, transpose_a, transpose_b)
    return _followed_by(y, fused_ops, args, "NHWC", epsilon, leakyrelu_alpha)


@composed()
def FusedPadConv2D(
    input: Tensor, paddings: Any, filter: Tensor, mode: str, strides: Ints, padding: str
) -> Array:
    return Conv2D(MirrorPad(input, paddings, mode), filter, strides, padding)


@composed()
def FusedResizeAndPadConv2D(
    input: Tensor,
    size: Ints,
    paddings: Any,
    filter: Tensor,
    mode: str,
    strides: Ints,
    padding: str,
    resize_align_corners: bool = False,
) -> Array:
    resized = ResizeBilinear(input, size, resize_align_corners).astype(jnp.result_type(input))
    return FusedPadConv2D(resized, paddings, filter, mode, strides, padding)


@composed()
def Conv(
    input: Tensor,
    filter: Tensor,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "CHANNELS_LAST",
    dilations: Sequence[int] = (),
    batch_dims: int = 1,
    groups: int = 1,
) -> Array:
    """`Conv2D` or `Conv3D`, with any number of batch axes. The filter's shape implies `groups`."""
    x, w = operands(NUMBER, input=input, filter=filter)
    checks.rank("filter", w, 4, 5)
    checks.rank("input", x, w.ndim - 1 + batch_dims)
    layouts = ("CHANNELS_FIRST", "CHANNELS_LAST")
    space = "DHW"[5 - w.ndim :]
    is_first = checks.choice("data_format", data_format, layouts) == layouts[0]
    layout, rates = f"NC{space}" if is_first else f"N{space}C", dilations or (1,) * w.ndim
    batch = jax.lax.collapse(x, 0, batch_dims)
    if w.ndim == 4:
        y = Conv2D(batch, w, strides, padding, True, explicit_paddings, layout, rates)
    else:
        y = Conv3D(batch, w, strides, padding, layout, rates)
    return y.reshape(x.shape[:batch_dims] + y.shape[1:])
