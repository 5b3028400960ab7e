"""Matrix products that accumulate half precision in float32."""

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.dtypes import accumulator


def contract(a: jax.Array, b: jax.Array, a_axis: int, b_axis: int) -> jax.Array:
    """The product of two matrices over the given axis of each, in their own dtype."""
    dimensions = (((a_axis,), (b_axis,)), ((), ()))
    product = lax.dot_general(a, b, dimensions, preferred_element_type=accumulator(a.dtype))
    return product.astype(a.dtype)


def batch_product(x: jax.Array, y: jax.Array) -> jax.Array:
    """The products of two broadcast batches of matrices, in their own dtype."""
    return jnp.matmul(x, y, preferred_element_type=accumulator(x.dtype)).astype(x.dtype)
