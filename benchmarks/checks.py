"""Prints what the checks of traced ids and labels add to a small language model's step."""

import jax
import numpy as np

import jgrads as tf
from benchmarks.results import header, line
from benchmarks.timing import race

SIZES = [(8, 100, 16), (256, 1000, 64), (1024, 8000, 128)]
"""Tokens, words and features."""


def loss(params: dict[str, jax.Array], ids: jax.Array, labels: jax.Array) -> jax.Array:
    logits = tf.matmul(tf.tanh(tf.nn.embedding_lookup(params["table"], ids)), params["head"])
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def measure(tokens: int, words: int, features: int) -> list[str]:
    rng = np.random.default_rng(0)
    shapes = {"table": (words, features), "head": (features, words)}
    params = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    arguments = jax.device_put((params, *rng.integers(0, words, (2, tokens), np.int32)))
    steps = {on: jax.jit(jax.value_and_grad(tf.traced_checks(on)(loss))) for on in (False, True)}
    runs = {str(on): lambda f=f: jax.block_until_ready(f(*arguments)) for on, f in steps.items()}
    off, on = race(runs, rounds=10).values()
    return [
        f"{tokens}×{features}, {words} words",
        f"{off * 1e3:.3f}",
        f"{on * 1e3:.3f}",
        f"{on / off:.3f}",
    ]


if __name__ == "__main__":
    print(f"jax {jax.__version__}\n")
    print(header(("Tokens", "Unchecked, ms", "Checked, ms", "Ratio")))
    for sizes in SIZES:
        print(line(measure(*sizes)))
