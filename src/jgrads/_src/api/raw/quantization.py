"""Quantized weights, and the first version of simulated quantization."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, dtypes, shapes
from jgrads._src.arguments.dtypes import FLOAT, INTEGER, Tensor, operands
from jgrads._src.arguments.registry import composed
from jgrads._src.ops.quantization import QuantizeAndDequantizeV2

Array = jax.Array


@composed()
def QuantizeAndDequantize(
    input: Tensor,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    input_min: float = 0,
    input_max: float = 0,
) -> Array:
    return QuantizeAndDequantizeV2(input, input_min, input_max, signed_input, num_bits, range_given)


@composed()
def Dequantize(
    input: Tensor,
    min_range: Tensor,
    max_range: Tensor,
    mode: str = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
    dtype: DTypeLike = np.float32,
) -> Array:
    """`input` is plain integers of the width and sign of its quantized type."""
    (q,), limits = (
        operands(INTEGER, input=input),
        operands(FLOAT, min_range=min_range, max_range=max_range),
    )
    low, high = (v.reshape(()) if axis == -1 else shapes.along(v, axis, q.ndim) for v in limits)
    x, least, most = (
        q.astype(low.dtype),
        float(jnp.iinfo(q.dtype).min),
        float(jnp.iinfo(q.dtype).max),
    )
    if checks.choice("mode", mode, ("MIN_COMBINED", "MIN_FIRST", "SCALED")) == "SCALED":
        y = x * (jnp.maximum(low / (least + narrow_range), high / most) if least else high / most)
    else:
        step = (high - low) / (most - least)
        if mode == "MIN_FIRST":  # the grid is moved so that it holds 0
            low = jnp.where(step == 0, low, lax.round(low / jnp.where(step == 0, 1, step)) * step)
        y = low + (x - least) * step
    return y.astype(dtypes.attribute("dtype", dtype, FLOAT))
