"""Quotients and remainders.

An integer division by 0 is an error.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jgrads._src.arguments.dtypes import (
    FLOAT,
    INEXACT,
    INTEGER,
    NUMBER,
    REAL,
    Tensor,
    broadcastable,
    widen,
)
from jgrads._src.arguments.registry import op
from jgrads._src.autodiff.chain import Factored
from jgrads._src.autodiff.rules import Unsaved, differentiable
from jgrads._src.kernels.elementary import by_parts, divide
from jgrads._src.ops.factories import NONZERO, Binary, binary, check_domain
from jgrads._src.ops.unary import Reciprocal

Function = Callable[..., jax.Array]
Div: Binary  # declared first, for its own derivative


def _quotient_op(name: str, doc: str) -> Binary:
    return binary(
        name,
        divide,
        dx=lambda x, y: Reciprocal(y),
        # It divides twice, since y² could overflow.
        dy=Factored(lambda x, y: -Div(Div(x, y), y), lambda x, y: (-divide(x, y), 1 / y)),
        integers=NONZERO,
        doc=doc,
    )


Div = _quotient_op(
    "Div",
    """x / y, with broadcasting. Integers round toward zero, and an integer y = 0 is an error.

    Gradient: ∂x = g / y and ∂y = −g·x / y².
    """,
)
RealDiv = _quotient_op(
    "RealDiv",
    """x / y, with broadcasting. The same as `Div`.

    Gradient: ∂x = g / y and ∂y = −g·x / y².
    """,
)


@op
def DivNoNan(x: Tensor, y: Tensor, name: str | None = None) -> jax.Array:
    """x / y, but 0 where y is 0, with broadcasting.

    Gradient: ∂x = g / y and ∂y = −g·x / y². Where y is 0, every derivative is 0.
    """
    x, y = broadcastable(INEXACT, x=x, y=y)
    return _divide_unless(y == 0, x, y)


@op
def Xdivy(x: Tensor, y: Tensor, name: str | None = None) -> jax.Array:
    """x / y, but 0 where x is 0, with broadcasting.

    Gradient: ∂x = g / y and ∂y = −g·x / y², at x = 0 too. If y is then 0 or NaN, every derivative
    is 0.
    """
    x, y = broadcastable(INEXACT, x=x, y=y)
    x_zero, y_invalid = jnp.broadcast_arrays(x == 0, (y == 0) | (y != y))
    return _divide_unless(x_zero & y_invalid, x, y)


def _divide_unless(skipped: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """0 where `skipped`. It forms no NaN there, which `jax_debug_nans` would report."""
    return jnp.where(skipped, 0, Div(x, jnp.where(skipped, 1, y)))


@op
def FloorDiv(x: Tensor, y: Tensor, name: str | None = None) -> jax.Array:
    """x / y rounded down, with broadcasting. An integer y = 0 is an error.

    Floats divide first, so FloorDiv(1, 0.1) is 10, where Python has 9. Complex parts round apart.

    Gradient: 0, at the jumps too.
    """
    return _whole_division(x, y, integer=jnp.floor_divide, rounding=jnp.floor)


@op
def TruncateDiv(x: Tensor, y: Tensor, name: str | None = None) -> jax.Array:
    """x / y rounded toward zero, and otherwise like `FloorDiv`.

    Gradient: 0, at the jumps too.
    """
    return _whole_division(x, y, integer=lax.div, rounding=jnp.trunc)


def _whole_division(x: Tensor, y: Tensor, *, integer: Function, rounding: Function) -> jax.Array:
    result = _whole_quotient(*broadcastable(NUMBER, x=x, y=y), integer=integer, rounding=rounding)
    check_domain(NONZERO, "y", y, result)
    return result


@differentiable
def _whole_quotient(
    x: jax.Array, y: jax.Array, *, integer: Function, rounding: Function
) -> jax.Array:
    x, y = jnp.broadcast_arrays(x, y)
    if INTEGER.allows(x.dtype):
        return integer(x, y)
    quotient = divide(widen(x), widen(y))
    if FLOAT.allows(x.dtype):
        # The quotient that is rounded is the one that `Div` returns, in half precision too.
        wide, narrow = jnp.finfo(quotient.dtype), jnp.finfo(x.dtype)
        quotient = lax.reduce_precision(quotient, wide.nexp, narrow.nmant)
    return by_parts(rounding, quotient).astype(x.dtype)


@_whole_quotient.gradient
def _whole_quotient_gradient(
    g: Any, _z: Unsaved, *_xs: Unsaved, **_static: Any
) -> tuple[None, None]:
    return None, None


FloorMod = binary(
    "FloorMod",
    jnp.remainder,
    dx=1,
    dy=lambda x, y: -jnp.floor_divide(x, y),  # exact, unlike `FloorDiv`
    dtypes=REAL,
    integers=NONZERO,
    doc="""The exact remainder x − ⌊x / y⌋·y, with the sign of y, and broadcasting.

    An integer y = 0 is an error.

    Gradient: ∂x = g and ∂y = −g·⌊x / y⌋.

    Kinks: The same formulas hold at the jumps.
    """,
)
