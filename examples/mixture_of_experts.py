"""A mixture-of-experts layer that routes tokens by traced ids, trained on a piecewise function."""

import argparse
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jgrads import raw_ops as ops

Params = dict[str, Any]


def init(rng: np.random.Generator, experts: int, width: int, hidden: int) -> Params:
    def weights(inputs: int, outputs: int) -> np.ndarray:
        return rng.standard_normal((inputs, outputs), np.float32) / inputs**0.5

    def new_expert() -> Params:
        bias = np.full(hidden, 0.1, np.float32)
        return {"up": weights(width, hidden), "bias": bias, "down": weights(hidden, width)}

    return {"router": weights(width, experts), "experts": [new_expert() for _ in range(experts)]}


def expert(params: Params, x: jax.Array) -> jax.Array:
    hidden = ops.Relu(ops.BiasAdd(ops.MatMul(x, params["up"]), params["bias"]))
    return ops.MatMul(hidden, params["down"])


def mixture(params: Params, x: jax.Array, k: int, capacity: int) -> tuple[jax.Array, jax.Array]:
    """Each token's gated sum of its `k` best experts, and how many tokens chose each expert.

    An expert runs on `capacity` rows, however many chose it, and adds nothing for those beyond.
    """
    tokens, experts = len(x), params["experts"]
    gates, choices = jax.lax.top_k(ops.Softmax(ops.MatMul(x, params["router"])), k)

    parts = ops.DynamicPartition(
        x.repeat(k, 0), choices.ravel(), len(experts), size=capacity, truncate=True
    )
    results = [expert(own, part) for own, part in zip(experts, parts.outputs, strict=True)]
    y = ops.DynamicStitch(parts.indices, results, size=tokens * k)

    return ops.Sum(ops.Mul(y.reshape(tokens, k, -1), gates[..., None]), 1), parts.counts


def main(argv: list[str] | None = None) -> tuple[float, float]:
    """Runs the demo, and returns the first and the last loss."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--capacity", type=int, default=192, help="rows for each expert")
    args = parser.parse_args(argv)

    rng = np.random.default_rng(0)
    params = init(rng, experts=4, width=8, hidden=32)
    maps = rng.standard_normal((4, 8, 8), np.float32) / 8**0.5
    layer = partial(mixture, k=2, capacity=args.capacity)

    def loss(params: Params, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        target = jnp.einsum("ti,tio->to", x, jnp.asarray(maps)[x[:, :4].argmax(1)])
        y, counts = layer(params, x)
        return jnp.mean((y - target) ** 2), counts

    @jax.jit
    def step(params: Params, x: jax.Array) -> tuple[Params, jax.Array, jax.Array]:
        (value, counts), grads = jax.value_and_grad(loss, has_aux=True)(params, x)
        return jax.tree.map(lambda p, g: p - g, params, grads), value, counts

    losses = []
    for i in range(args.steps + 1):
        params, value, counts = step(params, rng.standard_normal((256, 8), np.float32))
        losses.append(float(value))
        if i % 200 == 0:
            overflow = np.maximum(counts - args.capacity, 0).sum()
            print(f"step {i:4}: loss {value:.3f}, tokens per expert {counts}, {overflow} left out")
    return losses[0], losses[-1]


if __name__ == "__main__":
    main()
