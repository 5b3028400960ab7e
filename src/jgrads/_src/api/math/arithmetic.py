"""Elementwise functions that choose an op by dtype, or compose a few."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jgrads._src.arguments import checks, dtypes, errors
from jgrads._src.arguments.dtypes import (
    COMPLEX,
    FLOAT,
    INEXACT,
    NUMBER,
    REAL,
    Tensor,
    broadcastable,
    operands,
    widen,
)
from jgrads._src.arguments.public import alias, public
from jgrads._src.ops.arithmetic import AddN, AddV2, Mul
from jgrads._src.ops.casts import Angle, ComplexAbs, Conj, Imag, Real
from jgrads._src.ops.division import DivNoNan, RealDiv
from jgrads._src.ops.factories import NONZERO, check_domain
from jgrads._src.ops.unary import Abs

Array = jax.Array


def as_inexact(x: Array) -> Array:
    """`x`, with integers as the floats that true division makes of them."""
    if INEXACT.allows(x.dtype):
        return x
    return x.astype(np.float32 if x.dtype.itemsize < 4 else float)


@public
def divide(x: Tensor, y: Tensor, name: str | None = None) -> Array:
    """x / y, with broadcasting. Integers become float32 up to 16 bits, and float64 beyond.

    >>> from jgrads import math
    >>> math.divide([1, 3], 2).tolist()
    [0.5, 1.5]
    """
    x, y = map(as_inexact, operands(NUMBER, x=x, y=y))
    return RealDiv(x, y)


truediv = alias("math.truediv", divide)


@public
def divide_no_nan(x: Tensor, y: Tensor, name: str | None = None) -> Array:
    """`divide`, but where y is 0 the result is 0, and so is every derivative."""
    x, y = map(as_inexact, operands(NUMBER, x=x, y=y))
    return DivNoNan(x, y)


@public
def reciprocal_no_nan(x: Tensor, name: str | None = None) -> Array:
    """1 / x, but at 0 the result is 0, and so is every derivative."""
    (x,) = operands(INEXACT, x=x)
    return DivNoNan(1, x)


@public
def scalar_mul(scalar: Tensor, x: Tensor, name: str | None = None) -> Array:
    """scalar · x, for a `scalar` of rank 0."""
    x, scalar = operands(NUMBER, x=x, scalar=scalar)
    checks.rank("scalar", scalar, 0)
    return Mul(scalar, x)


@public
def accumulate_n(
    inputs: Sequence[Tensor],
    shape: Sequence[int | None] | None = None,
    tensor_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Array:
    """`add_n`, whose result must have `shape` and `tensor_dtype`. None stands for any."""
    total = AddN(inputs)
    if shape is not None and checks.integers("shape", filled(shape, total.shape)) != total.shape:
        raise errors.value_error("shape", f"be that of `inputs`, {total.shape}", shape)
    if tensor_dtype is not None:
        dtype = dtypes.attribute("tensor_dtype", tensor_dtype, NUMBER)
        if dtype != total.dtype:
            raise errors.type_error("tensor_dtype", f"be that of `inputs`, {total.dtype}", dtype)
    return total


def filled(shape: Sequence[int | None], known: Sequence[int]) -> list[int]:
    """`shape`, with the `known` size in place of each None if it has as many axes."""
    if isinstance(shape, list | tuple) and len(shape) == len(known):
        return [size if n is None else n for n, size in zip(shape, known, strict=True)]
    return shape  # type: ignore[return-value]


@public
def polyval(coeffs: Sequence[Tensor], x: Tensor, name: str | None = None) -> Array:
    """The polynomial in `x` whose `coeffs` run from the highest power down, with broadcasting."""
    if not isinstance(coeffs, list | tuple):
        raise errors.type_error("coeffs", "be a list of arrays", type(coeffs).__name__)
    x, *terms = broadcastable(NUMBER, x=x, **{f"coeffs[{i}]": c for i, c in enumerate(coeffs)})
    if not terms:
        return jnp.zeros_like(x)
    total, _ = jnp.broadcast_arrays(widen(terms[0]), x)
    for term in terms[1:]:
        total = AddV2(Mul(total, widen(x)), widen(term))
    return total.astype(x.dtype)


def _part(z: Array) -> np.dtype:
    return jnp.finfo(z.dtype).dtype


@public
def abs(x: Tensor, name: str | None = None) -> Array:
    """|x|, which is real for complex x. The derivative at 0 is 0."""
    (x,) = operands(NUMBER, x=x)
    return ComplexAbs(x, _part(x)) if COMPLEX.allows(x.dtype) else Abs(x)


@public
def real(input: Tensor, name: str | None = None) -> Array:
    """The real part. A real `input` comes back as it is."""
    (x,) = operands(NUMBER, input=input)
    return Real(x, _part(x)) if COMPLEX.allows(x.dtype) else x


@public
def imag(input: Tensor, name: str | None = None) -> Array:
    """The imaginary part, which is 0 for a real `input`."""
    (x,) = operands(NUMBER, input=input)
    return Imag(x, _part(x)) if COMPLEX.allows(x.dtype) else jnp.zeros_like(x)


@public
def angle(input: Tensor, name: str | None = None) -> Array:
    """The angle in the complex plane, in [−π, π]. A real `input` has π if negative, else 0."""
    (x,) = operands(INEXACT, input=input)
    if FLOAT.allows(x.dtype):
        return jnp.where(x < 0, np.pi, jnp.zeros_like(x))
    return Angle(x, _part(x))


@public
def conj(x: Tensor, name: str | None = None) -> Array:
    """The complex conjugate. A real `x` comes back as it is."""
    (x,) = operands(NUMBER, x=x)
    return Conj(x) if COMPLEX.allows(x.dtype) else x


@public
def truncatemod(x: Tensor, y: Tensor, name: str | None = None) -> jax.Array:
    """x − y·trunc(x / y), the remainder that has the sign of x, with broadcasting.

    An integer `y` must not be 0. For floats the derivative is 1 in x, and −trunc(x / y) in y.
    """
    result = jax.lax.rem(*jnp.broadcast_arrays(*broadcastable(REAL, x=x, y=y)))
    check_domain(NONZERO, "y", y, result)
    return result
