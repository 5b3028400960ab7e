"""A transformer block: self-attention and a GELU network, each after a layer norm."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.workload import Inputs, Workload, normal
from jgrads import nn, raw_ops

LENGTH, WIDTH, HEADS = 128, 256, 4
EPSILON = 1e-5


class Parts(NamedTuple):
    """What the block needs from a library, besides `+`, `*` and `@`."""

    dense: Callable[..., Any]
    layer_norm: Callable[..., Any]
    attend: Callable[..., Any]
    gelu: Callable[..., Any]
    reshape: Callable[..., Any]
    transpose: Callable[..., Any]


def block(parts: Parts, x: Any, **params: Any) -> Any:
    def layer(function: Callable[..., Any], name: str, x: Any) -> Any:
        return function(x, params[f"{name}.weights"], params[f"{name}.bias"])

    def heads(x: Any) -> Any:
        return parts.transpose(parts.reshape(x, (-1, LENGTH, HEADS, WIDTH // HEADS)), (0, 2, 1, 3))

    h = layer(parts.layer_norm, "norm1", x)
    q, k, v = (heads(layer(parts.dense, name, h)) for name in ("query", "key", "value"))
    mixed = parts.transpose(parts.attend(q * (WIDTH // HEADS) ** -0.5, k, v), (0, 2, 1, 3))
    x = x + layer(parts.dense, "output", parts.reshape(mixed, (-1, WIDTH)))
    h = layer(parts.dense, "up", layer(parts.layer_norm, "norm2", x))
    return x + layer(parts.dense, "down", parts.gelu(h))


def graph_parts(ops: Any, gelu: Any, reshape: Any, transpose: Any) -> Parts:
    """The parts on raw ops, jgrads' or TensorFlow's."""

    def layer_norm(x: Any, scale: Any, offset: Any) -> Any:
        centred = ops.Sub(x=x, y=ops.Mean(input=x, axis=-1, keep_dims=True))
        variance = ops.Mean(input=ops.Square(x=centred), axis=-1, keep_dims=True)
        unit = ops.Mul(x=centred, y=ops.Rsqrt(x=variance + EPSILON))
        return ops.BiasAdd(value=ops.Mul(x=unit, y=scale), bias=offset)

    def attend(q: Any, k: Any, v: Any) -> Any:
        return ops.BatchMatMulV2(x=ops.Softmax(logits=ops.BatchMatMulV2(x=q, y=k, adj_y=True)), y=v)

    def dense(x: Any, w: Any, bias: Any) -> Any:
        return ops.BiasAdd(value=ops.MatMul(a=x, b=w), bias=bias)

    return Parts(dense, layer_norm, attend, gelu, reshape, transpose)


def on_jgrads(**inputs: Any) -> Any:
    return block(graph_parts(raw_ops, nn.gelu, jnp.reshape, jnp.transpose), **inputs)


def on_tensorflow(tf: Any, **inputs: Any) -> Any:
    return block(graph_parts(tf.raw_ops, tf.nn.gelu, tf.reshape, tf.transpose), **inputs)


def on_jax(**inputs: Any) -> Any:
    parts = Parts(
        lambda x, w, bias: x @ w + bias,
        lambda x, scale, offset: jax.nn.standardize(x, epsilon=EPSILON) * scale + offset,
        lambda q, k, v: jax.nn.softmax(q @ k.mT) @ v,
        lambda x: jax.nn.gelu(x, approximate=False),
        jnp.reshape,
        jnp.transpose,
    )
    return block(parts, **inputs)


def on_torch(torch: Any, **inputs: Any) -> Any:
    f = torch.nn.functional
    parts = Parts(
        lambda x, w, bias: torch.addmm(bias, x, w),
        lambda x, scale, offset: f.layer_norm(x, (WIDTH,), scale, offset, EPSILON),
        lambda q, k, v: f.scaled_dot_product_attention(q, k, v, scale=1.0),
        f.gelu,
        torch.reshape,
        torch.permute,
    )
    return block(parts, **inputs)


def inputs(rng: np.random.Generator, batch: int) -> Inputs:
    shapes = dict.fromkeys(("query", "key", "value", "output"), (WIDTH, WIDTH))
    shapes |= {"up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}
    shapes |= dict.fromkeys(("norm1", "norm2"), (WIDTH,))
    params = {}
    for name, shape in shapes.items():
        spread, centre = shape[0] ** -0.5, len(shape) == 1
        params[f"{name}.weights"] = rng.normal(centre, spread, shape).astype(np.float32)
        params[f"{name}.bias"] = np.zeros(shape[-1], np.float32)
    return params | normal(x=(batch * LENGTH, WIDTH))(rng)


def workloads(scale: int) -> list[Workload]:
    """The workload, with `scale` times the batch."""
    batch = 16 * scale
    return [
        Workload(
            "transformer-block",
            f"{batch}×{LENGTH}×{WIDTH}, {HEADS} heads",
            partial(inputs, batch=batch),
            jgrads=on_jgrads,
            jax=on_jax,
            tensorflow=on_tensorflow,
            torch=on_torch,
        )
    ]
