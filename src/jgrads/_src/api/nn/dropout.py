"""Dropout."""

from collections.abc import Sequence

import jax
import numpy as np

from jgrads._src.api.math.arithmetic import filled
from jgrads._src.api.random.keys import required_key
from jgrads._src.arguments import checks, errors
from jgrads._src.arguments.dtypes import FLOAT, Tensor, operands, widen
from jgrads._src.arguments.public import public
from jgrads._src.ops.arithmetic import Mul
from jgrads._src.ops.logic import SelectV2

Array = jax.Array


@public
def dropout(
    x: Tensor,
    rate: Tensor,
    noise_shape: Sequence[int | None] | None = None,
    seed: int | None = None,
    name: str | None = None,
    *,
    key: Array | None = None,
) -> Array:
    """Sets each element to 0 with probability `rate`, and divides the others by 1 − rate.

    `key` draws the mask, and is needed unless `rate` is 0. `seed` is folded into it, and cannot
    replace it, since every step would then drop the same elements. The mask has `noise_shape`,
    which broadcasts to `x`, with None for an axis's full size. `rate` may be traced.

    >>> import jax, jax.numpy as jnp
    >>> from jgrads import nn
    >>> sorted(set(nn.dropout(jnp.ones(100), 0.5, key=jax.random.key(0)).tolist()))
    [0.0, 2.0]
    """
    (x,), (share,) = operands(FLOAT, x=x), operands(FLOAT, rate=rate)
    checks.rank("rate", share, 0)
    checks.data("rate", rate, lambda r: (r >= 0) & (r < 1), "lie in [0, 1)")
    shape = _mask_shape(noise_shape, x.shape)
    if not checks.is_traced(rate) and rate == 0:
        return x
    key = required_key(key, seed)
    # Half precision has too few values in [0, 1) to give the right rate.
    keep = jax.random.uniform(key, shape, np.float32) >= share.astype(np.float32)
    wide = widen(x)
    scaled = Mul(wide, 1 / (1 - share.astype(wide.dtype)))
    return SelectV2(keep, scaled, 0).astype(x.dtype)


def _mask_shape(noise_shape: Sequence[int | None] | None, full: tuple[int, ...]) -> tuple[int, ...]:
    if noise_shape is None:
        return full
    shape = checks.integers("noise_shape", filled(noise_shape, full), least=0)
    sizes = zip(reversed(shape), reversed(full), strict=False)
    if len(shape) > len(full) or any(n not in (1, size) for n, size in sizes):
        raise errors.value_error("noise_shape", f"broadcast to `x`, {full}", noise_shape)
    return shape
