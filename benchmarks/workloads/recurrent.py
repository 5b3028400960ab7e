"""A two-layer LSTM with a dense head, in each library's own recurrent layer."""

import functools
from typing import Any

import jax
import numpy as np
from flax import nnx

from benchmarks.workload import Inputs, Workload, normal
from examples.layers import Jgrads, PlainJax
from jgrads.flax import LSTM

BATCH, STEPS, FEATURES, UNITS, CLASSES = 32, 64, 64, 128, 10
SIZES = (FEATURES, UNITS)  # what each layer takes
WEIGHTS = ("kernel", "recurrent_kernel", "bias")


def inputs(batch: int, rng: np.random.Generator) -> Inputs:
    shapes = {"head": (UNITS, CLASSES)}
    for n, size in enumerate(SIZES):
        widths = (size, 4 * UNITS), (UNITS, 4 * UNITS), (4 * UNITS,)
        shapes |= {f"{name}{n}": shape for name, shape in zip(WEIGHTS, widths, strict=True)}
    weights = {name: w / np.float32(UNITS**0.5) for name, w in normal(**shapes)(rng).items()}
    labels = rng.integers(0, CLASSES, batch, np.int32)
    return weights | normal(x=(batch, STEPS, FEATURES))(rng) | {"labels": labels}


def _of_layer(params: dict[str, Any], n: int) -> list[Any]:
    return [params[f"{name}{n}"] for name in WEIGHTS]


def _filled(layer: nnx.Module, variables: list[nnx.Variable], values: list[jax.Array]) -> Any:
    for variable, value in zip(variables, values, strict=True):
        variable.set_value(value)
    return layer


def ours(x: jax.Array, labels: jax.Array, **params: jax.Array) -> jax.Array:
    for n, size in enumerate(SIZES):
        layer = LSTM(size, UNITS, return_sequences=True, rngs=nnx.Rngs(0))
        x = _filled(layer, [getattr(layer, name) for name in WEIGHTS], _of_layer(params, n))(x)
    return Jgrads().cross_entropy(x[:, -1] @ params["head"], labels).mean()


def stock(x: jax.Array, labels: jax.Array, **params: jax.Array) -> jax.Array:
    for n, size in enumerate(SIZES):
        cell = nnx.OptimizedLSTMCell(size, UNITS, rngs=nnx.Rngs(0))
        variables = [cell.dense_i.kernel, cell.dense_h.kernel, cell.dense_h.bias]
        x = nnx.RNN(_filled(cell, variables, _of_layer(params, n)))(x, rngs=nnx.Rngs(0))
    return PlainJax().cross_entropy(x[:, -1] @ params["head"], labels).mean()


@functools.cache
def _keras_layer(tf: Any, size: int) -> Any:
    with tf.init_scope():
        layer = tf.keras.layers.LSTM(UNITS, return_sequences=True)
        layer.build((None, STEPS, size))
    return layer


def in_keras(tf: Any, x: Any, labels: Any, **params: Any) -> Any:
    for n, size in enumerate(SIZES):
        layer = _keras_layer(tf, size)
        seeds = [variable.value for variable in layer.non_trainable_variables]
        x, _ = layer.stateless_call(_of_layer(params, n), seeds, x, training=True)
    logits = x[:, -1] @ params["head"]
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def in_torch(torch: Any, x: Any, labels: Any, **params: Any) -> Any:
    """The function that `torch.nn.LSTM` calls, which on a CPU runs oneDNN's fused kernel."""
    weights = []
    for kernel, recurrent_kernel, bias in (_of_layer(params, n) for n in range(len(SIZES))):
        matrices = kernel.T.contiguous(), recurrent_kernel.T.contiguous()
        weights += [*matrices, bias, torch.zeros_like(bias)]
    zeros = torch.zeros(len(SIZES), len(x), UNITS)
    y, _, _ = torch.lstm(x, (zeros, zeros), weights, True, len(SIZES), 0.0, True, False, True)
    return torch.nn.functional.cross_entropy(y[:, -1] @ params["head"], labels)


def workloads(scale: int) -> list[Workload]:
    batch = BATCH * scale
    return [
        Workload(
            "two-layer-lstm",
            f"batch {batch}, {STEPS} steps, {UNITS} units",
            functools.partial(inputs, batch),
            jgrads=ours,
            jax=stock,
            tensorflow=in_keras,
            torch=in_torch,
            floor=1,
            constants=frozenset({"x"}),
        )
    ]
