"""`keras.applications.MobileNetV2`, ported to `jgrads.flax`.

Each layer keeps its Keras name, so `load_keras_weights(model, keras_model)` needs no table.
`python -m examples.keras_mobilenet_v2` compares the two, and only that needs TensorFlow.
"""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from flax import nnx

from jgrads import raw_ops as ops
from jgrads.flax import BatchNormalization, Conv2D, Dense, DepthwiseConv2D, load_keras_weights

# (filters, repeats, stride of the first) for each stage
STAGES = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))


def width(filters: float) -> int:
    """The nearest multiple of 8, or the next one if that would lose more than a tenth."""
    nearest = max(int(filters + 4) // 8 * 8, 8)
    return nearest if nearest >= 0.9 * filters else nearest + 8


def blocks(alpha: float) -> Iterator[tuple[int, int, int]]:
    """The input channels, output channels and stride of each block."""
    inputs = width(32 * alpha)
    for filters, repeats, stride in STAGES:
        outputs = width(int(filters * alpha))
        for i in range(repeats):
            yield inputs, outputs, 1 if i else stride
            inputs = outputs


def batch_norm(features: int, name: str, **common: Any) -> BatchNormalization:
    return BatchNormalization(features, momentum=0.999, name=name, **common)


class InvertedResidual(nnx.Module):
    def __init__(self, index: int, inputs: int, outputs: int, stride: int, **common: Any) -> None:
        name, wide = (f"block_{index}", 6 * inputs) if index else ("expanded_conv", inputs)
        self.expands = index > 0
        self.shortcut = stride == 1 and inputs == outputs
        if self.expands:
            self.expand = Conv2D(inputs, wide, 1, use_bias=False, name=f"{name}_expand", **common)
            self.expand_bn = batch_norm(wide, f"{name}_expand_BN", **common)
        # Before a stride of 2, Keras has a ZeroPadding2D that adds just what "same" adds.
        self.depthwise = DepthwiseConv2D(
            wide, 3, stride, "same", use_bias=False, name=f"{name}_depthwise", **common
        )
        self.depthwise_bn = batch_norm(wide, f"{name}_depthwise_BN", **common)
        self.project = Conv2D(wide, outputs, 1, use_bias=False, name=f"{name}_project", **common)
        self.project_bn = batch_norm(outputs, f"{name}_project_BN", **common)

    def __call__(self, x: jax.Array) -> jax.Array:
        y = ops.Relu6(self.expand_bn(self.expand(x))) if self.expands else x
        y = ops.Relu6(self.depthwise_bn(self.depthwise(y)))
        y = self.project_bn(self.project(y))
        return x + y if self.shortcut else y


class MobileNetV2(nnx.Module):
    """Gives logits. `common` goes to every layer: `rngs`, and `dtype` or `param_dtype` if any."""

    def __init__(self, alpha: float = 1.0, classes: int = 1000, **common: Any) -> None:
        sizes = list(blocks(alpha))
        first, last, features = sizes[0][0], sizes[-1][1], width(1280 * max(alpha, 1))
        self.stem = Conv2D(3, first, 3, 2, "same", use_bias=False, name="Conv1", **common)
        self.stem_bn = batch_norm(first, "bn_Conv1", **common)
        self.blocks = nnx.List(InvertedResidual(i, *size, **common) for i, size in enumerate(sizes))
        self.head = Conv2D(last, features, 1, use_bias=False, name="Conv_1", **common)
        self.head_bn = batch_norm(features, "Conv_1_bn", **common)
        self.predictions = Dense(features, classes, name="predictions", **common)

    def __call__(self, images: jax.Array) -> jax.Array:
        x = ops.Relu6(self.stem_bn(self.stem(images)))
        for block in self.blocks:
            x = block(x)
        x = ops.Relu6(self.head_bn(self.head(x)))
        return self.predictions(ops.Mean(x, axis=[1, 2]))


def main() -> None:
    import keras

    original = keras.applications.MobileNetV2((96, 96, 3), weights=None, classifier_activation=None)
    model = nnx.eval_shape(lambda: MobileNetV2(rngs=nnx.Rngs(0)))  # draws no random weights
    load_keras_weights(model, original)

    # In training mode, since random weights under the initial moving statistics give logits near 0.
    images = np.random.default_rng(0).uniform(-1, 1, (8, 96, 96, 3)).astype(np.float32)
    expected = np.asarray(original(images, training=True))
    logits = nnx.jit(MobileNetV2.__call__)(model, images)
    error = np.linalg.norm(logits - expected) / np.linalg.norm(expected)
    print(f"In float32, the logits differ from Keras's by {error:.1e}, relative")


if __name__ == "__main__":
    main()
