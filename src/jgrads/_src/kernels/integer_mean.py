"""The exact mean of integers, with no wider dtype to sum in."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Pair = tuple[jax.Array, jax.Array]


def integer_mean(x: jax.Array, axes: tuple[int, ...]) -> jax.Array:
    """The mean over `axes`, rounded toward zero; 0 for no elements.

    The sum is kept as a quotient and a remainder by the count, and neither can overflow.
    """
    wide = x if x.dtype.itemsize >= 4 else x.astype(np.int32)
    count = wide.dtype.type(max(math.prod(x.shape[a] for a in axes), 1))

    def add(a: Pair, b: Pair) -> Pair:
        carry = a[1] >= count - b[1]
        remainder = a[1] + b[1]
        return a[0] + b[0] + carry.astype(wide.dtype), jnp.where(
            carry, remainder - count, remainder
        )

    zero = np.zeros((), wide.dtype)
    floor, remainder = lax.reduce(tuple(jnp.divmod(wide, count)), (zero, zero), add, axes)
    return jnp.where((floor < 0) & (remainder != 0), floor + 1, floor).astype(x.dtype)
