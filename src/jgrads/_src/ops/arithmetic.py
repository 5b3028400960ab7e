"""Elementwise arithmetic on two operands."""

import jax.numpy as jnp

from jgrads._src.elementwise import binary

Add = binary("Add", jnp.add, dx=1, dy=1, doc="x + y, with broadcasting.")
AddV2 = binary("AddV2", jnp.add, dx=1, dy=1, doc="x + y, with broadcasting. The same as `Add`.")
Mul = binary(
    "Mul", jnp.multiply, dx=lambda x, y: y, dy=lambda x, y: x, doc="x · y, with broadcasting."
)
