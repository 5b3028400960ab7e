"""The twin of `examples.keras_mobilenet_v2` on Flax's own layers: the same function."""

from collections.abc import Mapping
from typing import Any

import jax
from flax import nnx

from examples.keras_mobilenet_v2 import blocks, width


class Unit(nnx.Module):
    """A convolution and a batch norm. `names` are those of the two in Keras."""

    def __init__(
        self,
        names: tuple[str, str],
        inputs: int,
        outputs: int,
        size: int = 1,
        stride: int = 1,
        groups: int = 1,
        **common: Any,
    ) -> None:
        self.names = names
        self.conv = nnx.Conv(
            inputs,
            outputs,
            (size, size),
            stride,
            feature_group_count=groups,
            use_bias=False,
            **common,
        )
        self.norm = nnx.BatchNorm(outputs, momentum=0.999, epsilon=1e-3, **common)

    def __call__(self, x: jax.Array) -> jax.Array:
        return self.norm(self.conv(x))

    def load(self, weights: Mapping[str, Any]) -> None:
        conv, norm = self.names
        # A depthwise kernel is (3, 3, channels, 1) in Keras, and (3, 3, 1, channels) here.
        self.conv.kernel.set_value(weights[f"{conv}/kernel"].reshape(self.conv.kernel.shape))
        self.norm.scale.set_value(weights[f"{norm}/gamma"])
        self.norm.bias.set_value(weights[f"{norm}/beta"])
        self.norm.mean.set_value(weights[f"{norm}/moving_mean"])
        self.norm.var.set_value(weights[f"{norm}/moving_variance"])


class InvertedResidual(nnx.Module):
    def __init__(self, index: int, inputs: int, outputs: int, stride: int, **common: Any) -> None:
        name, wide = (f"block_{index}", 6 * inputs) if index else ("expanded_conv", inputs)

        def unit(part: str, *sizes: int) -> Unit:
            return Unit((f"{name}_{part}", f"{name}_{part}_BN"), *sizes, **common)

        self.expands = index > 0
        self.shortcut = stride == 1 and inputs == outputs
        if self.expands:
            self.expand = unit("expand", inputs, wide)
        self.depthwise = unit("depthwise", wide, wide, 3, stride, wide)
        self.project = unit("project", wide, outputs)

    def __call__(self, x: jax.Array) -> jax.Array:
        y = jax.nn.relu6(self.expand(x)) if self.expands else x
        y = self.project(jax.nn.relu6(self.depthwise(y)))
        return x + y if self.shortcut else y


class MobileNetV2(nnx.Module):
    def __init__(self, alpha: float = 1.0, classes: int = 1000, **common: Any) -> None:
        sizes = list(blocks(alpha))
        features = width(1280 * max(alpha, 1))
        self.stem = Unit(("Conv1", "bn_Conv1"), 3, sizes[0][0], 3, 2, **common)
        self.blocks = nnx.List(InvertedResidual(i, *size, **common) for i, size in enumerate(sizes))
        self.head = Unit(("Conv_1", "Conv_1_bn"), sizes[-1][1], features, **common)
        self.predictions = nnx.Linear(features, classes, **common)

    def __call__(self, images: jax.Array) -> jax.Array:
        x = jax.nn.relu6(self.stem(images))
        for block in self.blocks:
            x = block(x)
        return self.predictions(jax.nn.relu6(self.head(x)).mean((1, 2)))

    def load(self, weights: Mapping[str, Any]) -> None:
        """Takes arrays by their Keras paths."""
        for _, module in nnx.iter_modules(self):
            if isinstance(module, Unit):
                module.load(weights)
        self.predictions.kernel.set_value(weights["predictions/kernel"])
        self.predictions.bias.set_value(weights["predictions/bias"])
