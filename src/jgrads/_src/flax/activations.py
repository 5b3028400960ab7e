"""Keras's activations by name, with its default parameters and TensorFlow's side of each kink."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.api.math.special import log_sigmoid
from jgrads._src.api.nn.activations import gelu, silu
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import widen
from jgrads._src.arguments.shapes import along
from jgrads._src.kernels.elementary import bounded
from jgrads._src.ops.activations import Elu, LeakyRelu, Relu, Relu6, Selu, Softplus, Softsign
from jgrads._src.ops.arithmetic import Maximum, Minimum, Mul
from jgrads._src.ops.layer_activations import hard_silu, squareplus, tanh_shrink
from jgrads._src.ops.order import TopKV2
from jgrads._src.ops.scans import Cumsum
from jgrads._src.ops.softmax import LogSoftmax, Softmax
from jgrads._src.ops.trigonometry import Sigmoid, Tanh
from jgrads._src.ops.unary import Exp, Square

Array = jax.Array
Function = Callable[[Array], Array]
Activation = str | Function | None
"""A Keras name, a function of one array, or None for the identity."""

# Beyond this, mish's gate is exactly 0 or 1, in float64 too.
_MISH_LIMIT = 1000


def _rounded_once(function: Function) -> Function:
    """`function` of several steps, whose value and gradient take them all in at least float32."""

    def wrapper(x: Array) -> Array:
        return function(widen(x)).astype(x.dtype)

    return wrapper


def _held(x: Array, limit: float) -> Array:
    """`x`, held within ±limit, which keeps inf · 0 out of a product. No gradient passes there."""
    return jnp.where(x >= limit, limit, jnp.where(x <= -limit, -limit, x))


@_rounded_once
def _hard_sigmoid(x: Array) -> Array:
    return (_held(x, 3) + 3) / 6


@_rounded_once
def _keras2_hard_sigmoid(x: Array) -> Array:
    """0.2·x + 0.5 within [0, 1]. The slope at both corners is 0.2, as in Keras 2."""
    return Maximum(Minimum(x * 0.2 + 0.5, 1), 0)


@_rounded_once
def _mish(x: Array) -> Array:
    middle = _held(x, _MISH_LIMIT)
    return jnp.where(x >= _MISH_LIMIT, x, Mul(middle, Tanh(Softplus(middle))))


@_rounded_once
def _sparse_plus(x: Array) -> Array:
    return jnp.where(x >= 1, x, Square(_held(x, 1) + 1) / 4)


@_rounded_once
def _glu(x: Array) -> Array:
    """value · σ(gate), for the two halves of the last axis. An infinite gate is shut or open."""
    if x.shape[-1] % 2:
        raise errors.value_error("activation", "get an even last axis to be 'glu'", x.shape)
    value, gate = jnp.split(x, 2, axis=-1)
    value = jnp.where(jnp.isinf(value) & jnp.isneginf(gate), 0, value)
    return Mul(value, Sigmoid(jnp.where(jnp.isinf(gate), lax.stop_gradient(gate), gate)))


@_rounded_once
def _sparsemax(x: Array) -> Array:
    """The nearest point of the probability simplex: max(x − τ, 0), for the τ that sums it to 1."""
    # The row's peak is moved to 0, or a large one would swallow the 1. `bounded` also keeps XLA
    # from fusing a product in front into the difference, which would then miss 0.
    x = bounded(x)
    x = x - lax.stop_gradient(x).max(-1, keepdims=True, initial=-jnp.inf)
    x = _held(x, 2)  # τ is at least −1, so lower entries give 0, and their sum need not overflow
    ranked = TopKV2(x, x.shape[-1]).values
    counts = along(jnp.arange(1, x.shape[-1] + 1, dtype=x.dtype), -1, x.ndim)
    candidates = (Cumsum(ranked, -1) - 1) / counts
    last = (ranked > candidates).sum(-1, keepdims=True) - 1
    return Maximum(x - jnp.take_along_axis(candidates, last, -1), 0)


BY_NAME: dict[str, Function] = {
    "celu": Elu,
    "elu": Elu,
    "exponential": Exp,
    "gelu": gelu,
    "glu": _glu,
    "hard_shrink": lambda x: jnp.where(abs(x) <= 0.5, 0, x),
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": hard_silu,
    "hard_swish": hard_silu,
    "hard_tanh": lambda x: Maximum(Minimum(x, 1), -1),
    "leaky_relu": LeakyRelu,
    "linear": lambda x: x,
    "log_sigmoid": log_sigmoid,
    "log_softmax": _rounded_once(LogSoftmax),
    "mish": _mish,
    "relu": Relu,
    "relu6": Relu6,
    "selu": Selu,
    "sigmoid": Sigmoid,
    "silu": silu,
    "soft_shrink": lambda x: jnp.where(abs(x) <= 0.5, 0, x - jnp.sign(x) / 2),
    "softmax": _rounded_once(Softmax),
    "softplus": Softplus,
    "softsign": Softsign,
    "sparse_plus": _sparse_plus,
    "sparse_sigmoid": lambda x: (_held(x, 1) + 1) / 2,
    "sparsemax": _sparsemax,
    "squareplus": squareplus,
    "swish": silu,
    "tanh": Tanh,
    "tanh_shrink": tanh_shrink,
}

KNOWN = BY_NAME | {"keras2_hard_sigmoid": _keras2_hard_sigmoid}
"""Keras 3's names, and one for the function whose name it gave to another."""


def check(activation: Activation) -> Activation:
    if activation is None or callable(activation):
        return activation
    return checks.choice("activation", activation, list(KNOWN))


def apply(activation: Activation, x: Array) -> Array:
    return activation(x) if callable(activation) else KNOWN[activation or "linear"](x)


def activation(name: str) -> Function:
    """The function that a layer's `activation=name` applies, to use on its own.

    >>> import jax.numpy as jnp
    >>> from jgrads.flax import activation
    >>> activation("hard_sigmoid")(jnp.array([-4.0, 0.0, 1.5])).tolist()
    [0.0, 0.5, 0.75]
    """
    with errors.errors_from("activation"):
        return functools.partial(apply, checks.choice("name", name, list(KNOWN)))
