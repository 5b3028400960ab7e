"""MobileNetV2 and smaller networks of its kind, on any set of `Layers`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from examples.layers import Layers, Moments

Params = dict[str, Any]
Normalize = Callable[[str, Any, Any, Any], Any]


class Unit(NamedTuple):
    """A convolution, batch norm and, unless it is `linear`, Relu6."""

    name: str
    filter: tuple[int, int, int, int]
    stride: int = 1
    depthwise: bool = False
    linear: bool = False


@dataclass(frozen=True)
class MobileNet:
    """Each stage is (expansion, channels, repeats, first stride)."""

    channels: int
    stem: int
    stages: tuple[tuple[int, int, int, int], ...]
    head: int
    classes: int

    def blocks(self) -> Iterator[tuple[list[Unit], bool]]:
        """The units of each block, and whether a shortcut goes round it."""
        yield [Unit("stem", (3, 3, self.channels, self.stem), stride=2)], False
        width = self.stem
        for i, (expansion, outputs, repeats, first_stride) in enumerate(self.stages):
            for j in range(repeats):
                name, wide, stride = f"{i}.{j}", width * expansion, 1 if j else first_stride
                units = [
                    Unit(f"{name}.expand", (1, 1, width, wide)),
                    Unit(f"{name}.depthwise", (3, 3, wide, 1), stride, depthwise=True),
                    Unit(f"{name}.project", (1, 1, wide, outputs), linear=True),
                ]
                yield units[1:] if expansion == 1 else units, stride == 1 and width == outputs
                width = outputs
        yield [Unit("head", (1, 1, width, self.head))], False

    def init(self, rng: np.random.Generator) -> Params:
        params = {}
        for units, _ in self.blocks():
            for unit in units:
                height, width, inputs, outputs = unit.filter
                fan_in = height * width * (1 if unit.depthwise else inputs)
                channels = inputs if unit.depthwise else outputs
                params[f"{unit.name}.filter"] = rng.normal(0, (2 / fan_in) ** 0.5, unit.filter)
                params[f"{unit.name}.scale"] = np.ones(channels)
                params[f"{unit.name}.offset"] = np.zeros(channels)
        params["weights"] = rng.normal(0, self.head**-0.5, (self.head, self.classes))
        params["bias"] = np.zeros(self.classes)
        return {name: value.astype(np.float32) for name, value in params.items()}

    def logits(self, layers: Layers, params: Params, x: Any, normalize: Normalize) -> Any:
        """`normalize(unit name, x, scale, offset)` does the batch norm."""
        for units, shortcut in self.blocks():
            block_input = x
            for unit in units:
                w, scale, offset = (
                    params[f"{unit.name}.{p}"] for p in ("filter", "scale", "offset")
                )
                x = (layers.depthwise if unit.depthwise else layers.conv)(x, w, unit.stride)
                x = normalize(unit.name, x, scale, offset)
                x = x if unit.linear else layers.relu6(x)
            x = layers.add(x, block_input) if shortcut else x
        return layers.dense(layers.mean(x, (1, 2)), params["weights"], params["bias"])

    def loss(
        self, layers: Layers, params: Params, images: Any, labels: Any
    ) -> tuple[Any, dict[str, Moments]]:
        """The mean training loss, and the batch's moments at each batch norm."""
        moments = {}

        def normalize(name: str, x: Any, scale: Any, offset: Any) -> Any:
            y, moments[name] = layers.batch_norm(x, scale, offset)
            return y

        logits = self.logits(layers, params, images, normalize)
        return layers.mean(layers.cross_entropy(logits, labels), (0,)), moments


MOBILENET_V2 = MobileNet(
    channels=3,
    stem=32,
    stages=(
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ),
    head=1280,
    classes=1000,
)
