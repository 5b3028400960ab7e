"""Activation functions, and adding a bias."""

import re

import jax
import jax.numpy as jnp
import numpy as np

from jgrads._src.api.math.softmax import one_axis
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.checks import Ints
from jgrads._src.arguments.dtypes import FLOAT, INEXACT, REAL, Tensor, operands, widen
from jgrads._src.arguments.public import alias, public
from jgrads._src.ops import epilogues
from jgrads._src.ops.activations import Elu, LeakyRelu, Relu, Relu6, Selu
from jgrads._src.ops.arithmetic import Mul
from jgrads._src.ops.bias import BiasAdd
from jgrads._src.ops.gated import approximate_normal_unit, logistic_unit, normal_unit
from jgrads._src.ops.trigonometry import Sigmoid

Array = jax.Array

relu = alias("nn.relu", Relu)
relu6 = alias("nn.relu6", Relu6)
elu = alias("nn.elu", Elu)
selu = alias("nn.selu", Selu)


@public
def leaky_relu(features: Tensor, alpha: float = 0.2, name: str | None = None) -> Array:
    """`features` where positive, else alpha·features. The derivative at 0 is the static `alpha`.

    Integers become float32.
    """
    (x,) = operands(REAL, features=features)
    return LeakyRelu(x if FLOAT.allows(x.dtype) else x.astype(np.float32), alpha)


@public
def crelu(features: Tensor, axis: Ints = -1, name: str | None = None) -> Array:
    """relu(features) and relu(−features), joined along `axis`. The derivatives at 0 are 0."""
    (x,) = operands(REAL, features=features)
    negated = jnp.where(x > 0, 0, -x)  # an unsigned one would wrap around
    return Relu(jnp.concatenate([x, negated], one_axis("features", x, axis)))


@public
def bias_add(
    value: Tensor, bias: Tensor, data_format: str | None = None, name: str | None = None
) -> Array:
    """Adds the vector `bias` along the channels: axis 1 for a format "NC…", the last for "N…C"."""
    if data_format is not None and not re.fullmatch("NC.*|N.*C", str(data_format)):
        raise errors.value_error("data_format", "be None, 'NC…' or 'N…C'", repr(data_format))
    return BiasAdd(value, bias, "NCHW" if str(data_format).startswith("NC") else "NHWC")


@public
def silu(features: Tensor, beta: Tensor = 1.0) -> Array:
    """x·σ(beta·x), with a gradient in `beta` too. It is accurate in both tails, and 0 at −inf.

    `features` may be complex, and `beta` is real.

    >>> import jax
    >>> from jgrads import nn
    >>> nn.silu(float("-inf")).item() == 0, jax.grad(nn.silu)(0.0).item()
    (True, 0.5)
    """
    (x,), (slope,) = operands(INEXACT, features=features), operands(REAL, beta=beta)
    checks.broadcast(features=x, beta=slope)
    if jnp.iscomplexobj(x):
        return Mul(x, Sigmoid(Mul(slope.astype(x.dtype), x)))

    def apart() -> Array:
        wide = widen(x)
        return logistic_unit(wide, slope.astype(wide.dtype)).astype(x.dtype)

    is_plain = not isinstance(beta, jax.Array) and slope.ndim == 0 and beta == 1
    return epilogues.activated(x, "silu", apart) if is_plain else apart()


swish = alias("nn.swish", silu)


@public
def gelu(features: Tensor, approximate: bool = False, name: str | None = None) -> Array:
    """x·Φ(x), where Φ is the standard normal distribution function. It is 0 at −inf.

    `approximate` takes Φ(x) as (1 + tanh(√(2/π)·(x + 0.044715x³))) / 2. It is off by default,
    unlike that of `jax.nn.gelu`. Both forms and their derivatives are accurate in the tails.

    >>> from jgrads import nn
    >>> round(nn.gelu(1.0).item(), 4), round(nn.gelu(1.0, approximate=True).item(), 4)
    (0.8413, 0.8412)
    """
    core = approximate_normal_unit if checks.flag("approximate", approximate) else normal_unit
    return core(*operands(FLOAT, features=features))
