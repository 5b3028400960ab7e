"""Operations on the bits of integers. Two operands have one dtype, and broadcast."""

import jax
import jax.numpy as jnp

from jgrads._src.arguments.dtypes import INTEGER, Tensor, broadcastable, operands
from jgrads._src.arguments.public import public

Array = jax.Array


def _pair(x: Tensor, y: Tensor) -> list[Array]:
    return jnp.broadcast_arrays(*broadcastable(INTEGER, x=x, y=y))


@public
def bitwise_and(x: Tensor, y: Tensor, name: str | None = None) -> Array:
    """The bits that are set in both integers, with broadcasting."""
    return jnp.bitwise_and(*_pair(x, y))


@public
def bitwise_or(x: Tensor, y: Tensor, name: str | None = None) -> Array:
    """The bits that are set in either integer, with broadcasting."""
    return jnp.bitwise_or(*_pair(x, y))


@public
def bitwise_xor(x: Tensor, y: Tensor, name: str | None = None) -> Array:
    """The bits that are set in just one of two integers, with broadcasting."""
    return jnp.bitwise_xor(*_pair(x, y))


@public
def invert(x: Tensor, name: str | None = None) -> Array:
    """The integers `x` with every bit flipped."""
    return ~operands(INTEGER, x=x)[0]


def _places(y: Array) -> Array:
    return jnp.clip(y, 0, 8 * y.dtype.itemsize - 1)


@public
def left_shift(x: Tensor, y: Tensor, name: str | None = None) -> Array:
    """The bits of `x`, moved `y` places up. `y` is clipped to lie between 0 and the width − 1."""
    x, y = _pair(x, y)
    return x << _places(y)


@public
def right_shift(x: Tensor, y: Tensor, name: str | None = None) -> Array:
    """The bits of `x`, moved `y` places down, with its sign kept. `y` is as in `left_shift`."""
    x, y = _pair(x, y)
    return x >> _places(y)
