"""Times training steps of stock models with and without `jgrads.accelerate`, in one run.

It is apart from the main benchmark because it runs Keras on JAX, and that one on TensorFlow.
"""

import argparse
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from flax import linen

import jgrads
from benchmarks.agreement import MODEL_TOLERANCE, off_the_kinks, require_agreement
from benchmarks.results import figure, header, line
from benchmarks.timing import race, timed
from benchmarks.workloads.models import CLASSES, resnet_init, resnet_loss
from examples.layers import PlainJax

Model = tuple[Callable[[Any, Any], jax.Array], Any, Any]
"""A loss, as a function of the two that follow it: the parameters and a batch."""


def _images(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return rng.standard_normal((16, 96, 96, 3), np.float32), rng.integers(0, CLASSES, 16, np.int32)


def keras_model(name: str, rng: np.random.Generator) -> Model:
    import keras

    keras.utils.set_random_seed(0)
    build = getattr(keras.applications, name)
    model = build(input_shape=(96, 96, 3), weights=None, classifier_activation=None)

    def loss(params: Any, batch: Any) -> jax.Array:
        state, images, labels = batch
        logits, _ = model.stateless_call([params[k] for k in paths], state, images, training=True)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    params = {v.path: v.value for v in model.trainable_variables}
    paths, state = list(params), [v.value for v in model.non_trainable_variables]
    return loss, params, (state, *_images(rng))


class ConvNeXtBlock(linen.Module):
    @linen.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        y = linen.LayerNorm()(linen.Conv(width, (7, 7), feature_group_count=width)(x))
        return x + linen.Dense(width)(linen.gelu(linen.Dense(4 * width)(y)))


def convnext_block(rng: np.random.Generator) -> Model:
    block, x = ConvNeXtBlock(), rng.standard_normal((16, 24, 24, 96), np.float32)
    return (
        lambda params, x: (block.apply(params, x) ** 2).mean(),
        block.init(jax.random.key(0), x),
        x,
    )


def resnet(rng: np.random.Generator) -> Model:
    return (
        lambda params, batch: resnet_loss(PlainJax(), *batch, **params),
        resnet_init(rng),
        _images(rng),
    )


MODELS = {
    "keras-mobilenet-v2": partial(keras_model, "MobileNetV2"),
    "keras-efficientnet-b0": partial(keras_model, "EfficientNetB0"),
    "linen-convnext-block": convnext_block,
    "resnet-18": resnet,
}


def measure(name: str, rounds: int) -> list[str]:
    loss, *arguments = MODELS[name](np.random.default_rng(0))
    arguments = jax.device_put(arguments)
    checked = jax.tree.map_with_path(lambda path, v: off_the_kinks(path[-1].key, v), arguments[0])
    runs, first, gradients = {}, {}, {}
    for kind, f in {"plain": loss, "accelerated": jgrads.accelerate(loss)}.items():
        jax.clear_caches()  # so that each first call pays for all its tracing

        def compile_and_run(f: Any = f) -> Any:
            step = jax.jit(jax.grad(f)).lower(*arguments).compile()
            return step, jax.block_until_ready(step(*arguments))

        first[kind], (step, _) = timed(compile_and_run)
        runs[kind] = lambda step=step: jax.block_until_ready(step(*arguments))
        gradients[kind] = step(checked, arguments[1])
    plain, fast = gradients.values()
    error = require_agreement(f"{name}: the gradient", fast, plain, MODEL_TOLERANCE)
    best = race(runs, rounds, seconds=1.5)  # as long as one plain step of a large model
    times = (best["plain"] * 1e3, best["accelerated"] * 1e3, best["plain"] / best["accelerated"])
    return [
        name,
        *map(figure, times),
        f"{first['plain']:.1f} → {first['accelerated']:.1f}",
        f"{error:.0e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accelerated", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(MODELS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if unknown := set(args.names) - set(MODELS):
        parser.error(f"no model named {', '.join(sorted(unknown))}")
    os.environ["KERAS_BACKEND"] = "jax"
    print(f"jax {jax.__version__}\n")
    print(
        header(
            ("Model", "Plain, ms", "Accelerated, ms", "×", "First call, s", "Gradients differ by")
        )
    )
    for name in args.names or MODELS:
        print(line(measure(name, args.rounds)), flush=True)


if __name__ == "__main__":
    main()
