"""The layers of an image classifier, once on jgrads ops and once as plain JAX spells them.

Images are NHWC, filters are HWIO, and padding is SAME.
"""

from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from jgrads import raw_ops as ops

EPSILON = 1e-3
Moments = tuple[Any, Any]


class Layers(Protocol):
    """What a model needs from an array library."""

    def conv(self, x: Any, w: Any, stride: int) -> Any: ...
    def depthwise(self, x: Any, w: Any, stride: int) -> Any: ...
    def batch_norm(self, x: Any, scale: Any, offset: Any) -> tuple[Any, Moments]: ...
    def relu(self, x: Any) -> Any: ...
    def relu6(self, x: Any) -> Any: ...
    def max_pool(self, x: Any, size: int, stride: int) -> Any: ...
    def add(self, x: Any, y: Any) -> Any: ...
    def mean(self, x: Any, axes: tuple[int, ...]) -> Any: ...
    def dense(self, x: Any, w: Any, bias: Any) -> Any: ...
    def cross_entropy(self, logits: Any, labels: Any) -> Any: ...


class Jgrads:
    def conv(self, x: Array, w: Array, stride: int) -> Array:
        return ops.Conv2D(x, w, [1, stride, stride, 1], "SAME")

    def depthwise(self, x: Array, w: Array, stride: int) -> Array:
        return ops.DepthwiseConv2dNative(x, w, [1, stride, stride, 1], "SAME")

    def batch_norm(self, x: Array, scale: Array, offset: Array) -> tuple[Array, Moments]:
        out = ops.FusedBatchNormV3(x, scale, offset, [], [], epsilon=EPSILON)
        return out.y, (out.reserve_space_1, out.reserve_space_2)

    def frozen_batch_norm(self, x: Array, scale: Array, offset: Array, moments: Moments) -> Array:
        out = ops.FusedBatchNormV3(x, scale, offset, *moments, epsilon=EPSILON, is_training=False)
        return out.y

    def relu(self, x: Array) -> Array:
        return ops.Relu(x)

    def relu6(self, x: Array) -> Array:
        return ops.Relu6(x)

    def max_pool(self, x: Array, size: int, stride: int) -> Array:
        return ops.MaxPool(x, [1, size, size, 1], [1, stride, stride, 1], "SAME")

    def add(self, x: Array, y: Array) -> Array:
        return ops.AddV2(x, y)

    def mean(self, x: Array, axes: tuple[int, ...]) -> Array:
        return ops.Mean(x, axes)

    def dense(self, x: Array, w: Array, bias: Array) -> Array:
        return ops.BiasAdd(ops.MatMul(x, w), bias)

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        return ops.SparseSoftmaxCrossEntropyWithLogits(logits, labels).loss


class PlainJax:
    def conv(self, x: Array, w: Array, stride: int, groups: int = 1) -> Array:
        axes = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(
            x, w, (stride, stride), "SAME", dimension_numbers=axes, feature_group_count=groups
        )

    def depthwise(self, x: Array, w: Array, stride: int) -> Array:
        return self.conv(x, w.reshape(*w.shape[:2], 1, -1), stride, groups=x.shape[-1])

    def batch_norm(self, x: Array, scale: Array, offset: Array) -> tuple[Array, Moments]:
        mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
        return (x - mean) * (scale * lax.rsqrt(variance + EPSILON)) + offset, (mean, variance)

    def relu(self, x: Array) -> Array:
        return jax.nn.relu(x)

    def relu6(self, x: Array) -> Array:
        return jax.nn.relu6(x)

    def max_pool(self, x: Array, size: int, stride: int) -> Array:
        window, strides = (1, size, size, 1), (1, stride, stride, 1)
        return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, "SAME")

    def add(self, x: Array, y: Array) -> Array:
        return x + y

    def mean(self, x: Array, axes: tuple[int, ...]) -> Array:
        return x.mean(axes)

    def dense(self, x: Array, w: Array, bias: Array) -> Array:
        return x @ w + bias

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        chosen = jnp.take_along_axis(logits, labels[:, None], 1)[:, 0]
        return jax.nn.logsumexp(logits, 1) - chosen
