"""Matrix products that accumulate half precision in float32."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.arguments.dtypes import accumulator, widen
from jgrads._src.kernels.backend import around_cpu_fault


def contract(a: jax.Array, b: jax.Array, a_axis: int, b_axis: int) -> jax.Array:
    """The product of two matrices over the given axis of each, in their own dtype."""
    dimensions = (((a_axis,), (b_axis,)), ((), ()))
    product = lax.dot_general(a, b, dimensions, preferred_element_type=accumulator(a.dtype))
    return product.astype(a.dtype)


def batch_product(x: jax.Array, y: jax.Array) -> jax.Array:
    """The products of two broadcast batches of matrices, in their own dtype."""
    return accumulated(jnp.matmul, x, y)


def accumulated(dot: Callable[..., jax.Array], x: jax.Array, y: jax.Array) -> jax.Array:
    """`dot(x, y)` in their own dtype, for a product that takes `preferred_element_type`."""
    product = functools.partial(dot, preferred_element_type=accumulator(x.dtype))
    if x.dtype == jnp.bfloat16 and jax.__version_info__ < (0, 12, 1):
        # Its CPU backend has no kernel from bfloat16 to float32 for some broadcasts.
        wide = around_cpu_fault(lambda x, y: product(widen(x), widen(y)), product, x, y)
        return wide.astype(x.dtype)
    return product(x, y).astype(x.dtype)
