"""The activations that kernels apply, with their ops' rules for NaN and kinks."""

from typing import Literal

import numpy as np

from jgrads._src.kernels.simd.language import Value, fma, greatest, intrinsic, least, select
from jgrads._src.kernels.simd.vectors import decay, decay_less_one

Activation = Literal["relu", "relu6", "silu"] | None

_LARGEST = float(np.finfo(np.float32).max)


def _logistic(v: Value) -> tuple[Value, Value]:
    """σ(v) and σ′(v)."""
    e = decay(0.0 - intrinsic("fabs", v))
    share = 1.0 / (1.0 + e)
    return select(v > 0.0, 1.0, e) * share, e * share * share


def logistic(v: Value) -> Value:
    return _logistic(v)[0]


def tanh(v: Value) -> Value:
    e = decay_less_one(intrinsic("fabs", v) * -2.0)
    return intrinsic("copysign", e / (e + 2.0), v)


def applied(activation: Activation, v: Value) -> Value:
    if activation == "silu":
        return greatest(v, -_LARGEST) * logistic(v)
    if activation is None:
        return v
    return least(greatest(v, 0.0), 6.0) if activation == "relu6" else greatest(v, 0.0)


def pulled_back(activation: Activation, g: Value, v: Value) -> Value:
    """The cotangent of `v`, from the cotangent `g` of `applied(activation, v)`."""
    if activation == "silu":
        gate, slope = _logistic(v)
        return times(g, fma(least(greatest(v, -_LARGEST), _LARGEST), slope, gate))
    if activation is None:
        return g
    is_closed = (v <= 0.0) | (v >= 6.0) if activation == "relu6" else v <= 0.0
    return select(is_closed, 0.0, select(v.differs(v), g * 0.0, g))


def times(g: Value, slope: Value) -> Value:
    """g·slope, but 0 where the cotangent `g` is."""
    return select(g.equals(0.0), 0.0, g * slope)
