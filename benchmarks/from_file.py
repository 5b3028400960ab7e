"""Times a training step of Keras's MobileNetV2 from a file, beside the hand-written port.

Run it with `python -m benchmarks.from_file`. Keras writes the file, so it needs TensorFlow.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import keras
import numpy as np
from flax import nnx

from benchmarks.timing import race
from benchmarks.workloads.port import CLASSES, IMAGE
from examples.keras_mobilenet_v2 import MobileNetV2
from examples.layers import Jgrads
from jgrads.flax import from_keras, load_keras_weights

BATCH, LIMIT = 16, 1.1


def training_step(model: nnx.Module, images: np.ndarray, labels: np.ndarray) -> Callable[[], Any]:
    model.train()
    graph, params, rest = nnx.split(model, nnx.Param, ...)

    def loss(params: nnx.State, rest: nnx.State, images: jax.Array) -> tuple[jax.Array, nnx.State]:
        model = nnx.merge(graph, params, rest, copy=True)
        value = Jgrads().cross_entropy(model(images), labels).mean()
        return value, nnx.state(model, nnx.BatchStat)

    step = jax.jit(jax.value_and_grad(loss, has_aux=True))
    arguments = params, rest, jax.device_put(images)
    return lambda: jax.block_until_ready(step(*arguments))


def main() -> int:
    rng = np.random.default_rng(0)
    data = (
        rng.standard_normal((BATCH, *IMAGE), np.float32),
        rng.integers(0, CLASSES, BATCH, np.int32),
    )
    by_hand = nnx.eval_shape(lambda: MobileNetV2(classes=CLASSES, rngs=nnx.Rngs(0)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.keras")
        options = {"weights": None, "classes": CLASSES, "classifier_activation": None}
        keras.applications.MobileNetV2(IMAGE, **options).save(path)
        load_keras_weights(by_hand, path)
        models = {"from a file": from_keras(path), "by hand": by_hand}
    runs = {name: training_step(model, *data) for name, model in models.items()}
    np.testing.assert_allclose(*(run()[0][0] for run in runs.values()), rtol=1e-4)
    best = race(runs, 7)
    ratio = best["from a file"] / best["by hand"]
    times = " | ".join(f"{name}: {1000 * seconds:.1f} ms" for name, seconds in best.items())
    print(f"| keras-mobilenet-v2 | {times} | {ratio:.2f}× the time |")
    return ratio > LIMIT


if __name__ == "__main__":
    sys.exit(main())
