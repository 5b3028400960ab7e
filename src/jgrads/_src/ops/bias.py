"""Adding a bias along the channel axis."""

import jax
import jax.numpy as jnp

from jgrads._src import checks
from jgrads._src.checks import op
from jgrads._src.dtypes import NUMBER, Tensor, operands
from jgrads._src.elementwise import elementwise
from jgrads._src.shapes import along

_add = elementwise(jnp.add, 1, 1)


@op
def BiasAdd(
    value: Tensor, bias: Tensor, data_format: str = "NHWC", name: str | None = None
) -> jax.Array:
    """Adds the vector `bias` along the channels of `value`, which has rank 2 or more.

    The channels are the last axis for "NHWC", and axis 1 for "NCHW". The bias must have exactly
    one entry for each.
    """
    value, bias = operands(NUMBER, value=value, bias=bias)
    axis = 1 if checks.choice("data_format", data_format, ("NHWC", "NCHW")) == "NCHW" else -1
    checks.min_rank("value", value, 2)
    checks.shape("bias", bias, [value.shape[axis]], f"the channels of `value`, {value.shape}")
    return _add(value, along(bias, axis, value.ndim))
