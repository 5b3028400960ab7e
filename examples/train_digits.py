"""Trains a small MobileNet on scikit-learn's digits, and times its step beside plain JAX."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

from examples.layers import Jgrads, Layers, Moments, PlainJax
from examples.mobilenet import MobileNet, Params

MODEL = MobileNet(
    channels=1, stem=16, stages=((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 2, 2)), head=128, classes=10
)
SIZE, BATCH, PEAK_RATE, MOMENTUM = 32, 32, 0.1, 0.9

State = tuple[Params, Params]


def load() -> list[np.ndarray]:
    """Training images, held-out images, training labels and held-out labels."""
    digits = load_digits()
    small = (digits.images[..., None] / 8 - 1).astype(np.float32)
    images = np.asarray(jax.image.resize(small, (len(small), SIZE, SIZE, 1), "bilinear"))
    labels = digits.target.astype(np.int32)
    return train_test_split(images, labels, test_size=0.2, stratify=labels, random_state=0)


def step(
    layers: Layers, state: State, images: Any, labels: Any, rate: float
) -> tuple[State, jax.Array]:
    """One step of gradient descent with momentum."""
    params, velocity = state
    loss_and_grads = jax.value_and_grad(partial(MODEL.loss, layers), has_aux=True)
    (loss, _), grads = loss_and_grads(params, images, labels)
    velocity = jax.tree.map(lambda v, g: MOMENTUM * v + g, velocity, grads)
    params = jax.tree.map(lambda p, v: p - rate * v, params, velocity)
    return (params, velocity), loss


@jax.jit
def classify(params: Params, training_set: tuple[Any, Any], images: Any) -> jax.Array:
    """Labels `images`, with batch norm frozen at the moments of the training set."""
    layers = Jgrads()
    moments: dict[str, Moments] = MODEL.loss(layers, params, *training_set)[1]

    def normalize(name: str, x: jax.Array, scale: jax.Array, offset: jax.Array) -> jax.Array:
        return layers.frozen_batch_norm(x, scale, offset, moments[name])

    return MODEL.logits(layers, params, images, normalize).argmax(-1)


def best_times(*functions: Callable[[], Any]) -> list[float]:
    """The best time of each function, as they take turns."""
    best = [np.inf] * len(functions)
    for _ in range(10):
        for i, function in enumerate(functions):
            start = time.perf_counter()
            jax.block_until_ready(function())
            best[i] = min(best[i], time.perf_counter() - start)
    return best


def main(argv: list[str] | None = None) -> float:
    """Runs the demo, and returns the held-out accuracy."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)

    rng = np.random.default_rng(args.seed)
    images, test_images, labels, test_labels = load()
    params = MODEL.init(rng)
    state = (params, jax.tree.map(jnp.zeros_like, params))
    fast, plain = (jax.jit(partial(step, layers)) for layers in (Jgrads(), PlainJax()))

    batches = len(images) // BATCH
    with trange(args.epochs * batches, desc="training", unit="step") as progress:
        for i in progress:
            if i % batches == 0:
                order = rng.permutation(len(images))[: batches * BATCH].reshape(batches, BATCH)
            rows, done = order[i % batches], i / progress.total
            rate = PEAK_RATE * min(10 * done, 1 - done)
            state, loss = fast(state, images[rows], labels[rows], rate)
            progress.set_postfix(loss=f"{loss:.4f}", refresh=False)

    correct = int((classify(state[0], (images, labels), test_images) == test_labels).sum())
    accuracy = correct / len(test_labels)
    print(f"held-out accuracy: {accuracy:.1%} ({correct} of {len(test_labels)} digits)")

    batch = (state, images[:BATCH], labels[:BATCH], 0.0)
    ours, theirs = best_times(partial(fast, *batch), partial(plain, *batch))
    print(f"step with jgrads:    {ours * 1e3:6.1f} ms")
    print(f"step with plain JAX: {theirs * 1e3:6.1f} ms ({theirs / ours:.1f}× as long)")
    return accuracy


if __name__ == "__main__":
    main()
