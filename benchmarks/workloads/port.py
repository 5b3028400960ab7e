"""Keras's MobileNetV2 in training mode: its port, the port's stock-Flax twin, and Keras itself."""

import functools
import math
from typing import Any

import jax
import numpy as np
from flax import nnx

from benchmarks import stock_flax
from benchmarks.workload import Inputs, Workload, normal
from examples.keras_mobilenet_v2 import MobileNetV2
from examples.layers import Jgrads, PlainJax
from jgrads.flax import load_keras_weights

IMAGE = (96, 96, 3)
CLASSES = 1000


@functools.cache
def _abstract(kind: type[nnx.Module]) -> Any:
    return nnx.split(nnx.eval_shape(lambda: kind(classes=CLASSES, rngs=nnx.Rngs(0))))


def _empty(kind: type[nnx.Module]) -> Any:
    return nnx.merge(*_abstract(kind), copy=True)


def _initial(kind: type[nnx.Variable], rng: np.random.Generator | None = None) -> Inputs:
    """Values for the port's variables of one kind, by their Keras paths."""
    values = {}
    for _, layer in nnx.iter_modules(_empty(MobileNetV2)):
        for name, variable in vars(layer).items():
            if isinstance(variable, kind):
                shape = variable.shape
                value = np.full(shape, name in ("gamma", "moving_variance"))
                if name == "kernel":
                    value = rng.normal(0, math.prod(shape[:-1]) ** -0.5, shape)
                values[f"{layer.name}/{name}"] = value.astype(np.float32)
    return values


def inputs(rng: np.random.Generator, batch: int) -> Inputs:
    labels = rng.integers(0, CLASSES, batch, np.int32)
    for kind in (MobileNetV2, stock_flax.MobileNetV2):
        _abstract(kind)  # so that neither first call pays for it
    return _initial(nnx.Param, rng) | normal(images=(batch, *IMAGE))(rng) | {"labels": labels}


def ported(images: jax.Array, labels: jax.Array, **params: jax.Array) -> jax.Array:
    model = _empty(MobileNetV2)
    load_keras_weights(model, params | _initial(nnx.BatchStat))
    return Jgrads().cross_entropy(model(images), labels).mean()


def stock(images: jax.Array, labels: jax.Array, **params: jax.Array) -> jax.Array:
    model = _empty(stock_flax.MobileNetV2)
    model.load(params | jax.tree.map(jax.numpy.asarray, _initial(nnx.BatchStat)))
    return PlainJax().cross_entropy(model(images), labels).mean()


@functools.cache
def _keras_model(tf: Any) -> Any:
    with tf.init_scope():
        return tf.keras.applications.MobileNetV2(
            IMAGE, weights=None, classes=CLASSES, classifier_activation=None
        )


def original(tf: Any, images: Any, labels: Any, **params: Any) -> Any:
    model = _keras_model(tf)
    trainable = [params[v.path] for v in model.trainable_variables]
    statistics = [v.value for v in model.non_trainable_variables]
    logits, _ = model.stateless_call(trainable, statistics, images, training=True)
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))


def workloads(scale: int) -> list[Workload]:
    """The workload, with `scale` times the batch."""
    return [
        Workload(
            "keras-mobilenet-v2",
            f"batch {16 * scale}, 96×96",
            functools.partial(inputs, batch=16 * scale),
            jgrads=ported,
            jax=stock,
            tensorflow=original,
            torch=None,
            floor=4,
            is_model=True,
            constants=frozenset({"images"}),
        )
    ]
