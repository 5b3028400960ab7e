"""Prints how the gradient of an imported LSTM grows with the length of its sequence."""

import jax
import jax.numpy as jnp
import keras
from flax import nnx

from benchmarks.timing import race
from jgrads.flax import from_tensorflow


def main() -> None:
    layers = [keras.Input((None, 16)), keras.layers.LSTM(32, return_sequences=True)]
    model = from_tensorflow(keras.Sequential(layers))
    step = nnx.jit(nnx.grad(lambda model, x: model(x).sum()))
    inputs = {f"{steps:,}": jnp.ones((8, steps, 16)) for steps in (1_000, 10_000)}
    runs = {k: lambda x=x: jax.block_until_ready(step(model, x)) for k, x in inputs.items()}
    short, long = (best := race(runs, rounds=5)).values()
    print(*(f"{k} steps: {1e3 * t:.1f} ms." for k, t in best.items()), f"Ratio: {long / short:.1f}")


if __name__ == "__main__":
    main()
