"""Keras's activations by name, with its default parameters and TensorFlow's side of each kink."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jgrads import raw_ops as ops
from jgrads._src import checks
from jgrads._src.shapes import along

Array = jax.Array
Activation = str | Callable[[Array], Array] | None
"""A Keras name, a function of one array, or None for the identity."""


def _silu(x: Array) -> Array:
    return ops.Mul(x, ops.Sigmoid(x))


def _hard_sigmoid(x: Array) -> Array:
    return ops.Relu6(x + 3) / 6


def _hard_silu(x: Array) -> Array:
    return ops.Mul(x, _hard_sigmoid(x))


def _clip(x: Array, limit: float) -> Array:
    """The gradient passes at ±limit."""
    return ops.Maximum(ops.Minimum(x, limit), -limit)


def _squareplus(x: Array) -> Array:
    """(x + √(x² + 4)) / 2. Its values at x and −x multiply to 1, which keeps the left tail."""
    size = jnp.where(x < 0, -x, x)
    right = size / 2 + jnp.hypot(size / 2, 1)
    return jnp.where(x < 0, 1 / right, right)


def _glu(x: Array) -> Array:
    if x.shape[-1] % 2:
        raise checks.value_error("activation", "get an even last axis to be 'glu'", x.shape)
    value, gate = jnp.split(x, 2, axis=-1)
    return ops.Mul(value, ops.Sigmoid(gate))


def _sparsemax(x: Array) -> Array:
    """The nearest point of the probability simplex: max(x − τ, 0), for the τ that sums it to 1."""
    ranked = ops.TopKV2(x, x.shape[-1]).values
    counts = along(jnp.arange(1, x.shape[-1] + 1, dtype=x.dtype), -1, x.ndim)
    candidates = (ops.Cumsum(ranked, -1) - 1) / counts
    last = (ranked > candidates).sum(-1, keepdims=True) - 1
    return ops.Maximum(x - jnp.take_along_axis(candidates, last, -1), 0)


BY_NAME: dict[str, Callable[[Array], Array]] = {
    "celu": ops.Elu,
    "elu": ops.Elu,
    "exponential": ops.Exp,
    "gelu": lambda x: ops.Mul(x, ops.Erfc(x * -math.sqrt(0.5)) / 2),
    "glu": _glu,
    "hard_shrink": lambda x: jnp.where(abs(x) <= 0.5, 0, x),
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": _hard_silu,
    "hard_swish": _hard_silu,
    "hard_tanh": lambda x: _clip(x, 1),
    "leaky_relu": ops.LeakyRelu,
    "linear": lambda x: x,
    "log_sigmoid": lambda x: -ops.Softplus(-x),
    "log_softmax": ops.LogSoftmax,
    "mish": lambda x: ops.Mul(x, ops.Tanh(ops.Softplus(x))),
    "relu": ops.Relu,
    "relu6": ops.Relu6,
    "selu": ops.Selu,
    "sigmoid": ops.Sigmoid,
    "silu": _silu,
    "soft_shrink": lambda x: x - _clip(x, 0.5),
    "softmax": ops.Softmax,
    "softplus": ops.Softplus,
    "softsign": ops.Softsign,
    "sparse_plus": lambda x: jnp.where(x < 1, ops.Square(ops.Relu(x + 1)) / 4, x),
    "sparse_sigmoid": lambda x: jnp.where(abs(x) >= 1, (x > 0).astype(x.dtype), (x + 1) / 2),
    "sparsemax": _sparsemax,
    "squareplus": _squareplus,
    "swish": _silu,
    "tanh": ops.Tanh,
    "tanh_shrink": lambda x: x - ops.Tanh(x),
}


def check(activation: Activation) -> Activation:
    if activation is None or callable(activation):
        return activation
    return checks.choice("activation", activation, list(BY_NAME))


def apply(activation: Activation, x: Array) -> Array:
    return activation(x) if callable(activation) else BY_NAME[activation or "linear"](x)
