"""Training steps of whole image classifiers: the loss, and its gradient in every parameter."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.workload import Inputs, Workload, normal, on_layers
from examples.layers import Layers
from examples.mobilenet import MOBILENET_V2

CLASSES = 1000


def resnet_blocks() -> Iterator[tuple[str, int, int, int]]:
    """The name, inputs, outputs and stride of each of ResNet-18's blocks."""
    inputs = 64
    for i, outputs in enumerate((64, 64, 128, 128, 256, 256, 512, 512)):
        yield f"block{i}", inputs, outputs, outputs // inputs
        inputs = outputs


def resnet_init(rng: np.random.Generator) -> Inputs:
    filters = {"stem": (7, 7, 3, 64)}
    for name, inputs, outputs, stride in resnet_blocks():
        filters[f"{name}.first"] = (3, 3, inputs, outputs)
        filters[f"{name}.second"] = (3, 3, outputs, outputs)
        if stride > 1:
            filters[f"{name}.shortcut"] = (1, 1, inputs, outputs)
    params = {"weights": rng.normal(0, 512**-0.5, (512, CLASSES)), "bias": np.zeros(CLASSES)}
    for name, shape in filters.items():
        params[f"{name}.filter"] = rng.normal(0, (2 / np.prod(shape[:3])) ** 0.5, shape)
        params[f"{name}.scale"] = np.ones(shape[-1])
        params[f"{name}.offset"] = np.zeros(shape[-1])
    return {name: value.astype(np.float32) for name, value in params.items()}


def resnet_loss(layers: Layers, images: Any, labels: Any, **params: Any) -> Any:
    def unit(name: str, x: Any, stride: int) -> Any:
        x = layers.conv(x, params[f"{name}.filter"], stride)
        return layers.batch_norm(x, params[f"{name}.scale"], params[f"{name}.offset"])[0]

    x = layers.max_pool(layers.relu(unit("stem", images, 2)), 3, 2)
    for name, _, _, stride in resnet_blocks():
        branch = unit(f"{name}.second", layers.relu(unit(f"{name}.first", x, stride)), 1)
        shortcut = unit(f"{name}.shortcut", x, stride) if stride > 1 else x
        x = layers.relu(layers.add(branch, shortcut))
    logits = layers.dense(layers.mean(x, (1, 2)), params["weights"], params["bias"])
    return layers.mean(layers.cross_entropy(logits, labels), (0,))


def mobilenet_loss(layers: Layers, images: Any, labels: Any, **params: Any) -> Any:
    return MOBILENET_V2.loss(layers, params, images, labels)[0]


def classifier(
    name: str,
    init: Callable[[np.random.Generator], Inputs],
    loss: Callable[..., Any],
    batch: int,
    **options: Any,
) -> Workload:
    def inputs(rng: np.random.Generator) -> Inputs:
        labels = rng.integers(0, CLASSES, batch, np.int32)
        return init(rng) | normal(images=(batch, 96, 96, 3))(rng) | {"labels": labels}

    options |= {"is_model": True, "constants": frozenset({"images"})}
    return on_layers(name, f"batch {batch}, 96×96", inputs, loss, **options)


def workloads(scale: int) -> list[Workload]:
    """The workloads, with `scale` times the batch."""
    return [
        classifier("mobilenet-v2", MOBILENET_V2.init, mobilenet_loss, 16 * scale, floor=4),
        classifier("resnet-18", resnet_init, resnet_loss, 16 * scale),
    ]
