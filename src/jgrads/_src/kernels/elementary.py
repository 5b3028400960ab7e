"""Elementary functions of real or complex arrays, where JAX's own overflow early or lose a sign.

On a branch cut, the sign of a zero part picks the side, as in C99 and NumPy.
"""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jgrads._src.kernels.backend import on_cpu

Function = Callable[[jax.Array], jax.Array]


def by_parts(function: Function, x: jax.Array) -> jax.Array:
    """`function` of a real `x`, or of each part of a complex one."""
    if jnp.iscomplexobj(x):
        return lax.complex(function(x.real), function(x.imag))
    return function(x)


def bounded(x: jax.Array) -> jax.Array:
    """`x` with the largest finite number for infinity, so that a vanishing factor wins."""
    huge = jnp.finfo(x.dtype).max
    return by_parts(lambda v: jnp.where(jnp.isinf(v), jnp.sign(v) * huge, v), x)


def is_unmasked(x: jax.Array) -> jax.Array:
    """Where `x` is not −inf, the logit or log-probability that stands for a masked entry."""
    return x.real != -jnp.inf


def shift(x: jax.Array, offset: float) -> jax.Array:
    """x + offset. Complex addition would turn an imaginary −0 into +0, across the cut."""
    return lax.complex(x.real + offset, x.imag) if jnp.iscomplexobj(x) else x + offset


def swap(z: jax.Array) -> jax.Array:
    """i·conj(z), which turns each circular function into its hyperbolic one, and back."""
    return lax.complex(z.imag, z.real)


def divide(x: jax.Array, y: jax.Array) -> jax.Array:
    """x / y: correctly rounded if real, truncated if integer, and never out of range falsely."""
    if jnp.issubdtype(x.dtype, jnp.integer):
        return lax.div(x, y)
    if jnp.iscomplexobj(x):
        x_scale, y_scale = _headroom(x), _headroom(y)
        quotient = _rescale(x, x_scale) / _rescale(y, y_scale)
        return _rescale(quotient, y_scale / x_scale)
    # XLA multiplies by the reciprocal of a broadcast divisor, which makes 41 / 41 less than 1, and
    # turns (a / b) / c into a / (b·c). A selection that changes no result hides both patterns.
    undefined = jnp.isnan(x + y)
    return jnp.where(undefined, jnp.nan, x) / jnp.where(undefined, jnp.nan, y)


def _headroom(z: jax.Array) -> jax.Array:
    """A power of two that moves `z` away from either end of its dtype's range."""
    info = jnp.finfo(z.dtype)
    size = jnp.maximum(abs(z.real), abs(z.imag))
    up = jnp.where(size < info.tiny / info.eps, 1 / info.eps, jnp.ones_like(size))
    return jnp.where(size > info.max / 4, 0.25, up)


def _rescale(z: jax.Array, factor: jax.Array) -> jax.Array:
    return by_parts(lambda part: part * factor, z)


def reciprocal(x: jax.Array) -> jax.Array:
    return divide(jnp.ones_like(x), x)


def _real_or(real: Function, complex: Function) -> Function:
    def function(x: jax.Array) -> jax.Array:
        return complex(x) if jnp.iscomplexobj(x) else real(x)

    function.__name__ = real.__name__
    return function


def _mirrored(function: Function) -> Function:
    """`function` in the upper half plane, and its mirror image in the lower one and at −0."""

    def mirrored(z: jax.Array) -> jax.Array:
        below = jnp.signbit(z.imag)
        w = function(jnp.where(below, z.conj(), z))
        return jnp.where(below, w.conj(), w)

    return _real_or(function, mirrored)


def _swapped(function: Function) -> Function:
    return lambda z: swap(function(swap(z)))


def _product(large: jax.Array, small: jax.Array) -> jax.Array:
    """large · small, where `large` stands for a finite number even if it has overflowed."""
    return jnp.where(small == 0, bounded(large), large) * small


def _sinh(z: jax.Array) -> jax.Array:
    a, b = z.real, z.imag
    return lax.complex(_product(jnp.sinh(a), jnp.cos(b)), _product(jnp.cosh(a), jnp.sin(b)))


def _cosh(z: jax.Array) -> jax.Array:
    a, b = z.real, z.imag
    return lax.complex(_product(jnp.cosh(a), jnp.cos(b)), _product(jnp.sinh(a), jnp.sin(b)))


def _tanh(z: jax.Array) -> jax.Array:
    # JAX's formula cancels beside the poles, which lie on the imaginary axis.
    return jnp.where(abs(z.real) < 1, _sinh(z) / _cosh(z), jnp.tanh(z))


def _log1p(z: jax.Array) -> jax.Array:
    # Left of −½ the sum is exact, or nothing cancels.
    return jnp.where(z.real < -0.5, jnp.log(shift(z, 1)), jnp.log1p(z))


def _atanh(z: jax.Array) -> jax.Array:
    # JAX's formula squares the distance to ±1, which underflows.
    by_logs = by_parts(lambda part: part / 2, jnp.log(shift(z, 1)) - jnp.log(shift(-z, 1)))
    near_pole = (abs(abs(z.real) - 1) < 0.25) & (abs(z.imag) < 0.25)
    return jnp.where(near_pole, by_logs, _mirrored(jnp.arctanh)(z))


def _sigmoid(z: jax.Array) -> jax.Array:
    left = z.real < 0
    decay = jnp.exp(jnp.where(left, z, -z))
    near_poles = jnp.exp(z / 2) / (2 * _cosh(z / 2))  # where 1 + decay cancels
    return jnp.where(abs(z.real) < 1, near_poles, jnp.where(left, decay, 1) / (1 + decay))


def sech_squared(x: jax.Array) -> jax.Array:
    """1 / cosh²(x), which is 1 − tanh²(x) without the cancellation."""
    if not jnp.iscomplexobj(x):
        return 4 * _bell(x, 2)
    decay = jnp.square(jnp.exp(jnp.where(x.real < 0, x, -x)))
    return jnp.where(abs(x.real) < 1, jnp.square(1 / _cosh(x)), 4 * decay / jnp.square(1 + decay))


def sigmoid_slope(x: jax.Array) -> jax.Array:
    """σ(x)·(1 − σ(x)), without the cancellation."""
    return sech_squared(x / 2) / 4 if jnp.iscomplexobj(x) else _bell(x, 1)


def _bell(x: jax.Array, rate: int) -> jax.Array:
    """e / (1 + e)² for e = exp(−rate·|x|), where `rate` is a power of 2."""

    def plain(x: jax.Array) -> jax.Array:
        decay = jnp.exp(-rate * abs(x))
        return decay / jnp.square(1 + decay)

    return on_cpu(partial(_quick_bell, rate=rate), plain, x) if x.dtype == np.float32 else plain(x)


LN2_HIGH = 0.693145751953125
"""The leading bits of ln 2, whose product with a small integer is exact in float32."""


def _quick_bell(x: jax.Array, rate: int) -> jax.Array:
    """`_bell` in float32, in half the time that XLA's exponential would take on CPU.

    e is 2ⁿ·exp(−rate·r), with n chosen to make r small, and that exponential is Padé's fraction of
    two cubics. Its division joins the one that follows. Subnormal results are 0.
    """
    a, most = abs(x), 88 / rate  # there n is −127, for which the bits of 2ⁿ are those of 0
    a = jnp.where(a > most, most, a)
    # Adding this rounds to n, and leaves n + 127 in the low bits. XLA would cancel its subtraction.
    rounder = np.float32(1.5 * 2**23 + 127)
    bits = lax.bitcast_convert_type(a * (-rate / math.log(2)) + rounder, np.int32)
    n = (bits - rounder.view(np.int32)).astype(np.float32)
    r = a + n * (LN2_HIGH / rate) + n * ((math.log(2) - LN2_HIGH) / rate)
    square = r * r
    even, odd = 1 + square * (rate**2 / 10), r * (rate / 2 + square * (rate**3 / 120))
    above, below = (even - odd) * lax.bitcast_convert_type(bits << 23, np.float32), even + odd
    return above * (below / jnp.square(above + below))


sqrt = _mirrored(jnp.sqrt)
log1p = _real_or(jnp.log1p, _log1p)
sigmoid = _real_or(lax.logistic, _sigmoid)
sinh = _real_or(jnp.sinh, _sinh)
cosh = _real_or(jnp.cosh, _cosh)
tanh = _real_or(jnp.tanh, _tanh)
sin = _real_or(jnp.sin, _swapped(_sinh))
cos = _real_or(jnp.cos, lambda z: _cosh(swap(z)).conj())
tan = _real_or(jnp.tan, _swapped(_tanh))
asin = _mirrored(jnp.arcsin)
acos = _mirrored(jnp.arccos)
atan = _real_or(jnp.arctan, _swapped(_atanh))
asinh = _real_or(jnp.arcsinh, _swapped(asin))
acosh = _mirrored(jnp.arccosh)
atanh = _real_or(jnp.arctanh, _atanh)
