"""Keras on JAX, and the functions of `tf.keras.backend` that no one other function replaces."""

import os
import sys
import warnings

import jax

from jgrads._src.api.math.aliases import maximum
from jgrads._src.api.nn.losses import sigmoid_cross_entropy_with_logits
from jgrads._src.api.tensors.clipping import clip_by_value
from jgrads._src.arguments.dtypes import FLOAT, Tensor, operands
from jgrads._src.arguments.public import public
from jgrads._src.ops.unary import Log, Sqrt


def keras_on_jax() -> None:
    """Chooses Keras's JAX backend. It goes before `import keras`, and warns if it comes too late.

    A backend that the environment variable KERAS_BACKEND names is left, with the same warning.
    """
    if sys.modules.get("keras") is None:
        backend = os.environ["KERAS_BACKEND"] = os.environ.get("KERAS_BACKEND") or "jax"
    else:
        backend = sys.modules["keras"].backend.backend()
    if backend != "jax":
        advice = "Set KERAS_BACKEND=jax before Keras is imported"
        message = f"Keras runs on {backend}, but ported code computes with JAX. {advice}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def clipped_sqrt(x: Tensor) -> jax.Array:
    """`tf.keras.backend.sqrt`, which takes a negative number for 0."""
    return Sqrt(maximum(x, 0.0))


@public
def binary_crossentropy(
    target: Tensor, output: Tensor, from_logits: bool = False, epsilon: float = 1e-7
) -> jax.Array:
    """`tf.keras.backend.binary_crossentropy`. Unlike `keras.ops`, it adds `epsilon` in each log."""
    target, output = operands(FLOAT, target=target, output=output)
    if from_logits:
        return sigmoid_cross_entropy_with_logits(target, output)
    p = clip_by_value(output, epsilon, 1 - epsilon)
    q = jax.lax.optimization_barrier(1 - p)  # XLA would add `epsilon` to the 1, and round it
    return -(target * Log(p + epsilon) + (1 - target) * Log(q + epsilon))
