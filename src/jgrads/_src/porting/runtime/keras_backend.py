"""Keras on JAX, and the functions of `tf.keras.backend` that no one other function replaces."""

import math
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import jax

from jgrads._src.api.control.branches import cond
from jgrads._src.api.linalg.products import tensordot
from jgrads._src.api.math.aliases import maximum
from jgrads._src.api.nn.losses import sigmoid_cross_entropy_with_logits
from jgrads._src.api.tensors.clipping import clip_by_value
from jgrads._src.api.tensors.dtypes import cast
from jgrads._src.api.tensors.selection import where
from jgrads._src.api.tensors.shapes import shape_of
from jgrads._src.api.tensors.shaping import reshape
from jgrads._src.arguments import errors, per_axis
from jgrads._src.arguments.dtypes import FLOAT, NUMBER, Tensor, operands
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


def warn_of(error: ImportError) -> None:
    """Warns of the `error` by which a library refused Keras 3, on which it is now to run."""
    message = f"The import goes on with Keras 3, although the library says: {error}"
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
    return log_losses(target, clip_by_value(output, epsilon, 1 - epsilon), epsilon)


def log_losses(target: jax.Array, p: jax.Array, epsilon: float) -> jax.Array:
    """The binary cross-entropy of each probability in `p`, with `epsilon` added in each log."""
    q = jax.lax.optimization_barrier(1 - p)  # XLA would add `epsilon` to the 1, and round it
    return -(target * Log(p + epsilon) + (1 - target) * Log(q + epsilon))


def batch_flatten(x: Tensor) -> jax.Array:
    """`tf.keras.backend.batch_flatten`: a matrix with a row for each example."""
    return reshape(x, [-1, math.prod(shape_of("x", x)[1:])])


@public
def batch_dot(x: Tensor, y: Tensor, axes: int | Sequence[int] | None = None) -> jax.Array:
    """`tf.keras.backend.batch_dot`: for each example, a product that sums over one axis of each.

    By default those are the axes of a matrix product. The result has at least two axes.
    """
    x, y = operands(NUMBER, x=x, y=y)
    axes = (-1, max(y.ndim - 2, 1)) if axes is None else axes
    i, j = (axes, axes) if isinstance(axes, int) else axes
    i, j = per_axis.axis("axes", i, x.ndim), per_axis.axis("axes", j, y.ndim)
    if 0 in (i, j):
        raise errors.value_error("axes", "leave out the batch's axis", axes)
    product = jax.vmap(lambda a, b: tensordot(a, b, [[i - 1], [j - 1]]))(x, y)
    return product if product.ndim > 1 else product[:, None]


def switch(condition: Tensor, then_expression: Any, else_expression: Any) -> Any:
    """`tf.keras.backend.switch`. A branch may be a function.

    A vector as `condition` goes along the last axis, and any higher rank along the first ones.
    """
    first, second = (
        e if callable(e) else lambda e=e: e for e in (then_expression, else_expression)
    )
    if not (shape := list(shape_of("condition", condition))):
        return cond(cast(condition, bool), first, second)
    x, y = first(), second()
    if len(shape) > 1:
        shape += [1] * (len(shape_of("then_expression", x)) - len(shape))
    return where(reshape(cast(condition, bool), shape), x, y)
