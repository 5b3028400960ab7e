"""Times training steps of Keras applications in `tf.function` and after `from_tensorflow`.

A step is the loss, its gradient and the update of the moving statistics. The first call has the
tracing and the compiling. The import, in which TensorFlow traces both modes, is timed apart.
"""

import argparse
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx

from benchmarks.agreement import MODEL_TOLERANCE, off_the_kinks, require_agreement
from benchmarks.results import figure, header, line
from benchmarks.timing import race, timed
from jgrads.flax import from_tensorflow

IMAGES, CLASSES = (16, 96, 96, 3), 1000
MODELS = {
    "mobilenet-v2": "MobileNetV2",
    "efficientnet-b0": "EfficientNetB0",
    "resnet-50": "ResNet50",
}
Step = Callable[[], dict[str, Any]]
"""Runs a step, and gives the gradients by their variables' names."""


def application(name: str) -> Any:
    """The model without dropout, whose draws would differ between the two libraries."""
    import keras

    keras.utils.set_random_seed(0)
    build = getattr(keras.applications, MODELS[name])
    model = build(input_shape=IMAGES[1:], weights=None, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0
    return model


def tensorflow_step(model: Any, *batch: np.ndarray) -> Step:
    import tensorflow as tf

    @tf.function
    def step(images: Any, labels: Any) -> dict[str, Any]:
        with tf.GradientTape() as tape:
            logits = model(images, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        return tape.gradient(loss, {v.path: v.value for v in model.trainable_variables})

    tensors = [tf.constant(x) for x in batch]
    return lambda: step(*tensors)


def imported_step(model: Any, *batch: np.ndarray) -> Step:
    model.train()
    structure, params, rest = nnx.split(model, nnx.Param, ...)
    names = {id(variable): name for name, variable in model.variables.items()}
    order = [names[id(v)] for _, v in nnx.to_flat_state(nnx.variables(model, nnx.Param))]
    # Flat lists keep the walk over the module out of each step, as a training loop would.
    (params, params_tree), (rest, rest_tree) = jax.tree.flatten(params), jax.tree.flatten(rest)

    def loss(params: Any, rest: Any, images: Any, labels: Any) -> Any:
        states = params_tree.unflatten(params), rest_tree.unflatten(rest)
        merged = nnx.merge(structure, *states, copy=True)
        losses = optax.softmax_cross_entropy_with_integer_labels(merged(images), labels)
        return losses.mean(), jax.tree.leaves(nnx.state(merged, nnx.Not(nnx.Param)))

    step, arrays = jax.jit(jax.grad(loss, has_aux=True)), jax.device_put(batch)

    def run() -> dict[str, Any]:
        gradients, rest[:] = jax.block_until_ready(step(params, rest, *arrays))
        return dict(zip(order, gradients, strict=True))

    return run


def measure(name: str, rounds: int) -> tuple[float, list[str]]:
    rng = np.random.default_rng(0)
    batch = rng.standard_normal(IMAGES, np.float32), rng.integers(0, CLASSES, IMAGES[0], np.int32)
    original = application(name)
    for variable in original.trainable_variables:
        variable.assign(off_the_kinks(variable.path, variable.numpy()))
    jax.clear_caches()  # so that each first call pays for all its tracing
    importing, model = timed(lambda: from_tensorflow(original))
    runs = {"tensorflow": tensorflow_step(original, *batch), "jgrads": imported_step(model, *batch)}
    (their_first, theirs), (our_first, ours) = map(timed, runs.values())
    error = require_agreement(f"{name}: the gradient", ours, theirs, MODEL_TOLERANCE)
    best = race(runs, rounds)
    speed = best["tensorflow"] / best["jgrads"]
    times = map(figure, (best["tensorflow"] * 1e3, best["jgrads"] * 1e3, speed))
    firsts = (f"{seconds:.1f}" for seconds in (their_first, our_first, importing + our_first))
    return speed, [name, *times, *firsts, f"{error:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.imported", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if unknown := set(args.names) - set(MODELS):
        parser.error(f"no model named {', '.join(sorted(unknown))}")
    print(f"jax {jax.__version__}\n")
    steps = "TensorFlow, ms", "Imported, ms", "×"
    firsts = "TensorFlow's first call, s", "First call, s", "With the import, s"
    print(header(("Model", *steps, *firsts, "Gradients differ by")))
    speeds = []
    for name in args.names or MODELS:
        speed, cells = measure(name, args.rounds)
        speeds.append(speed)
        print(line(cells), flush=True)
    print(f"\nGeometric mean: {figure(math.prod(speeds) ** (1 / len(speeds)))}× TensorFlow's speed")


if __name__ == "__main__":
    main()
